"""Which parameters are shared between bins, and which belong to one bin alone.

A bin's *local* parameters, such as its statistical error, appear in the Hessian only beside each
other and the shared ones. They are eliminated bin by bin, which leaves the Schur complement to be
solved for the shared ones. So the work grows linearly with the bins (Conway, arXiv:1103.0354,
after Barlow and Beeston).
"""

from typing import NamedTuple

import numpy as np

from limitlab.model.arrays import ModelArrays
from limitlab.numerics.arrays import Array, Index
from limitlab.numerics.linear import solve_downhill, solve_ridge

# With no more parameters than this, eliminating some costs more than it saves (found by trial).
FEW_PARAMETERS = 60
# An operation on arrays takes about as long as this many within a matrix product.
ARRAY_COST = 40


class Hessian(NamedTuple):
    """The block of the shared parameters, as (point, shared, shared), and the rows of the local.

    Those are (point, bin, local, place), where the places are the shared and then the bin's own.
    """

    shared: Array
    local: Array | None


class Blocks:
    """`shared` lists the shared parameters. `local` lists each bin's own, filled up with −1.

    Derivatives of a bin or a column have one entry for each of `width` places: the shared
    parameters and then the bin's own. `place` is each parameter's.
    """

    def __init__(self, arrays: ModelArrays, correlated: Index) -> None:
        self.size = len(arrays.constraints)
        self.shared = self.place = np.arange(self.size)
        self.local = np.zeros((len(arrays.counts), 0), dtype=np.intp)
        if self.size > FEW_PARAMETERS:
            self._divide(arrays, correlated)
        self.n_shared, self.n_local = len(self.shared), self.local.shape[1]
        self.width = self.n_shared + self.n_local

    def _divide(self, arrays: ModelArrays, correlated: Index) -> None:
        bins = len(arrays.counts)
        first, last = np.full(self.size, bins), np.full(self.size, -1)
        for effects in arrays.effects.values():
            np.minimum.at(first, effects.parameter, arrays.bin[effects.column])
            np.maximum.at(last, effects.parameter, arrays.bin[effects.column])
        last[correlated] = -1
        own = (first == last).nonzero()[0]
        own = own[first[own].argsort(kind="stable")]
        rank = np.arange(len(own)) - first[own].searchsorted(first[own])

        # Every bin gets the same number of local places, and any further parameters count as
        # shared. That number is the one for which forming and solving the Hessian costs least.
        shared = self.size - np.append(0, np.bincount(rank).cumsum())
        local = np.arange(len(shared))
        by_column = 2.0 * shared**2 + ARRAY_COST * (1 + local) * (shared + local)
        n_local = int((len(arrays.rates) * by_column + shared**3.0).argmin())

        own, rank = own[rank < n_local], rank[rank < n_local]
        self.local = np.full((bins, n_local), -1)
        self.local[first[own], rank] = own
        self.shared = np.setdiff1d(self.shared, own)
        self.place = np.empty(self.size, dtype=np.intp)
        self.place[self.shared], self.place[own] = (
            np.arange(len(self.shared)),
            shared[n_local] + rank,
        )

    def times(self, derivatives: Array, vector: Array) -> Array:
        """J·v, by bin, for derivatives J given as (point, bin, place)."""
        if not self.n_local:
            return np.asarray(np.matvec(derivatives, vector))
        # An unused place has a derivative of zero, so it may take any entry of the vector.
        own = np.vecdot(derivatives[..., self.n_shared :], vector[:, self.local])
        return np.asarray(
            np.matvec(derivatives[..., : self.n_shared], vector[:, self.shared]) + own
        )

    def transposed_times(self, derivatives: Array, weights: Array) -> Array:
        """Jᵀ·w, by parameter."""
        total: Array = np.vecmat(weights, derivatives)
        if not self.n_local:
            return total
        own = weights[:, :, None] * derivatives[..., self.n_shared :]
        return self.joined(total[:, : self.n_shared], own)

    def take_diagonal(self, hessian: Hessian) -> Array:
        """The diagonal by parameter. Zeros are left in its place."""
        taken = (shared := diagonals(hessian.shared)).copy()
        shared[...] = 0
        if hessian.local is not None:
            taken = self.joined(taken, local := diagonals(hessian.local[..., self.n_shared :]))
            local[...] = 0
        return taken

    def solve(self, hessian: Hessian, diagonal: Array, right: Array) -> Array:
        """(H + diagonal)⁻¹·right, for `right` as (point, parameter, any). It overwrites H."""
        shared, local = hessian
        if local is None:
            diagonals(shared)[...] += diagonal
            return solve_downhill(shared, right)
        points, n = len(right), self.n_shared
        border, corner = local[..., :n], local[..., n:]
        diagonals(shared)[...] += diagonal[:, self.shared]
        diagonals(corner)[...] += np.where(self.local < 0, 1.0, diagonal[:, self.local])
        own = solve_downhill(corner, np.concatenate([border, right[:, self.local]], axis=-1))
        rows = self.local.size
        taken = border.reshape(points, rows, n).mT @ own.reshape(points, rows, -1)
        found = solve_downhill(shared - taken[..., :n], right[:, self.shared] - taken[..., n:])
        return self.joined(found, own[..., n:] - own[..., :n] @ found[:, None])

    def weighted(self, slopes: Array, widths: Array, weights: Array, changes: Array) -> Array:
        """V⁻¹·r for `changes` r of the means, given as (point, any, bin).

        V is the covariance of the bins: 1/`weights`² on its diagonal, plus the parameters' `widths`
        propagated through the `slopes`.
        """
        shared = slopes[..., : self.n_shared] * widths[:, None, self.shared]
        weights = weights[..., None]
        if self.n_local:
            own = slopes[..., self.n_shared :] * widths[:, self.local] * weights
            weights = weights / np.sqrt(1 + np.vecdot(own, own))[..., None]
        return np.asarray(weights * solve_ridge(shared * weights, weights * changes.mT)).mT

    def joined(self, shared: Array, local: Array) -> Array:
        """Values by parameter, from those of the shared ones and of each bin's own."""
        joined = np.empty((len(shared), self.size + 1, *shared.shape[2:]))
        joined[:, self.shared], joined[:, self.local] = shared, local
        return joined[:, :-1]


def diagonals(matrices: Array) -> Array:
    """The diagonal of each matrix, as a view that can be written to."""
    return np.asarray(np.einsum("...ii->...i", matrices))
