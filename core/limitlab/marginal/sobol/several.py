"""CLs for several channels, where it jumps as outcomes enter and leave the tail."""

import math

import numpy as np

from limitlab.arrays import Array
from limitlab.marginal.interface import Estimate
from limitlab.marginal.sobol.average import COARSE, Average, Averager
from limitlab.marginal.sobol.event import TIE, Event
from limitlab.marginal.sobol.lattice import Lattice
from limitlab.marginal.sobol.points import log_mean, ratio_error
from limitlab.marginal.sobol.search import crossing, sketch

SIZE = 128
NODES = -np.cos(np.pi * (np.arange(4) + 0.5) / 4)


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
        start = best + width * math.sqrt(-1.4 * math.log(alpha))
        mu, slope = crossing(self._rough, alpha, start, width)
        size = SIZE
        while True:
            found = self._scan(mu, slope, alpha, size) or self._solve(mu, slope, alpha, size)
            mu, noise, bias = found
            if noise < max(goal * mu, bias / 2) or size >= space.max_size:
                return Estimate(mu, math.hypot(noise, bias))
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

    def _window(self, mu: float, low: float, high: float, size: int) -> "Window | None":
        averager, event = self.averager, self.event(mu)
        drift = averager.statistic.weights(np.array([low, high])) / event.weights
        margin = (drift.max(axis=1) / drift.min(axis=1)).max() + TIE
        outcomes = averager.outcomes(event, margin, averager.cloud(event, mu, mu, size), high)
        return outcomes and Window(averager, event, outcomes, (low, mu, high), size)


class Expected(Observed):
    """CLs at the background-only quantile `level` of the statistic."""

    def __init__(self, averager: Averager, level: float) -> None:
        self.averager, self.level = averager, level
        self.prior = averager.prior(SIZE)

    def event(self, mu: float) -> Event:
        """The tail up to the quantile, from counts that follow the background."""
        weights = self.averager.statistic.weights(np.array([mu]))[0]
        means = self.prior.means(0.0)[:, : len(weights)]
        share = np.exp(self.prior.log_weight - log_mean(self.prior.log_weight)) / len(means)
        shape = np.zeros(self.averager.groups.shape[1])
        shape[: len(weights)] = (share @ means) / (share @ means @ weights)
        if share @ np.exp(-means.sum(axis=1)) >= self.level:
            return Event(weights, 0 * shape)
        return Event(weights, shape * quantile(weights, means, share, self.level))

    def _pair(self, mu: float, size: int) -> tuple[Average, Average]:
        if window := self._window(mu, mu, mu, size):
            return window.pair(mu)
        return super()._pair(mu, size)

    def _window(self, mu: float, low: float, high: float, size: int) -> "Window | None":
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


class Window:
    """Every outcome's probability over a short range of μ, as a cubic in its logarithm."""

    def __init__(
        self,
        averager: Averager,
        event: Event,
        outcomes: Lattice,
        span: tuple[float, float, float],
        size: int,
        level: float | None = None,
    ) -> None:
        self.statistic, self.event, self.level = averager.statistic, event, level
        self.counts = outcomes.counts
        self.resolution = int(np.clip(200_000 // len(self.counts), 48, 1024))
        low, mu, high = span
        self.middle, self.half = math.log(high * low) / 2, math.log(high / low) / 2
        nodes = NODES if self.half else np.zeros(1)
        # A quantile needs probabilities that add up to 1, which unweighted points give.
        null = averager.cloud(event, mu, 0.0, size) if level is None else averager.prior(size)
        self.null = averager.table(event, outcomes, null, 0.0)
        cloud = averager.cloud(event, mu, mu, size)
        tables = [
            averager.table(event, outcomes, cloud, x)
            for x in np.exp(self.middle + self.half * nodes)
        ]
        self.cubics = np.tensordot(np.linalg.inv(np.vander(nodes)), tables, 1)
        self.log_null = log_mean(self.null.T)
        self.cubic = np.linalg.solve(np.vander(nodes), log_mean(np.array(tables).mT))

    def log_cls(self, mu: Array) -> Array:
        """ln CLs at each μ."""
        inside, logs = self._inside(mu), self._powers(mu) @ self.cubic
        above, below = logs.max(axis=1), self.log_null.max()
        ratio = np.einsum("ma,ma->m", np.exp(logs - above[:, None]), inside) / np.maximum(
            inside @ np.exp(self.log_null - below), 1e-300
        )
        return np.asarray(np.log(np.maximum(ratio, 1e-300)) + above - below)

    def pair(self, mu: float) -> tuple[Average, Average]:
        """CL_s+b and CL_b."""
        at = np.array([mu])
        inside, table = self._inside(at)[0] > 0, np.tensordot(self._powers(at)[0], self.cubics, 1)
        above, below = (log_mean(x[:, inside]) + np.log(inside.sum()) for x in (table, self.null))
        return Average(above), Average(below)

    def noise(self, mu: float) -> float:
        """The relative error of CLs."""
        above, below = self.pair(mu)
        return ratio_error(above.logs, below.logs)

    def _powers(self, mu: Array) -> Array:
        return np.vander((np.log(mu) - self.middle) / (self.half or 1.0), len(self.cubic))

    def _inside(self, mu: Array) -> Array:
        """1 for the outcomes in the tail at each μ, and for the first count deciding."""
        weights = self.statistic.weights(mu)
        values = weights @ self.counts.T
        if self.level is None:
            threshold = weights @ self.event.counts[: weights.shape[1]]
        else:
            order = np.argsort(values, axis=1)
            short = (np.exp(self.log_null)[order].cumsum(axis=1) < self.level).sum(axis=1)
            rows = np.arange(len(mu))
            threshold = values[rows, order[rows, np.minimum(short, len(self.counts) - 1)]]
        inside = np.ones((len(mu), len(self.log_null)))
        inside[:, :-1] = values <= threshold[:, None] * (1 + TIE)
        return inside


def quantile(weights: Array, means: Array, share: Array, level: float) -> float:
    """The threshold below which the statistic lies with probability `level`, counts being real."""
    from scipy import optimize, special  # slow to import

    centres, noise = means @ weights, np.sqrt(means @ weights**2)
    shape = np.ones(len(weights)) / weights.sum()

    def miss(threshold: float) -> float:
        return float(share @ np.exp(Event(weights, threshold * shape).log_tail(means)) - level)

    # Every point's own quantile lies between these ends, and so does that of their mixture.
    z = special.ndtri(level)
    low = max((centres + (z - 1) * noise).min() - 1, 0.0)
    high = (centres + (z + 1) * noise).max() + 4
    if miss(low) >= 0:
        return float(low)
    return float(optimize.brentq(miss, low, high, xtol=1e-3 * np.median(noise) + 1e-6))


def _log_ratio(pair: tuple[Average, Average]) -> float:
    return pair[0].log - pair[1].log
