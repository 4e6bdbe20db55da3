"""Other starts for a fit, across the corner of a response whose two sides differ.

If the data ask for more events and both sides of a response give more, there is a minimum on each
side. Each such parameter is scanned as `minimum.py` describes.
"""

import numpy as np

from limitlab.caching import cached_property
from limitlab.likelihood.likelihood import Likelihood
from limitlab.likelihood.starts.minimum import MAX_LINES, NEAR, TRUST, Minimum, Starts, lowest_few
from limitlab.numerics.arrays import Array, Index
from limitlab.numerics.linear import LinearMap, multiplying, summing

# Where a parameter is tried: finely near ±1, where responses bend, and sparsely beyond.
_POSITIVE = np.array([0.2, 0.4, 0.6, 0.8, 1, 1.2, 1.45, 1.75, 2.1, 2.7, 3.5, 5, 8])
GRID = np.concatenate([-_POSITIVE[::-1], [0], _POSITIVE])
_SLOPES = np.diff(np.eye(len(GRID)), axis=0) / np.diff(GRID)[:, None]
_SECOND_DIFFERENCE = 2 * np.diff(_SLOPES, axis=0) / (GRID[2:] - GRID[:-2])[:, None]


class Corners:
    """The scan of a likelihood's `uneven` parameters."""

    def __init__(self, likelihood: Likelihood) -> None:
        self.likelihood, basis = likelihood, likelihood.columns.basis
        self.uneven = k = basis.uneven
        theta = np.repeat(likelihood.mode[None], len(GRID), axis=0)
        theta[:, k] = GRID[:, None]
        is_uneven = np.zeros(len(likelihood.mode), dtype=bool)
        is_uneven[k] = True
        self._functions = is_uneven[basis.parameter].nonzero()[0]
        self._is_own = basis.is_own_factor[self._functions]
        self._owner = k.searchsorted(basis.parameter[self._functions])
        self._summed = summing(self._owner, len(k))
        self._table = self._linear_in_yield(theta, next(basis(theta)))
        bends = _SECOND_DIFFERENCE @ self._table
        self._least_bend, self._most_bend = bends.min(axis=0), bends.max(axis=0)

    @cached_property
    def _on_grid(self) -> LinearMap:
        """From a weight for each function to their sum at each point of each parameter's grid."""
        each = np.arange(len(self._owner))
        places = (self._owner * len(GRID) + np.arange(len(GRID))[:, None]).ravel()
        shape = len(each), len(self.uneven) * len(GRID)
        return multiplying(np.tile(each, len(GRID)), places, self._table.ravel(), shape)

    def _linear_in_yield(self, theta: Array, phi: Array) -> Array:
        """The uneven parameters' basis functions, with each logarithm of a factor undone."""
        basis = self.likelihood.columns.basis
        values = np.where(basis.is_own_factor, np.exp(phi), phi)
        if len(basis.steep):
            values[:, basis.steep] *= 1 - 2 * basis.is_negative(theta)
        return values[:, self._functions]

    def starts(self, minimum: Minimum) -> tuple[Starts, Index]:
        """The rows that deserve another fit, with a start for each; and all that 𝓛 leaves open."""
        likelihood, fits, k = self.likelihood, minimum.fits, self.uneven
        weights, now = minimum.weights, self._linear_in_yield(fits.theta, minimum.phi)
        by_column = weights * minimum.value, weights * minimum.strength * minimum.factor
        pulls = likelihood.columns.by_function(*by_column)[:, self._functions]
        pulls /= np.where(self._is_own, now, 1.0)
        _, slope, curvature = likelihood.constraints(fits.theta, minimum.problem.data)

        # Where a constraint bends 𝓛 upwards more than the yields can bend it down, it is convex.
        bend = self._summed(np.minimum(pulls * self._least_bend, pulls * self._most_bend))
        if not len(rows := np.flatnonzero((bend + TRUST * curvature[:, k] < 0).any(axis=1))):
            return (rows, fits.theta[rows]), rows
        theta, slope = fits.theta[rows[:, None], k, None], slope[rows[:, None], k, None]
        distance = GRID - theta
        constraint = (curvature + 0 * fits.theta)[rows[:, None], k, None] / 2 * distance * distance
        rise = self._on_grid(pulls[rows]).reshape(distance.shape) + distance * slope
        rise += TRUST * constraint - self._summed((pulls * now)[rows])[..., None]
        # A constraint alone must not cost more than the whole fit does, give or take a step.
        allowed = distance * slope + constraint < fits.deviance[rows, None, None] / 2 + 1
        allowed &= (likelihood.low[k, None] <= GRID) & (likelihood.high[k, None] >= GRID)
        depth = np.where(allowed & (np.abs(distance) > NEAR), rise, np.inf).min(axis=2)
        some, which = lowest_few(depth, 0.0, MAX_LINES)
        if not len(rows := rows[some]):
            return (rows, fits.theta[rows]), rows

        held = k[which, None] == np.arange(fits.theta.shape[1])
        probes = np.where(held[:, None], GRID[:, None], fits.theta[rows, None])
        probes = np.clip(probes, likelihood.low, likelihood.high)
        return minimum.along(rows, probes, distance[some, which], held), rows
