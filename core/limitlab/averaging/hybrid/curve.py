"""CLs as a function of μ for given counts, and the limit on that curve."""

import math
from functools import partial

from limitlab.averaging.hybrid.average import ROUGH_SIZE, Average, Averager
from limitlab.averaging.hybrid.scan import OutcomeTable, Solution, last_crossing, reordering
from limitlab.averaging.hybrid.search import crossing, sketch
from limitlab.averaging.hybrid.statistic import TIE, Tail
from limitlab.averaging.points import ratio_error
from limitlab.errors import NoAnswerError
from limitlab.numerics.arrays import Array
from limitlab.numerics.estimate import Estimate

# The points in each replicate to begin with, and the relative tolerance of a drawn curve. With one
# count the probabilities are cheap and have no jumps, so both are finer.
SIZE, TOLERANCE = 128, 3e-3
SINGLE_SIZE, SINGLE_TOLERANCE = 512, 5e-4
# A quick curve has half the points, and this many times the tolerance.
QUICK = 10
# A noisy curve gets up to this many times the points.
MAX_BOOST = 16
# A costly model's curves have one in COSTLY_SHARE of the most points, and at least LEAST_SIZE.
COSTLY_SHARE, LEAST_SIZE = 8, 64
# The first search expects a relative noise of QUIET. If it meets twice that it is repeated, with
# enough points to bring the noise below LOUD.
QUIET, LOUD = 0.01, 0.06
# Slopes are trusted to this share, which is then the relative error of a Newton step. A secant
# may correct a slope by up to a factor of MAX_CORRECTION.
SLOPE_ERROR, MAX_CORRECTION, MAX_STEPS = 0.3, 3.0, 8
# An average with this relative error rests on a few points, and its replicates prove nothing.
COLLAPSED = 0.3
# No relative error is claimed below this, which is that of the Poisson tails.
LEAST_ERROR = 1e-9


class CLsCurve:
    """E[P(μ)·s^power] / E[P(0)·s^power], where P is the probability of the tail at `counts`.

    This is CLs for power 0. For one count and power −1 it is the posterior's tail. With an
    `anchor`, a costly model uses the sample of that μ throughout.
    """

    states_error = True

    def __init__(
        self, averager: Averager, counts: Array, power: int = 0, anchor: float | None = None
    ) -> None:
        self.anchor = anchor
        self.averager, self.counts, self.power = averager, counts, power
        single = averager.is_single
        self.size, self.tolerance = (SINGLE_SIZE, SINGLE_TOLERANCE) if single else (SIZE, TOLERANCE)
        self.rough_size, self.max_size = ROUGH_SIZE, averager.max_size
        self.max_drawn_size = min(MAX_BOOST * self.size, self.max_size)
        if averager.yields.is_costly:
            # The search and the curves all share one set of samples.
            self.size = max(self.max_size // COSTLY_SHARE, LEAST_SIZE)
            self.rough_size = self.max_drawn_size = self.size
        self._nulls: dict[int, Average] = {}

    def tail(self, mu: float) -> Tail:
        """The tail when μ is tested."""
        return self.averager.statistic.tail(mu, self.counts)._replace(anchor=self.anchor)

    @property
    def scale(self) -> float:
        """Roughly the limit."""
        best, width = self.averager.guess(self.counts)
        return best + 2 * width

    def __call__(self, mu: Array, quick: bool = False) -> Array:
        """The curve at each μ."""
        size, tolerance, scale = self.size, self.tolerance, self.scale
        if quick:
            size, tolerance = max(size // 2, self.rough_size), QUICK * tolerance
        elif len(mu) and (typical := min(scale, mu.max())):
            most = self.max_drawn_size
            while (noise := _noise(self.pair(typical, size))) > TOLERANCE and size < most:
                size *= 4
            # Noise is no reason to evaluate the curve at more points.
            tolerance = max(tolerance, noise)
        return sketch(lambda x: _log_ratio(self.pair(x, size)) if x else 0.0, mu, scale, tolerance)

    def numerator(self, mu: Array) -> Array:
        """CL_s+b at each μ."""

        def average(x: float) -> Average:
            return self.averager.exact(self.tail(x), x, x, self.size)

        scale, tolerance = self.scale, self.tolerance
        if self.averager.yields.is_costly:
            tolerance = max(tolerance, average(scale).noise)
        return sketch(lambda x: average(x).log, mu, scale, tolerance)

    def limit(self, alpha: float, goal: float) -> Estimate:
        """The largest μ with CLs ≥ α, with more points until the relative error is below `goal`."""
        mu, slope = self._roughly(alpha)
        if self.averager.yields.is_costly and self.states_error and not self.anchor:
            # The curve jumps from one shared sample to the next, which would falsify the slope.
            return CLsCurve(self.averager, self.counts, self.power, mu).limit(alpha, goal)
        size = self.size
        while True:
            found = last_crossing(partial(self._table, mu, size), mu, slope, alpha)
            mu, noise, bias = found or self._newton(mu, slope, alpha, size, goal)
            error = math.hypot(noise, bias)
            if error < goal * mu or noise < bias / 2 or size >= self.max_size:
                break
            size *= 4 if noise > 2 * goal * mu else 2
            if self.averager.yields.is_costly and noise > 4 * goal * mu:
                size = self.max_size
        self.averager.release()
        if math.isinf(error):
            raise NoAnswerError(
                "the counts lie so far below what the priors expect that a few points carry the "
                "whole average: check the backgrounds and their uncertainties, or use the "
                "asymptotic limit"
            )
        return Estimate(float(mu), error)

    def pair(self, mu: float, size: int) -> tuple[Average, Average]:
        """The numerator and the denominator."""
        if self.averager.is_single:
            return self._smooth_pair(mu, size)
        tail, exact = self.tail(mu), self.averager.exact
        return exact(tail, mu, mu, size), exact(tail, mu, 0.0, size)

    def _smooth_pair(self, mu: float, size: int) -> tuple[Average, Average]:
        tail, smooth = self.tail(mu), self.averager.smooth
        # With one count, the denominator is the same at every μ.
        if size not in self._nulls or not self.averager.is_single:
            self._nulls[size] = smooth(tail, mu, 0.0, size, self.power)
        return smooth(tail, mu, mu, size, self.power), self._nulls[size]

    def _roughly(self, alpha: float) -> tuple[float, float]:
        """Where the curve without its jumps passes α, and the slope of its logarithm there."""
        size, noise, noises = self.rough_size, QUIET, {}

        def log_curve(mu: float) -> float:
            noises[mu] = _noise(pair := self._smooth_pair(mu, size))
            return _log_ratio(pair)

        best, width = self.averager.guess(self.counts)
        start = self.anchor or best + width * math.sqrt(-math.log(alpha))
        mu, slope = crossing(log_curve, alpha, start, width, noise)
        if (noise := noises[min(noises, key=lambda x: abs(x - mu))]) < 2 * QUIET:
            return mu, slope
        while noise > LOUD and 4 * size < self.max_size:
            size *= 4
            noise = _noise(self._smooth_pair(mu, size))
        return crossing(log_curve, alpha, mu, min(width, mu / 2), min(noise, COLLAPSED))

    def _newton(self, mu: float, slope: float, alpha: float, size: int, goal: float) -> Solution:
        """The limit by Newton steps from `mu`, where jumps are small enough to count as bias."""
        last = None
        for _ in range(MAX_STEPS):
            above, below = pair = self.pair(mu, size)
            miss, noise = _log_ratio(pair) - math.log(alpha), _noise(pair)
            if max(above.noise, below.noise) > COLLAPSED:
                return Solution(mu, math.inf, 0.0)
            bias = max(above.bias, below.bias, LEAST_ERROR * mu * -slope)
            if last and (secant := (miss - last[1]) / (mu - last[0])) < 0:
                slope = min(max(secant, MAX_CORRECTION * slope), slope / MAX_CORRECTION)
            last, mu = (mu, miss), max(mu - miss / slope, mu / 2)
            if SLOPE_ERROR * abs(miss) < max(noise, bias, goal * mu * -slope / 2):
                break
        return Solution(mu, math.hypot(noise, SLOPE_ERROR * miss) / -slope, bias / -slope)

    def _table(self, mu: float, size: int, low: float, high: float) -> OutcomeTable | None:
        """The outcomes that are in the tail at any μ from `low` to `high`, if CLs has jumps."""
        averager, tail = self.averager, self.tail(mu)
        if averager.is_single:
            return None
        margin = reordering(averager.statistic, tail, low, high) + TIE
        outcomes = averager.outcomes(tail, margin, averager.sample(tail, mu, mu, size), high)
        return outcomes and OutcomeTable(averager, tail, outcomes, (low, mu, high), size)


def _log_ratio(pair: tuple[Average, Average]) -> float:
    return pair[0].log - pair[1].log


def _noise(pair: tuple[Average, Average]) -> float:
    return ratio_error(pair[0].logs, pair[1].logs)
