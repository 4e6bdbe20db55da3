"""The experiment as a plan, before there are data, and the slow results that follow from it."""

import math
from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from limitlab import sensitivity
from limitlab.arrays import Array
from limitlab.marginal.interface import BAND_SIGMAS
from limitlab.sensitivity import Needed, Plan
from limitlab.sensitivity.plan import METHODS, Estimate, Method
from limitlab.sensitivity.reach import Goal
from limitlab_dashboard.results.experiment import has_control_region
from limitlab_dashboard.results.jobs import Stage
from limitlab_dashboard.results.lab import Lab, result, slow

GOALS: tuple[Goal, ...] = ("exclusion", 3, 5)
MAP_CELLS = 60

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


def plan(lab: Lab, **fixed: Any) -> Plan:
    """The plan that the controls describe. A result does not depend on the fields that it fixes."""
    names = ("s", "b", "sigma_s", "sigma_b", "constraint", "control_grows", "widths_shrink")
    given = {name: lab[name] for name in names if name not in fixed}
    return Plan(**given, **fixed, tau=lab["tau"] if has_control_region(lab) else None)


def _as_it_is(lab: Lab, **fixed: Any) -> Plan:
    return plan(lab, **{"control_grows": True, "widths_shrink": False, **fixed})


def _exposures(most: float) -> Span:
    high = 10.0 ** min(math.floor(math.log10(most * 1.001)), 3)
    return high / 1e4, min(high, most)


def events_span(lab: Lab, name: str) -> Span:
    """A few decades that hold s or b, and that stay put for the usual values."""
    value, least = lab[name], 1.0 if name == "s" else 0.1
    if value == 0 or least <= value <= 100:
        return least, 100.0
    decade = max(math.floor(math.log10(value)), -9)
    low = 10.0 ** (min(decade, 11) - 2 if value > 100 else decade)
    return low, low * 1e3


def _events(experiment: Plan) -> float:
    """The mean background count, to which even an empty control region adds."""
    return float(experiment.b + (1 / experiment.tau if experiment.tau else 0))


@lru_cache(maxsize=64)
def _shelf(*key: Hashable) -> list[Any]:
    """Holds a finished curve or map, for when a control moves that changes only its marker."""
    return []


def _refined(
    key: Hashable, span: Span, compute: Callable[[Array], Array], events: float, first: Array
) -> Iterator[Stage[Curve]]:
    """A stepped curve along a logarithmic axis. It is sketched at the `first` points.

    Steps are then resolved where the count, `events` times the axis's value, is low.
    """
    if not (shelf := _shelf(key, span)):
        yield Stage(coarse := Curve(first, compute(first)), 0.1)
        x = np.geomspace(*span, 641)
        x = x[(events * x < 300) | (np.arange(len(x)) % 8 == 0)]
        parts = []
        for piece in np.array_split(x, 8):
            parts.append(compute(piece))
            yield Stage(coarse, 0.1 + 0.1 * len(parts))
        shelf.append(Curve(x, np.concatenate(parts, axis=-1)))
    yield Stage(shelf[0], 1)


def _band(experiment: Plan, method: Method, cl: float, exposure: Array) -> Array:
    """Limits on the signal at an exposure of 1, which serve for any s."""
    sigmas = np.array(BAND_SIGMAS)[:, None]
    return np.asarray(experiment.limit(exposure, method, sigmas=sigmas, cl=cl))


@slow
def hybrid_band(lab: Lab) -> Iterator[Stage[Curve]]:
    """The five expected hybrid limits against the exposure, for s = 1."""
    unit, cl = plan(lab, s=1.0), lab["cl"]
    span = _exposures(unit.max_exposure)
    compute = partial(_band, unit, "hybrid", cl)
    first = np.geomspace(*span, 9 if max(unit.sigma_s, unit.sigma_b) <= 0.2 else 5)
    events = unit.b if unit.control_grows else _events(unit)
    return _refined(("band", unit, cl), span, compute, events, first)


@result
def asymptotic_band(lab: Lab) -> Curve:
    """The same from the asymptotic formulae."""
    unit = plan(lab, s=1.0)
    x = np.geomspace(*_exposures(unit.max_exposure), 21)
    return Curve(x, _band(unit, "asymptotic", lab["cl"], x))


@result
def hybrid_floor(lab: Lab) -> float:
    """Where the median hybrid limit levels off, for s = 1."""
    return sensitivity.limit_floor(plan(lab, s=1.0), cl=lab["cl"])


@slow
def asymptotic_floor(lab: Lab) -> Iterator[Stage[float]]:
    """The same for the asymptotic limit. It is NaN until the controls rest."""
    unit, cl = plan(lab, s=1.0), lab["cl"]
    yield Stage(math.nan, 0.9)
    yield Stage(sensitivity.limit_floor(unit, "asymptotic", cl=cl), 1)


@result
def ceiling(lab: Lab) -> float:
    """Where the exact significance levels off."""
    return sensitivity.significance_ceiling(plan(lab, sigma_s=0.0))


@result
def median_limit(lab: Lab) -> float:
    """The median hybrid limit as the experiment stands, in events."""
    return float(_as_it_is(lab, s=1.0).limit(cl=lab["cl"]))


@result
def median_significance(lab: Lab) -> float:
    """The exact one, as the experiment stands."""
    return float(_as_it_is(lab, sigma_s=0.0).significance())


def _low_counts(span: Span, least: float, events: float) -> Array:
    """Points where the exact significance is cheap. Beyond them it is near the Asimov one."""
    x = np.geomspace(*span, 25)
    return x[least + events * x < 200]


def _short_cuts(experiment: Plan, x: Array) -> Curve:
    kinds: tuple[Estimate, ...] = ("asymptotic", "known_background", "s_over_root_b")
    return Curve(x, np.array([experiment.significance(1, kind) for kind in kinds]))


@result
def short_cuts_by_exposure(lab: Lab) -> Curve:
    """The Asimov significance, the same if b were known, and s/√b."""
    experiment = plan(lab, sigma_s=0.0)
    x = np.geomspace(*_exposures(experiment.max_exposure), 65)
    return _short_cuts(experiment.at(x), x)


@slow
def exact_by_exposure(lab: Lab) -> Iterator[Stage[Curve]]:
    """The exact median significance."""
    experiment = plan(lab, sigma_s=0.0)
    span, events = _exposures(experiment.max_exposure), experiment.s + experiment.b
    first = _low_counts(span, 0, events)
    return _refined(("exposure", experiment), span, experiment.significance, events, first)


@lru_cache(maxsize=16)
def _short_cuts_over(experiment: Plan, span: Span) -> Curve:
    x = np.geomspace(*span, 49)
    return _short_cuts(replace(experiment, b=x), x)


def short_cuts_by_background(lab: Lab) -> Curve:
    """The same short cuts, against b."""
    return _short_cuts_over(_as_it_is(lab, b=0.0, sigma_s=0.0), events_span(lab, "b"))


@slow
def exact_by_background(lab: Lab) -> Iterator[Stage[Curve]]:
    """The exact median significance, against b."""
    experiment = _as_it_is(lab, b=0.0, sigma_s=0.0)

    def compute(b: Array) -> Array:
        return np.asarray(replace(experiment, b=b).significance())

    span = events_span(lab, "b")
    return _refined(("background", experiment), span, compute, 1, _low_counts(span, lab["s"], 1))


@slow
def answers(lab: Lab) -> Iterator[Stage[Answers]]:
    """The signal and the exposure that each goal needs by each method, as far as they are known."""
    experiment, cl, found = plan(lab), lab["cl"], Answers()
    solvers = {"signal": sensitivity.signal_needed, "exposure": sensitivity.exposure_needed}
    for method in METHODS:
        for name, solve in solvers.items():
            for goal in GOALS:
                yield Stage(dict(found), len(found) / (4 * len(GOALS)))
                found[name, goal, method] = solve(experiment, goal, method, cl=cl)
    yield Stage(found, 1)


def map_axes(lab: Lab) -> dict[str, Span]:
    """The fields across and up the map, with their ranges."""
    return {
        name: (0.0, max(math.ceil(lab[name]), 1.0)) if "sigma" in name else events_span(lab, name)
        for name in lab["map_over"].split("-")
    }


def _centres(span: Span, cells: int) -> Array:
    share, (low, high) = (np.arange(cells) + 0.5) / cells, span
    return np.asarray(low * (high / low) ** share if low else high * share)


@slow
def surface(lab: Lab) -> Iterator[Stage[Grid]]:
    """The quantity that the map shows, over its plane."""
    axes, quantity = map_axes(lab), lab["map_of"]
    unused = {"significance": {"sigma_s": 0.0}, "ratio": {"s": 1.0}}.get(quantity, {})
    base = _as_it_is(lab, **dict.fromkeys(axes, 0.0) | unused)
    method: Method = "hybrid" if quantity == "ratio" else lab["map_method"]
    cl = 0.95 if quantity == "significance" else lab["cl"]
    flat_in_yield = quantity == "ratio" and lab["flat_in"] == "yield"

    def values(x: Array, y: Array) -> Array:
        grid: dict[str, Any] = dict(zip(axes, (x, y[:, None]), strict=True))
        there = replace(base, **grid)
        if flat_in_yield:  # That prior cancels the weight that a signal's width brings.
            there = replace(there, sigma_s=0 * there.sigma_s)
        if quantity == "significance":
            return np.asarray(there.significance(1, method))
        ratio = quantity == "ratio"
        return np.asarray(there.limit_ratio(cl=cl) if ratio else there.limit(1, method, cl=cl))

    if not (shelf := _shelf(base, *axes.items(), quantity, method, cl, flat_in_yield)):
        improper = quantity == "ratio" and base.constraint == "normal"
        if costly := improper or max(_events(base), base.s, *map(max, axes.values())) > 101:
            yield Stage(None, 0)
        x, y = (_centres(span, 10) for span in axes.values())
        yield Stage(coarse := Grid(x, y, values(x, y)), 0.05)
        x, y = (_centres(span, MAP_CELLS) for span in axes.values())
        strips = []
        for rows in np.array_split(y, 30 if costly else 5):
            strips.append(values(x, rows))
            yield Stage(coarse, 0.05 + 0.9 * sum(map(len, strips)) / MAP_CELLS)
        shelf.append(Grid(x, y, np.vstack(strips)))
    yield Stage(shelf[0], 1)
