"""The first and second derivatives of each bin's mean, which Newton's method needs.

A column's yield is v = (rate + shifts)·f. With L = ∂ln f/∂θ and S = f·∂shifts/∂θ, each a matrix of
columns × parameters,

    ∂v/∂θ = v·L + S        ∂²v/∂θᵢ∂θⱼ = v·Lᵢ·Lⱼ + Sᵢ·Lⱼ + Lᵢ·Sⱼ   for i ≠ j,

so a weighted sum of the second derivatives over all columns is one matrix product.
"""

from collections.abc import Callable

import numpy as np

from limitlab.likelihood.basis import Weights
from limitlab.likelihood.blocks import Blocks, Hessian, diagonals
from limitlab.likelihood.yields import Yields
from limitlab.model.interpolation import ZERO
from limitlab.numerics.arrays import Array, Index
from limitlab.numerics.linear import ALWAYS_DENSE, LinearMap, multiplying


class Derivatives:
    """What the expansions of one model have in common."""

    def __init__(self, yields: Yields, blocks: Blocks) -> None:
        self.yields, self.blocks, arrays = yields, blocks, yields.arrays
        self.bins, self.bin, self.is_signal = len(arrays.counts), arrays.bin, arrays.is_signal
        self.to_bins = _adding_rows(arrays.bin, self.bins)
        self.of_factors = self._chain_rule(yields.basis.factors)
        self.of_shifts = self._chain_rule(yields.basis.shifts) if yields.has_shifts else None

    def _chain_rule(self, weights: Weights) -> LinearMap:
        """From derivatives of the basis functions to those of their sum in each column."""
        parameter, width = self.yields.basis.parameter, self.blocks.width
        entry = weights.column * width + self.blocks.place[parameter][weights.function]
        shape = len(parameter), len(self.bin) * width
        product = multiplying(weights.function, entry, weights.weight, shape)
        return lambda slopes: product(slopes).reshape(len(slopes), len(self.bin), width)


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
    """Each bin's `mean` and its `signal` at μ = 1, and the mean's `jacobian` by `Blocks`' places.

    `value` and `factor` are by column, at μ = 1, and `log_slopes` is L.
    """

    def __init__(self, common: Derivatives, mu: Array, theta: Array, rates: Array) -> None:
        self.common, yields = common, common.yields
        phi, first, second = yields.basis(theta)
        self.value, self.factor = yields.parts(theta, phi, rates, ZERO)
        self.strength = yields.strength(mu)
        sides = yields.to_sides(self.value)
        self.signal = sides[:, : common.bins]
        self.mean = mu[:, None] * self.signal + sides[:, common.bins :]

        value, self.log_slopes = self.value[:, :, None], common.of_factors(first)
        self._slopes = value * self.log_slopes
        # The second derivatives with i = j. For a plain factor θ the bracket is exactly zero.
        self._bends = value * (self.log_slopes * self.log_slopes + common.of_factors(second))
        self._shift_slopes = None
        if common.of_shifts:
            factor = self.factor[:, :, None]
            self._shift_slopes = factor * common.of_shifts(first)
            self._slopes += self._shift_slopes
            self._bends += 2 * self._shift_slopes * self.log_slopes
            self._bends += factor * common.of_shifts(second)
        self.jacobian = common.to_bins(self.strength[:, :, None] * self._slopes)

    def signal_gradient(self, weights: Array) -> Array:
        """The gradient of Σ weight × signal, for weights by bin."""
        common = self.common
        return self._total(self._slopes, weights.take(common.bin, axis=1) * common.is_signal)

    def hessian(self, weights: Array, stiffness: Array) -> tuple[Hessian, Array]:
        """Σ weight × ∂²mean/∂θ² + stiffness × (∂mean/∂θ)², summed over the bins.

        The first term's diagonal comes apart, by parameter.
        """
        common, n = self.common, self.common.blocks.n_shared
        by_column = weights.take(common.bin, axis=1) * self.strength
        slopes = self._slopes if self._shift_slopes is None else self._slopes + self._shift_slopes
        left, right = by_column[:, :, None] * slopes, self.log_slopes
        stiff = stiffness[:, :, None] * self.jacobian

        shared = left[..., :n].mT @ right[..., :n]
        if self._shift_slopes is not None:
            shared = (shared + shared.mT) * 0.5
        diagonals(shared)[...] = 0
        shared += stiff[..., :n].mT @ self.jacobian[..., :n]

        local = None
        if common.blocks.n_local:
            terms = (
                left[..., n:, None] * right[:, :, None] + right[..., n:, None] * left[:, :, None]
            )
            local = 0.5 * common.to_bins(terms.reshape(*by_column.shape, -1))
            local = local.reshape(*weights.shape, *terms.shape[2:])
            diagonals(local[..., n:])[...] = 0
            local += stiff[..., n:, None] * self.jacobian[:, :, None]
        return Hessian(shared, local), self._total(self._bends, by_column)

    def _total(self, derivatives: Array, weights: Array) -> Array:
        """A weighted sum of derivatives over the columns, by parameter."""
        blocks = self.common.blocks
        total: Array = np.vecmat(weights, derivatives)
        if not blocks.n_local:
            return total
        own = self.common.to_bins(weights[:, :, None] * derivatives[..., blocks.n_shared :])
        return blocks.joined(total[:, : blocks.n_shared], own)
