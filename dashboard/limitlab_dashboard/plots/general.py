"""The plots of a model with any number of channels and nuisances. Their axis is μ."""

import re

import numpy as np

from limitlab import LimitLabError
from limitlab_dashboard.plots.averaged import alpha_rule, expected_layers, tail_axis
from limitlab_dashboard.plots.axes import Axis, from_zero
from limitlab_dashboard.plots.figure import Figure, plot
from limitlab_dashboard.plots.layers import Band, Labels, Line, Points, horizontal, steps, vertical
from limitlab_dashboard.results.general import Curve, analysis, expected_band, projection
from limitlab_dashboard.results.lab import Lab, Pending

_NOTHING = Curve(np.zeros(2), np.zeros((5, 2)))
_MOST_NAMED = 6


def _nominal(x: Axis, y: Axis) -> Line:
    return vertical(1, y, colour="signal", label="$μ$ = 1").when(1 in x)


@plot(
    "Profile likelihood",
    r"$t_μ = −2\ln\frac{L(μ, \hat{\hat{θ}}(μ))}{L(\hat{μ}, \hat{θ})}$",
    help=r"How much worse each signal strength explains all the channels than the best fit does, "
    r"with every nuisance $θ$ refitted. $\tilde{t}_μ$ does not let the best fit be negative.",
)
def model_profile(lab: Lab) -> Figure:
    x, free, tilde = analysis(lab)["profile"]
    y = Axis(r"$−2\ln λ$", 0, 9)
    layers = [
        Band([x.low, 0], [y.high] * 2, colour="background", alpha=0.13).when(x.low < 0),
        Labels([x.low], [0.88 * y.high], texts=[" unphysical"], style="left").when(
            x.low < -0.25 * (x.high - x.low)
        ),
        horizontal(1, x),
        horizontal(4, x),
        Labels([x.high] * 2, [1, 4], texts=["1σ ", "2σ "]),
        Line(*free, colour="profile", size=1.8, label="$t_μ$"),
        Line(*tilde, colour="profile", size=4, label=r"$\tilde{t}_μ$"),
        _nominal(x, y),
    ]
    return Figure(x, y, layers)


@plot(
    "CLs",
    r"$\mathrm{CL}_s = \frac{\mathrm{CL}_{s+b}}{\mathrm{CL}_b}$",
    r"$X = Σ\,n_c\ln(1 + μs_c/b_c)$",
    help=r"Signal strengths whose CLs is below $α$ are excluded. The hybrid curve orders outcomes "
    r"by $X$, and jumps where few events are expected. The asymptotic one is an approximation. "
    r"The band holds the hybrid curves, or else the asymptotic ones, of 68% and 95% of "
    r"experiments without signal.",
    options=("band",),
)
def model_cls(lab: Lab) -> Figure:
    known = analysis(lab)
    x, y, alpha, limits = known["axis"], tail_axis(lab, "CLs"), 1 - lab["cl"], known.limits
    if not known.done:
        raise Pending
    hybrid, asymptotic = known.get("hybrid_curve"), known.get("asymptotic_curve")
    if not hybrid:
        known["asymptotic_curve"]  # raises the reason if there is neither
    try:
        band = expected_band(lab) if lab["band"] else _NOTHING
    except (Pending, LimitLabError):
        band = _NOTHING
    layers = [
        *(layer.when(band is not _NOTHING) for layer in expected_layers(*band)),
        *alpha_rule(lab, x),
        Line(*asymptotic or hybrid, colour="profile", style="dashed", label="asymptotic").when(
            bool(asymptotic)
        ),
        Line(*hybrid or asymptotic, colour="cls", size=3, label="hybrid").when(bool(hybrid)),
        vertical(1, y, colour="signal", name="$μ$ = 1"),
        Points(
            [limits.get("asymptotic_cls", 0)],
            [alpha],
            colour="profile",
            style="square",
            size=9,
            name="asymptotic limit",
        ).when(bool(asymptotic)),
        Points([limits.get("hybrid_cls", 0)], [alpha], colour="cls", name="hybrid limit").when(
            bool(hybrid)
        ),
    ]
    missing = "" if hybrid and asymptotic else f"no {'asymptotic' if hybrid else 'hybrid'} limit"
    return Figure(x, y, layers, missing)


@plot(
    "Posterior and limits",
    r"$p(μ | n) ∝ E[∏\,\mathrm{Pois}(n_c | μs_c + b_c)]$",
    r"$P(μ > μ_{\mathrm{up}} | n) = α$",
    help="What to believe about the signal strength after seeing every channel. $E$ averages over "
    "the nuisances. The Bayesian limit leaves a probability $α$ above it.",
)
def model_posterior(lab: Lab) -> Figure:
    known = analysis(lab)
    (mu, density), x, limit = known["posterior"], known["axis"], known["bayesian"].observed
    y, tail, hybrid = from_zero("density", density), mu >= limit, known.limits.get("hybrid_cls")
    layers = [
        Band(mu, density, colour="bayes", alpha=0.08),
        Band(mu[tail], density[tail], colour="bayes", alpha=0.55, label="tail $α$"),
        Line(mu, density, colour="bayes", size=3, label="posterior"),
        vertical(1, y, colour="signal", name="$μ$ = 1"),
        vertical(hybrid or 0, y, colour="cls", size=2, label="CLs").when(hybrid is not None),
        vertical(limit, y, colour="bayes", style="dashed", size=4, label="Bayes"),
    ]
    return Figure(x, y, layers)


def _brief(names: list[str], room: int) -> list[str]:
    """Names in so many letters, less the words that all begin or end with if they need the room.

    >>> _brief(["hww_0j_cut", "hww_1j_cut", "hww_dijet_cut"], 4)
    ['0j', '1j', 'dij…']
    """
    words = [re.split(r"([ _])", name) for name in names]
    for end, rest in (0, slice(2, None)), (-1, slice(-2)):
        while (
            max(len("".join(x)) for x in words) > room
            and min(map(len, words)) > 2
            and len({x[end] for x in words}) == 1
        ):
            words = [x[rest] for x in words]
    return [x if len(x) <= room else x[: room - 1] + "…" for x in map("".join, words)]


@plot(
    "Yields and data",
    r"$n_c$ against $b_c + s_c$",
    help="The events seen in each channel, with bars of $±\\sqrt{n}$, over the background and the "
    "signal at $μ = 1$. Yields are those before any fit, with each nuisance at the peak of its "
    "constraint. Channels are numbered as in the table of counts.",
)
def model_yields(lab: Lab) -> Figure:
    known = analysis(lab)
    (signal, background), channels = known["yields"], known.model.channels
    n, place = np.array([c.n for c in channels]), np.arange(1.0, len(channels) + 1)
    total, spread = signal + background, np.sqrt(n)
    tops = np.maximum(total, n + spread)
    # A projector's type is too wide for names side by side, so they take two rows above the data.
    named = len(n) <= _MOST_NAMED
    rows = named and len(n) > 2 and lab["presenter"] and lab["enlarged"] == "none"
    x = Axis("channel", 0.5 - 0.25 * rows, len(n) + 0.5 + 0.25 * rows, whole=True)
    y = from_zero("events", (1.35 if rows else 1.08) * tops)
    if tops.max() > 30 * (least := max(total.min(), 0.01)):
        ends = np.floor(np.log10(least / 2)), np.ceil(np.log10(2 * tops.max()))
        y = Axis("events", 10.0 ** ends[0], 10.0 ** (ends[1] + rows), log=True)
    edges, below = steps(place, background)
    above = total.repeat(2)
    bars = np.stack([np.maximum(n - spread, 0), n + spread, np.full_like(n, np.nan)], axis=1)
    lifted = tops * (y.high / y.low) ** 0.025 if y.log else tops + 0.02 * y.high
    if rows:
        share = np.where(place % 2, 0.88, 0.76)
        lifted = y.low * (y.high / y.low) ** share if y.log else y.high * share
    names = _brief([c.name for c in channels], max(44 // len(n), 2))
    layers = [
        Band(edges, below, colour="background", alpha=0.3),
        Band(edges, above, base=below, colour="signal", alpha=0.55),
        Line(edges, above, colour="signal", size=1.5, label="$s + b$"),
        Line(edges, below, colour="background", size=1.5, label="$b$ alone"),
        Line(place.repeat(3), bars.ravel(), size=1.5).when(len(n) <= 60),
        Points(place, n, size=9 if len(n) <= 30 else 5, label="observed"),
        Labels(place, lifted, texts=names, style="center", size=10).when(named),
    ]
    return Figure(x, y, layers)


@plot(
    "Exposure projection",
    r"$s_c → ks_c\quad b_c → kb_c\quad n_c = kb_c$",
    help="The asymptotic limit to expect without signal, with $k$ times the data. Control regions "
    "grow too. The solid curve and the band keep the other uncertainties as they are, and the "
    r"dashed curve shrinks them as $1/\sqrt{k}$. The point is today's observed asymptotic limit.",
)
def model_projection(lab: Lab) -> Figure:
    exposure, expected, shrinking = projection(lab)
    observed = analysis(lab).limits.get("asymptotic_cls")
    logs = np.log10(np.concatenate([expected.ravel(), shrinking, [observed or np.nan]]))
    x = Axis("exposure $k$", exposure[0], exposure[-1], log=True)
    ends = 10 ** np.floor(np.nanmin(logs)), 10 ** np.ceil(np.nanmax(logs))
    y, banded = Axis("asymptotic limit on $μ$", *ends, log=True), np.isfinite(expected[0])
    k, band = exposure[banded], expected[:, banded]
    layers = [
        Band(k, band[4], base=band[0], colour="band2", alpha=0.45, name="expected ±2σ"),
        Band(
            k, band[3], base=band[1], colour="band1", alpha=0.5, label="±1, 2σ", name="expected ±1σ"
        ),
        horizontal(1, x, colour="signal", style="solid", size=1.5),
        Line(exposure, expected[2], label="expected"),
        Line(exposure, shrinking, style="dashed", size=1.8, label="widths shrink"),
        Points([1], [observed or 1], colour="profile", style="square", label="now").when(
            observed is not None
        ),
    ]
    return Figure(x, y, layers)
