"""The Feldman–Cousins belt, and how often each method covers the true signal."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

import limitlab as ll
from limitlab.arrays import Array, Index
from limitlab.frequentist.choose import exposure
from limitlab.methods.coverage import Coverage
from limitlab.methods.feldman_cousins import FeldmanCousins
from limitlab.model.constraints import MAX_COUNT
from limitlab_dashboard.plots.axes import Axis, round_up, window
from limitlab_dashboard.plots.figure import Figure, plot
from limitlab_dashboard.plots.layers import Band, Labels, Line, horizontal
from limitlab_dashboard.plots.signal_axis import background_spread, cursor, physical_axis
from limitlab_dashboard.results.experiment import background, has_control_region
from limitlab_dashboard.results.jobs import Stage
from limitlab_dashboard.results.lab import Lab, result, slow
from limitlab_dashboard.results.repeated import quick_model
from limitlab_dashboard.text import number

_WIDTHS = (
    " So that this is a sum over counts, $σ_b$ enters as a smaller control region, of size $τ′$, "
    "that measures the background equally well, and $σ_s$ is left out."
)
# The belt of a background known to within this many events starts in the frame.
_QUICK_SPREAD = 30
# Each family's curves, from the quickest to the slowest.
_CURVES: dict[str, dict[str, dict[str, Any]]] = {
    "limits": {
        "asymptotic_cls": {"label": "asymptotic", "colour": "profile", "style": "dashed"},
        "hybrid_cls": {"label": "hybrid = Bayes", "colour": "cls", "size": 3.5, "alpha": 0.8},
        "frequentist_cls": {"label": "frequentist", "colour": "frequentist"},
    },
    "intervals": {
        "likelihood_interval": {"label": "likelihood", "colour": "profile", "style": "dashed"},
        "credible_interval": {"label": "credible", "colour": "bayes", "style": "dotted"},
        "feldman_cousins": {"label": "Feldman–Cousins", "colour": "frequentist"},
    },
}


def _passes(size: int) -> list[Index]:
    """The places of 2ᵏ + 1 points in groups of about 16, so that each refines the whole range."""
    step = (size - 1) // 16
    starts = sorted(range(step), key=lambda start: f"{start:016b}"[::-1])
    return [np.arange(start, size, step) for start in starts]


def _widths_note(lab: Lab, tau: float) -> list[str]:
    counted = [f"$σ_b$ counted as $τ′$ = {number(tau, 2)}"] * bool(lab["sigma_b"] and tau)
    return counted + ["$σ_s$ left out"] * bool(lab["sigma_s"])


@result
def _kept_belt(lab: Lab) -> tuple[FeldmanCousins, dict[Axis, Stage[tuple[Array, Array]]]]:
    """The belt does not depend on n or s, so it is kept while they move within one axis."""
    given = background(lab) | {"sigma_b": lab["sigma_b"]}
    return ll.feldman_cousins(ll.counting(n=0, **given), lab["cl"]), {}


@slow
def _belt(lab: Lab) -> Iterator[Stage[tuple[Array, Array]]]:
    x, (method, kept) = physical_axis(lab), _kept_belt(lab)
    start = kept.get(x, Stage(None, 0))
    if start.progress or quick_model(lab) is None or background_spread(lab) > _QUICK_SPREAD:
        yield start
    s, passes = np.linspace(x.low, x.high, 257), _passes(257)
    ends = np.full((2, len(s)), np.nan)
    for done, group in enumerate((passes[:1], passes[1:4], passes[4:10], passes[10:]), 1):
        some = np.concatenate(group)
        ends[:, some] = method.belt(s[some])
        if done / 4 > start.progress:
            known = np.isfinite(ends[0])
            kept.clear()
            kept[x] = stage = Stage((s[known], ends[:, known]), done / 4)
            yield stage


@plot(
    "Feldman–Cousins belt",
    r"$P(\tilde{t}_s ≥ \tilde{t}_s(N) | s) > α$",
    help=r"For each signal, the belt holds the counts with the lowest $\tilde{t}_s$, until they "
    "make up the confidence level. The interval is where the observed count crosses it. With a "
    "control region, this is the slice at the observed $m$." + _WIDTHS,
)
def belt(lab: Lab) -> Figure:
    (s, (low, high)), x, n = _belt(lab), physical_axis(lab), lab["n"]
    # Near s = 0 the belt takes in every deficit, which would dwarf the rest of it.
    least = low[s.searchsorted(x.low + 0.249 * (x.high - x.low))]
    bottom, top = window(float(least), float(high[-1] + 1), n, 0, reach=1)
    y, crossed = (
        Axis("events $N$" if top < 1e4 else "$N$", bottom - 0.5, top + 0.5),
        s[(low <= n) & (n <= high)],
    )
    tau, b = (lab["tau"], lab["m"] / lab["tau"]) if has_control_region(lab) else (0, lab["b"])
    thin: dict[str, Any] = {"colour": "frequentist", "size": 1.5}
    layers = [
        Band(s, high + 0.5, base=low - 0.5, colour="frequentist", alpha=0.22, label="accepted"),
        Line(s, high + 0.5, **thin),
        Line(s, low - 0.5, **thin),
        horizontal(n, x, colour="data", style="dashed", size=1.5, label="observed $n$"),
        Line(
            crossed[[0, -1]] if len(crossed) else s[:2],
            [n, n],
            colour="frequentist",
            size=6,
            label="interval",
            hover=False,
        ).when(len(crossed) > 0),
        cursor(lab, y),
    ]
    notes = _widths_note(lab, exposure(b, tau, lab["sigma_b"])) + ["$n$ is off scale"] * (
        n not in y
    )
    return Figure(x, y, layers, ", ".join(notes))


@result
def _experiments(lab: Lab) -> Coverage:
    tau = lab["tau"] if has_control_region(lab) else None
    return ll.coverage(lab["b"], tau=tau, sigma_b=lab["sigma_b"], cl=lab["cl"])


@result
def _true_axis(lab: Lab) -> Axis:
    truth = _experiments(lab)
    spread = math.sqrt(truth.b + (truth.b / truth.tau if truth.tau else 0))
    return Axis(
        "true signal events $s$", 0, min(round_up(max(4.5 * spread, 10)), MAX_COUNT), field="s"
    )


@slow
def _covered(lab: Lab) -> Iterator[Stage[dict[str, tuple[Array, Array]]]]:
    truth, (quickest, *others) = _experiments(lab), _CURVES[lab["coverage_of"]]
    # The more values of m there are to sum over, the finer the teeth and the smoother the curve.
    control = truth.tau * truth.b
    size = 513 if not control else 129 if control < 12 else 65 if control < 25 else 33
    s = np.linspace(0, _true_axis(lab).high, size)
    curves = {quickest: (s, truth.probability(quickest, s))}
    yield Stage(curves, 0.1)
    passes = _passes(size) if control else [np.arange(size)]
    values = {method: np.full(len(s), np.nan) for method in others}
    steps = [(some, method) for some in passes for method in others]
    for done, (some, method) in enumerate(steps, 1):
        values[method][some] = truth.probability(method, s[some])
        known = np.isfinite(values[method])
        curves = curves | {method: (s[known], values[method][known])}
        yield Stage(curves, 1 - 0.9 * (1 - done / len(steps)))


@plot(
    "Coverage",
    r"$C(s) = Σ_{n,m}\,P(n, m; s, b)\quad\mathrm{where}\,s\,\mathrm{is not rejected}$",
    help="How often a method keeps the true signal, when the true background is $b$. Whole counts "
    "make a saw-tooth, sharpest when $b$ is known. CLs over-covers small signals by design, and "
    "the approximations can fall below the nominal level." + _WIDTHS,
    options=("coverage_of",),
)
def coverage(lab: Lab) -> Figure:
    curves, x, truth = _covered(lab), _true_axis(lab), _experiments(lab)
    worst = 1 - min(float(values.min()) for _, values in curves.values())
    span = min(round_up(max(2 * (1 - truth.cl) - 1e-12, 1.2 * worst)), 1.0)
    y = Axis("coverage", 1 - span, 1 + span / 25, percent=True)
    looks = _CURVES[lab["coverage_of"]]
    lines = [
        Line(*curves.get(method, ([0], [1])), **{"size": 2, **look}).when(method in curves)
        for method, look in looks.items()
    ]
    nominal = [
        horizontal(truth.cl, x, colour="data", style="solid"),
        Labels([0], [truth.cl - span / 8], texts=[" nominal"], colour="data", style="left"),
    ]
    notes = _widths_note(lab, truth.tau) + ["thinned sum"] * (truth.computed_by != "exact sum")
    return Figure(x, y, [*nominal, *lines[1:], lines[0], cursor(lab, y)], ", ".join(notes))
