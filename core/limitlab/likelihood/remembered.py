"""Fits on a grid of μ, kept for the next curve that asks for the same points."""

import numpy as np

from limitlab.likelihood.problem import Fit
from limitlab.likelihood.ratio import Ratio
from limitlab.numerics.arrays import Array, first_row


class Remembered:
    """The fits to one data set. Any subset of the last grid costs nothing."""

    def __init__(self, ratio: Ratio) -> None:
        self.ratio = ratio
        self._last: tuple[Array, Fit] | None = None

    def __call__(self, mu: Array) -> Fit:
        last = self._last
        if last is None or (last[0].take(last[0].searchsorted(mu), mode="clip") != mu).any():
            grid = np.unique(mu)
            last = self._last = grid, self.ratio.at(grid, first_row(grid))
        return last[1].rows(last[0].searchsorted(mu))
