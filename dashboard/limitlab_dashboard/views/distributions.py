"""Distributions: what repeating the experiment would give, and how far the short cuts are off."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from limitlab import LimitLabError
from limitlab.numerics.estimate import Estimate
from limitlab_dashboard.assets import render
from limitlab_dashboard.components.layout import Layout, Text
from limitlab_dashboard.plots.axes import window
from limitlab_dashboard.plots.sampled import probability
from limitlab_dashboard.results import repeated
from limitlab_dashboard.results.analysis import Analysis, answer
from limitlab_dashboard.results.limits import inference, limit
from limitlab_dashboard.results.repeated import Excess
from limitlab_dashboard.text import headline, literal, number, rich, sentence
from limitlab_dashboard.views.rows import card, plots, row, rows
from limitlab_dashboard.views.summary import level
from limitlab_dashboard.views.visit import Visit

_INTERVALS = (
    ("feldman_cousins", "Feldman–Cousins", "", "frequentist"),
    ("credible_interval", "Shortest credible", "", "bayes"),
    ("likelihood_interval", "Likelihood", "approximate", "profile"),
)
_METHODS = (("frequentist", "frequentist"), ("hybrid", "cls"), ("asymptotic", "profile"))
_HOW = {
    "exact sum": "Every measurement is a count, so these are **exact sums**",
    "thinned sum": "The counts are large, so these are **thinned sums**",
    "toys": "With uncertainties, these come from **seeded toys**",
    "": "Refining…",
}


class Cell(NamedTuple):
    """A number as it is shown, with its error if that matters, or why there is no number."""

    text: str
    error: str = ""
    reason: str = ""


def _cell(found: Any, show: Callable[[float], str]) -> Cell:
    """`found` is an estimate, the reason for there being none, or None while it is awaited."""
    if found is None:
        return Cell("…")
    if isinstance(found, LimitLabError):
        return Cell("—", reason=sentence(str(found)))
    value, error = found
    return Cell(show(value), f"± {number(error, 1)}" if error > 1e-4 * value > 0 else "")


def _events(value: float) -> str:
    return headline(value) if value else "0"


def _sigmas(z: float) -> str:
    return "∞" if z == math.inf else f"{z:.2f}" if z < 100 else number(z)


def interval_bars(analysis: Analysis) -> str:
    """The three two-sided intervals on one axis, with the signal under test."""
    found, s = repeated.intervals(analysis), analysis["s"]
    known = {name: x for name, x in found.items() if isinstance(x, repeated.Interval)}
    least = min((x.lower for x in known.values()), default=0.0)
    most = max((x.upper for x in known.values()), default=1.0)
    start, end = window(least, most + 0.05 * (most - least), 0, s)

    def share(value: float) -> float:
        return round(100 * (value - start) / (end - start), 1)

    bars = []
    for name, label, remark, colour in _INTERVALS:
        x = known.get(name)
        ends = [Estimate(value, x.error) for value in x[:2]] if x else [found.get(name)] * 2
        lower, upper = (_cell(value, _events) for value in ends)
        bars.append(
            {"name": name, "label": label, "remark": upper.error or remark, "colour": colour}
            | {"lower": lower, "upper": upper}
            | {"left": share(x.lower) if x else 0, "right": share(x.upper) if x else 0}
        )
    return render(
        "intervals.html",
        rows=bars,
        level=level(analysis),
        scale=[number(x, 3 if start == 0 else 7) for x in (start, end)],
        cursor=share(s) if start <= s <= end else None,
    )


def _significance_cells(found: Excess | LimitLabError | None) -> tuple[Cell, Cell]:
    if not isinstance(found, Excess):
        return _cell(found, str), _cell(found, str)
    p_value = probability(found.p_value, 2)
    if p_value == "0" and found.z < math.inf:
        p_value = "< 10⁻³⁰⁰"
    return _cell((found.z, found.error * (found.error > 1e-3)), _sigmas), Cell(p_value)


def comparison(analysis: Analysis) -> str:
    """Discovery and exclusion by the three methods."""
    s, methods = analysis["s"], inference(analysis)
    excesses = (answer(repeated.excess, analysis, name) for name, _ in _METHODS)
    z, p = zip(*map(_significance_cells, excesses), strict=True)
    cls = (
        answer(repeated.exact_cls, analysis),
        answer(lambda: Estimate(methods.hybrid_cls.cls(s), 0.0)),
        answer(lambda: Estimate(methods.asymptotic_cls.cls(s), 0.0)),
    )
    limits = (
        answer(repeated.exact_limit, analysis),
        *(answer(limit, analysis, name) for name in ("hybrid_cls", "asymptotic_cls")),
    )
    lines = (
        ("z_{}", "Significance $Z$", z),
        ("p_{}", "its $p$-value", p),
        ("cls_{}", f"CLs at $s$ = {number(s)}", [_cell(x, probability) for x in cls]),
        ("{}_cls", "Upper limit", [_cell(x, _events) for x in limits]),
    )
    return render("comparison.html", methods=_METHODS, rows=lines)


def _discovery_clause(analysis: Analysis) -> str:
    exact, rough = (answer(repeated.excess, analysis, x) for x in ("frequentist", "asymptotic"))
    if isinstance(rough, Excess) and rough.z == 0:
        return "There is no excess, so no evidence for a signal."
    if not (isinstance(exact, Excess) and isinstance(rough, Excess)):
        return ""
    if exact.z == math.inf:
        return "The background cannot give these events, so the discovery is certain."
    return (
        f"The excess is **{_sigmas(exact.z)}σ**, where the asymptotic formula says "
        f"{_sigmas(rough.z)}σ."
    )


def _cause(error: object) -> str:
    return literal(sentence(str(error).split(". ")[0]))


def _exclusion_clause(analysis: Analysis) -> str:
    exact = answer(repeated.exact_limit, analysis)
    rough = answer(limit, analysis, "asymptotic_cls")
    if exact is None:
        return "Finding the limit from the true distributions…"
    if isinstance(exact, LimitLabError):
        return _cause(exact)
    said = f"The true distributions exclude signals above **{number(exact.value)}** events"
    if not isinstance(rough, Estimate):
        return f"{said}, where the asymptotic formulae give no limit."
    gap = rough.value / exact.value - 1
    if abs(gap) < (within := max(0.01, 2 * exact.error / exact.value)):
        return f"{said}, and the asymptotic limit **agrees** to {number(100 * within, 1)}%."
    return (
        f"{said}. The asymptotic limit is **{number(100 * abs(gap), 2)}% too "
        f"{'loose' if gap > 0 else 'tight'}**."
    )


def trust(analysis: Analysis) -> str:
    """How far the asymptotic results are from the true ones, and why any interval is missing."""
    found = repeated.intervals(analysis)
    clauses = [_discovery_clause(analysis), _exclusion_clause(analysis)]
    missing = {
        label: found[name]
        for name, label, *_ in _INTERVALS
        if isinstance(found.get(name), LimitLabError)
    }
    # There is room for one cause. A click on a dash shows its own.
    if missing and not isinstance(answer(repeated.exact_limit, analysis), LimitLabError):
        label, reason = next(iter(missing.items()))
        clauses.append(f"**{label}:** {_cause(reason)}")
    return rich(" ".join(clauses))


def how_computed(analysis: Analysis) -> str:
    """Whether the distributions are sums or toys."""
    return rich(_HOW[repeated.histograms(analysis).computed_by])


def view(visit: Visit) -> Layout:
    statistics = "t_tilde", "q_tilde", "q_zero"
    belt, coverage = plots(visit, "belt", "coverage")
    return rows(
        "distributions",
        (Text(interval_bars, "part-limit_bars"), Text(trust, "part-explanation")),
        row(
            "**Repeat the experiment:** true against asymptotic",
            plots(visit, *(f"{name}_distribution" for name in statistics)),
            Layout("throwing.html", "throwing", how=Text(how_computed)),
        ),
        row(
            "**Draw conclusions:** an interval, a limit, a significance, and how often they hold",
            [belt, card("Three methods compared", Text(comparison)), coverage],
        ),
    )
