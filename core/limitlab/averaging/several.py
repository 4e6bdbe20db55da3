"""CLs for several channels, where it jumps as outcomes enter and leave the tail."""

import math

import numpy as np

from limitlab.averaging.average import COARSE, Average, Averager
from limitlab.averaging.event import TIE, Event
from limitlab.averaging.points import ratio_error
from limitlab.averaging.search import crossing, sketch
from limitlab.averaging.window import Window
from limitlab.numerics.arrays import Array
from limitlab.numerics.estimate import Estimate

SIZE = 128


class Observed:
    """CLs for the counts seen."""

    def __init__(self, averager: Averager, counts: Array) -> None:
        self.averager, self.counts = averager, counts

    def event(self, mu: float) -> Event:
        """The tail when μ is tested."""
        return self.averager.statistic.event(mu, self.counts)

    def curve(self, mu: Array, quick: bool = False) -> Array:
        """CLs at each μ."""
        size, tolerance = (SIZE // 2, 3e-2) if quick else (SIZE, 3e-3)
        scale = self.averager.space.scale
        return sketch(lambda x: _log_ratio(self._pair(x, size)) if x else 0.0, mu, scale, tolerance)

    def limit(self, alpha: float, goal: float) -> Estimate:
        """The largest μ with CLs ≥ α, with more points until the relative error is below `goal`."""
        space = self.averager.space
        best, width = space.guess
        start = best * self.counts.any() + width * math.sqrt(-1.4 * math.log(alpha))
        mu, slope = crossing(self._rough, alpha, start, width)
        size = SIZE
        while True:
            found = self._scan(mu, slope, alpha, size) or self._solve(mu, slope, alpha, size)
            mu, noise, bias = found
            if noise < max(goal * mu, bias / 2) or size >= space.max_size:
                self.averager.release()
                return Estimate(float(mu), math.hypot(noise, bias))
            size *= 4 if noise > 2 * goal * mu else 2

    def _rough(self, mu: float) -> float:
        event, rough = self.event(mu), self.averager.rough
        return rough(event, mu, mu, COARSE).log - rough(event, mu, 0.0, COARSE).log

    def _pair(self, mu: float, size: int) -> tuple[Average, Average]:
        """CL_s+b and CL_b."""
        event, exact = self.event(mu), self.averager.exact
        return exact(event, mu, mu, size), exact(event, mu, 0.0, size)

    def _solve(
        self, mu: float, slope: float, alpha: float, size: int
    ) -> tuple[float, float, float]:
        """The limit, its noise and its bias, where the jumps are small enough to count as bias."""
        for _ in range(8):
            above, below = pair = self._pair(mu, size)
            miss, noise = _log_ratio(pair) - math.log(alpha), ratio_error(above.logs, below.logs)
            bias = max(above.bias, below.bias)
            mu = max(mu - miss / slope, mu / 2)
            if abs(miss) < max(3 * noise, 3 * bias, 1e-3):
                break
        return mu, noise / -slope, math.hypot(bias, 0.2 * miss) / -slope

    def _scan(
        self, mu: float, slope: float, alpha: float, size: int
    ) -> tuple[float, float, float] | None:
        """The same from a scan of every outcome near `mu`, if they are few enough."""
        low, high = max(mu + 0.3 / slope, mu / 2), mu - 0.6 / slope
        for _ in range(12):
            if (window := self._window(mu, low, high, size)) is None:
                return None
            grid = np.linspace(low, high, window.resolution)
            values = window.log_cls(grid) - math.log(alpha)
            # A tooth as tall as those seen might still reach α beyond the window.
            if values[-1] + 1.5 * max(np.diff(values).max(), 0.0) >= 0:
                high += high - low
                continue
            if values.max() >= 0:
                break
            low = max(2 * low - high, low / 2)
        else:
            return None
        ends = grid[np.flatnonzero(values >= 0)[-1] :][:2]
        for _ in range(3):
            zoom = np.linspace(ends[0], ends[1], 17)
            inside = window.log_cls(zoom[1:-1]) >= math.log(alpha)
            ends = zoom[np.flatnonzero(np.append(True, inside))[-1] :][:2]
        mu, step = float(ends[0]), grid[1] - grid[0]
        noise = window.noise(mu)
        # A tooth that comes within the noise of α may move the limit by more than the slope says.
        doubt = 3 * noise - slope * step
        near = [grid[values >= side].max(initial=low) for side in (-doubt, doubt)]
        tooth = (max(near[0] - mu, mu - near[1]) - 3 * step) / 3
        return mu, max(noise / -slope, tooth * bool(noise)), 2e-5 * (high - low)

    def _window(self, mu: float, low: float, high: float, size: int) -> Window | None:
        averager, event = self.averager, self.event(mu)
        drift = averager.statistic.weights(np.array([low, high])) / event.weights
        margin = (drift.max(axis=1) / drift.min(axis=1)).max() + TIE
        outcomes = averager.outcomes(event, margin, averager.cloud(event, mu, mu, size), high)
        return outcomes and Window(averager, event, outcomes, (low, mu, high), size)


def _log_ratio(pair: tuple[Average, Average]) -> float:
    return pair[0].log - pair[1].log
