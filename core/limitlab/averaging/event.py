"""The hybrid statistic, and the probability of its tails at given means."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from limitlab.averaging.space import TINY
from limitlab.numerics import poisson
from limitlab.numerics.arrays import Array

# Values of the statistic within this share of each other are tied.
TIE = 1e-12


class Event(NamedTuple):
    """The data no more signal-like than `counts`, or with `upper` no less.

    Means and counts are by group of channels. If there is one more group than `weights`, it is
    that of the channels without background, whose count is compared first.
    """

    weights: Array
    counts: Array
    upper: bool = False

    @property
    def threshold(self) -> float:
        return float(self.weights @ self.counts[: len(self.weights)])

    def log_probability(self, means: Array) -> Array:
        """Exact for one weight, and from the saddlepoint for several."""
        decided, tied, rest = self.split(means)
        tail = tied + self.log_tail(rest)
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

    def log_tail(self, means: Array) -> Array:
        """ln P(the weighted sum is in the tail)."""
        w, t = self.weights, self.threshold
        if t == 0:
            return np.zeros(len(means)) if self.upper else -means.sum(axis=1)
        if len(w) == 1:
            n, mean = self.counts[0], means[:, 0]
            return poisson.log_sf(n - 1, mean) if self.upper else poisson.log_cdf(n, mean)
        tilt, tilted = self.saddle(means)
        variance = tilted @ w**2
        deviance = -2 * (tilt * t + np.einsum("pg,pg->p", means, np.expm1(-tilt[:, None] * w)))
        root = np.sqrt(np.maximum(deviance, 1e-30))
        # Barndorff-Nielsen's r*, and its limit at the mean.
        ratio = np.maximum(np.abs(tilt) * np.sqrt(variance) / root, TINY)
        skew = np.where(
            root > 1e-2, -np.sign(tilt) * np.log(ratio) / root, tilted @ w**3 / variance**1.5 / 6
        )
        z = np.clip(skew, -1, 1) - np.sign(tilt) * root
        return np.asarray(special.log_ndtr(-z if self.upper else z))

    def saddle(self, means: Array) -> tuple[Array, Array]:
        """The u for which means·exp(−u·weight) expect the threshold, and those means."""
        w, t = self.weights, max(self.threshold, self.weights.min() / 100)
        tilt, tilted = np.zeros(len(means)), means.copy()
        active, now, least = np.arange(len(means)), means, -250 / w.max()
        for _ in range(40):
            first = np.maximum(now @ w, 1e-300)
            miss, slope = np.log(first / t), np.maximum(now @ w**2 / first, w.min())
            tilt[active] = np.maximum(tilt[active] + miss / slope, least)
            tilted[active] = now = means[active] * np.exp(-tilt[active, None] * w)
            going = (miss > 0.03) | ((miss < -0.03) & (tilt[active] > least))
            if not going.any():
                break
            active, now = active[going], now[going]
        return tilt, tilted

    def leverage(self, means: Array) -> Array:
        """How much each group's mean matters to the probability, up to a factor."""
        if len(self.counts) == 1:
            return np.ones(1)
        w, rest = self.weights, means[: len(self.weights)]
        tilt = self.saddle(rest[None])[0][0]
        tilt = math.copysign(max(abs(tilt), (rest @ w**2 + w.max() ** 2) ** -0.5), 0.5 - self.upper)
        leverage = np.abs(np.expm1(-tilt * w))
        return np.append(leverage, [max(leverage.max(), 1.0)] * (len(means) - len(w)))


class Statistic:
    """Σ n·ln(1 + μ·s/b) at nominal yields. Channels with equal s/b act as one group."""

    def __init__(self, signal: Array, background: Array) -> None:
        plain = np.flatnonzero((signal > 0) & (background > 0))
        plain = plain[np.argsort(-signal[plain] / background[plain], kind="stable")]
        ratios = signal[plain] / background[plain]
        starts = np.diff(np.log(ratios), prepend=np.inf) < -TIE
        self.ratios = ratios[starts] if len(plain) else np.ones(1)
        groups = np.zeros((len(signal), starts.sum()))
        groups[plain, starts.cumsum() - 1] = 1
        pure = (signal > 0) & (background == 0)
        # `groups` adds up channels; those without signal are in no group.
        self.groups = np.column_stack([groups, pure]) if pure.any() else groups

    def event(self, mu: float, counts: Array, upper: bool = False) -> Event:
        """The tail that starts at `counts`, when μ is tested."""
        return Event(self.weights(np.array([mu]))[0], counts, upper)

    def weights(self, mu: Array) -> Array:
        """One row per μ, in falling order and scaled to start at 1."""
        weights = np.log1p(np.maximum(mu[:, None], 1e-30 / self.ratios[0]) * self.ratios)
        return np.asarray(weights / weights[:, :1])
