"""The likelihood of any model: Poisson terms for the channels times the constraints."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from limitlab.likelihood.yields import Yields
from limitlab.model.constraints import Constraint, ControlRegion, Gamma, Normal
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
        return Data(*(array if len(array) == 1 else array[index] for array in self))


def _measurement(constraint: Constraint) -> tuple[float, float]:
    """The constraint's centre and weight."""
    match constraint:
        case Normal(mean, sigma):
            return mean, 1 / sigma
        case Gamma(width):
            return 1.0, width**-2
        case ControlRegion(m, tau):
            return m / tau, tau
    return constraint.nominal, 0.0


class Likelihood:
    """A model as arrays. Parameters θ have one row per point, in the model's order.

    `mode` is where the constraints peak, `nominal` where yields are quoted, [`low`, `high`]
    the allowed range, and `scale` a typical spread of each parameter.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        self.columns = Yields(model)
        constraints = [nuisance.constraint for nuisance in model.nuisances]
        self.counts = model.arrays.counts
        centres, weights = np.array([_measurement(c) for c in constraints]).reshape(-1, 2).T
        self.data = Data(self.counts[None], centres[None], weights[None], self.columns.rates[None])

        self.is_normal = np.array([isinstance(c, Normal) for c in constraints], dtype=bool)
        self.is_poisson = (weights > 0) & ~self.is_normal
        self._has_poisson = bool(self.is_poisson.any())
        steeper = [
            c.sigma / c.sigma_down if isinstance(c, Normal) and c.sigma_down else 1.0
            for c in constraints
        ]
        self._steeper_below = np.array(steeper) if set(steeper) - {1.0} else None
        self.precision = np.linalg.inv(model.correlation_matrix()) if model.correlations else None

        self.low, self.high = model.arrays.low, model.arrays.high
        self.mode = self.peak(self.data)[0]
        self.nominal = np.clip([c.nominal for c in constraints], self.low, self.high)
        self._flat_scale = np.minimum((self.high - self.low) / 2, np.maximum(np.abs(centres), 1.0))
        self.scale = self.spread(self.data)[0]

    def peak(self, data: Data) -> Array:
        """The allowed parameters nearest to the auxiliary measurements."""
        return np.minimum(np.maximum(data.centres, self.low), self.high)

    def spread(self, data: Data) -> Array:
        """The standard deviation of each prior, roughly."""
        variance = 1 + self.is_poisson * data.centres * data.weights
        flat = data.weights == 0
        return np.where(flat, self._flat_scale, np.sqrt(variance) / (data.weights + flat))

    def yields(self, theta: Array, data: Data | None = None) -> tuple[Array, Array]:
        """Signal (at μ = 1) and background in each channel, neither below zero."""
        signal, background = self.totals(theta, data or self.data)
        return np.maximum(signal, 0), np.maximum(background, 0)

    def totals(self, theta: Array, data: Data) -> tuple[Array, Array]:
        """As `yields`, but a shift may take one below zero while their sum stays above."""
        sides = self.columns.to_sides(self.columns.value(theta, data.rates))
        return sides[:, : len(self.counts)], sides[:, len(self.counts) :]

    def penalty(self, theta: Array, data: Data | None = None) -> Array:
        """−2 ln of the constraints, which are also the priors, relative to their peak."""
        data = data or self.data
        pull = (theta - data.centres) * self._inverse_widths(theta, data)
        total = np.einsum(
            "pk,pk->p", pull, pull if self.precision is None else pull @ self.precision
        )
        if self._has_poisson:
            rate = data.weights * self.is_poisson
            total = total + poisson.deviance(rate * data.centres, rate * theta).sum(axis=1)
        return np.asarray(total)

    def deviance(self, mu: Array, theta: Array, data: Data | None = None) -> Array:
        """−2 ln L, relative to a model that matches every measurement."""
        data = data or self.data
        signal, background = self.totals(theta, data)
        mean = np.reshape(mu, (-1, 1)) * signal + background
        return np.asarray(
            poisson.deviance(data.counts, mean).sum(axis=1) + self.penalty(theta, data)
        )

    def constraint_derivatives(self, theta: Array, data: Data) -> tuple[Array, Array]:
        """The gradient of half the `penalty`, and its Hessian, as a diagonal if uncorrelated."""
        inverse = self._inverse_widths(theta, data)
        pull = (theta - data.centres) * inverse
        gradient = inverse * (pull if self.precision is None else pull @ self.precision)
        diagonal = inverse * inverse if self.precision is None else np.zeros_like(inverse)
        if self._has_poisson:
            rate, safe = data.weights * self.is_poisson, np.maximum(theta, 1e-100)
            gradient += rate * (safe - data.centres) / safe
            diagonal = diagonal + rate * data.centres / (safe * safe)
        if self.precision is None:
            return gradient, diagonal
        matrix = inverse[:, :, None] * self.precision * inverse[:, None, :]
        return gradient, matrix + diagonal[:, :, None] * np.eye(len(self.mode))

    def _inverse_widths(self, theta: Array, data: Data) -> Array:
        inverse = data.weights * self.is_normal
        if self._steeper_below is None:
            return np.asarray(inverse)
        return np.asarray(inverse * np.where(theta < data.centres, self._steeper_below, 1.0))


@lru_cache(maxsize=4)
def likelihood_of(model: Model) -> Likelihood:
    """The model's likelihood, shared by the methods that are run on it one after another."""
    return Likelihood(model)
