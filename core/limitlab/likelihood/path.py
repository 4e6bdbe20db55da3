"""Searches along μ, in which each fit starts on the tangent of the last one."""

import numpy as np

from limitlab.likelihood.fit import fit, lowest
from limitlab.likelihood.likelihood import Data
from limitlab.likelihood.problem import TINY, Problem, Strength, joined
from limitlab.likelihood.ratio import Ratio
from limitlab.numerics.arrays import Array, Index
from limitlab.numerics.roots import Function, solve_increasing

# Why a search can end at infinity, for the errors of the methods that need a finite answer.
LEVELS_OFF = (
    "the likelihood levels off as μ grows, since the signal's yield can shrink to zero or a free "
    "parameter can absorb it. Narrow that uncertainty, or use a log-normal or gamma constraint"
)
# A search gives up if t̃ is flat this many times beyond `Ratio.large`.
FAR = 100.0
# Below this t̃ is rounding noise, and so is its slope.
FLAT = 1e-12
# A search ends only where its function, a number of standard deviations, is this close to zero.
CLOSE = 1e-3
# It ends once a step is this small a share of the way, and still takes it. That squares the error.
TOLERANCE = 1e-4
# The tolerance of the fits that improve the first guess, and the most that they may change it.
ROUGH, MAX_JUMP = 0.1, 4.0
# So many searches follow the nearest minimum, before one looks for the lowest at every step.
QUICK_SEARCHES = 5


class Path:
    """t̃ and its slope for some rows of one or more ratios of the same likelihood.

    All those rows, numbered through, are fitted together.
    """

    def __init__(self, *parts: tuple[Ratio, Index]) -> None:
        self.parts = parts
        self.last = joined(*(ratio.physical.rows(rows) for ratio, rows in parts))
        data = Data(*(_stacked(parts, field) for field in range(len(Data._fields))))
        self.problem = Problem(parts[0][0].likelihood, data)
        self.nearest = True

    def __call__(self, mu: Array, some: Index) -> tuple[Array, Array]:
        """At each μ, for those rows in rising order."""
        problem, start = self.problem, self.last
        if len(some) < len(start.mu):
            problem, start = problem.rows(some), start.rows(some)
        fits = fit(problem, mu, start, nearest=self.nearest)
        self.last = self.last.with_rows(some, fits)
        t, first = np.empty(len(mu)), 0
        for ratio, rows in self.parts:
            part = slice(*some.searchsorted([first, first + len(rows)]))
            if part.stop > part.start:
                t[part] = ratio.t_tilde(fits.rows(part), rows[some[part] - first])
            first += len(rows)
        return t, np.where(t > FLAT, fits.slope, 0.0)

    def solve(
        self, gap: Function, guess: Array, floor: Array, large: Array, *, upper: bool = True
    ) -> Array:
        """The roots of `gap`, an increasing function that is worked out from this path.

        It is quickest to follow the nearest minimum, and to look for lower ones only at the end.
        If there are any, the search goes on from them. `upper` says that the roots are upper limits
        on μ, for the path's first rows. Those also go on from any lower minimum at a greater μ.
        """
        # The first guess is rough, so it is improved with rough fits.
        exact, self.problem.tolerance = self.problem.tolerance, ROUGH
        value, slope = gap(guess, np.arange(len(guess)))
        shrink = 1 - value / (np.maximum(slope, 0) * (guess - floor) + TINY)
        guess = floor + (guess - floor) * np.clip(shrink, 1 / MAX_JUMP, MAX_JUMP)
        self.problem.tolerance = exact
        for attempt in range(QUICK_SEARCHES + 1):
            self.nearest = attempt < QUICK_SEARCHES
            roots = solve_increasing(gap, guess, floor, TOLERANCE, FAR * large, CLOSE)
            mu = self.last.mu
            rising = Strength(mu, np.where(np.arange(len(mu)) < len(guess), np.inf, mu), mu)
            # What one round of other starts finds is looked at again after the next search.
            checked = lowest(self.problem, self.last, rising if upper else None, rounds=1)
            if checked is self.last:
                break
            self.last = checked
            if upper:
                guess = np.where(checked.mu[: len(guess)] > floor, checked.mu[: len(guess)], guess)
        return roots


def _stacked(parts: tuple[tuple[Ratio, Index], ...], field: int) -> Array:
    """One field of the data for all rows, or as a single row if they share it."""
    first = parts[0][0].data[field]
    if len(first) == 1 and all(ratio.data[field] is first for ratio, _ in parts):
        return first
    # Clipping gives the one row, where the field has only one.
    return np.concatenate([ratio.data[field].take(rows, 0, mode="clip") for ratio, rows in parts])


def root_and_slope(t: Array, slope: Array) -> tuple[Array, Array]:
    """√t̃, which is nearly linear in μ, and its slope."""
    root = np.sqrt(t)
    return root, slope / (2 * root + TINY)


def crossing(ratio: Ratio, rows: Index, z: Array) -> Array:
    """The μ above max(μ̂, 0) at which t̃ = z²; infinity if t̃ levels off before that."""
    path, floor = Path((ratio, rows)), ratio.physical.mu[rows]

    def gap(mu: Array, some: Index) -> tuple[Array, Array]:
        root, slope = root_and_slope(*path(mu, some))
        return root - z[some], slope

    return path.solve(gap, floor + z * ratio.resolution[rows], floor, ratio.large[rows])
