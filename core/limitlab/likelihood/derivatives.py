"""The first and second derivatives of each bin's mean, which Newton's method needs.

A column's yield is v = (rate + shifts)·f. With L = ∂ln f/∂θ and S = f·∂shifts/∂θ, each a matrix of
columns × parameters,

    ∂v/∂θ = v·L + S        ∂²v/∂θᵢ∂θⱼ = v·Lᵢ·Lⱼ + Sᵢ·Lⱼ + Lᵢ·Sⱼ   for i ≠ j,

so a weighted sum of the second derivatives over all columns is one matrix product.
"""

from collections.abc import Callable

import numpy as np

from limitlab.likelihood.basis import Weights
from limitlab.likelihood.blocks import Blocks, Hessian
from limitlab.likelihood.yields import Yields
from limitlab.model.interpolation import ZERO
from limitlab.model.responses import Linear, Power
from limitlab.numerics.arrays import Array, Index
from limitlab.numerics.linear import ALWAYS_DENSE, LinearMap, multiplying

# A sum that is below this share of its terms is rounding noise.
CANCELLED = 1e-12


class Derivatives:
    """What the expansions of one model have in common."""

    def __init__(self, yields: Yields, blocks: Blocks) -> None:
        self.yields, self.blocks, arrays = yields, blocks, yields.arrays
        self.bins, self.bin, self.is_signal = len(arrays.counts), arrays.bin, arrays.is_signal
        self.has_zeros = Power in arrays.effects or Linear in arrays.effects
        self.to_bins = _adding_rows(arrays.bin, self.bins)
        self.of_factors = self._chain_rule(yields.basis.factors)
        self.of_shifts = self._chain_rule(yields.basis.shifts) if yields.has_shifts else None

    def _chain_rule(self, weights: Weights) -> LinearMap:
        """From derivatives of the basis functions to those of their sum in each column."""
        parameter, width = self.yields.basis.parameter, self.blocks.width
        entry = weights.column * width + self.blocks.place[parameter][weights.function]
        shape = len(parameter), len(self.bin) * width
        product = multiplying(weights.function, entry, weights.weight, shape)
        return lambda slopes: np.ascontiguousarray(product(slopes)).reshape(
            len(slopes), len(self.bin), width
        )


def _adding_rows(index: Index, size: int) -> Callable[[Array], Array]:
    """A function that adds row i of each matrix into row index[i] of one with `size` rows."""
    if size * len(index) <= ALWAYS_DENSE:
        dense = 1.0 * (np.arange(size)[:, None] == index)
        return lambda matrices: dense @ matrices
    from scipy import sparse  # Only large models pay for the import.

    places = index, np.arange(len(index))
    matrix = sparse.csr_array((np.ones(len(index)), places), shape=(size, len(index)))
    return lambda matrices: np.array([matrix @ each for each in matrices])


class Expansion:
    """Each bin's `mean` and its `signal` at μ = 1, and the mean's `jacobian`, by place."""

    def __init__(self, common: Derivatives, mu: Array, theta: Array, rates: Array) -> None:
        self._common, yields = common, common.yields
        phi, self._first, self._second = yields.basis(theta)
        self._value, self._factor = yields.parts(theta, phi, rates, ZERO)
        self._strength = yields.strength(mu)
        sides = yields.to_sides(self._value)
        self.signal = sides[:, : common.bins]
        self.mean = mu[:, None] * self.signal + sides[:, common.bins :]

        self._log_slopes = common.of_factors(self._first)
        slopes = (self._strength * self._value)[:, :, None] * self._log_slopes
        if common.of_shifts:
            shift_slopes = common.of_shifts(self._first)
            shift_slopes *= (self._strength * self._factor)[:, :, None]
            slopes += shift_slopes
        self.jacobian = common.to_bins(slopes)
        if common.of_shifts:
            slopes += shift_slopes
        # v·L + 2S. Its product with L, made symmetric, is the matrix of second derivatives.
        self._left = slopes

    def curvatures(self, weights: Array, stiffness: Array) -> tuple[Hessian, Array, Array]:
        """Σ weight × ∂²mean + stiffness × (∂mean)², summed over the bins.

        The parts are the Hessian in θ, more for its diagonal, and the derivatives across θ and μ.
        """
        common, yields, blocks = self._common, self._common.yields, self._common.blocks
        n, by_column = blocks.n_shared, weights.take(common.bin, axis=1)
        left, right = by_column[:, :, None] * self._left, self._log_slopes
        shared = left[..., :n].mT @ right[..., :n]
        if common.of_shifts:
            shared = (shared + shared.mT) * 0.5
        local = None
        if blocks.n_local:
            terms = left[..., n:, None] * right[:, :, None]
            terms += right[..., n:, None] * left[:, :, None]
            local = 0.5 * common.to_bins(terms.reshape(*by_column.shape, -1))
            local = local.reshape(*weights.shape, *terms.shape[2:])
        hessian = Hessian(shared, local)

        # With i = j there is also the curvature of the basis functions themselves.
        def through_basis(derivatives: Array, weights: Array) -> Array:
            pulls = yields.by_function(weights * self._value, weights * self._factor)
            return yields.to_parameters(derivatives * pulls)

        diagonal = through_basis(self._second, by_column * self._strength)
        if common.has_zeros:
            # For a factor θ the two cancel, and near θ = 0 each is vast. Noise is all that is left.
            total = diagonal + blocks.take_diagonal(hessian)
            diagonal = total * (np.abs(total) > CANCELLED * np.abs(diagonal))

        stiff = stiffness[:, :, None] * self.jacobian
        shared += stiff[..., :n].mT @ self.jacobian[..., :n]
        if local is not None:
            local += stiff[..., n:, None] * self.jacobian[:, :, None]
        across = through_basis(self._first, by_column * common.is_signal)
        return hessian, diagonal, across + blocks.transposed_times(stiff, self.signal)
