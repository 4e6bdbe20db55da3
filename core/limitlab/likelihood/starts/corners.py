"""Other starts for a fit, across the corner of a response whose two sides differ.

If the data ask for more events and both sides of a response give more, there is a minimum on each
side. Each such parameter is scanned as `minimum.py` describes.
"""

from collections.abc import Iterator

import numpy as np

from limitlab.likelihood.likelihood import Likelihood
from limitlab.likelihood.starts.minimum import MAX_LINES, NEAR, TRUST, Minimum, Starts, lowest_few
from limitlab.numerics.arrays import Array, Index
from limitlab.numerics.linear import multiplying

# Where a parameter is tried: finely near ±1, where responses bend, and sparsely beyond.
_POSITIVE = np.array([0.2, 0.4, 0.6, 0.8, 1, 1.2, 1.45, 1.75, 2.1, 2.7, 3.5, 5, 8])
GRID = np.concatenate([-_POSITIVE[::-1], [0], _POSITIVE])
# Random starts, for a fit that 𝓛 does not clear: the most, the fewest that are of any use, and how
# many derivatives they may hold between them. That keeps their cost near that of one step.
MAX_RANDOM, MIN_RANDOM, RANDOM_BUDGET = 24, 8, 9000


class Corners:
    """The scan of a likelihood's `uneven` parameters."""

    def __init__(self, likelihood: Likelihood) -> None:
        self.likelihood, basis = likelihood, likelihood.columns.basis
        self.uneven = k = basis.uneven
        self.grid = np.clip(GRID, likelihood.low[k, None], likelihood.high[k, None])
        theta = np.repeat(likelihood.mode[None], len(GRID), axis=0)
        theta[:, k] = self.grid.T
        is_uneven = np.zeros(len(likelihood.mode), dtype=bool)
        is_uneven[k] = True
        self._functions = is_uneven[basis.parameter].nonzero()[0]
        self._is_own = basis.is_own_factor[self._functions]
        table = self._linear_in_yield(theta, next(basis(theta)))
        owner, each = k.searchsorted(basis.parameter[self._functions]), np.arange(table.shape[1])
        places = (owner * len(GRID) + np.arange(len(GRID))[:, None]).ravel()
        rows, shape = np.tile(each, len(GRID)), (len(each), self.grid.size)
        self._on_grid = multiplying(rows, places, table.ravel(), shape)
        self._summed = multiplying(each, owner, np.ones(len(each)), (len(each), len(k)))

    def _linear_in_yield(self, theta: Array, phi: Array) -> Array:
        """The uneven parameters' basis functions, with each logarithm of a factor undone."""
        basis = self.likelihood.columns.basis
        values = np.where(basis.is_own_factor, np.exp(phi), phi)
        if len(basis.steep):
            values[:, basis.steep] *= 1 - 2 * basis.is_negative(theta)
        return values[:, self._functions]

    def starts(self, minimum: Minimum, *, at_random: bool) -> Iterator[Starts]:
        """The rows that deserve another fit, and a start for each."""
        fits, data, k = minimum.fits, minimum.problem.data, self.uneven
        distance = self.grid - fits.theta[:, k, None]
        _, slope, curvature = self.likelihood.constraints(fits.theta, data)
        bend = curvature[:, k, None] / 2 * distance * distance
        cost = distance * slope[:, k, None] + bend
        # A constraint alone must not cost more than the whole fit does, give or take a step.
        allowed = cost < fits.deviance[:, None, None] / 2 + 1
        rise = cost - (1 - TRUST) * bend + self._pull(minimum).reshape(cost.shape)
        rise = np.where(allowed & (np.abs(distance) > NEAR), rise, np.inf)
        if not (depth := rise.min(axis=2)).min() < 0:
            return
        rows, which = lowest_few(depth, 0.0, MAX_LINES)
        held = k[which, None] == np.arange(fits.theta.shape[1])
        probes = np.where(held[:, None], self.grid[which, :, None], fits.theta[rows, None])
        yield minimum.along(rows, probes, distance[rows, which], held)
        size = len(self.likelihood.arrays.rates) * self.likelihood.blocks.width
        count = min(MAX_RANDOM, RANDOM_BUDGET // size, MIN_RANDOM * len(k))
        if at_random and count >= MIN_RANDOM:
            yield self._random(minimum, np.unique(rows), count)

    def _random(self, minimum: Minimum, rows: Index, count: int) -> Starts:
        """Starts with every uneven parameter drawn anew, for minima that differ in several."""
        likelihood, k, rows = self.likelihood, self.uneven, rows.repeat(count)
        data = minimum.problem.data.rows(rows)
        theta = likelihood.start(data) + np.zeros((len(rows), 1))
        # A poor fit has pulls to match.
        pull = np.sqrt(np.maximum(minimum.fits.deviance[rows, None] / len(k), 1))
        draws = np.resize(
            np.random.default_rng(0).normal(size=(count, len(k))), (len(rows), len(k))
        )
        theta[:, k] += likelihood.spread(data)[:, k] * pull * draws
        return rows, np.clip(theta, likelihood.low, likelihood.high)

    def _pull(self, minimum: Minimum) -> Array:
        """The change of Σ (1 − ŷ)·mean as each parameter goes to each point of the grid."""
        weights, now = minimum.weights, self._linear_in_yield(minimum.fits.theta, minimum.phi)
        by_column = weights * minimum.value, weights * minimum.strength * minimum.factor
        pulls = self.likelihood.columns.by_function(*by_column)[:, self._functions]
        pulls /= np.where(self._is_own, now, 1.0)
        return self._on_grid(pulls) - self._summed(pulls * now).repeat(len(GRID), axis=1)
