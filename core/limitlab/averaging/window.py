"""CLs over a short range of μ, from every outcome in the tail."""

import math

import numpy as np

from limitlab.averaging.average import Average, Averager
from limitlab.averaging.event import TIE, Event
from limitlab.averaging.lattice import Lattice
from limitlab.averaging.points import log_mean, ratio_error
from limitlab.numerics.arrays import Array

NODES = -np.cos(np.pi * (np.arange(4) + 0.5) / 4)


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
