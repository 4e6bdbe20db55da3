"""The last crossing of α by a CLs that jumps, from a scan over every outcome in the tail.

Each outcome's probability is smooth in μ. CLs jumps only because the weights change with μ, so
that outcomes enter and leave the tail. One table of probabilities therefore serves a whole scan.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from limitlab.averaging.hybrid.average import Average, Averager
from limitlab.averaging.hybrid.outcomes import Outcomes
from limitlab.averaging.hybrid.statistic import TIE, Statistic, Tail
from limitlab.averaging.points import log_mean, ratio_error
from limitlab.numerics.arrays import Array

# A scan first reaches from where ln CLs should be ABOVE ln α to where it should be BELOW it, and
# is widened at most MAX_WIDENINGS times.
ABOVE, BELOW, MAX_WIDENINGS = 0.3, 0.6, 12
# Over such a range, a cubic in ln μ gives ln of an outcome's probability so well that the limit
# moves by less than INTERPOLATION_ERROR of the range. Found by trial.
DEGREE, INTERPOLATION_ERROR = 3, 2e-5
# A scan has as many points as keep its arrays within MAX_ENTRIES, between these bounds.
MAX_ENTRIES, MIN_POINTS, MAX_POINTS = 200_000, 48, 1024
# The last crossing is then placed by ZOOMS finer scans, of ZOOM_POINTS each.
ZOOMS, ZOOM_POINTS = 3, 17
# A jump beyond the scan may be this many times as tall as the tallest within it.
TALLER = 1.5


class Solution(NamedTuple):
    """A limit, with the error that more points would shrink and the error that they would not."""

    mu: float
    noise: float
    bias: float


def reordering(statistic: Statistic, tail: Tail, low: float, high: float) -> float:
    """The most that a change of μ within this range scales one outcome's statistic by another's."""
    drift = statistic.weights(np.array([low, high])) / tail.weights
    return float((drift.max(axis=1) / drift.min(axis=1)).max())


class OutcomeTable:
    """Every outcome's probability over the `span` (lowest, central, highest) of μ.

    With a `level`, the tail ends at that background-only quantile, and not at the tail's counts.
    """

    def __init__(
        self,
        averager: Averager,
        tail: Tail,
        outcomes: Outcomes,
        span: tuple[float, float, float],
        size: int,
        level: float | None = None,
    ) -> None:
        self.statistic, self.tail, self.level = averager.statistic, tail, level
        self.counts = outcomes.counts
        low, mu, high = span
        self._middle, self._half = math.log(high * low) / 2, math.log(high / low) / 2
        # A quantile needs probabilities that add up to 1, which unweighted points give.
        null = averager.sample(tail, mu, 0.0, size) if level is None else averager.prior(size)
        self._null = averager.table(tail, outcomes, null, 0.0)
        self.log_null = log_mean(self._null.T)

        sample = averager.sample(tail, mu, mu, size)
        nodes = chebyshev.chebpts1(DEGREE + 1 if self._half else 1)
        strengths = np.exp(self._middle + self._half * nodes)
        tables = np.array([averager.table(tail, outcomes, sample, x) for x in strengths])
        to_series = np.linalg.inv(chebyshev.chebvander(nodes, len(nodes) - 1))
        self._by_replicate = np.tensordot(to_series, tables, 1)
        self._series = to_series @ log_mean(tables.mT)

    def log_cls(self, mu: Array) -> Array:
        """ln CLs at each μ."""
        inside, logs, tiny = self._inside(mu), self._basis(mu) @ self._series, np.finfo(float).tiny
        top, null_top = logs.max(axis=1), self.log_null.max()
        above = np.vecdot(np.exp(logs - top[:, None]), inside)
        below = inside @ np.exp(self.log_null - null_top)
        return np.asarray(np.log(above + tiny) - np.log(below + tiny) + top - null_top)

    def pair(self, mu: float) -> tuple[Average, Average]:
        """CL_s+b and CL_b."""
        at = np.array([mu])
        inside = self._inside(at)[0] > 0
        tables = np.tensordot(self._basis(at)[0], self._by_replicate, 1), self._null
        above, below = (log_mean(x[:, inside]) + np.log(inside.sum()) for x in tables)
        return Average(above), Average(below)

    def _basis(self, mu: Array) -> Array:
        x = (np.log(mu) - self._middle) / (self._half or 1.0)
        return np.asarray(chebyshev.chebvander(x, len(self._series) - 1))

    def _inside(self, mu: Array) -> Array:
        """1 for the outcomes in the tail at each μ, and for the first count deciding."""
        weights = self.statistic.weights(mu)
        values = weights @ self.counts.T
        if self.level is None:
            threshold = weights @ self.tail.counts[: weights.shape[1]]
        else:
            order = np.argsort(values, axis=1)
            short = (np.exp(self.log_null)[order].cumsum(axis=1) < self.level).sum(axis=1)
            rows = np.arange(len(mu))
            threshold = values[rows, order[rows, np.minimum(short, len(self.counts) - 1)]]
        inside = np.ones((len(mu), len(self.log_null)))
        inside[:, :-1] = values <= threshold[:, None] * (1 + TIE)
        return inside


def last_crossing(
    table_over: Callable[[float, float], OutcomeTable | None], mu: float, slope: float, alpha: float
) -> Solution | None:
    """The largest μ with CLs ≥ α, or None if the outcomes are too many to list.

    Without its jumps, ln CLs passes ln α near `mu`, with this `slope`.
    """
    low, high = max(mu + ABOVE / slope, mu / 2), mu - BELOW / slope
    for _ in range(MAX_WIDENINGS):
        if (table := table_over(low, high)) is None:
            return None
        points = min(max(MAX_ENTRIES // len(table.counts), MIN_POINTS), MAX_POINTS)
        grid = np.linspace(low, high, points)
        margins = table.log_cls(grid) - math.log(alpha)
        if margins[-1] + TALLER * max(np.diff(margins).max(), 0.0) >= 0:
            high += high - low
        elif margins.max() < 0:
            low = max(2 * low - high, low / 2)
        else:
            break
    else:
        return None
    ends = grid[np.flatnonzero(margins >= 0)[-1] :][:2]
    for _ in range(ZOOMS):
        zoom = np.linspace(ends[0], ends[1], ZOOM_POINTS)
        inside = table.log_cls(zoom[1:-1]) >= math.log(alpha)
        ends = zoom[np.flatnonzero(np.append(True, inside))[-1] :][:2]
    mu, step = float(ends[0]), grid[1] - grid[0]
    noise = ratio_error(*(average.logs for average in table.pair(mu)))
    # A jump that comes within three errors of α may move the limit by more than the slope says.
    doubt = 3 * noise - slope * step
    farthest, nearest = (grid[margins >= side].max(initial=low) for side in (-doubt, doubt))
    jump = max(farthest - mu, mu - nearest) / 3 - step if noise else 0.0
    return Solution(mu, max(noise / -slope, jump), INTERPOLATION_ERROR * (high - low))
