"""Hybrid CLs and the posterior of one counting experiment, as `averaging.interface` has them."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from limitlab.caching import cached_property
from limitlab.errors import NoAnswerError
from limitlab.model.counting import Counting
from limitlab.numerics.arrays import Array, Index, first_row
from limitlab.numerics.estimate import BAND_SIGMAS, Estimate
from limitlab.one_count.background import Background
from limitlab.one_count.counts import quantiles
from limitlab.one_count.improper import MAX_CUT_DEPENDENCE, cut_posterior
from limitlab.one_count.priors import Factor, TruncatedNormal, factor_prior
from limitlab.one_count.tail import LIMIT_DEPTH, SMALL_ALPHA_DEPTH, Tail, depth_for

# The depths of the tables, down to where a float underflows. A value less than SPARE_DEPTH e-folds
# above the bottom of its table is read again from the next.
DEPTHS, SPARE_DEPTH = (LIMIT_DEPTH, SMALL_ALPHA_DEPTH, 300.0, 700.0), 16.0
# A larger μ gives the same zeros, and might overflow.
MAX_MU = 1e100
# The index of the only row.
ONE = np.zeros(1, dtype=np.intp)


class Tables:
    """An experiment's priors, and its table at each depth that has been needed."""

    def __init__(self, c: Counting) -> None:
        m = None if c.m is None else np.array([c.m])
        self.n, self.s = np.array([c.n]), c.s
        self.background = Background.of(
            np.array([c.b]), m, np.array([c.tau]), np.array([c.sigma_b]), c.shape_b
        )
        self.signal = factor_prior(c.shape_s, np.array([[c.sigma_s]])) if c.sigma_s else None
        self._tails: dict[float, Tail] = {}

    def tail(self, depth: float = LIMIT_DEPTH) -> Tail:
        if depth not in self._tails:
            self._tails[depth] = Tail(self.background, self.n, depth)
        return self._tails[depth]

    def limit(self, level: float, signal: Factor | None, error: float = 0.0) -> Estimate:
        """The μ at which the tail falls to `level`, with any other relative `error` added in."""
        tail = self.tail(depth_for(level))
        limit = float(tail.solve(np.array([level]), ONE, signal)[0]) / self.s
        if limit == np.inf:
            raise NoAnswerError("the limit is beyond 10⁶⁰ events: narrow the signal's width")
        return Estimate(limit, limit * (float(tail.relative_error[0]) + error))

    def curve(self, mu: Array, signal: Factor | None, *, density: bool = False) -> Array:
        """The tail, or minus its slope in μ, from deeper tables for values that need them."""
        values, todo, unit = np.zeros(len(mu)), np.arange(len(mu)), 1.0
        for depth in DEPTHS:
            x, rows = np.minimum(mu[todo], MAX_MU) * self.s, first_row(mu[todo])
            tail = self.tail(depth)
            values[todo] = tail.curves(x, rows, signal and signal.take(rows), slope=density)[-1]
            unit = tail.span[0] if density else 1.0
            if not len(todo := todo[values[todo] * unit < np.exp(SPARE_DEPTH - depth)]):
                break
        return values * self.s if density else values


tables_of: Callable[[Counting], Tables] = lru_cache(maxsize=2)(Tables)


class CountingHybrid:
    """Hybrid CLs with the count as the statistic."""

    def __init__(self, counting: Counting) -> None:
        self.tables = tables_of(counting)

    def log_clb(self) -> float:
        return float(self.tables.tail().log_clb[0])

    def cls(self, mu: Array) -> Array:
        return np.where(mu == 0, 1.0, np.minimum(self.tables.curve(mu, self.tables.signal), 1.0))

    def clsb(self, mu: Array) -> Array:
        return self.cls(mu) * float(np.exp(self.log_clb()))

    def limit(self, alpha: float) -> Estimate:
        return self.tables.limit(alpha, self.tables.signal)

    @cached_property
    def expected_counts(self) -> Array:
        return quantiles(self.tables.background, np.array(BAND_SIGMAS, dtype=float))

    @cached_property
    def _band(self) -> tuple[Tail, Index]:
        counts, rows = np.unique(self.expected_counts, return_inverse=True)
        return Tail(self.tables.background.take(first_row(counts)), counts), rows

    def expected_cls(self, mu: Array) -> Array:
        (tail, rows), signal = self._band, self.tables.signal
        x = np.tile(np.minimum(mu, MAX_MU) * self.tables.s, rows[-1] + 1)
        each = np.repeat(np.arange(rows[-1] + 1), len(mu))
        curves = tail.curves(x, each, signal and signal.take(first_row(x)))[0]
        return np.minimum(curves.reshape(-1, len(mu))[rows], 1.0)

    def expected_limits(self, alpha: float) -> Array:
        (tail, rows), signal = self._band, self.tables.signal
        level = np.full(rows[-1] + 1, alpha)
        limits = tail.solve(level, np.arange(len(level)), signal and signal.take(first_row(level)))
        return limits[rows] / self.tables.s

    def log_p_value(self) -> float:
        tables = self.tables
        return float(tables.background.log_p_value(tables.n)[0]) if tables.n[0] else 0.0


class CountingPosterior:
    """The posterior of μ, for a prior flat in μ or in the signal yield."""

    def __init__(self, counting: Counting, flat_in: str, alpha: float) -> None:
        self.tables = tables = tables_of(counting)
        self.signal = tables.signal.over_f() if tables.signal and flat_in == "mu" else tables.signal
        self._cut, self._beyond, self._mass, self._dependence = np.inf, 0.0, 1.0, 0.0
        if flat_in == "mu" and isinstance(tables.signal, TruncatedNormal):
            cut = cut_posterior(tables.tail(depth_for(alpha)), ONE, tables.signal, alpha)
            self._cut, self._beyond, self._mass, _, self._dependence = (float(x[0]) for x in cut)
            if self._dependence > MAX_CUT_DEPENDENCE:
                raise NoAnswerError(
                    "no Bayesian limit exists: a truncated-normal signal can be zero, which makes "
                    "the posterior improper. Use a log-normal or gamma constraint, or a prior flat "
                    "in the signal yield"
                )

    def pdf(self, mu: Array) -> Array:
        inside = mu <= self._cut / self.tables.s
        return self.tables.curve(mu, self.signal, density=True) * inside / self._mass

    def tail(self, mu: Array) -> Array:
        return np.clip((self.tables.curve(mu, self.signal) - self._beyond) / self._mass, 0, 1)

    def limit(self, alpha: float) -> Estimate:
        return self.tables.limit(self._beyond + alpha * self._mass, self.signal, self._dependence)
