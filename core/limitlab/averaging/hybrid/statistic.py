"""The hybrid statistic, and the probability of its tails at fixed nuisance parameters."""

import math
from typing import NamedTuple

import numpy as np

from limitlab.averaging.hybrid import saddlepoint
from limitlab.numerics import poisson
from limitlab.numerics.arrays import Array

# Values of the statistic within this share of each other are tied: far above rounding errors.
TIE = 1e-12
# At μ = 0 the weights are 0/0. Their limit is taken at this μ·s/b.
LEAST_PURITY = 1e-30
# A coarse statistic joins channels whose s/b agree to COARSE_STEP, or are below FAINT times the
# overall s/b. That costs about COARSE_STEP²/12 of the sensitivity.
COARSE_STEP, FAINT = 0.05, 0.03


class Tail(NamedTuple):
    """The data no more signal-like than `counts`, or with `upper` no less.

    Means and counts are by group of channels. If there is one more group than `weights`, it is
    that of the channels without background, whose count is compared first.

    The last two fields choose a costly model's sample. Where `counts` move with μ, `like` holds
    typical ones. With an `anchor`, the sample is the one made for that μ.
    """

    weights: Array
    counts: Array
    upper: bool = False
    like: Array | None = None
    anchor: float | None = None

    @property
    def threshold(self) -> float:
        """The weighted sum of the counts."""
        return float(self.weights @ self.counts[: len(self.weights)])

    def log_probability(self, means: Array) -> Array:
        """For each row of means: exact for one weight, and from the saddlepoint for several."""
        decided, tied, rest = self.split(means)
        tail = tied + self.log_sum_tail(rest)
        return tail if decided is None else np.asarray(np.logaddexp(decided, tail))

    def split(self, means: Array) -> tuple[Array | None, Array | float, Array]:
        """ln P(the first count puts the data in the tail), ln P(it ties), and the other means."""
        if len(self.counts) == len(self.weights):
            return None, 0.0, means
        n, first, never = self.counts[-1], means[:, -1], np.full(len(means), -np.inf)
        if self.upper:
            decided = poisson.log_sf(math.floor(n), first)
        else:
            decided = poisson.log_cdf(math.ceil(n) - 1, first) if n else never
        return decided, never if n % 1 else poisson.log_pmf(n, first), means[:, :-1]

    def log_sum_tail(self, means: Array) -> Array:
        """ln P(the weighted sum is in the tail), from the means of the groups with a weight."""
        if self.threshold == 0:
            return np.zeros(len(means)) if self.upper else -means.sum(axis=1)
        if len(self.weights) > 1:
            return saddlepoint.log_tail(self.weights, self.threshold, means, self.upper)
        n, mean = self.counts[0], means[:, 0]
        return poisson.log_sf(n - 1, mean) if self.upper else poisson.log_cdf(n, mean)

    def leverage(self, means: Array) -> tuple[Array, float]:
        """The sum of the means on which the probability depends, near these means.

        Returns each group's factor in that sum, and the sum's value at the tail's edge. By
        Chernoff's bound, ln P changes with a mean in proportion to exp(−u·weight) − 1.
        """
        weights, size = self.weights, len(self.weights)
        if len(means) == 1 or (len(means) > size and self.counts[-1]):
            # There is one count, or the first count nearly always decides.
            return np.eye(1, len(means), len(means) - 1)[0], float(self.counts[-1])
        (u,), (tilted,) = saddlepoint.saddlepoint(weights, self.threshold, means[None, :size])
        # Near the mean u vanishes, so it counts as at least one over the sum's standard deviation.
        least = (means[:size] @ weights**2 + weights.max() ** 2) ** -0.5
        factors = np.abs(np.expm1(max(abs(u), least) * weights * (1 if self.upper else -1)))
        edge = factors @ tilted * self.threshold / (weights @ tilted)
        # A first count of 0 multiplies a lower tail by exp(−mean), and an upper one by 1.
        return np.append(factors, [not self.upper] * (len(means) - size)), float(edge)


class Statistic:
    """Σ n·ln(1 + μ·s/b) at nominal yields. Channels with equal s/b act as one *group*.

    Groups are in falling order of s/b. Then comes that of the channels without background, if any.
    `channels` lists the channels that have signal, and `group` gives the group of each.
    """

    def __init__(self, signal: Array, background: Array, coarse: bool = False) -> None:
        plain = np.flatnonzero((signal > 0) & (background > 0))
        plain = plain[np.argsort(-signal[plain] / background[plain], kind="stable")]
        ratios = signal[plain] / background[plain]
        is_first = np.diff(np.log(ratios), prepend=np.inf) < -TIE
        self.ratios = ratios[is_first] if len(plain) else np.ones(1)
        if coarse:
            faint = FAINT * signal[plain].sum() / background[plain].sum()
            is_first = np.diff(np.arcsinh(ratios / faint) // COARSE_STEP, prepend=np.inf) < 0
            s, b = (np.add.reduceat(y[plain], is_first.nonzero()[0]) for y in (signal, background))
            self.ratios = s / b
        pure = np.flatnonzero((signal > 0) & (background == 0))
        is_first = np.append(is_first, np.arange(len(pure)) == 0)
        self.channels, self.group = np.append(plain, pure), is_first.cumsum() - 1
        self._starts = np.flatnonzero(is_first)
        self.n_groups = len(self._starts)

    def grouped(self, by_channel: Array) -> Array:
        """Sums over the channels of each group, along the last axis."""
        values = by_channel.take(self.channels, axis=-1)
        if self.n_groups == len(self.channels):
            return values
        return np.add.reduceat(values, self._starts, axis=-1)

    def tail(self, mu: float, counts: Array, upper: bool = False) -> Tail:
        """The tail that starts at `counts`, when μ is tested."""
        return Tail(self.weights(np.array([mu]))[0], counts, upper)

    def weights(self, mu: Array) -> Array:
        """One row per μ, in falling order and scaled to start at 1."""
        weights = np.log1p(np.maximum(mu[:, None], LEAST_PURITY / self.ratios[0]) * self.ratios)
        return np.asarray(weights / weights[:, :1])
