"""The likelihood of any model: a Poisson term for each bin, times the constraints."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from limitlab.caching import cached_property
from limitlab.likelihood.blocks import Blocks
from limitlab.likelihood.derivatives import Derivatives, Expansion
from limitlab.likelihood.yields import Yields
from limitlab.model.constraints import Constraint, ControlRegion, Gamma, Normal
from limitlab.model.interpolation import ZERO
from limitlab.model.model import Model
from limitlab.numerics import poisson
from limitlab.numerics.arrays import Array, Index, Mask


class Data(NamedTuple):
    """The numbers that may differ from one fit to the next. Each has one row, or one per fit.

    `centres` are the auxiliary measurements, as the value of each parameter that they favour.
    `weights` are 1/σ for a normal constraint, τ for a Poisson one, and 0 for a flat one.
    """

    counts: Array
    centres: Array
    weights: Array
    rates: Array

    def rows(self, index: Index | Mask | slice) -> "Data":
        """The data of some of the fits."""
        return Data(*[array if len(array) == 1 else array[index] for array in self])


def _describe(constraint: Constraint) -> tuple[float, float, float, bool, float]:
    """A constraint's nominal value, centre and weight; if it is normal; and σ up / σ down."""
    match constraint:
        case Normal(mean, sigma, sigma_down):
            return mean, mean, 1 / sigma, True, sigma / (sigma_down or sigma)
        case Gamma(width):
            return 1.0, 1.0, width**-2, False, 1.0
        case ControlRegion(m, tau):
            return constraint.nominal, m / tau, tau, False, 1.0
    return constraint.nominal, constraint.nominal, 0.0, False, 1.0


class Likelihood:
    """A model as functions of arrays. Parameters θ have one row per point, in the model's order.

    `mode` is where the constraints peak, `nominal` where yields are quoted, [`low`, `high`]
    the allowed range, and `scale` a typical spread of each parameter.
    """

    def __init__(self, model: Model) -> None:
        self.model, self.arrays = model, model.arrays
        self.columns, self.counts = Yields(self.arrays), self.arrays.counts
        self.low, self.high = self.arrays.low, self.arrays.high
        table = np.array([_describe(c) for c in self.arrays.constraints]).reshape(-1, 5).T.copy()
        self._nominal, centres, weights, is_normal, steeper_below = table
        self.data = Data(self.counts[None], centres[None], weights[None], self.arrays.rates[None])
        self.mode = self.peak(self.data)[0]

        self.is_normal = is_normal > 0
        self.is_poisson = (weights > 0) & ~self.is_normal
        self._counted = self.is_poisson.nonzero()[0]
        self._steeper_below = steeper_below if (steeper_below != 1).any() else None
        # The correlated parameters, and the inverse of their correlation matrix less the unit one.
        self.correlated, self.coupling = np.zeros(0, dtype=np.intp), np.zeros((0, 0))
        if model.correlations:
            matrix = model.correlation_matrix()
            self.correlated = k = (np.count_nonzero(matrix, axis=0) > 1).nonzero()[0]
            self.coupling = np.linalg.inv(matrix[np.ix_(k, k)]) - np.eye(len(k))

    @cached_property
    def nominal(self) -> Array:
        return np.asarray(np.clip(self._nominal, self.low, self.high))

    @cached_property
    def scale(self) -> Array:
        return np.asarray(self.spread(self.data)[0])

    def peak(self, data: Data) -> Array:
        """The allowed parameters nearest to the auxiliary measurements."""
        return np.minimum(np.maximum(data.centres, self.low), self.high)

    def start(self, data: Data) -> Array:
        """The `peak`, but off zero for a yield that would have no leverage there."""
        theta = self.peak(data)
        if (empty := (theta == 0) & (self.low == 0) & ~self.is_normal).any():
            return np.where(empty, np.minimum(self.spread(data), self.high), theta)
        return theta

    def spread(self, data: Data) -> Array:
        """The standard deviation of each prior, roughly. A flat one's is its value, or 1."""
        variance = 1 + self.is_poisson * data.centres * data.weights
        if not (flat := data.weights == 0).any():
            return np.asarray(np.sqrt(variance) / data.weights)
        size = np.minimum((self.high - self.low) / 2, np.maximum(np.abs(self._nominal), 1.0))
        return np.where(flat, size, np.sqrt(variance) / (data.weights + flat))

    def yields(self, theta: Array, data: Data | None = None) -> tuple[Array, Array]:
        """Signal (at μ = 1) and background in each bin, neither below zero."""
        signal, background = self.totals(theta, data or self.data)
        return np.maximum(signal, 0), np.maximum(background, 0)

    def totals(self, theta: Array, data: Data) -> tuple[Array, Array]:
        """As `yields`, but a shift may take one below zero while their sum stays above."""
        sides = self.columns.to_sides(self.columns.value(theta, data.rates))
        return sides[:, : len(self.counts)], sides[:, len(self.counts) :]

    def penalty(self, theta: Array, data: Data | None = None) -> Array:
        """−2 ln of the constraints, which are also the priors, relative to their peak."""
        return next(self.constraints(theta, data or self.data))

    def constraints(self, theta: Array, data: Data) -> Iterator[Array]:
        """The `penalty` and then, if asked for, the gradient and curvatures of half of it."""
        inverse = data.weights * self.is_normal
        if self._steeper_below is not None:
            inverse = inverse * np.where(theta < data.centres, self._steeper_below, 1.0)
        pull = force = (theta - data.centres) * inverse
        if len(k := self.correlated):
            force = pull.copy()
            force[:, k] += pull[:, k] @ self.coupling
        penalty = np.vecdot(pull, force)
        if not len(k := self._counted):
            yield penalty
            yield from (force * inverse, inverse * inverse)
            return
        tau, value = data.weights.take(k, axis=1), theta.take(k, axis=1)
        count = tau * data.centres.take(k, axis=1)
        yield penalty + poisson.deviance(count, tau * value).sum(axis=1)
        gradient, value = force * inverse, np.maximum(value, ZERO)
        gradient[:, k] = tau - count / value
        yield gradient
        curvature = inverse * inverse + np.zeros(gradient.shape)
        curvature[:, k] = count / (value * value)
        yield curvature

    def add_coupling(self, shared: Array, data: Data) -> None:
        """Add what the correlations give beyond those curvatures to a Hessian's shared block."""
        if len(k := self.correlated):
            places, inverse = self.blocks.place[k], data.weights[:, k]
            shared[:, places[:, None], places] += (
                inverse[..., None] * self.coupling * inverse[:, None]
            )

    def deviance(self, mu: Array, theta: Array, data: Data | None = None) -> Array:
        """−2 ln L, relative to a model that matches every measurement."""
        data = data or self.data
        signal, background = self.totals(theta, data)
        mean = np.reshape(mu, (-1, 1)) * signal + background
        return np.asarray(
            poisson.deviance(data.counts, mean).sum(axis=1) + self.penalty(theta, data)
        )

    @cached_property
    def blocks(self) -> Blocks:
        return Blocks(self.arrays, self.correlated)

    @cached_property
    def _derivatives(self) -> Derivatives:
        return Derivatives(self.columns, self.blocks)

    def expand(self, mu: Array, theta: Array, data: Data | None = None) -> Expansion:
        """Each bin's mean at these points, with its derivatives."""
        return Expansion(self._derivatives, mu, theta, (data or self.data).rates)

    def jacobian(self, mu: Array, theta: Array) -> Array:
        """∂mean/∂θ, as (point, bin, parameter)."""
        blocks, compact = self.blocks, self.expand(mu, theta).jacobian
        full = np.zeros((*compact.shape[:2], blocks.size + 1))
        full[..., blocks.shared] = compact[..., : blocks.n_shared]
        full[:, np.arange(len(self.counts))[:, None], blocks.local] = compact[
            ..., blocks.n_shared :
        ]
        return full[..., :-1]


@lru_cache(maxsize=4)
def likelihood_of(model: Model) -> Likelihood:
    """The model's likelihood, shared by the methods that are run on it one after another."""
    return Likelihood(model)
