"""Logarithms of densities as piecewise polynomials: made once, then cheap to read or integrate.

A function is sampled on *panels*, which are split until their Chebyshev series converge. Each
panel is then cut into *cells* of low degree, which are quicker to evaluate. Many functions, one
per *row*, share the arrays.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev, legendre

from limitlab.numerics.arrays import Array, Index

TOLERANCE = 1e-8
CELLS = 8


def _lobatto(count: int) -> Array:
    return np.asarray((chebyshev.chebpts2(count) + 1) / 2)


_NODES, _CELL_NODES = _lobatto(16), _lobatto(6)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(2 * _NODES - 1, 15)).T
_TO_POWERS = np.linalg.inv(np.vander(_CELL_NODES))
# The cells' nodes within a panel, and a Gauss rule in each gap between them.
_FINE = (np.arange(CELLS)[:, None] + _CELL_NODES) / CELLS
_GAPS = np.diff(_FINE).ravel()
_GAUSS, _WEIGHTS = legendre.leggauss(4)
_BETWEEN = (_FINE[:, :-1].reshape(-1, 1) + _GAPS[:, None] * (_GAUSS + 1) / 2).ravel()
_TO_FINE, _TO_BETWEEN = (
    _TO_SERIES @ chebyshev.chebvander(2 * x.ravel() - 1, 15).T for x in (_FINE, _BETWEEN)
)


class Panels(NamedTuple):
    """Samples of each row's function, ordered by row and position. `peak` is by row."""

    row: Index
    start: Array
    width: Array
    values: Array
    peak: Array

    def _resample(self, matrix: Array) -> Array:
        """Values relative to the row's peak, kept in bounds where a panel was too low to refine."""
        values = self.values - self.peak[self.row, None]
        return np.asarray(np.minimum(values @ matrix, values.max(axis=1, keepdims=True) + 2))

    def fine(self) -> Array:
        """The function at the cells' nodes, relative to its peak."""
        return self._resample(_TO_FINE)

    def log_tails(self) -> Array:
        """ln of the integral of exp(`fine`) from each of the cells' nodes to the row's end."""
        terms = np.exp(self._resample(_TO_BETWEEN)).reshape(-1, 4) @ (_WEIGHTS / 2)
        gaps = terms.reshape(len(self.row), -1) * _GAPS * self.width[:, None]
        place = np.arange(len(self.row)) - np.searchsorted(self.row, self.row)
        padded = np.zeros((len(self.peak), place.max() + 2, len(_GAPS)))
        padded[self.row, place] = gaps
        # The last gap is counted again for what lies beyond, which keeps the logarithm finite.
        last = np.append(self.row[1:] != self.row[:-1], True)
        padded[self.row[last], place[last] + 1, 0] = gaps[last, -1] + 1e-308
        tails = padded.reshape(len(padded), -1)[:, ::-1].cumsum(axis=1)[:, ::-1]
        gap = (np.arange(CELLS)[:, None] * 5 + np.arange(6)).ravel()
        return np.asarray(np.log(tails[self.row[:, None], place[:, None] * len(_GAPS) + gap]))


def tabulate(
    function: Callable[[Array, Index], Array],
    breaks: Array,
    depth: float | None = None,
    noise: Array | float = 0.0,
) -> Panels:
    """Sample `function(points, rows)` between each row's increasing `breaks`.

    With a `depth`, the result is fit to be exponentiated and integrated, and errors under
    exp(−depth) of the peak are let pass. `noise` is each row's known rounding error.
    """
    row = np.repeat(np.arange(len(breaks)), breaks.shape[1] - 1)
    start, width = breaks[:, :-1].ravel(), np.diff(breaks).ravel()
    row, start, width = row[width > 0], start[width > 0], width[width > 0]
    peak, noise = np.full(len(breaks), -np.inf), np.zeros(len(breaks)) + noise
    finished = []
    for remaining in range(30, -1, -1):
        points = start[:, None] + width[:, None] * _NODES
        values = function(points.ravel(), np.repeat(row, len(_NODES))).reshape(points.shape)
        top = values.max(axis=1)
        np.maximum.at(peak, row, top)
        error = np.abs((values - top[:, None]) @ _TO_SERIES[:, -2:]).sum(axis=1)
        allowed = TOLERANCE + (4e-15 if depth else 1e-13) * np.abs(top) + noise[row]
        if depth is None:
            # Far out a faint second mode comes and goes, and chasing its flicker would never end.
            good = error < allowed + 1e-4 * ((top < peak[row] - 40) & (np.bincount(row)[row] > 24))
        else:
            weight = np.minimum(depth - (peak[row] - top), 50)
            good = (error < allowed + np.exp(-np.maximum(weight, 0))) & (
                top - values.min(axis=1) < 40
            )
            good |= weight < 0
        if not remaining or len(row) > 500 * len(breaks):
            good[:] = True
        finished.append((row[good], start[good], width[good], values[good]))
        if good.all():
            break
        row, width = np.repeat(row[~good], 3), np.repeat(width[~good] / 3, 3)
        start = np.repeat(start[~good], 3) + width * (np.arange(len(row)) % 3)
    row, start, width, values = map(np.concatenate, zip(*finished, strict=True))
    order = np.lexsort((start, row))
    return Panels(row[order], start[order], width[order], values[order], peak)


class Cells:
    """Reads functions that are given at the cells' nodes of some panels."""

    def __init__(self, panels: Panels, *functions: Array) -> None:
        rows = np.arange(len(panels.peak))
        self.first = CELLS * np.searchsorted(panels.row, rows)
        self.last = CELLS * np.searchsorted(panels.row, rows, side="right") - 1
        width = np.repeat(panels.width / CELLS, CELLS)
        self.start = (panels.start[:, None] + panels.width[:, None] * _FINE[:, 0]).ravel()
        self.low, self.high = self.start[self.first], (self.start + width)[self.last]
        self._per_width = 1 / width
        self._squeeze = 0.5 / (self.high - self.low)
        row = np.repeat(panels.row, CELLS)
        self._keys = row + (self.start - self.low[row]) * self._squeeze[row]
        self._powers = [_TO_POWERS @ values.reshape(-1, 6).T for values in functions]

    def __call__(self, points: Array, rows: Index, *which: int) -> list[Array]:
        """The functions numbered `which`, held at their end values outside the table."""
        low = self.low[rows]
        points = np.minimum(np.maximum(points, low), self.high[rows])
        cell = (
            self._keys.searchsorted(rows + (points - low) * self._squeeze[rows], side="right") - 1
        )
        x = (points - self.start.take(cell)) * self._per_width.take(cell)
        results = []
        for i in which:
            value = self._powers[i][0].take(cell)
            for power in self._powers[i][1:]:
                value *= x
                value += power.take(cell)
            results.append(value)
        return results
