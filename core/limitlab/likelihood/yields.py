"""Every column's yield as a function of the nuisance parameters. Arrays have one row per point."""

from collections.abc import Callable

import numpy as np

from limitlab.caching import cached_property
from limitlab.likelihood.basis import Basis
from limitlab.model.arrays import ModelArrays
from limitlab.model.interpolation import ZERO
from limitlab.model.responses import Power
from limitlab.numerics.arrays import Array, Index
from limitlab.numerics.linear import LinearMap, multiplying, summing


class Yields:
    """Yield = (rate + Σ shifts) × Π factors.

    A column's *side* is its bin for a signal, and that plus the number of bins for a background.
    """

    def __init__(self, arrays: ModelArrays) -> None:
        self.arrays, self.basis = arrays, Basis(arrays)
        bins = len(arrays.counts)
        self.side = arrays.bin + bins * ~arrays.is_signal
        self.to_sides = summing(self.side, 2 * bins)
        self._shape = len(self.basis.parameter), len(arrays.rates)
        self.has_shifts = bool(len(self.basis.shifts.weight))
        self._shifts = multiplying(*self.basis.shifts, self._shape) if self.has_shifts else None

        # The first plain factor θ in each column skips the logarithm, so that it keeps every digit.
        function, column, weight = self.basis.factors
        self._plain: tuple[Index, Index] | None = None
        if powers := arrays.effects.get(Power):
            columns, first = np.unique(powers.column[powers.up == 1], return_index=True)
            self._plain = columns, powers.parameter[powers.up == 1][first]
            plain = np.full(len(arrays.rates), -1)
            plain[columns] = self._plain[1]
            is_log = self.basis.is_logarithm(function)
            weight = weight * ~(is_log & (self.basis.parameter[function] == plain[column]))
        self._log_factors = multiplying(function, column, weight, self._shape)
        if len(steep := self.basis.steep):
            chosen = np.isin(function, steep)
            entries = steep.searchsorted(function[chosen]), column[chosen], weight[chosen]
            self._count_negative = multiplying(*entries, (len(steep), len(arrays.rates)))

    def parts(self, theta: Array, phi: Array, rates: Array, least: float) -> tuple[Array, Array]:
        """Each column's yield at μ = 1 and its factor, with no plain factor below `least`."""
        factor = np.exp(self._log_factors(phi))
        if len(self.basis.steep) and (negative := self.basis.is_negative(theta)).any():
            factor[self._count_negative(negative.astype(float)) % 2 == 1] *= -1
        if self._plain:
            factor[:, self._plain[0]] *= np.maximum(theta.take(self._plain[1], axis=1), least)
        return (rates + self._shifts(phi) if self._shifts else rates) * factor, factor

    def value(self, theta: Array, rates: Array) -> Array:
        """The yield of every column, with μ = 1."""
        return self.parts(theta, next(self.basis(theta)), rates, 0.0)[0]

    def to_bins(self, values: Array) -> Array:
        """The sum of each bin's columns."""
        sides, bins = self.to_sides(values), len(self.arrays.counts)
        return np.asarray(sides[:, :bins] + sides[:, bins:])

    def strength(self, mu: Array) -> Array:
        """What multiplies each column: μ for a signal, and 1 for a background."""
        return np.where(self.arrays.is_signal, mu[:, None], 1.0)

    def with_gradient(self, theta: Array, rates: Array) -> tuple[Array, Callable[[Array], Array]]:
        """The same, and a function from weights by column to the gradient of Σ weight × yield.

        This is reverse-mode differentiation, which costs little more than the yields themselves.
        """
        phi = self.basis(theta)
        value, factor = self.parts(theta, next(phi), rates, ZERO)
        slopes = next(phi)

        def gradient(weights: Array) -> Array:
            return self.to_parameters(slopes * self.by_function(weights * value, weights * factor))

        return value, gradient

    def by_function(self, value: Array, factor: Array) -> Array:
        """The derivative of the sum of these columns with respect to each basis function."""
        from_factors, from_shifts = self._transposes
        total = from_factors(value)
        return total + from_shifts(factor) if from_shifts else total

    @cached_property
    def _transposes(self) -> tuple[LinearMap, LinearMap | None]:
        def transposed(function: Index, column: Index, weight: Array) -> LinearMap:
            return multiplying(column, function, weight, self._shape[::-1])

        shifts = transposed(*self.basis.shifts) if self.has_shifts else None
        return transposed(*self.basis.factors), shifts

    @cached_property
    def to_parameters(self) -> LinearMap:
        """Adds up the basis functions of each parameter."""
        return summing(self.basis.parameter, len(self.arrays.constraints))
