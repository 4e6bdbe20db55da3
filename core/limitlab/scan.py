"""Results for whole arrays of counting experiments, far quicker than a loop over models.

Arguments are those of :func:`limitlab.counting`, and the numbers broadcast against each other.
Limits are on μ. Entries for which no limit exists are masked.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from limitlab.errors import check_choice, check_level
from limitlab.likelihood import asymptotics
from limitlab.numerics.arrays import Array
from limitlab.one_count import count_sums
from limitlab.one_count.batch import Batch, Setup, over_batches
from limitlab.one_count.improper import MAX_CUT_DEPENDENCE, cut_posterior
from limitlab.one_count.priors import TruncatedNormal
from limitlab.one_count.tail import Tail, depth_for

Masked = np.ma.MaskedArray[Any, np.dtype[np.float64]]
# A truncated-normal signal loses its Bayesian limit a little above a width of 0.2. Far above that,
# finding so is slow and certain.
_SURELY_IMPROPER = 0.35


def _averaged_limits(batch: Batch, alpha: float, *, flat_in_mu: bool = False) -> Array:
    cases, case_of = batch.distinct("n", "sigma_s")
    events = np.empty(len(cases.n))
    for group, rows, owner in cases.groups("n"):
        tail, signal = (
            Tail(group.background(), group.n, depth_for(alpha)),
            cases.take(rows).signal(),
        )
        if flat_in_mu and isinstance(signal, TruncatedNormal):
            cut = cut_posterior(tail, owner, signal, alpha)
            events[rows] = np.where(cut.dependence > MAX_CUT_DEPENDENCE, np.inf, cut.limit)
        else:
            signal = signal.over_f() if signal and flat_in_mu else signal
            events[rows] = tail.solve(np.full(len(rows), alpha), owner, signal)
    return events[case_of] / batch.s


def _quantiles(batch: Batch) -> Array:
    counts = np.empty(len(batch.n))
    for group, rows, owner in batch.groups("sigmas"):
        counts[rows] = group.background().count_quantile(group.sigmas)[owner]
    return counts


def _completed(values: Array, batch: Batch, work: Callable[[Batch], Array]) -> Array:
    """Fill in the rows that a quicker way left undone, as NaN."""
    if len(rows := np.flatnonzero(np.isnan(values))):
        values[rows] = work(batch.take(rows))
    return values


def _expected_limits(batch: Batch, alpha: float, *, over_bayesian: bool = False) -> Array:
    """Expected hybrid limits, or the Bayesian limits at the same counts divided by them."""
    cases, case_of = batch.distinct("sigma_s", "sigmas")
    sums, signal = count_sums.Expected(cases, alpha), cases.signal()
    counts = _completed(sums.counts.copy(), cases, _quantiles)
    cases = replace(cases, n=counts, s=np.ones_like(counts))
    hybrid = _completed(sums.limits(signal), cases, lambda rest: _averaged_limits(rest, alpha))
    if not over_bayesian:
        return hybrid[case_of] / batch.s
    improper = isinstance(signal, TruncatedNormal)
    bayes = counts * np.nan if improper else sums.limits(signal and signal.over_f())
    bayes = _completed(bayes, cases, lambda rest: _averaged_limits(rest, alpha, flat_in_mu=True))
    return np.asarray(bayes / np.where(np.isinf(hybrid), 1.0, hybrid))[case_of]


def _log_p_values(batch: Batch) -> Array:
    log_p = np.empty(len(batch.n))
    for group, rows, owner in batch.groups("n"):
        log_p[rows] = group.background().log_p_value(group.n)[owner]
    return log_p


def _masked(values: Array) -> Masked:
    return np.ma.masked_invalid(values)


def hybrid_limit(n: ArrayLike, *, cl: float = 0.95, **setup: Unpack[Setup]) -> Masked:
    """Hybrid CLs limits.

    >>> hybrid_limit([0, 3], b=3).round(3).tolist()
    [2.996, 5.395]
    """
    alpha = 1 - check_level(cl)
    return _masked(over_batches(lambda batch: _averaged_limits(batch, alpha), n, setup))


def bayesian_limit(
    n: ArrayLike, *, cl: float = 0.95, flat_in: str = "mu", **setup: Unpack[Setup]
) -> Masked:
    """Bayesian limits."""
    alpha = 1 - check_level(cl)
    check_choice("flat_in", flat_in, ("mu", "yield"))
    return _masked(
        over_batches(
            lambda batch: _averaged_limits(batch, alpha, flat_in_mu=flat_in == "mu"), n, setup
        )
    )


def limit_ratio(
    n: ArrayLike, *, cl: float = 0.95, flat_in: str = "mu", **setup: Unpack[Setup]
) -> Masked:
    """The Bayesian limit divided by the hybrid one."""
    bayes = bayesian_limit(n, cl=cl, flat_in=flat_in, **setup)
    return _masked(bayes.filled(np.inf) / hybrid_limit(n, cl=cl, **setup).filled(1.0))


def asymptotic_limit(n: ArrayLike, *, cl: float = 0.95, **setup: Unpack[Setup]) -> Masked:
    """Asymptotic CLs limits."""
    alpha = 1 - check_level(cl)
    return _masked(over_batches(lambda batch: asymptotics.limits(batch.ratio(), alpha), n, setup))


def expected_count(sigmas: ArrayLike = 0, **setup: Unpack[Setup]) -> Array:
    """The counts at `sigmas` in the background-only distribution, averaged over its prior."""

    def work(batch: Batch) -> Array:
        return _completed(count_sums.Expected(batch).counts, batch, _quantiles)

    return over_batches(work, 0, setup, sigmas)


def expected_hybrid_limit(
    sigmas: ArrayLike = 0, *, cl: float = 0.95, **setup: Unpack[Setup]
) -> Masked:
    """Hybrid CLs limits at those counts."""
    alpha = 1 - check_level(cl)
    return _masked(over_batches(lambda batch: _expected_limits(batch, alpha), 0, setup, sigmas))


def expected_limit_ratio(
    sigmas: ArrayLike = 0, *, cl: float = 0.95, **setup: Unpack[Setup]
) -> Masked:
    """The Bayesian limit, for a prior flat in μ, divided by the hybrid one at those counts."""
    alpha = 1 - check_level(cl)

    def work(batch: Batch) -> Array:
        hopeless = (batch.constraint == "normal") & (batch.sigma_s > _SURELY_IMPROPER)
        ratios = partial(_expected_limits, alpha=alpha, over_bayesian=True)
        return _completed(np.where(hopeless, np.inf, np.nan), batch, ratios)

    return _masked(over_batches(work, 0, setup, sigmas))


def expected_asymptotic_limit(
    sigmas: ArrayLike = 0, *, cl: float = 0.95, **setup: Unpack[Setup]
) -> Masked:
    """Asymptotic CLs limits expected before there are data, when the background is b or m/τ."""
    alpha = 1 - check_level(cl)

    def work(batch: Batch) -> Array:
        cases, case_of = batch.distinct("sigma_s", "sigmas")
        asimov = replace(cases, n=cases.b / cases.tau, s=np.ones_like(cases.s)).ratio()
        events = asymptotics.expected_limits(asimov, asimov.rows, cases.sigmas, alpha)
        return events[case_of] / batch.s

    return _masked(over_batches(work, 0, setup, sigmas))


def asymptotic_significance(n: ArrayLike, **setup: Unpack[Setup]) -> Array:
    """√q₀. With n = s + b it is the Asimov estimate of the median significance."""
    return over_batches(lambda batch: np.sqrt(batch.ratio().q_zero), n, setup)


def hybrid_log_p_value(n: ArrayLike, **setup: Unpack[Setup]) -> Array:
    """ln P(N ≥ n) without a signal, averaged over the background's prior."""

    def work(batch: Batch) -> Array:
        return _completed(count_sums.log_p_values(batch), batch, _log_p_values)

    return over_batches(work, n, setup)


def hybrid_significance(n: ArrayLike, **setup: Unpack[Setup]) -> Array:
    """The significance of that p-value, which is 0 for a deficit."""
    return np.asarray(np.maximum(-special.ndtri_exp(hybrid_log_p_value(n, **setup)), 0.0))
