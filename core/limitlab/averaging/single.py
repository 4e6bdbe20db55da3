"""One count, from one channel or from several with the same s/b."""

import math
from functools import lru_cache

import numpy as np

from limitlab.averaging.average import COARSE, Average, Averager
from limitlab.averaging.event import Event
from limitlab.averaging.points import ratio_error
from limitlab.averaging.search import crossing, sketch
from limitlab.numerics.arrays import Array
from limitlab.numerics.estimate import Estimate

SIZE = 512


class CountTail:
    """E[Q(μ)·s^power] / E[Q(0)·s^power], where Q = P(N ≤ n).

    This is CLs for power 0, and the posterior's tail for power −1.
    """

    def __init__(self, averager: Averager, n: float, power: int = 0) -> None:
        self.averager, self.power = averager, power
        self.event = Event(np.ones(1), np.array([n]))
        self.at_zero = lru_cache(maxsize=None)(lambda size: self._average(0.0, size))

    def curve(self, mu: Array, quick: bool = False) -> Array:
        """The ratio at each μ."""
        size, tolerance = (SIZE // 4, 1e-2) if quick else (SIZE, 5e-4)
        return sketch(lambda x: self._log_ratio(x, size), mu, self.averager.space.scale, tolerance)

    def limit(self, alpha: float, goal: float) -> Estimate:
        """Where the ratio is α, with more points until the relative error is below `goal`."""
        space = self.averager.space
        width = space.guess[1]
        excess = (
            max(self.event.counts[0] - self.averager.background[0], 0.0) / self.averager.signal[0]
        )
        start = excess + width * math.sqrt(-1.4 * math.log(alpha))
        mu, slope = crossing(lambda x: self._log_ratio(x, COARSE), alpha, start, width)
        size, last = SIZE, None
        for _ in range(30):
            above, below = self._average(mu, size), self.at_zero(size)
            miss = above.log - below.log - math.log(alpha)
            noise = ratio_error(above.logs, below.logs)
            if last is not None and (secant := (miss - last[1]) / (mu - last[0])) < 0:
                slope = min(max(secant, 3 * slope), slope / 3)
            step = max(-miss / slope, -mu / 2)
            last, mu = (mu, miss), mu + step
            # The step trusts a slope from fewer points.
            error = math.hypot(noise / slope, 0.3 * step, 1e-9 * mu)
            if abs(0.3 * miss) < max(noise, 1e-7):
                if error < goal * mu or size >= space.max_size:
                    break
                size, last = size * (4 if error > 2 * goal * mu else 2), None
        self.averager.release()
        return Estimate(float(mu), error)

    def _log_ratio(self, mu: float, size: int) -> float:
        return self._average(mu, size).log - self.at_zero(size).log

    def _average(self, mu: float, size: int) -> Average:
        return self.averager.rough(self.event, mu, mu, size, self.power)
