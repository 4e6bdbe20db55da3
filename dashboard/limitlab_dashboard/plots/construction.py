"""The Feldman–Cousins belt, and how often each method covers the true signal."""

import math
from typing import Any

from limitlab.frequentist.choose import exposure
from limitlab.model.constraints import MAX_COUNT
from limitlab_dashboard.plots.axes import Axis, window
from limitlab_dashboard.plots.figure import Figure, plot
from limitlab_dashboard.plots.layers import Band, Labels, Line, horizontal
from limitlab_dashboard.plots.signal_axis import background_spread, cursor, physical_axis
from limitlab_dashboard.results import construction
from limitlab_dashboard.results.analysis import Analysis
from limitlab_dashboard.results.limits import has_control_region
from limitlab_dashboard.results.repeated import quick_model
from limitlab_dashboard.rounding import round_up
from limitlab_dashboard.text import number

_WIDTHS = (
    " So that this is a sum over counts, $σ_b$ enters as a smaller control region, of size $τ′$, "
    "that measures the background equally well, and $σ_s$ is left out."
)
# The belt of a background known to within this many events is sketched on the spot.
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


def _widths_note(analysis: Analysis, tau: float) -> list[str]:
    counted = [f"$σ_b$ counted as $τ′$ = {number(tau, 2)}"] * bool(analysis["sigma_b"] and tau)
    return counted + ["$σ_s$ left out"] * bool(analysis["sigma_s"])


@plot(
    "Feldman–Cousins belt",
    r"$P(\tilde{t}_s ≥ \tilde{t}_s(N) | s) > α$",
    help=r"For each signal, the belt holds the counts with the lowest $\tilde{t}_s$, until they "
    "make up the confidence level. The interval is where the observed count crosses it. With a "
    "control region, this is the slice at the observed $m$." + _WIDTHS,
)
def belt(analysis: Analysis) -> Figure:
    x, n = physical_axis(analysis), analysis["n"]
    quick = quick_model(analysis) is not None and background_spread(analysis) <= _QUICK_SPREAD
    s, (low, high) = construction.belt(analysis, (x.low, x.high), quick=quick)
    # Near s = 0 the belt takes in every deficit, which would dwarf the rest of it.
    least = low[s.searchsorted(x.low + 0.249 * (x.high - x.low))]
    bottom, top = window(float(least), float(high[-1] + 1), n, 0, reach=1)
    y, crossed = (
        Axis("events $N$" if top < 1e4 else "$N$", bottom - 0.5, top + 0.5),
        s[(low <= n) & (n <= high)],
    )
    tau, b = (
        (analysis["tau"], analysis["m"] / analysis["tau"])
        if has_control_region(analysis)
        else (0, analysis["b"])
    )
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
        cursor(analysis, y),
    ]
    notes = _widths_note(analysis, exposure(b, tau, analysis["sigma_b"])) + ["$n$ is off scale"] * (
        n not in y
    )
    return Figure(x, y, layers, ", ".join(notes))


@plot(
    "Coverage",
    r"$C(s) = Σ_{n,m}\,P(n, m; s, b)\quad\mathrm{where}\,s\,\mathrm{is not rejected}$",
    help="How often a method keeps the true signal, when the true background is $b$. Whole counts "
    "make a saw-tooth, sharpest when $b$ is known. CLs over-covers small signals by design, and "
    "the approximations can fall below the nominal level." + _WIDTHS,
    options=("coverage_of",),
)
def coverage(analysis: Analysis) -> Figure:
    truth, looks = construction.experiments(analysis), _CURVES[analysis["coverage_of"]]
    spread = math.sqrt(truth.b + (truth.b / truth.tau if truth.tau else 0))
    high = min(round_up(max(4.5 * spread, 10)), MAX_COUNT)
    x = Axis("true signal events $s$", 0, high, parameter="s")
    curves = construction.covered(analysis, list(looks), high)
    worst = 1 - min(float(values.min()) for _, values in curves.values())
    span = min(round_up(max(2 * (1 - truth.cl) - 1e-12, 1.2 * worst)), 1.0)
    y = Axis("coverage", 1 - span, 1 + span / 25, percent=True)
    lines = [
        Line(*curves.get(method, ([0], [1])), **{"size": 2, **look}).when(method in curves)
        for method, look in looks.items()
    ]
    nominal = [
        horizontal(truth.cl, x, colour="data", style="solid"),
        Labels([0], [truth.cl - span / 8], texts=[" nominal"], colour="data", style="left"),
    ]
    notes = _widths_note(analysis, truth.tau) + ["thinned sum"] * (truth.computed_by != "exact sum")
    return Figure(x, y, [*nominal, *lines[1:], lines[0], cursor(analysis, y)], ", ".join(notes))
