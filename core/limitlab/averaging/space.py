"""A model's yields as functions of the scores, the standard normal images of its priors."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from limitlab.averaging.points import MAX_LEVEL, REPLICATES
from limitlab.averaging.priors import Priors
from limitlab.caching import cached_property
from limitlab.errors import NoAnswerError
from limitlab.likelihood.likelihood import likelihood_of
from limitlab.model.model import Model
from limitlab.numerics.arrays import Array

# Yields stay within these bounds, so that a far-flung point has a tiny weight and never a NaN.
TINY, HUGE = 1e-100, 1e100
# The most numbers in one array of points, and in one batch of them on its way to yields.
MAX_ENTRIES, BATCH_ENTRIES = 5_000_000, 250_000
# Yields are quickest in batches that stay in the processor's cache, if those are not too short.
CACHED_ENTRIES, LEAST_BATCH = 60_000, 16
# The relative error that a limit aims for, and that in one channel with few nuisances.
GOAL, GOAL_IF_SMALL, FEW_NUISANCES = 1e-3, 9e-5, 12


class Sample(NamedTuple):
    """Weighted points: the mean of weight × f estimates the prior's average of f."""

    log_weight: Array
    signal: Array
    background: Array

    def means(self, mu: float | Array) -> Array:
        """The expected count, by point and channel."""
        return np.maximum(mu * self.signal + self.background, TINY)


class Space:
    """`signal` and `background` are the nominal yields, and `max_size` bounds a replicate.

    A sampled signal or background below zero counts as zero, unless the space is `signed`.
    """

    def __init__(self, model: Model, signed: bool = False) -> None:
        self._least = -HUGE if signed else 0.0
        self.likelihood = likelihood = likelihood_of(model)
        self.priors = Priors(likelihood)
        self.counts, self.dimensions = likelihood.counts, len(model.nuisances)
        self.signal, self.background = (y[0] for y in likelihood.yields(likelihood.nominal[None]))
        if not self.signal.any():
            raise NoAnswerError("the nominal signal is 0: start each of its factors above 0")
        self.functions = len(likelihood.columns.basis.parameter)
        self.batch = max(CACHED_ENTRIES // (self.functions + len(model.arrays.rates)), LEAST_BATCH)
        most = MAX_ENTRIES / (REPLICATES * max(self.dimensions, 2 * len(self.counts)))
        self.max_size = 2 ** min(int(np.log2(most)), MAX_LEVEL) if self.dimensions else 1
        is_small = len(self.counts) == 1 and self.dimensions <= FEW_NUISANCES
        self.goal = GOAL_IF_SMALL if is_small else GOAL

    def sample(self, scores: Array, log_density: Array | float | None = None) -> Sample:
        """The yields at points drawn with `log_density`, by default that of the scores.

        Densities leave out the normal's factor of √2π in each dimension.
        """
        parts = []
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            for start in range(0, len(scores), self.batch):
                theta, log_weight = self.priors.parameters(scores[start : start + self.batch])
                parts.append((log_weight, *self.likelihood.totals(theta, self.likelihood.data)))
        log_weight, signal, background = map(np.concatenate, zip(*parts, strict=True))
        if log_density is not None:
            log_weight -= np.einsum("pk,pk->p", scores, scores) / 2 + log_density
        bounded = (np.maximum(np.fmin(side, HUGE), self._least) for side in (signal, background))
        return Sample(log_weight, *bounded)

    def slopes(self, scores: Array, mu: Array, background: float = 1.0) -> tuple[Array, Array]:
        """Each channel's mean at each point and its μ, and the gradient of its logarithm."""
        likelihood = self.likelihood
        if not self.dimensions:
            means = mu[:, None] * self.signal + background * self.background
            return np.maximum(means, TINY), np.zeros((*means.shape, 0))
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            theta = self.priors.parameters(scores)[0]
            signal, rest = likelihood.totals(theta, likelihood.data)
            means = (mu[:, None] * signal + background * rest)[:, :, None]
            jacobian = likelihood.jacobian(mu, theta)
            if background != 1:
                jacobian = jacobian + (background - 1) * likelihood.jacobian(0 * mu, theta)
            slopes = self.priors.chain(scores, jacobian / means)
        slopes = np.where(np.isfinite(slopes) & (means > 0), slopes, 0.0)
        return np.fmax(np.fmin(means[:, :, 0], HUGE), TINY), slopes

    @cached_property
    def guess(self) -> tuple[float, float]:
        """A best fit of μ ≥ 0 and its error, as if everything were normal and linear."""
        origin, noise = np.zeros((1, self.dimensions)), np.sqrt(self.counts + 1)
        means, slopes = self.slopes(origin, np.zeros(1))
        spread = slopes[0] * (np.minimum(means[0], self.counts + 1) / noise)[:, None]
        signal, excess = self.signal / noise, (self.counts - means[0]) / noise
        weights = np.linalg.solve(np.eye(len(noise)) + spread @ spread.T, signal)
        precision = weights @ signal
        return max(float(weights @ excess / precision), 0.0), float(precision**-0.5)

    @property
    def scale(self) -> float:
        """Roughly the limit."""
        return self.guess[0] + 2 * self.guess[1]


@lru_cache(maxsize=2)
def space_of(model: Model, signed: bool = False) -> Space:
    """The model's space, shared by the methods that are run on it one after another."""
    return Space(model, signed)
