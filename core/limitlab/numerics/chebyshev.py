"""Logarithms of densities by adaptive piecewise Chebyshev interpolation.

A table is made once, and is then cheap to read or integrate. A function is sampled on *panels*,
which are split until the last terms of their Chebyshev series are negligible. Each panel is then
cut into *cells* of low degree, which are quicker to evaluate. Many functions, one per *row*, share
the arrays, which SciPy's interpolators cannot do when each row has its own breaks.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev, legendre

from limitlab.numerics.arrays import Array, Index

# The error allowed in a logarithm, and so the relative error of the density.
TOLERANCE = 1e-8
# Nodes in a panel, its cells, the nodes in each, and the Gauss nodes between two of those. With
# these, the cells and their integrals keep the panel's accuracy.
PANEL_NODES, CELLS, CELL_NODES, GAUSS_NODES = 16, 8, 6, 4
# A panel that fails is split into PARTS, up to MAX_SPLITS times, which reaches the spacing of
# floats. Splitting also ends once the rows average MAX_PANELS unfinished panels.
PARTS, MAX_SPLITS, MAX_PANELS = 3, 30, 500
# The rounding error of a large logarithm, as a share of it: in a table to integrate, and in one
# to read, which reaches far lower.
ROUNDING, FAR_ROUNDING = 4e-15, 1e-13
# The Gauss rules can integrate a panel whose logarithm varies by up to this.
MAX_RANGE = 40.0
# More than FAINT below its peak, a function from quadrature may have small steps, where a second
# mode enters or leaves the nodes. Once a row has MANY_PANELS, errors up to STEP pass there.
FAINT, MANY_PANELS, STEP = 40.0, 24, 1e-4
# A panel that was too low to refine may ring. Its values are held to this above its samples.
MAX_OVERSHOOT = 2.0


def _lobatto(count: int) -> Array:
    """Chebyshev points of the second kind on [0, 1], which include the ends."""
    return np.asarray((chebyshev.chebpts2(count) + 1) / 2)


def _vandermonde(x: Array) -> Array:
    return np.asarray(chebyshev.chebvander(2 * x.ravel() - 1, PANEL_NODES - 1).T)


_NODES, _CELL_NODES = _lobatto(PANEL_NODES), _lobatto(CELL_NODES)
# The cells' nodes within a panel, the gaps between them, and a Gauss rule in each gap.
_FINE = (np.arange(CELLS)[:, None] + _CELL_NODES) / CELLS
_GAPS = np.diff(_FINE).ravel()
_GAUSS, _WEIGHTS = legendre.leggauss(GAUSS_NODES)
_BETWEEN = _FINE[:, :-1].reshape(-1, 1) + _GAPS[:, None] * (_GAUSS + 1) / 2
_GAP_AFTER = (np.arange(CELLS)[:, None] * (CELL_NODES - 1) + np.arange(CELL_NODES)).ravel()
# Matrices from a panel's samples to its series and to those points, and from a cell's to powers.
_TO_SERIES = np.linalg.inv(_vandermonde(_NODES))
_TO_FINE, _TO_BETWEEN = _TO_SERIES @ _vandermonde(_FINE), _TO_SERIES @ _vandermonde(_BETWEEN)
_TO_POWERS = np.linalg.inv(np.vander(_CELL_NODES))


class Panels(NamedTuple):
    """Samples of each row's function, ordered by row and position. `peak` is by row."""

    row: Index
    start: Array
    width: Array
    values: Array
    peak: Array

    def _resample(self, matrix: Array) -> Array:
        """Values at other points of each panel, relative to the row's peak."""
        values = self.values - self.peak[self.row, None]
        highest = values.max(axis=1, keepdims=True) + MAX_OVERSHOOT
        return np.asarray(np.minimum(values @ matrix, highest))

    def fine(self) -> Array:
        """The function at the cells' nodes, relative to its peak."""
        return self._resample(_TO_FINE)

    def log_tails(self) -> Array:
        """ln of the integral of exp(`fine`) from each of the cells' nodes to the row's end."""
        terms = np.exp(self._resample(_TO_BETWEEN)).reshape(-1, GAUSS_NODES) @ (_WEIGHTS / 2)
        gaps = terms.reshape(len(self.row), -1) * _GAPS * self.width[:, None]
        place = np.arange(len(self.row)) - np.searchsorted(self.row, self.row)
        padded = np.zeros((len(self.peak), place.max() + 2, len(_GAPS)))
        padded[self.row, place] = gaps
        # The last gap is counted again for what lies beyond, which keeps the logarithm finite.
        last = np.append(self.row[1:] != self.row[:-1], True)
        padded[self.row[last], place[last] + 1, 0] = gaps[last, -1] + np.finfo(float).tiny
        tails = padded.reshape(len(padded), -1)[:, ::-1].cumsum(axis=1)[:, ::-1]
        gap = place[:, None] * len(_GAPS) + _GAP_AFTER
        return np.asarray(np.log(tails[self.row[:, None], gap]))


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
    for splits in range(MAX_SPLITS + 1):
        points = start[:, None] + width[:, None] * _NODES
        values = function(points.ravel(), np.repeat(row, PANEL_NODES)).reshape(points.shape)
        top = values.max(axis=1)
        np.maximum.at(peak, row, top)
        error = np.abs((values - top[:, None]) @ _TO_SERIES[:, -2:]).sum(axis=1)
        allowed = TOLERANCE + (ROUNDING if depth else FAR_ROUNDING) * np.abs(top) + noise[row]
        drop = peak[row] - top
        if depth is None:
            good = error < allowed + STEP * ((drop > FAINT) & (np.bincount(row)[row] > MANY_PANELS))
        else:
            good = error < allowed + np.exp(np.minimum(drop - depth, 0))
            good = (good & (top - values.min(axis=1) < MAX_RANGE)) | (drop > depth)
        if splits == MAX_SPLITS or len(row) > MAX_PANELS * len(breaks):
            good[:] = True
        finished.append((row[good], start[good], width[good], values[good]))
        if good.all():
            break
        row, width = np.repeat(row[~good], PARTS), np.repeat(width[~good] / PARTS, PARTS)
        start = np.repeat(start[~good], PARTS) + width * (np.arange(len(row)) % PARTS)
    row, start, width, values = map(np.concatenate, zip(*finished, strict=True))
    order = np.lexsort((start, row))
    return Panels(row[order], start[order], width[order], values[order], peak)


class Cells:
    """Reads functions that are given at the cells' nodes of some panels.

    `start` is by cell. By row, `first` and `last` number its cells, which span `low` to `high`.
    """

    def __init__(self, panels: Panels, *functions: Array) -> None:
        rows = np.arange(len(panels.peak))
        self.first = CELLS * np.searchsorted(panels.row, rows)
        self.last = CELLS * np.searchsorted(panels.row, rows, side="right") - 1
        width = np.repeat(panels.width / CELLS, CELLS)
        self.start = (panels.start[:, None] + panels.width[:, None] * _FINE[:, 0]).ravel()
        self.low, self.high = self.start[self.first], (self.start + width)[self.last]
        self._per_width = 1 / width
        # Row r is mapped onto [r, r + ½], so that one sorted array finds the cells of all rows.
        self._squeeze = 0.5 / (self.high - self.low)
        row = np.repeat(panels.row, CELLS)
        self._keys = row + (self.start - self.low[row]) * self._squeeze[row]
        self._powers = [_TO_POWERS @ values.reshape(-1, CELL_NODES).T for values in functions]

    def __call__(self, points: Array, rows: Index, *which: int) -> list[Array]:
        """The functions numbered `which`, held at their end values outside the table."""
        low = self.low[rows]
        points = np.minimum(np.maximum(points, low), self.high[rows])
        keys = rows + (points - low) * self._squeeze[rows]
        cell = self._keys.searchsorted(keys, side="right") - 1
        x = (points - self.start.take(cell)) * self._per_width.take(cell)
        results = []
        for i in which:
            value = self._powers[i][0].take(cell)
            for power in self._powers[i][1:]:  # Horner's rule
                value *= x
                value += power.take(cell)
            results.append(value)
        return results
