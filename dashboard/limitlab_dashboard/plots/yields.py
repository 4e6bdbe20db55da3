"""The plots that only a general model has."""

import re
from dataclasses import replace

import numpy as np

from limitlab_dashboard.plots.averaged import expected_layers
from limitlab_dashboard.plots.axes import Axis, from_zero
from limitlab_dashboard.plots.figure import Figure, plot
from limitlab_dashboard.plots.layers import Band, Labels, Line, Points, horizontal, steps
from limitlab_dashboard.results.analysis import Analysis
from limitlab_dashboard.results.general import projection
from limitlab_dashboard.results.limits import description, limits

_MOST_NAMED = 6
_MOST_APART = 100  # More points than this touch, and would hide the lines beneath them.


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
    help="The events seen in each bin, with bars of $±\\sqrt{n}$, over the background and the "
    "signal at $μ = 1$. Yields are those before any fit, with each nuisance at the peak of its "
    "constraint. Bins are numbered as in the table of counts.",
    subject="model",
)
def model_yields(analysis: Analysis) -> Figure:
    signal, background, n, *_ = description(analysis)
    model, place = analysis["model"].model, np.arange(1.0, len(n) + 1)
    total, spread = signal + background, np.sqrt(n)
    tops = np.maximum(total, n + spread)
    # A projector's type is too wide for names side by side, so they take two rows above the data.
    named = len(n) <= _MOST_NAMED
    rows = named and len(n) > 2 and analysis["presenter"]
    title = "channel" if len(n) == len(model.channels) else "bin"
    x = Axis(title, 0.5 - 0.25 * rows, len(n) + 0.5 + 0.25 * rows, whole=True)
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
    names = _brief(list(model.bins), 44 // len(n)) if named else [""] * len(n)
    crowded = len(n) > _MOST_APART
    points = Points(place, n, size=3 if crowded else 9 if len(n) <= 30 else 5, label="observed")
    layers = [
        Band(edges, below, colour="background", alpha=0.3),
        Band(edges, above, base=below, colour="signal", alpha=0.55),
        *[points] * crowded,
        Line(edges, above, colour="signal", size=1.5, label="$s + b$"),
        Line(edges, below, colour="background", size=1.5, label="$b$ alone"),
        Line(place.repeat(3), bars.ravel(), size=1.5).when(len(n) <= 60),
        *[points] * (not crowded),
        Labels(place, lifted, texts=names, style="center", size=10).when(named),
    ]
    return Figure(x, y, layers)


@plot(
    "Exposure projection",
    r"$s_c → ks_c\quad b_c → kb_c\quad n_c = kb_c$",
    help="The asymptotic limit to expect without signal, with $k$ times the data. Control regions "
    "grow too. The solid curve and the band keep the other uncertainties as they are, and the "
    r"dashed curve shrinks them as $1/\sqrt{k}$. The point is today's observed asymptotic limit.",
    subject="model",
)
def model_projection(analysis: Analysis) -> Figure:
    exposure, expected, shrinking = projection(analysis)
    observed = limits(analysis).get("asymptotic_cls")
    logs = np.log10(np.concatenate([expected.ravel(), shrinking, [observed or np.nan]]))
    x = Axis("exposure $k$", exposure[0], exposure[-1], log=True)
    ends = 10 ** np.floor(np.nanmin(logs)), 10 ** np.ceil(np.nanmax(logs))
    y, banded = Axis("asymptotic limit on $μ$", *ends, log=True), np.isfinite(expected[0])
    outer, inner, _ = expected_layers(exposure[banded], expected[:, banded])
    layers = [
        outer,
        replace(inner, label="±1, 2σ"),
        horizontal(1, x, colour="signal", style="solid", size=1.5),
        Line(exposure, expected[2], label="expected"),
        Line(exposure, shrinking, style="dashed", size=1.8, label="widths shrink"),
        Points([1], [observed or 1], colour="profile", style="square", label="now").when(
            observed is not None
        ),
    ]
    return Figure(x, y, layers)
