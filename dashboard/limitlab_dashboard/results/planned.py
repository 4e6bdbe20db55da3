"""The experiment as a plan, before there are data, and the slow results that follow from it."""

import math
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from limitlab import sensitivity
from limitlab.numerics.arrays import Array
from limitlab.numerics.estimate import BAND_SIGMAS
from limitlab.sensitivity import Needed, Plan
from limitlab.sensitivity.plan import METHODS, Estimate, Method
from limitlab.sensitivity.reach import Goal
from limitlab_dashboard.results.analysis import Analysis, result
from limitlab_dashboard.results.limits import has_control_region

GOALS: tuple[Goal, ...] = ("exclusion", 3, 5)
MAP_CELLS, _SKETCH_CELLS = 60, 10

Span = tuple[float, float]
Answers = dict[tuple[str, Goal, Method], Needed]


class Curve(NamedTuple):
    """Values along the last axis of `y`."""

    x: Array
    y: Array


class Grid(NamedTuple):
    """A map's values, by row and column, at the centres of its cells."""

    x: Array
    y: Array
    z: Array


def plan(analysis: Analysis, **fixed: Any) -> Plan:
    """The plan that the controls describe, but for the `fixed` numbers, which a result ignores."""
    names = ("s", "b", "sigma_s", "sigma_b", "constraint", "control_grows", "widths_shrink")
    given = {name: analysis[name] for name in names if name not in fixed}
    return Plan(**given, **fixed, tau=analysis["tau"] if has_control_region(analysis) else None)


def _as_it_is(analysis: Analysis, **fixed: Any) -> Plan:
    return plan(analysis, **{"control_grows": True, "widths_shrink": False, **fixed})


def _exposures(most: float) -> Span:
    high = 10.0 ** min(math.floor(math.log10(most * 1.001)), 3)
    return high / 1e4, min(high, most)


def events_span(analysis: Analysis, name: str) -> Span:
    """A few decades that hold s or b, and that stay put for the usual values."""
    value, least = analysis[name], 1.0 if name == "s" else 0.1
    if value == 0 or least <= value <= 100:
        return least, 100.0
    decade = max(math.floor(math.log10(value)), -9)
    low = 10.0 ** (min(decade, 11) - 2 if value > 100 else decade)
    return low, low * 1e3


def _events(experiment: Plan) -> float:
    """The mean background count, to which even an empty control region adds."""
    return float(experiment.b + (1 / experiment.tau if experiment.tau else 0))


def _along(compute: Callable[..., Array], x: tuple[float, ...], *args: Any) -> Curve:
    return Curve(np.array(x), compute(np.array(x), *args))


def _stepped(compute: Callable[..., Array], span: Span, events: float, *args: Any) -> Curve:
    """A curve that resolves its steps where the count, `events` times the axis's value, is low."""
    x = np.geomspace(*span, 641)
    x = x[(events * x < 300) | (np.arange(len(x)) % 8 == 0)]
    return Curve(x, np.concatenate([compute(part, *args) for part in np.array_split(x, 8)], -1))


def _refined(
    analysis: Analysis,
    compute: Callable[..., Array],
    args: tuple[Hashable, ...],
    span: Span,
    events: float,
    first: Array,
) -> Curve:
    """``compute(x, *args)`` along a logarithmic axis, sketched at the `first` points meanwhile."""
    fine = analysis.when_ready(_stepped, compute, span, events, *args)
    return fine or analysis.now(_along, compute, tuple(first.tolist()), *args)


def _band(exposure: Array, experiment: Plan, method: Method, cl: float) -> Array:
    """Limits on the signal at an exposure of 1, which serve for any s."""
    sigmas = np.array(BAND_SIGMAS)[:, None]
    return np.asarray(experiment.limit(exposure, method, sigmas=sigmas, cl=cl))


@result
def hybrid_band(analysis: Analysis) -> Curve:
    """The five expected hybrid limits against the exposure, for s = 1."""
    unit = plan(analysis, s=1.0)
    span = _exposures(unit.max_exposure)
    first = np.geomspace(*span, 9 if max(unit.sigma_s, unit.sigma_b) <= 0.2 else 5)
    events = unit.b if unit.control_grows else _events(unit)
    return _refined(analysis, _band, (unit, "hybrid", analysis["cl"]), span, events, first)


@result
def asymptotic_band(analysis: Analysis) -> Curve:
    """The same from the asymptotic formulae."""
    unit = plan(analysis, s=1.0)
    x = tuple(np.geomspace(*_exposures(unit.max_exposure), 21).tolist())
    return analysis.now(_along, _band, x, unit, "asymptotic", analysis["cl"])


def _floor(unit: Plan, method: Method, cl: float) -> float:
    return sensitivity.limit_floor(unit, method, cl=cl)


@result
def hybrid_floor(analysis: Analysis) -> float:
    """Where the median hybrid limit levels off, for s = 1."""
    return analysis.now(_floor, plan(analysis, s=1.0), "hybrid", analysis["cl"])


@result
def asymptotic_floor(analysis: Analysis) -> float:
    """The same for the asymptotic limit. It is NaN until the controls rest."""
    floor = analysis.when_ready(_floor, plan(analysis, s=1.0), "asymptotic", analysis["cl"])
    return math.nan if floor is None else floor


@result
def ceiling(analysis: Analysis) -> float:
    """Where the exact significance levels off."""
    return analysis.now(sensitivity.significance_ceiling, plan(analysis, sigma_s=0.0))


def _median_limit(unit: Plan, cl: float) -> float:
    return float(unit.limit(cl=cl))


def median_limit(analysis: Analysis) -> float:
    """The median hybrid limit as the experiment stands, in events."""
    return analysis.now(_median_limit, _as_it_is(analysis, s=1.0), analysis["cl"])


@result
def median_significance(analysis: Analysis) -> float:
    """The exact one, as the experiment stands."""
    return float(analysis.now(Plan.significance, _as_it_is(analysis, sigma_s=0.0)))


def _low_counts(span: Span, least: float, events: float) -> Array:
    """Points where the exact significance is cheap. Beyond them it is near the Asimov one."""
    x = np.geomspace(*span, 25)
    return x[least + events * x < 200]


def _varied(x: Array, experiment: Plan, name: str) -> Plan:
    return experiment.at(x) if name == "exposure" else replace(experiment, b=x)


def _short_cuts(experiment: Plan, name: str, span: Span, size: int) -> Curve:
    x = np.geomspace(*span, size)
    there = _varied(x, experiment, name)
    kinds: tuple[Estimate, ...] = ("asymptotic", "known_background", "s_over_root_b")
    return Curve(x, np.array([there.significance(1, kind) for kind in kinds]))


def _exact(x: Array, experiment: Plan, name: str) -> Array:
    return np.asarray(_varied(x, experiment, name).significance())


def significances_by_exposure(analysis: Analysis) -> tuple[Curve, Curve]:
    """The exact median significance; and the Asimov one, the same if b were known, and s/√b."""
    experiment = plan(analysis, sigma_s=0.0)
    span, events = _exposures(experiment.max_exposure), experiment.s + experiment.b
    args, first = (experiment, "exposure"), _low_counts(span, 0, events)
    exact = _refined(analysis, _exact, args, span, events, first)
    return exact, analysis.now(_short_cuts, *args, span, 65)


def significances_by_background(analysis: Analysis) -> tuple[Curve, Curve]:
    """The same, against b."""
    args, span = (_as_it_is(analysis, b=0.0, sigma_s=0.0), "b"), events_span(analysis, "b")
    exact = _refined(analysis, _exact, args, span, 1, _low_counts(span, analysis["s"], 1))
    return exact, analysis.now(_short_cuts, *args, span, 49)


def _needed(experiment: Plan, method: Method, cl: float) -> Answers:
    solvers = {"signal": sensitivity.signal_needed, "exposure": sensitivity.exposure_needed}
    return {
        (name, goal, method): solve(experiment, goal, method, cl=cl)
        for name, solve in solvers.items()
        for goal in GOALS
    }


@result
def answers(analysis: Analysis) -> Answers:
    """The signal and the exposure that each goal needs by each method, as far as they are known."""
    found = Answers()
    for method in METHODS:
        found |= analysis.when_ready(_needed, plan(analysis), method, analysis["cl"]) or {}
    return found


def map_axes(analysis: Analysis) -> dict[str, Span]:
    """The parameters across and up the map, with their ranges."""
    return {
        name: (0.0, max(math.ceil(analysis[name]), 1.0))
        if "sigma" in name
        else events_span(analysis, name)
        for name in analysis["map_over"].split("-")
    }


class _Map(NamedTuple):
    """A quantity over the experiments that differ from `base` along two axes."""

    base: Plan
    axes: tuple[tuple[str, Span], ...]
    quantity: str
    method: Method
    cl: float
    flat_in_yield: bool

    def grid(self, cells: int) -> Grid:
        x, y = (_centres(span, cells) for _, span in self.axes)
        # A few rows at a time keep the core's tables small.
        strips = np.array_split(y, math.ceil(cells / 12))
        return Grid(x, y, np.vstack([self._values(x, rows) for rows in strips]))

    def _values(self, x: Array, y: Array) -> Array:
        varied: dict[str, Any] = dict(zip(dict(self.axes), (x, y[:, None]), strict=True))
        there = replace(self.base, **varied)
        if self.flat_in_yield:  # That prior cancels the weight that a signal's width brings.
            there = replace(there, sigma_s=0 * there.sigma_s)
        if self.quantity == "significance":
            return np.asarray(there.significance(1, self.method))
        if self.quantity == "ratio":
            return np.asarray(there.limit_ratio(cl=self.cl))
        return np.asarray(there.limit(1, self.method, cl=self.cl))


def _centres(span: Span, cells: int) -> Array:
    share, (low, high) = (np.arange(cells) + 0.5) / cells, span
    return np.asarray(low * (high / low) ** share if low else high * share)


def surface(analysis: Analysis) -> Grid:
    """The quantity that the map shows, over its plane. It is coarse at first."""
    axes, quantity = map_axes(analysis), analysis["map_of"]
    unused = {"significance": {"sigma_s": 0.0}, "ratio": {"s": 1.0}}.get(quantity, {})
    base = _as_it_is(analysis, **dict.fromkeys(axes, 0.0) | unused)
    method: Method = "hybrid" if quantity == "ratio" else analysis["map_method"]
    cl = 0.95 if quantity == "significance" else analysis["cl"]
    flat_in_yield = quantity == "ratio" and analysis["flat_in"] == "yield"
    wanted = _Map(base, tuple(axes.items()), quantity, method, cl, flat_in_yield)
    improper = quantity == "ratio" and base.constraint == "normal"
    costly = improper or max(_events(base), base.s, *map(max, axes.values())) > 101
    return analysis.when_ready(_Map.grid, wanted, MAP_CELLS) or analysis.compute(
        _Map.grid, wanted, _SKETCH_CELLS, quick=not costly
    )
