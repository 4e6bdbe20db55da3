"""Tail probabilities averaged over the priors, by whichever rule suits the counts."""

import math
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from limitlab.averaging.event import TIE, Event, Statistic
from limitlab.averaging.fourier import correction
from limitlab.averaging.lattice import Lattice, lattice
from limitlab.averaging.points import REPLICATES, log_mean, log_means, normal_points
from limitlab.averaging.space import TINY, Cloud, Space
from limitlab.averaging.tail_cloud import TailSampler, grouped
from limitlab.numerics.arrays import Array

COARSE = 32


class Average(NamedTuple):
    """ln of a probability in each replicate, and the relative error that they all share."""

    logs: Array
    bias: float = 0.0

    @property
    def log(self) -> float:
        return float(log_mean(self.logs))


class Averager:
    """Clouds and averages for one model. `size` is the number of points in each replicate."""

    def __init__(self, space: Space) -> None:
        self.space = space
        self.statistic = Statistic(space.signal, space.background)
        self.groups = self.statistic.groups
        self.signal, self.background = space.signal @ self.groups, space.background @ self.groups
        self.is_single = self.groups.shape[1] == 1
        self._sampler = lru_cache(maxsize=64)(self._make_sampler)
        self._cloud = lru_cache(maxsize=4)(self._make_cloud)
        self.prior = lru_cache(maxsize=2)(self._make_prior)
        self._axes = cache(self._make_axes)
        self._points = lru_cache(maxsize=2)(self._make_points)

    def release(self) -> None:
        """Forget the points, so that a kept result stays small."""
        for kept in self._cloud, self._points, self.prior:
            kept.cache_clear()

    def cloud(self, event: Event, mu: float, strength: float, size: int) -> Cloud:
        """Points for a test of `mu`, when the true signal strength is `strength` (`mu` or 0)."""
        if not self.space.dimensions:
            return self.prior(1)
        # One cloud serves all the μ that counting alone could not tell apart, which are fewer
        # after a deficit.
        counts = event.counts + 1
        deficit = self.signal @ (1 - counts / np.maximum(self.background, counts))
        cell = float(1 / max(np.linalg.norm(self.signal / np.sqrt(counts)), deficit))
        anchor = (mu // cell + 0.5) * cell if strength or len(event.weights) > 1 else 0.0
        key = tuple(event.counts), event.upper, anchor, anchor if strength else 0.0
        return self._cloud(key, min(size, self.space.max_size))

    def _make_prior(self, size: int) -> Cloud:
        """Points spread as the priors are."""
        if not self.space.dimensions:
            return grouped(self.space.cloud(np.zeros((REPLICATES, 0))), self.groups)
        points = normal_points(self.space.dimensions, min(size, self.space.max_size))
        return grouped(self.space.cloud(points @ self._axes(0.0)), self.groups)

    def rough(self, event: Event, mu: float, strength: float, size: int, power: int = 0) -> Average:
        """The average of probability × signal^`power`: exact for one weight, else approximate."""
        cloud = self.cloud(event, mu, strength, size)
        terms = cloud.log_weight + event.log_probability(cloud.means(strength))
        if power:
            terms += power * np.log(np.maximum(cloud.signal[:, 0], TINY))
        return Average(log_means(terms))

    def exact(self, event: Event, mu: float, strength: float, size: int) -> Average:
        """The average probability, with the steps of several channels' counts."""
        if len(event.weights) == 1 or event.threshold == 0:
            return self.rough(event, mu, strength, size)
        cloud = self.cloud(event, mu, strength, size)
        if not event.upper and (outcomes := self.outcomes(event, 1 + TIE, cloud, strength)):
            return Average(np.logaddexp.reduce(self.table(event, outcomes, cloud, strength), 1))
        decided, tied, means = event.split(cloud.means(strength))
        log_tail = event.log_tail(means)
        share = cloud.log_weight + tied + log_tail
        factor, error = 1.0, 0.0
        if share.max() > -1e8:
            factor, error = correction(event, means, share, log_tail, size)
        logs = log_means(share) + math.log(factor)
        if decided is not None:
            logs = np.logaddexp(logs, log_means(cloud.log_weight + decided))
        return Average(logs, error / factor)

    def outcomes(self, event: Event, margin: float, cloud: Cloud, mu: float) -> Lattice | None:
        """The outcomes up to `margin` times the threshold, if they are few enough."""
        counted = cloud.log_weight > cloud.log_weight.max() - 12
        largest = cloud.means(mu)[counted, : len(event.weights)].max(axis=0)
        return lattice(event.weights, event.threshold * margin, largest)

    def table(self, event: Event, outcomes: Lattice, cloud: Cloud, strength: float) -> Array:
        """ln probability by replicate and outcome, then that of the first count deciding."""
        decided, tied, means = event.split(cloud.means(strength))
        table = outcomes.log_probabilities(cloud.log_weight + tied, means)
        rest = np.full(REPLICATES, -1e4) + table.min(axis=1)
        if decided is not None:
            rest = np.maximum(rest, log_means(cloud.log_weight + decided))
        return np.column_stack([table, rest])

    def _make_axes(self, strength: float) -> Array:
        space = self.space
        means = strength * space.signal + space.background + TINY
        weights = self.statistic.weights(np.array([space.scale]))[0]
        shares = self.groups @ np.append(weights, 1.0)[: self.groups.shape[1]] * means
        return space.axes(strength, shares[None] / shares.sum())

    def _make_points(self, size: int) -> tuple[Array, Array]:
        points = normal_points(self.space.dimensions, size)
        return points, points[:, 1:] @ self._axes(self.space.scale)[1:]

    def _make_sampler(
        self, counts: tuple[float, ...], upper: bool, mu: float, strength: float
    ) -> TailSampler:
        event = self.statistic.event(mu, np.array(counts), upper)
        axes = self._axes(self.space.scale)
        return TailSampler(self.space, self.groups, axes, event, strength)

    def _make_cloud(self, key: tuple[tuple[float, ...], bool, float, float], size: int) -> Cloud:
        return self._sampler(*key).cloud(*self._points(size))
