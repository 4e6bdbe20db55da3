"""The ensemble of a counting experiment in which every measurement is a count."""

from dataclasses import replace

import numpy as np
from scipy import special

from limitlab.caching import cached_property
from limitlab.frequentist.counts import Counts, stride_for, window
from limitlab.frequentist.interface import SIDES, Computed, Statistic, Tails, one_sided
from limitlab.frequentist.search import SAFE_DROP, outermost
from limitlab.frequentist.tables import never_rising
from limitlab.numerics import poisson
from limitlab.numerics.arrays import Array
from limitlab.numerics.estimate import Estimate

# Quantiles come from a list of outcomes, thinned to about this many.
MAX_OUTCOMES = 20_000
# One p-value can afford far more terms than a search can.
MAX_SINGLE_ROWS = 150_000
# Floats count events exactly up to here, far beyond where every tail has underflowed.
MAX_SIGNAL = 1e15


def quantile(values: Array, weights: Array, share: float) -> Array:
    """For each row of `values`, the largest whose upper tail holds `share` of the weight."""
    order = np.argsort(-values, axis=1)
    place = (np.cumsum(weights[order], axis=1) < share * weights.sum() - 1e-9).sum(axis=1)
    rows = np.arange(len(values))
    return np.asarray(values[rows, order[rows, place]])


class Sums:
    """Data (n, m), and `s` signal events at μ = 1. Inside, signals are in events."""

    def __init__(self, counts: Counts, n: float, m: float, s: float) -> None:
        self.counts, self.n, self.m, self.s = counts, n, m, s
        self.best = max(float(counts.s_hat(n, m)), 0.0)
        self.null = float(counts.fitted(n, m, 0.0))

    def for_one_value(self) -> "Sums":
        """The same, thinned only at far larger counts."""
        counts = replace(self.counts, max_rows=MAX_SINGLE_ROWS, thinned_rows=4096)
        return Sums(counts, self.n, self.m, self.s)

    @cached_property
    def smaller_mean(self) -> float:
        """The size of the count that the sums run over, which sets their length."""
        return min(max(self.n, self.null), max(self.m, self.counts.tau * self.null))

    @cached_property
    def computed_by(self) -> Computed:
        return "thinned sum" if self.counts.is_thinned(self.smaller_mean) else "exact sum"

    @property
    def _grain(self) -> float:
        """Thinning can misplace the tail's edge by a share of a step in the larger count."""
        return 0.5 / max(self.counts.tau, 1.0) if self.computed_by == "thinned sum" else 0.0

    def observed(self, statistic: Statistic, mu: float) -> float:
        tested = 0.0 if statistic == "q_zero" else min(mu * self.s, MAX_SIGNAL)
        return float(one_sided(statistic, self.counts.signed(self.n, self.m, tested)))

    def _tails(self, log: Array) -> Tails:
        spread = np.sqrt(1 + self.n + self.null / max(self.counts.tau, 1e-100))
        return Tails(log, self._grain / spread * np.sqrt(-2 * log.clip(-1e300)))

    def _signals(self, statistic: Statistic, mu: Array, signal: bool) -> tuple[Array, Array]:
        """The tested signals, and a column of true ones."""
        s = np.minimum(mu * self.s, MAX_SIGNAL)
        return s * (statistic != "q_zero"), s[:, None] * signal

    def tails(self, statistic: Statistic, mu: float, values: Array, *, signal: bool) -> Tails:
        s, true = self._signals(statistic, np.full_like(values, mu), signal)
        b = self.counts.fitted(self.n, self.m, true)
        return self._tails(self.counts.log_tail(SIDES[statistic], s, values, true, b, 0 * s)[:, 0])

    def p_values(self, statistic: Statistic, mu: Array, *, signal: bool) -> Tails:
        s, true = self._signals(statistic, mu, signal)
        return self._tails(self.counts.log_p_value(SIDES[statistic], self.n, self.m, s, true)[:, 0])

    def cls(self, mu: Array) -> Tails:
        log = self.counts.log_cls(self.n, self.m, *self._signals("q_tilde", mu, True))
        return self._tails(np.minimum(log[:, 0], 0.0))

    def _far(self, n: float, m: float, t: float, side: int) -> float:
        """A signal a little beyond where t̃ of the data (n, m) reaches `t`."""
        best = max(float(self.counts.s_hat(n, m)), 0.0)
        s = np.maximum(best + side * 2 ** np.arange(-4, 90, 0.25), 0.0)
        return float(s[((np.abs(self.counts.signed(n, m, s)) > t) | (s == 0)).argmax()])

    def _in_mu(self, found: Estimate) -> Estimate:
        return Estimate(found.value / self.s, (found.error + self._grain) / self.s)

    @cached_property
    def _outcomes(self) -> tuple[Array, Array, Array]:
        """The likely (n, m) without a signal, and their probabilities."""
        means = np.array([self.null, self.counts.tau * self.null])
        low, high = window(means, 16.0)
        width = high - low + 1
        stride = stride_for(width, int(MAX_OUTCOMES / min(width.min(), MAX_OUTCOMES**0.5)))
        i, j = np.indices(np.ceil(width / stride).astype(int).tolist()).reshape(2, -1)
        # Shifting each line by the golden ratio keeps thinned points from lining up with the edge.
        n = low[0] + np.floor(stride[0] * (i + j * 0.6180339887 % 1))
        m = low[1] + np.floor(stride[1] * (j + i * 0.6180339887 % 1 * (stride[0] == 1)))
        weights = np.exp(poisson.log_pmf(n, means[0]) + poisson.log_pmf(m, means[1]))
        kept = weights > 1e-11 * weights.max()
        return n[kept], m[kept], weights[kept] / weights.sum()

    def _log_expected_cls(self, sigmas: float, s: Array, true: Array) -> Array:
        n, m, weights = self._outcomes
        q = one_sided("q_tilde", self.counts.signed(n, m, s[:, None]))
        value = quantile(q, weights, special.ndtr(sigmas))
        with_signal, without = (
            self.counts.log_tail(
                (-1,), s, value, x, self.counts.fitted(self.n, self.m, x), 0 * s + 8
            )
            for x in (true, np.zeros((len(s), 1)))
        )
        return with_signal - without

    def cls_limit(self, alpha: float, sigmas: float | None = None) -> Estimate:
        level, counts = np.log(alpha), self.counts
        t = 2 * (SAFE_DROP - level)
        if sigmas is None:
            found = outermost(
                lambda s, true: counts.log_cls(self.n, self.m, s, true) - level,
                self.best,
                self._far(self.n, self.m, t, 1),
                self._grain / 4,
            )
        else:
            far = self._far(self.null, counts.tau * self.null, (t**0.5 + max(sigmas, 0)) ** 2, 1)
            found = outermost(
                lambda s, true: self._log_expected_cls(sigmas, s, true) - level,
                0.0,
                far,
                far * (1e-4 if self.null * counts.tau > 100 else 1e-7),
            )
        return self._in_mu(found)

    def interval_end(self, alpha: float, side: int) -> Estimate:
        if side < 0 and not self.best:
            return Estimate(0.0, 0.0)
        level, counts = np.log(alpha), self.counts
        end, error = outermost(
            lambda s, true: counts.log_p_value((-1, 1), self.n, self.m, s, true) - level,
            self.best,
            self._far(self.n, self.m, 2 * (SAFE_DROP + 0.5 - level), side),
            self._grain / 4,
        )
        if side > 0 and not counts.tau:
            end = never_rising(self.n, counts.b, end, alpha)
        return self._in_mu(Estimate(end, error))
