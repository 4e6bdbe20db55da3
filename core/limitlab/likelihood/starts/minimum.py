"""The surroundings of a minimum, which tell where a lower one may lie.

The Poisson terms are convex in the means. So a minimum θ̂ is the global one if it also minimises

    𝓛(θ) = −ln constraints(θ) + Σ (1 − ŷ)·mean(θ),

the Lagrangian with each bin's y = n/mean held at its value there (Boyd and Vandenberghe, Convex
Optimization, §5.5.3). 𝓛 is nearly a sum over the parameters, so it is cheap to search, and that
clears most fits. Where a move does lower 𝓛, it also changes the means by some r. Once the other
parameters have made up for what they can, that costs about r·M·r/2 more, with M the
inverse covariance of the counts. docs/fitting.md derives this.
"""

import numpy as np

from limitlab.caching import cached_property
from limitlab.likelihood.derivatives import Expansion
from limitlab.likelihood.problem import TINY, Fit, Problem
from limitlab.numerics.arrays import Array, Index, Mask

# The searches are approximate, so they count on only this share of what holds a parameter back.
TRUST = 0.75
# A minimum this close to the one found, in standard deviations or e-folds, is that one.
NEAR = 0.2
# A minimum of the approximate −ln L is tried unless it is higher than the fit by this much, plus
# this share of what its constraints cost. Both were found by trial.
MARGIN, COST_MARGIN = 0.1, 0.2
# Each search follows up to this many lines for a fit, those that lower 𝓛 the most.
MAX_LINES = 12

# The rows of some fits, and another start for each.
Starts = tuple[Index, Array]


class Minimum:
    """Fits, with each column's yield (μ included), and the derivative of 𝓛 with respect to it."""

    def __init__(self, problem: Problem, fits: Fit) -> None:
        self.problem, self.fits, columns = problem, fits, problem.likelihood.columns
        self.phi = next(columns.basis(fits.theta))
        value, self.factor = columns.parts(fits.theta, self.phi, problem.data.rates, 0.0)
        self.strength = columns.strength(fits.mu)
        self.value = value * self.strength
        self.weights = (1 - fits.y).take(columns.arrays.bin, axis=1)

    @cached_property
    def expansion(self) -> Expansion:
        return self.problem.likelihood.expand(self.fits.mu, self.fits.theta, self.problem.data)

    def along(self, rows: Index, probes: Array, distance: Array, held: Mask) -> Starts:
        """The other minima of 𝓛 + r·M·r/2 along some lines, if they may be lower than the fit.

        Each line belongs to one of `rows`. `probes` are points on it, as (line, point, parameter),
        at these signed distances from the fit. The parameters that it moves are `held` out of M.
        """
        likelihood, fits, (lines, points, _) = self.problem.likelihood, self.fits, probes.shape
        each, theta = rows.repeat(points), probes.reshape(lines * points, -1)
        data = self.problem.data.rows(each)
        signal, background = likelihood.totals(theta, data)
        changes = fits.mu[each, None] * signal + background - self.expansion.mean[each]
        penalty = likelihood.penalty(theta, data)
        cost = (penalty - likelihood.penalty(fits.theta, self.problem.data)[each]) / 2
        lagrangian = (cost + np.vecdot(changes, 1 - fits.y[each])).reshape(lines, points)
        changes = changes.reshape(lines, points, -1)
        widths = self._widths[rows] * ~held
        forces = self._stiffness_times(rows, changes, widths)

        # With 𝓛 and r linear between two points, the sum is a parabola there.
        step = np.diff(changes, axis=1)
        start = (lagrangian + TRUST / 2 * np.vecdot(changes, forces))[:, :-1]
        slope = np.diff(lagrangian) + TRUST * np.vecdot(step, forces[:, :-1])
        curvature = TRUST * np.vecdot(step, np.diff(forces, axis=1)) + TINY
        share = np.clip(-slope / curvature, 0, 1)
        heights = np.full((lines, points + 1), np.inf)
        heights[:, 1:-1] = np.fmin(start + share * (slope + share * curvature / 2), np.inf)

        cost = cost.reshape(lines, points)
        margin = MARGIN + COST_MARGIN * np.maximum(cost[:, 1:], 0)
        middle = heights[:, 1:-1]
        found = (middle < heights[:, :-2]) & (middle <= heights[:, 2:]) & (middle < margin)
        found &= np.abs(distance[:, :-1] + share * np.diff(distance)) > NEAR
        # The constraints alone must not cost more than the whole fit does.
        affordable = 2 * cost < fits.deviance[rows, None]
        line, i = (found & (affordable[:, :-1] | affordable[:, 1:])).nonzero()
        part, rows = share[line, i, None], rows[line]
        theta, force = ((1 - part) * x[line, i] + part * x[line, i + 1] for x in (probes, forces))
        if not len(rows):
            return rows, theta
        # The other parameters start where M has put them.
        pull = likelihood.blocks.transposed_times(self.expansion.jacobian[rows], force)
        return rows, self.problem.rows(rows).move(theta, -(widths[line] ** 2) * pull)[0]

    @cached_property
    def _widths(self) -> Array:
        return self.problem.widths(self.fits.theta) + 0 * self.fits.theta

    def _stiffness_times(self, rows: Index, changes: Array, widths: Array) -> Array:
        """M·r."""
        problem, here = self.problem, self.expansion
        # After an excess this is the mean curvature of the Poisson term on the way to the count.
        n, mean = problem.data.counts, np.abs(here.mean) + TINY
        weights = np.sqrt(n / mean / np.maximum(mean, n))[rows]
        given = here.jacobian[rows], widths, weights
        if not problem.strength:
            return problem.likelihood.blocks.weighted(*given, changes)
        # A fitted μ takes up whatever looks like the signal.
        signal = here.signal[rows, None]
        both = problem.likelihood.blocks.weighted(*given, np.concatenate([changes, signal], axis=1))
        forces, of_signal = both[:, :-1], both[:, -1:]
        taken = np.vecdot(forces, signal) / (np.vecdot(of_signal, signal) + TINY)
        return np.asarray(forces - taken[..., None] * of_signal)


def lowest_few(scores: Array, bar: float, most: int) -> tuple[Index, Index]:
    """The rows and columns of the `most` lowest scores in each row, of those below `bar`."""
    columns = scores.argsort(axis=1, kind="stable")[:, :most]
    rows, rank = (np.take_along_axis(scores, columns, axis=1) < bar).nonzero()
    return rows, columns[rows, rank]
