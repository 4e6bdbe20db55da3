"""What repeating the experiment gives: distributions of the statistics, and exact tests.

Sums over small counts are made on the spot. Toys and long sums are left to the workers.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

import limitlab as ll
from limitlab.frequentist.choose import stand_in
from limitlab.frequentist.interface import STATISTICS, Statistic
from limitlab.methods.sampling import Distribution
from limitlab.numerics.arrays import Array
from limitlab.numerics.estimate import Estimate
from limitlab_dashboard.results.analysis import Analysis, answer, result
from limitlab_dashboard.results.limits import bayesian, model, profile
from limitlab_dashboard.rounding import round_up
from limitlab_dashboard.state.experiment import MAX_TOYS

BINS = 30
# Sums over a count up to this size take a few milliseconds.
QUICK_COUNT = 300
# The totals that successive throws reach.
THROWS = (10, 100, 1000, 10_000, MAX_TOYS)
# The dots are redrawn at these. Each batch has its own seed, so a throw adds to the last.
_TOTALS = sorted({0, *THROWS, *range(THROWS[2], MAX_TOYS, 3000)})

# A statistic, and whether there is a signal.
Case = tuple[Statistic, bool]
CASES = [(statistic, signal) for statistic in STATISTICS for signal in (False, True)]
# The upper end of each statistic's histogram, in the order of `STATISTICS`.
Tops = tuple[float, ...]


def quick_model(analysis: Analysis) -> ll.Model | None:
    """The experiment as counts alone, if sums over them are quick."""
    return analysis.now(stand_in, model(analysis), QUICK_COUNT)


def _is_quick(analysis: Analysis) -> bool:
    return quick_model(analysis) == model(analysis)


def _distributions(given: ll.Model, s: float) -> dict[Case, Distribution]:
    source = ll.sampling(given, s)
    return {case: source.distribution(case[0], signal=case[1]) for case in CASES}


def distributions(analysis: Analysis) -> dict[Case, Distribution]:
    """Every distribution. Only observed values and asymptotic forms are quick to read."""
    return analysis.now(_distributions, model(analysis), analysis["s"])


@result
def _tops(analysis: Analysis) -> Tops:
    found, values, tops = distributions(analysis), np.geomspace(9, 1e15, 400), []
    for statistic in STATISTICS:
        pair = [found[statistic, signal] for signal in (False, True)]
        ends = [values[(each.asymptotic_tail(values) < 0.01).argmax()] for each in pair]
        seen = 1.1 * pair[0].observed
        tops.append(round_up(max(*ends, seen if seen < np.inf else 0), (1.5, 3, 6, 9, 15)))
    return tuple(tops)


def _edges(tops: Tops, statistic: Statistic) -> Array:
    return np.linspace(0, tops[STATISTICS.index(statistic)], BINS + 1)


def edges(analysis: Analysis, statistic: Statistic) -> Array:
    """Bins that hold both distributions of a statistic, and its observed value."""
    return _edges(_tops(analysis), statistic)


class Histograms(NamedTuple):
    """The probability in each bin. The p-values are missing while the histograms are coarse."""

    heights: dict[Case, Array]
    p_values: dict[Case, Estimate]
    computed_by: str = ""


def _histograms(given: ll.Model, s: float, tops: Tops) -> Histograms:
    found = _distributions(given, s)
    p_values = {case: Estimate(each.p_value, each.error) for case, each in found.items()}
    heights = {case: -np.diff(each.tail(_edges(tops, case[0]))) for case, each in found.items()}
    return Histograms(heights, p_values, ll.sampling(given, s).computed_by)


@result
def histograms(analysis: Analysis) -> Histograms:
    """The true distributions. Until toys are in, they are those of the counts alone."""
    where, quick = (analysis["s"], _tops(analysis)), quick_model(analysis)
    if _is_quick(analysis):
        return analysis.now(_histograms, quick, *where)
    if found := analysis.when_ready(_histograms, model(analysis), *where):
        return found
    return Histograms(analysis.now(_histograms, quick, *where).heights if quick else {}, {})


class Thrown(NamedTuple):
    """How many toys fell in each bin, out of `toys` for each hypothesis."""

    toys: int
    counts: dict[Case, Array]


def _throw(given: ll.Model, s: float, tops: Tops, before: int, total: int) -> dict[Case, Array]:
    counts = {}
    for case, each in _distributions(given, s).items():
        toys = each.throw(total - before, seed=2 * before + case[1])
        # A value on a bin's edge belongs above it, however it was rounded.
        counts[case] = np.histogram(toys * (1 + 1e-9), _edges(tops, case[0]))[0]
    return counts


@result
def thrown(analysis: Analysis) -> Thrown:
    """Plain toys, as far as they have been thrown."""
    wanted = round(analysis["toys"])
    given = model(analysis), analysis["s"], _tops(analysis)
    found = Thrown(0, {case: np.zeros(BINS) for case in CASES})
    for before, total in pairwise([*(x for x in _TOTALS if x < wanted), wanted]):
        if not (batch := analysis.when_ready(_throw, *given, before, total)):
            break
        found = Thrown(total, {case: found.counts[case] + batch[case] for case in CASES})
    return found


class Excess(NamedTuple):
    """A significance with its numerical error, and its p-value."""

    z: float
    error: float
    p_value: float


def _excess(given: ll.Model, method: Any) -> Excess:
    found = ll.significance(given, method)
    return Excess(found.z, found.error, found.p_value)


def excess(analysis: Analysis, method: str) -> Excess:
    """The significance by one method."""
    # The hybrid tail of a large count, far beyond the background, can take seconds.
    quick = method == "asymptotic" or (method == "hybrid" and analysis["n"] <= QUICK_COUNT)
    return analysis.compute(_excess, model(analysis), method, quick=quick or _is_quick(analysis))


def _exact_cls(given: ll.Model, s: float) -> Estimate:
    method = ll.frequentist_cls(given)
    return Estimate(method.cls(s), method.cls_error(s))


def exact_cls(analysis: Analysis) -> Estimate:
    """Frequentist CLs at the signal under test."""
    return analysis.compute(_exact_cls, model(analysis), analysis["s"], quick=_is_quick(analysis))


def _exact_limit(given: ll.Model, cl: float) -> Estimate:
    method = ll.frequentist_cls(given, cl)
    return Estimate(method.observed, method.error)


def exact_limit(analysis: Analysis) -> Estimate:
    """The frequentist CLs limit."""
    return analysis.later(_exact_limit, model(analysis), analysis["cl"])


class Interval(NamedTuple):
    """Two ends, and their numerical error."""

    lower: float
    upper: float
    error: float = 0.0


def _unified(given: ll.Model, cl: float) -> Interval:
    found = ll.feldman_cousins(given, cl)
    return Interval(found.lower, found.upper, found.error)


@result
def intervals(analysis: Analysis) -> dict[str, Interval | ll.LimitLabError | None]:
    """Each method's two-sided interval, or why it has none, or None while it is awaited."""
    cl = analysis["cl"]
    return {
        "feldman_cousins": answer(analysis.later, _unified, model(analysis), cl),
        "credible_interval": answer(lambda: Interval(*bayesian(analysis).interval)),
        "likelihood_interval": answer(
            lambda: Interval(*analysis.now(profile(analysis).interval, cl))
        ),
    }
