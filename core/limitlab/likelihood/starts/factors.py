"""Every factor on a yield seen as a log-normal one, which says how a yield is cheapest to move."""

import numpy as np

from limitlab.likelihood.likelihood import Data, Likelihood
from limitlab.likelihood.problem import TINY
from limitlab.model.responses import Exponential, Linear, Polynomial, Power
from limitlab.numerics.arrays import Array, Index
from limitlab.numerics.linear import multiplying


class Factors:
    """Each effect's `parameter` and `column`, and its `growth`: the e-folds that a unit adds.

    A parameter's unit is 1, unless its factor vanishes at θ = `zero`. Then it is one of
    ln(θ − zero). For the others, `zero` is NaN.
    """

    def __init__(self, likelihood: Likelihood) -> None:
        self.likelihood = likelihood
        self.zero = np.full(len(likelihood.mode), np.nan)
        parts = [(np.zeros(0, np.intp), np.zeros(0, np.intp), np.zeros(0))]
        for kind, (k, j, up, down) in likelihood.arrays.effects.items():
            if kind is Power:
                self.zero[k] = 0
                parts.append((k, j, up))
            elif kind is Linear:
                moves = up != 1
                self.zero[k[moves]] = 1 / (1 - up[moves])
                parts.append((k, j, 1.0 * moves))
            elif kind in (Exponential, Polynomial):
                # What counts is the side that raises the yield the more.
                down = np.where(np.isnan(down), 1 / up, down)
                rise = np.log(np.maximum(np.maximum(up, down), 1))
                parts.append((k, j, np.where(up > down, rise, -rise)))
        self.parameter, self.column, self.growth = map(np.concatenate, zip(*parts, strict=True))
        self._is_plain = np.isnan(self.zero)
        self._shape = len(self.zero), len(likelihood.arrays.rates)
        self._variance = multiplying(self.parameter, self.column, self.growth**2, self._shape)

    def widths(self, data: Data, mode: Array) -> Array:
        """Each constraint's width in its parameter's unit. An unconstrained factor has none."""
        spread = self.likelihood.spread(data)
        if self._is_plain.all():
            return spread
        distance = np.abs(mode - self.zero) + TINY
        counted = (data.weights * distance) ** -0.5
        relative = np.where(self.likelihood.is_poisson, counted, spread / distance)
        return np.where(self._is_plain, spread, np.log1p(relative) * (data.weights > 0))

    def variance(self, widths: Array) -> Array:
        """The variance of each column's ln(yield)."""
        return self._variance(widths * widths)

    def direction(self, columns: Index, widths: Array) -> Array:
        """The cheapest move of the parameters that raises each of these columns by an e-fold."""
        slopes = np.zeros(widths.shape)
        line, effect = (self.column == columns[:, None]).nonzero()
        slopes[line, self.parameter[effect]] = self.growth[effect]
        move = slopes * widths * widths
        return np.asarray(move / np.vecdot(move, slopes)[:, None])

    def moved(self, theta: Array, move: Array) -> Array:
        """θ after a move in those units, within its range."""
        scaled = self.zero + (theta - self.zero) * np.exp(move)
        moved = np.where(self._is_plain, theta + move, scaled)
        return np.asarray(np.clip(moved, self.likelihood.low, self.likelihood.high))
