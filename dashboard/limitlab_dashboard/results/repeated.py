"""What repeating the experiment gives: distributions of the statistics, and exact tests.

Sums over small counts are made within the frame. Toys and long sums come after it.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

import limitlab as ll
from limitlab.arrays import Array
from limitlab.frequentist.choose import stand_in
from limitlab.frequentist.interface import STATISTICS, Statistic
from limitlab.marginal.interface import Estimate
from limitlab.methods.sampling import Distribution, Sampling
from limitlab.methods.significance import Significance
from limitlab_dashboard.plots.axes import round_up
from limitlab_dashboard.results.experiment import bayesian, model, profile
from limitlab_dashboard.results.jobs import Stage
from limitlab_dashboard.results.lab import Lab, result, slow

BINS = 30
# Sums over a count up to this size fit in a frame.
QUICK_COUNT = 300
# The totals that successive throws reach.
THROWS = (10, 100, 1000, 10_000, 100_000)
_BATCH = 3000

# A statistic, and whether there is a signal.
Case = tuple[Statistic, bool]
CASES = [(statistic, signal) for statistic in STATISTICS for signal in (False, True)]


@result
def quick_model(lab: Lab) -> ll.Model | None:
    """The experiment as counts alone, if sums over them fit in a frame."""
    return stand_in(model(lab), QUICK_COUNT)


@result
def sampling(lab: Lab) -> Sampling:
    """Repeated experiments, with the signal under test and without."""
    return ll.sampling(model(lab), lab["s"])


def _each(source: Sampling) -> dict[Case, Distribution]:
    return {case: source.distribution(case[0], signal=case[1]) for case in CASES}


@result
def distributions(lab: Lab) -> dict[Case, Distribution]:
    """Every distribution. Only observed values and asymptotic forms are quick to read."""
    return _each(sampling(lab))


@result
def edges(lab: Lab) -> dict[Statistic, Array]:
    """Bins for each statistic that hold both distributions and the observed value."""
    found, values, bins = distributions(lab), np.geomspace(9, 1e15, 400), {}
    for statistic in STATISTICS:
        pair = [found[statistic, signal] for signal in (False, True)]
        ends = [values[(each.asymptotic_tail(values) < 0.01).argmax()] for each in pair]
        seen = 1.1 * pair[0].observed
        top = round_up(max(*ends, seen if seen < np.inf else 0), (1.5, 3, 6, 9, 15))
        bins[statistic] = np.linspace(0, top, BINS + 1)
    return bins


class Histograms(NamedTuple):
    """The probability in each bin. The p-values are missing while the histograms are coarse."""

    heights: dict[Case, Array]
    p_values: dict[Case, Estimate]
    computed_by: str = ""


def _heights(found: dict[Case, Distribution], bins: dict[Statistic, Array]) -> dict[Case, Array]:
    return {case: -np.diff(each.tail(bins[case[0]])) for case, each in found.items()}


@slow
def histograms(lab: Lab) -> Iterator[Stage[Histograms]]:
    """The true distributions. Until toys are in, they are those of the counts alone."""
    source, found, bins, quick = sampling(lab), distributions(lab), edges(lab), quick_model(lab)
    if quick is None or quick != source.model:
        coarse = _heights(_each(ll.sampling(quick, source.mu)), bins) if quick else {}
        yield Stage(Histograms(coarse, {}), 0.3)
    p_values = {case: Estimate(each.p_value, each.error) for case, each in found.items()}
    yield Stage(Histograms(_heights(found, bins), p_values, source.computed_by), 1.0)


class Thrown(NamedTuple):
    """How many toys fell in each bin, out of `toys` for each hypothesis."""

    toys: int
    counts: dict[Case, Array]


@result
def _kept(lab: Lab) -> dict[int, Thrown]:
    """The totals reached so far in this experiment, so that a throw adds to the last."""
    return {0: Thrown(0, {case: np.zeros(len(edges(lab)[case[0]]) - 1) for case in CASES})}


@slow
def thrown(lab: Lab) -> Iterator[Stage[Thrown]]:
    """Plain toys, in batches with fixed seeds."""
    wanted, kept, found, bins = round(lab["toys"]), _kept(lab), distributions(lab), edges(lab)
    marks = sorted({0, *THROWS, *range(THROWS[2], THROWS[-1], _BATCH)})
    now = kept[max(mark for mark in marks if mark <= wanted and mark in kept)]
    yield Stage(now, now.toys / wanted if wanted else 1.0)
    for total in [*(mark for mark in marks if now.toys < mark < wanted), wanted]:
        counts = {}
        for case, each in found.items():
            toys = each.throw(total - now.toys, seed=2 * now.toys + case[1])
            # A value on a bin's edge belongs above it, however it was rounded.
            counts[case] = now.counts[case] + np.histogram(toys * (1 + 1e-9), bins[case[0]])[0]
        now = kept[total] = Thrown(total, counts)
        yield Stage(now, total / wanted)


def _one_by_one(tasks: dict[str, Callable[[], Any]], at_once: int = 0) -> Iterator[Stage[Any]]:
    """The answers so far by name, or why there is none. The first `at_once` come in the frame."""
    answers: dict[str, Any] = {}
    for done, (name, task) in enumerate(tasks.items()):
        if done >= at_once:
            yield Stage(dict(answers), done / len(tasks))
        try:
            answers[name] = task()
        except ll.NoAnswerError as error:
            answers[name] = error
    yield Stage(answers, 1.0)


@result
def _is_quick(lab: Lab) -> bool:
    return quick_model(lab) == model(lab)


@slow
def significances(lab: Lab) -> Iterator[Stage[dict[str, Significance | ll.NoAnswerError]]]:
    """The significance by each method."""
    given = model(lab)
    tasks: dict[str, Callable[[], Significance]] = {
        "asymptotic": lambda: ll.significance(given),
        "hybrid": lambda: ll.significance(given, "hybrid"),
        "frequentist": lambda: ll.significance(given, "frequentist"),
    }
    # The hybrid tail of a large count, far beyond the background, can take seconds.
    return _one_by_one(tasks, 3 if _is_quick(lab) else 1 + (lab["n"] <= QUICK_COUNT))


@slow
def exact_cls(lab: Lab) -> Iterator[Stage[dict[str, Estimate | ll.NoAnswerError]]]:
    """Frequentist CLs at the signal under test, under the name "cls"."""
    method, s = ll.frequentist_cls(model(lab)), lab["s"]
    return _one_by_one(
        {"cls": lambda: Estimate(method.cls(s), method.cls_error(s))}, _is_quick(lab)
    )


@slow
def exact_limit(lab: Lab) -> Iterator[Stage[dict[str, Estimate | ll.NoAnswerError]]]:
    """The frequentist CLs limit, under the name "limit"."""
    method = ll.frequentist_cls(model(lab), lab["cl"])
    return _one_by_one({"limit": lambda: Estimate(method.observed, method.error)})


class Interval(NamedTuple):
    """Two ends, and their numerical error."""

    lower: float
    upper: float
    error: float = 0.0


@slow
def intervals(lab: Lab) -> Iterator[Stage[dict[str, Interval | ll.NoAnswerError]]]:
    """The two-sided intervals, by the name of their method."""
    unified = ll.feldman_cousins(model(lab), lab["cl"])
    tasks: dict[str, Callable[[], Interval]] = {
        "likelihood_interval": lambda: Interval(*profile(lab).interval(lab["cl"])),
        "credible_interval": lambda: Interval(*bayesian(lab).interval),
        "feldman_cousins": lambda: Interval(unified.lower, unified.upper, unified.error),
    }
    return _one_by_one(tasks, 2)
