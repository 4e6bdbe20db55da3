"""Tail probabilities averaged over the priors, by whichever rule suits the counts."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import special

from limitlab.averaging.hybrid.groups import GroupYields
from limitlab.averaging.hybrid.inversion import correction
from limitlab.averaging.hybrid.outcomes import Outcomes, outcomes_below
from limitlab.averaging.hybrid.sampler import Axes, TailSampler, prior_axes
from limitlab.averaging.hybrid.statistic import TIE, Tail
from limitlab.averaging.points import LOG_ZERO, REPLICATES, log_mean, log_means, scatter
from limitlab.averaging.space import TINY, Sample
from limitlab.caching import cached_property
from limitlab.numerics.arrays import Array

# Points in each replicate of an average that only guides a search.
ROUGH_SIZE = 32
# However costly a point is, a replicate may have this many. With fewer, errors are unreliable.
LEAST_MAX_SIZE = 128
# A costly model has samples at μ = best fit + WIDE_SCALE·sinh(k·WIDE_STEP) standard deviations,
# for k = 0, 1, 2, … That is 0, 1.9, 4.5, 8.8, …, so the second suits the usual limit.
WIDE_SCALE, WIDE_STEP = 3.0, 0.6
# If the sample above a μ leaves more than this relative error, the one below is tried too.
UNSUITED = 0.2
# Its band takes the priors' own points for a CL_s+b or a CL_b above these, which needs no tilt.
COMMON, COMMON_NULL = 0.015, 0.1
# Points whose weight is below exp(−NEGLIGIBLE) of the largest do not bound the counts that occur.
NEGLIGIBLE = 12.0
# One sample serves a range of μ over which CLs falls by up to this many e-folds.
CELL_DEPTH = 6.0
# Stands for ln 0 beside the logarithm of another probability. A share below exp(LOG_NEVER) is
# beyond any use, and too inexact to correct.
LOG_NOTHING, LOG_NEVER = -1e4, -1e8
# A search visits up to this many samplers. It needs the points of the last two pairs again.
KEPT_SAMPLERS, KEPT_SAMPLES = 64, 4
# A costly model's curves and band share their samples, which are small: about four to a curve.
KEPT_FOR_CURVES = 24


class Average(NamedTuple):
    """ln of a probability in each replicate, and the relative error that they all share."""

    logs: Array
    bias: float = 0.0

    @property
    def log(self) -> float:
        """ln of the replicates' mean."""
        return float(log_mean(self.logs))

    @property
    def noise(self) -> float:
        """The relative error that the replicates' scatter shows."""
        return scatter(np.exp(self.logs - max(self.log, LOG_ZERO)))


class Averager:
    """Samples and averages for one model.

    `size` is the number of points in each replicate. `mu` is the signal strength that is tested,
    and `strength` the true one, which is `mu` or 0.
    """

    def __init__(self, yields: GroupYields) -> None:
        self.space, self.yields = yields.space, yields
        affordable = 2 ** round(math.log2(self.yields.affordable / REPLICATES))
        self.max_size = min(self.space.max_size, max(affordable, LEAST_MAX_SIZE))
        self.statistic = self.yields.statistic
        self.is_single = self.statistic.n_groups == 1
        self._sampler = lru_cache(maxsize=KEPT_SAMPLERS)(self._make_sampler)
        self._keeps_samples = yields.for_curves and yields.is_costly
        kept = KEPT_FOR_CURVES if self._keeps_samples else KEPT_SAMPLES
        self._sample = lru_cache(maxsize=kept)(self._make_sample)
        self.prior = lru_cache(maxsize=2)(self._make_prior)

    def release(self) -> None:
        """Forget the points, so that a kept result stays small, unless curves will share them."""
        if not self._keeps_samples:
            self._sample.cache_clear()
            self.prior.cache_clear()

    def guess(self, counts: Array) -> tuple[float, float]:
        """The μ ≥ 0 at which the statistic expects these counts, and that estimate's error."""
        weights, (low, middle, high) = self._typical_weights, self._background_range
        largest = np.maximum(counts, self.yields.background)
        variance = largest @ weights**2 + weights.max() ** 2
        # However wide its prior is, the background is uncertain by at most half of all the events.
        spread = min((high - low) / 2, largest @ weights / 2)
        signal = float(self.yields.signal @ weights)
        error = math.sqrt(variance + spread**2)
        return max(float(counts @ weights - middle), 0.0) / signal, error / signal

    def sample(self, tail: Tail, mu: float, strength: float, size: int) -> Sample:
        """Points that suit the tail."""
        if not self.space.dimensions:
            return self.prior(1)
        size = min(size, self.max_size)
        if self.yields.is_costly and not tail.upper:
            return self._shared_sample(tail, strength, size)
        # One sample serves a cell of all the μ that counting alone could not tell apart.
        signal, counts = self.yields.signal, tail.counts + 1
        cell, null = 1 / float(np.linalg.norm(signal / np.sqrt(counts))), 0.0
        decay = float(signal @ (1 - counts / np.maximum(self.yields.background, counts)))
        if decay * cell > CELL_DEPTH and not tail.upper:
            # After a deep deficit CLs falls sooner, as exp(−decay·μ). The first cell's sample
            # then serves CL_b too, so that most of the noise cancels in the ratio.
            cell = CELL_DEPTH / decay
            null = cell / 2
        anchor = (mu // cell + 0.5) * cell if strength or len(tail.weights) > 1 else null
        key = tuple(tail.counts), tail.upper, anchor, anchor if strength else null
        return self._sample(key, size)

    def smooth(self, tail: Tail, mu: float, strength: float, size: int, power: int = 0) -> Average:
        """The average of probability × signal^`power`: exact for one weight, else approximate."""
        sample = self.sample(tail, mu, strength, size)
        terms = sample.log_weight + tail.log_probability(sample.means(strength))
        if power:
            terms += power * np.log(np.maximum(sample.signal[:, 0], TINY))
        return Average(log_means(terms))

    def exact(self, tail: Tail, mu: float, strength: float, size: int) -> Average:
        """The average probability, with the steps of several channels' counts."""
        if len(tail.weights) == 1 or tail.threshold == 0:
            return self.smooth(tail, mu, strength, size)
        sample = self.sample(tail, mu, strength, size)
        if not tail.upper and (outcomes := self.outcomes(tail, 1 + TIE, sample, strength)):
            return Average(np.logaddexp.reduce(self.table(tail, outcomes, sample, strength), 1))
        decided, tied, means = tail.split(sample.means(strength))
        log_tail = tail.log_sum_tail(means)
        share = sample.log_weight + tied + log_tail
        factor, error = 1.0, 0.0
        if share.max() > LOG_NEVER:
            factor, error = correction(tail, means, share, log_tail, size)
        logs = log_means(share) + math.log(factor)
        if decided is not None:
            logs = np.logaddexp(logs, log_means(sample.log_weight + decided))
        return Average(logs, error / factor)

    def outcomes(self, tail: Tail, margin: float, sample: Sample, mu: float) -> Outcomes | None:
        """The outcomes up to `margin` times the threshold, if they are few enough."""
        counted = sample.log_weight > sample.log_weight.max() - NEGLIGIBLE
        largest = sample.means(mu)[counted, : len(tail.weights)].max(axis=0)
        return outcomes_below(tail.weights, tail.threshold * margin, largest)

    def table(self, tail: Tail, outcomes: Outcomes, sample: Sample, strength: float) -> Array:
        """ln probability by replicate and outcome, then that of the first count deciding."""
        decided, tied, means = tail.split(sample.means(strength))
        table = outcomes.log_probabilities(sample.log_weight + tied, means)
        rest = table.min(axis=1) + LOG_NOTHING
        if decided is not None:
            rest = np.maximum(rest, log_means(sample.log_weight + decided))
        return np.column_stack([table, rest])

    @cached_property
    def _typical_weights(self) -> Array:
        """ln(1 + μ·s/b) by group, near the μ that counting alone would exclude."""
        signal, background = self.yields.signal, self.yields.background
        mu = 2 / np.linalg.norm(signal / np.sqrt(background + 1))
        weights = self.statistic.weights(np.array([mu]))[0]
        return np.append(weights, 1.0)[: len(signal)]

    @cached_property
    def _background_range(self) -> Array:
        """The −1σ, middle and +1σ quantiles of the background's sum with the typical weights."""
        sums = self.prior(ROUGH_SIZE).background @ self._typical_weights
        return np.asarray(np.quantile(sums, special.ndtr([-1, 0, 1])))

    @cached_property
    def _prior_axes(self) -> Axes:
        return prior_axes(self.yields, self._typical_weights)

    def _shared_sample(self, tail: Tail, strength: float, size: int) -> Sample:
        """One of the few samples that a costly model has for each set of counts."""

        def average(sample: Sample) -> Average:
            terms = sample.log_weight + tail.log_probability(sample.means(strength))
            return Average(log_means(terms))

        counts = tail.counts if tail.like is None else tail.like
        if tail.anchor and strength:
            return self._sample((tuple(counts), False, tail.anchor, tail.anchor), size)
        if tail.like is not None:
            prior = self.prior(2 * size)
            if average(prior).log > math.log(COMMON if strength else COMMON_NULL):
                return prior
        best, width = self.guess(counts)

        def numbered(k: int) -> Sample:
            anchor = best + width * WIDE_SCALE * math.sinh(k * WIDE_STEP)
            return self._sample((tuple(counts), False, max(anchor, best + width), anchor), size)

        place = math.asinh(max(strength - best, 0) / (WIDE_SCALE * width)) / WIDE_STEP
        nearest = numbered(k := round(place))
        if k > place and (noise := average(nearest).noise) > UNSUITED:
            # A sample that is tilted too far misses most of the tail.
            return below if average(below := numbered(k - 1)).noise < noise else nearest
        return nearest

    def _make_prior(self, size: int) -> Sample:
        """Points spread as the priors are."""
        if not self.space.dimensions:
            return self.yields.sample(np.zeros((REPLICATES, 0)))
        axes = self._prior_axes
        points = axes.points(min(size, self.max_size))
        return self.yields.sample(axes.turn(*np.hsplit(points, [len(axes.rows)])))

    def _make_sampler(
        self, counts: tuple[float, ...], upper: bool, mu: float, strength: float
    ) -> TailSampler:
        return TailSampler(self.yields, self.statistic.tail(mu, np.array(counts), upper), strength)

    def _make_sample(self, key: tuple[tuple[float, ...], bool, float, float], size: int) -> Sample:
        return self._sampler(*key).sample(size)
