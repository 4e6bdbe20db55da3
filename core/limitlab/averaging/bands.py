"""CLs at the quantiles of background-only data."""

import math
from functools import cache

import numpy as np
from scipy import optimize, special

from limitlab.averaging.average import Average, Averager
from limitlab.averaging.event import Event
from limitlab.averaging.points import scatter
from limitlab.averaging.several import SIZE, Observed
from limitlab.averaging.single import CountTail
from limitlab.averaging.window import Window
from limitlab.numerics.arrays import Array
from limitlab.numerics.estimate import BAND_SIGMAS


def bands(averager: Averager) -> list[CountTail | Observed]:
    """One curve for each of `BAND_SIGMAS`."""
    levels = special.ndtr(BAND_SIGMAS)
    if not averager.is_single:
        return [Expected(averager, level) for level in levels]
    prior = averager.prior(8 * SIZE)
    means, share, weight = prior.means(0.0), special.softmax(prior.log_weight), np.ones(1)
    curves: list[CountTail | Observed] = []
    for level in levels:
        n = round(quantile(weight, means, share, level))
        below = share @ np.exp(Event(weight, np.array([n])).log_tail(means))
        curves.append(CountTail(averager, float(n + (below < level))))
    return curves


class Expected(Observed):
    """CLs at the background-only quantile `level` of the statistic."""

    def __init__(self, averager: Averager, level: float) -> None:
        super().__init__(averager, np.zeros(averager.groups.shape[1]))
        self.level = level
        self.prior = averager.prior(SIZE)

    def event(self, mu: float) -> Event:
        """The tail up to the quantile, from counts that follow the background."""
        weights = self.averager.statistic.weights(np.array([mu]))[0]
        means = self.prior.means(0.0)[:, : len(weights)]
        share = special.softmax(self.prior.log_weight)
        shape = np.zeros(self.averager.groups.shape[1])
        shape[: len(weights)] = (share @ means) / (share @ means @ weights)
        if share @ np.exp(-means.sum(axis=1)) >= self.level:
            return Event(weights, 0 * shape)
        return Event(weights, shape * quantile(weights, means, share, self.level))

    def _pair(self, mu: float, size: int) -> tuple[Average, Average]:
        if window := self._window(mu, mu, mu, size):
            return window.pair(mu)
        event, exact = self.event(mu), self.averager.exact

        @cache
        def null(step: float) -> tuple[Event, Average]:
            moved = event._replace(counts=event.counts * math.exp(step))
            return moved, exact(moved, mu, 0.0, size)

        def miss(step: float) -> float:
            return math.exp(null(step)[1].log) - self.level

        # A rare channel of great weight makes the distribution too lumpy for the saddlepoint.
        step, (_, below) = 0.0, null(0.0)
        doubt = 0.05 * min(self.level, 1 - self.level) + 3 * scatter(np.exp(below.logs))
        if abs(miss(0.0)) > doubt and event.threshold:
            stride = -math.copysign(min(0.5 / math.sqrt(event.counts.sum()), 0.5), miss(0.0))
            while miss(stride) * miss(0.0) > 0 and abs(stride) < 8:
                step, stride = stride, 2 * stride
            if miss(stride) * miss(0.0) <= 0:
                step = optimize.brentq(miss, step, stride, xtol=abs(stride) / 300)
        moved, below = null(step)
        return exact(moved, mu, mu, size), below

    def _window(self, mu: float, low: float, high: float, size: int) -> Window | None:
        averager, event = self.averager, self.event(mu)
        drift = averager.statistic.weights(np.array([low, high])) / event.weights
        margin = (drift.max(axis=1) / drift.min(axis=1)).max()
        cloud = averager.cloud(event, mu, mu, size)
        # The smooth quantile may fall short of the stepped one, so the outcomes reach further.
        for extra in (0.3, 0.6, 1.2, 2.4):
            reach = 1 + extra / (event.threshold or 1.0)
            if (outcomes := averager.outcomes(event, margin * reach, cloud, high)) is None:
                break
            window = Window(averager, event, outcomes, (low, mu, high), size, self.level)
            inside = window.counts @ event.weights <= event.threshold * reach
            if np.exp(window.log_null[:-1]) @ inside >= self.level:
                return window
        return None


def quantile(weights: Array, means: Array, share: Array, level: float) -> float:
    """The threshold below which the statistic lies with probability `level`, counts being real."""
    centres, noise = means @ weights, np.sqrt(means @ weights**2)
    shape = np.ones(len(weights)) / weights.sum()

    def miss(threshold: float) -> float:
        return float(share @ np.exp(Event(weights, threshold * shape).log_tail(means)) - level)

    z = special.ndtri(level)
    low = max((centres + (z - 1) * noise).min() - 1, 0.0)
    high = (centres + (z + 1) * noise).max() + 4
    while miss(high) < 0:
        high += high - low
    if miss(low) >= 0:
        return float(low)
    return float(optimize.brentq(miss, low, high, xtol=1e-3 * np.median(noise) + 1e-6))
