"""CLs at the quantiles of background-only data."""

import math
from functools import cache

import numpy as np
from scipy import optimize, special

from limitlab.averaging.hybrid.average import Average, Averager
from limitlab.averaging.hybrid.curve import SIZE, CLsCurve
from limitlab.averaging.hybrid.scan import OutcomeTable, reordering
from limitlab.averaging.hybrid.statistic import Tail
from limitlab.numerics.arrays import Array
from limitlab.numerics.estimate import BAND_SIGMAS

# One count's quantiles are found once for all μ, and so can afford more points.
COUNT_SIZE = 16 * SIZE
# A quantile is placed to this share of the statistic's Poisson noise.
QUANTILE_TOLERANCE = 1e-3
# That noise seldom moves the statistic by more than this many of its standard deviations.
NOISE_REACH = 4.0
# The saddlepoint's quantile is moved if the exact probability beyond it is off by this share. That
# changes CL_s+b and CL_b alike, and their ratio by much less.
LEVEL_TOLERANCE = 0.05
# The move is sought to MOVE_TOLERANCE of its size, within a factor of exp(MAX_MOVE).
MOVE_TOLERANCE, MAX_MOVE = 3e-3, 8.0
# The stepped quantile may lie beyond the smooth one. Outcomes are listed this much further, in
# units of the largest weight, until they hold it.
REACHES = (0.3, 0.6, 1.2, 2.4)


def expected_curves(averager: Averager) -> list[CLsCurve]:
    """One curve for each of `BAND_SIGMAS`."""
    levels = special.ndtr(BAND_SIGMAS)
    if not averager.is_single:
        return [ExpectedCurve(averager, level) for level in levels]
    prior = averager.prior(COUNT_SIZE)
    means, share, weight = prior.means(0.0), special.softmax(prior.log_weight), np.ones(1)
    curves = []
    for level in levels:
        n = np.array([quantile(weight, means, share, level)]).round()
        below = share @ np.exp(Tail(weight, n).log_sum_tail(means))
        curves.append(CLsCurve(averager, n + (below < level)))
    return curves


class ExpectedCurve(CLsCurve):
    """CLs at the background-only quantile `level` of the statistic of several channels."""

    states_error = False

    def __init__(self, averager: Averager, level: float) -> None:
        super().__init__(averager, np.zeros(averager.statistic.n_groups))
        is_costly = averager.yields.is_costly
        self._tails: dict[float, Tail] = {}
        self.level, self._prior = level, averager.prior(2 * self.size if is_costly else SIZE)
        if is_costly:
            self.max_size, self.counts = self.size, self.tail(self.scale).counts

    def tail(self, mu: float) -> Tail:
        if mu not in self._tails:
            self._tails[mu] = self._smooth_tail(mu)
        return self._tails[mu]._replace(like=self.counts)

    def _smooth_tail(self, mu: float) -> Tail:
        """The tail up to the smooth quantile, from counts that follow the background."""
        weights = self.averager.statistic.weights(np.array([mu]))[0]
        means = self._prior.means(0.0)[:, : len(weights)]
        share = special.softmax(self._prior.log_weight)
        shape = np.zeros(len(self.counts))
        if share @ np.exp(-means.sum(axis=1)) >= self.level:
            return Tail(weights, shape)
        shape[: len(weights)] = (share @ means) / (share @ means @ weights)
        return Tail(weights, shape * quantile(weights, means, share, self.level))

    def pair(self, mu: float, size: int) -> tuple[Average, Average]:
        if table := self._table(mu, size, mu, mu):
            return table.pair(mu)
        tail, exact = self.tail(mu), self.averager.exact

        @cache
        def null(move: float) -> tuple[Tail, Average]:
            moved = tail._replace(counts=tail.counts * math.exp(move))
            return moved, exact(moved, mu, 0.0, size)

        def miss(move: float) -> float:
            return math.exp(null(move)[1].log) - self.level

        # A rare channel of great weight makes the distribution too lumpy for the saddlepoint.
        move, (_, below) = 0.0, null(0.0)
        doubt = LEVEL_TOLERANCE * min(self.level, 1 - self.level) + 3 * below.noise * self.level
        if abs(miss(0.0)) > doubt and tail.threshold:
            # The first stride is half of the total count's relative noise.
            stride = -math.copysign(0.5 / math.sqrt(max(tail.counts.sum(), 1)), miss(0.0))
            while miss(stride) * miss(0.0) > 0 and abs(stride) < MAX_MOVE:
                move, stride = stride, 2 * stride
            if miss(stride) * miss(0.0) <= 0:
                move = optimize.brentq(miss, move, stride, xtol=MOVE_TOLERANCE * abs(stride))
        moved, below = null(move)
        return exact(moved, mu, mu, size), below

    def _table(self, mu: float, size: int, low: float, high: float) -> OutcomeTable | None:
        averager, tail = self.averager, self.tail(mu)
        margin = reordering(averager.statistic, tail, low, high)
        sample = averager.sample(tail, mu, mu, size)
        for extra in REACHES:
            reach = 1 + extra / (tail.threshold or 1.0)
            if (outcomes := averager.outcomes(tail, margin * reach, sample, high)) is None:
                break
            table = OutcomeTable(averager, tail, outcomes, (low, mu, high), size, self.level)
            inside = table.counts @ tail.weights <= tail.threshold * reach
            if np.exp(table.log_null[:-1]) @ inside >= self.level:
                return table
        return None


def quantile(weights: Array, means: Array, share: Array, level: float) -> float:
    """The threshold below which the statistic lies with probability `level`, counts being real."""
    centres, noise = means @ weights, np.sqrt(means @ weights**2)
    shape = np.ones(len(weights)) / weights.sum()

    @cache
    def miss(threshold: float) -> float:
        return float(share @ np.exp(Tail(weights, threshold * shape).log_sum_tail(means)) - level)

    # The bracket holds every point's own quantile, with a standard deviation and an event to spare.
    z = special.ndtri(level)
    low = max((centres + (z - 1) * noise).min() - 1, 0.0)
    high = max((centres + (z + 1) * noise).max(), low) + 1
    # Priors that span many decades make that vast, and the means' own quantile is then much nearer.
    for reach in -NOISE_REACH, NOISE_REACH:
        ends = centres + reach * (noise + 1)
        near = float(np.quantile(ends, level, weights=share, method="inverted_cdf"))
        if low < near < high:
            low, high = (near, high) if miss(near) < 0 else (low, near)
    while miss(high) < 0:
        high += high - low
    if miss(low) >= 0:
        return float(low)
    tolerance = QUANTILE_TOLERANCE * max(np.median(noise), QUANTILE_TOLERANCE)
    return float(optimize.brentq(miss, low, high, xtol=tolerance))
