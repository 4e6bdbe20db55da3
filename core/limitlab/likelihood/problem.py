"""What goes into a batch of fits, and what comes out. Every array has one row per fit."""

from copy import copy
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from limitlab.likelihood.likelihood import Data, Likelihood
from limitlab.model.responses import Exponential, Polynomial, Power
from limitlab.numerics.arrays import Array, Index, Mask

# A fit ends when the deviance is expected to fall by less than this. That last fall is allowed
# for, so the error left is about its 3/2 power.
TOLERANCE = 1e-8
# No step changes a yield by more than about this many e-folds, beyond which its model is useless.
MAX_E_FOLDS = 2.0
# Nor does it change a parameter by more than this many times its value plus its width.
MAX_GROWTH = 10.0
# Where it needs a width, a parameter without a constraint has this many times its value.
FLAT_WIDTH = 10.0
# Stands in for zero in a denominator. It is small beside any product of two yields, and its
# inverse times such a product does not overflow.
TINY = 1e-200


class Point(NamedTuple):
    """The variables of a fit. y is by bin, and is n/mean at a minimum."""

    mu: Array
    theta: Array
    y: Array

    def rows(self, index: Mask | slice) -> "Point":
        """Some of the points."""
        return Point(*[array[index] for array in self])


class Fit(NamedTuple):
    """A minimum. `slope` is d(deviance)/dμ and `tangent` is dθ/dμ, as the minimum follows μ."""

    mu: Array
    theta: Array
    y: Array
    deviance: Array
    slope: Array
    tangent: Array

    def rows(self, index: Index | Mask | slice) -> "Fit":
        """Some of the fits."""
        return Fit(*[array[index] for array in self])

    def with_rows(self, index: Index, others: "Fit") -> "Fit":
        """These fits, with those at a rising `index` replaced."""
        if len(index) == len(self.mu):
            return others
        fits = Fit(*[array.copy() for array in self])
        for array, other in zip(fits, others, strict=True):
            array[index] = other
        return fits


def joined(*fits: Fit) -> Fit:
    """The rows of these fits, one after another."""
    return fits[0] if len(fits) == 1 else Fit(*map(np.concatenate, zip(*fits, strict=True)))


class Strength(NamedTuple):
    """The range within which μ is fitted, and a change in μ that counts as large."""

    low: Array | float
    high: Array | float
    unit: Array


class Problem:
    """The data of each fit, and its parameters' scales. μ is held unless `strength` is given.

    A parameter whose likelihood vanishes at θ = 0, as that of a gamma constraint does, moves in
    ln θ: `in_logs` marks those, and is None if there are none.
    """

    def __init__(
        self,
        likelihood: Likelihood,
        data: Data,
        strength: Strength | None = None,
        tolerance: float = TOLERANCE,
    ) -> None:
        self.likelihood, self.data = likelihood, data
        self.strength, self.tolerance = strength, tolerance
        self._reach, is_divisor = _scales(likelihood)
        self.low, self.high = likelihood.low, likelihood.high
        self._fixed_unit, self._relative_unit = likelihood.spread(data), None
        self.in_logs: Mask | None = None
        if not likelihood.is_normal.all() or is_divisor.any():
            in_logs = is_divisor | (likelihood.is_poisson & (data.centres > 0))
            counted = likelihood.is_poisson * data.centres * data.weights
            self._relative_unit = (in_logs | ~likelihood.is_normal) / np.sqrt(1 + counted)
            if in_logs.any():
                self.in_logs, self._fixed_unit = in_logs, self._fixed_unit * ~in_logs
                self.low = np.where(in_logs & (self.low <= 0), -np.inf, self.low)
        self.is_bounded = bool(np.isfinite(self.low).any() or np.isfinite(self.high).any())

    def rows(self, index: Index | Mask | slice, strength: Strength | None = None) -> "Problem":
        """The problem of some of the fits, with those rows of another `strength` if given."""
        some = copy(self)
        some.data = self.data.rows(index)
        if strength := strength or self.strength:
            some.strength = Strength(*[_rows(x, index, 1) for x in strength])
        for name in "low", "in_logs", "_fixed_unit", "_relative_unit":
            setattr(some, name, _rows(getattr(self, name), index, 2))
        return some

    def unit(self, theta: Array) -> Array:
        """A typical change of each parameter from θ: about the width of its prior."""
        if self._relative_unit is None:
            return self._fixed_unit
        return np.asarray(np.maximum(self._fixed_unit, self._relative_unit * np.abs(theta)))

    def widths(self, theta: Array) -> Array:
        """The same, but large for the parameters that have no constraint."""
        return np.asarray(self.unit(theta) * np.where(self.data.weights > 0, 1, FLAT_WIDTH))

    def side(self, theta: Array) -> Array | None:
        """+1 for a parameter at its lower bound, −1 at its upper, and else 0. None if all are 0."""
        if self.is_bounded and (side := 1.0 * (theta <= self.low) - (theta >= self.high)).any():
            return np.asarray(side)
        return None

    def move(self, theta: Array, step: Array) -> tuple[Array, Array]:
        """Where a step leads, once cut to size and to the bounds; and the least share kept."""
        reach = np.minimum(self._reach, MAX_GROWTH * (np.abs(theta) + self._fixed_unit))
        if self.in_logs is not None:
            reach = np.where(self.in_logs, np.minimum(reach, MAX_E_FOLDS * theta), reach)
        share = 1 / np.abs(step / (reach + TINY)).max(axis=1, keepdims=True, initial=1)
        step = np.minimum(np.maximum(step, -reach), reach)
        moved = theta + step
        if self.in_logs is not None:
            moved = np.where(
                self.in_logs, theta * np.exp(step / (theta + TINY) * self.in_logs), moved
            )
        if self.is_bounded:
            moved = np.minimum(np.maximum(moved, self.low), self.high)
        return moved, share


def _rows(values: Any, index: Index | Mask | slice, dimensions: int) -> Any:
    """Those rows of an array that has a row for each fit. Anything else is shared by all fits."""
    return values[index] if np.ndim(values) == dimensions and len(values) > 1 else values


@lru_cache(maxsize=4)
def _scales(likelihood: Likelihood) -> tuple[Array, Mask]:
    """The step of each parameter that is worth `MAX_E_FOLDS`, and whether it divides a yield."""
    effects, size = likelihood.arrays.effects, len(likelihood.mode)
    e_folds, is_divisor = np.zeros(size), np.zeros(size, dtype=bool)
    for kind in Exponential, Polynomial:
        if found := effects.get(kind):
            sizes = np.fmax(np.abs(np.log(found.up)), np.abs(np.log(found.down)))
            np.maximum.at(e_folds, found.parameter, sizes)
    if powers := effects.get(Power):
        is_divisor[powers.parameter[powers.up < 0]] = True
    return MAX_E_FOLDS / (e_folds + TINY), is_divisor
