"""The mass matrix of Hamiltonian Monte Carlo, which makes the posterior about as wide every way.

It is the priors' precision plus the Fisher information of the counts, averaged over some points.
Coordinate 0 is that of μ. The parameters of one bin alone are eliminated bin by bin, as in
:mod:`limitlab.likelihood.blocks`, so that the work grows linearly with the bins.
"""

from typing import NamedTuple

import numpy as np

from limitlab.likelihood.likelihood import Likelihood
from limitlab.numerics.arrays import Array, Index, Mask
from limitlab.numerics.linear import summing

# The diagonal is raised by this share of itself, so that rounding leaves the matrix regular.
RIDGE = 1e-13
# No point's slopes count as further from the median ones than this many times the usual distance,
# or one point on a steep wall would slow all the others.
OUTLIER = 4.0


class Information(NamedTuple):
    """The mean slopes of the counts in standard errors, by bin, for shared and local coordinates.

    `variation` is Σ cov(slopes) over the bins: where the slopes turn, steps must be short.
    """

    shared: Array
    local: Array
    variation: Array


def information(likelihood: Likelihood, values: Array, slopes: Array) -> Information:
    """From points (μ, θ), one to a row, and the `slopes` of those values by coordinate."""
    blocks, rows = likelihood.blocks, []
    for point, slope in zip(values, slopes, strict=True):  # one by one, to bound the memory
        found = likelihood.expand(point[:1], point[None, 1:])
        # One event more keeps the weight of an empty bin finite.
        error = np.sqrt(np.maximum(found.mean[0], 0) + 1)[:, None]
        shared, local = np.split(found.jacobian[0], [blocks.n_shared], axis=1)
        parts = found.signal.T * slope[0], shared * slope[1 + blocks.shared]
        rows.append(np.hstack([*parts, local * slope[1 + blocks.local]]) / error)
    middle, n = np.median(rows, axis=0), 1 + blocks.n_shared
    turns = rows - middle
    sizes = np.linalg.norm(turns, axis=2, keepdims=True) + np.finfo(float).tiny
    turns *= np.minimum(sizes, OUTLIER * np.median(sizes, axis=0)) / sizes
    mean = middle + (shift := turns.mean(axis=0))
    turns = (turns - shift)[:, :, :n].reshape(-1, n)
    return Information(mean[:, :n], mean[:, n:], turns.T @ turns / max(len(rows) - 1, 1))


class MassMatrix:
    """M = diag(`precision`) + the priors' correlations + β·information, through a root of M⁻¹.

    The root is triangular, so that the shared coordinates marked `last` move with their own
    momenta alone, and can be held still.
    """

    def __init__(
        self, likelihood: Likelihood, known: Information, precision: Array, beta: float, last: Mask
    ) -> None:
        blocks = likelihood.blocks
        self.shared = np.append(0, 1 + blocks.shared)
        self.bin, place = (blocks.local >= 0).nonzero()
        self.local = 1 + blocks.local[self.bin, place]
        self.to_bins = summing(self.bin, len(known.shared))
        # In units of their `widths`, a bin's own parameters have the block 1 + l·lᵀ.
        self.widths = precision[self.local] ** -0.5
        self.l = known.local[self.bin, place] * self.widths * beta**0.5
        stiffness = 1 + self.to_bins(self.l[None] ** 2)[0]
        self.shrink = 1 / (stiffness + np.sqrt(stiffness))
        rows = known.shared * beta**0.5
        self.follow = rows / stiffness[:, None]
        schur = rows.T @ self.follow + beta * known.variation + np.diag(precision[self.shared])
        k = 1 + blocks.place[likelihood.correlated]
        scale = np.sqrt(precision[self.shared][k])
        schur[np.ix_(k, k)] += beta * likelihood.coupling * np.outer(scale, scale)
        schur += RIDGE * np.diag(np.diag(schur))
        order = np.ix_(k := np.argsort(last[self.shared], kind="stable"), k)
        self.root = np.empty(schur.shape)
        self.root[order] = np.linalg.inv(np.linalg.cholesky(schur[order]))

    def velocity(self, momentum: Array) -> Array:
        """T·p for each row, where T·Tᵀ = M⁻¹. A standard normal p gives the spread M⁻¹."""
        if not len(self.local):
            return np.asarray(momentum @ self.root)
        shared, own = momentum[:, self.shared] @ self.root, momentum[:, self.local]
        by_bin = self.to_bins(own * self.l) * self.shrink + shared @ self.follow.T
        return self._joined(shared, (own - self.l * by_bin[:, self.bin]) * self.widths)

    def force(self, gradient: Array) -> Array:
        """Tᵀ·g for each row."""
        if not len(self.local):
            return np.asarray(gradient @ self.root.T)
        own = gradient[:, self.local] * self.widths
        by_bin = self.to_bins(own * self.l)
        shared = (gradient[:, self.shared] - by_bin @ self.follow) @ self.root.T
        return self._joined(shared, own - self.l * (by_bin * self.shrink)[:, self.bin])

    def covariance(self, k: Index) -> Array:
        """The rows k of M⁻¹."""
        units = np.zeros((len(k), len(self.shared) + len(self.local)))
        units[np.arange(len(k)), k] = 1
        return self.velocity(self.force(units))

    def _joined(self, shared: Array, local: Array) -> Array:
        joined = np.empty((len(shared), len(self.shared) + len(self.local)))
        joined[:, self.shared], joined[:, self.local] = shared, local
        return joined
