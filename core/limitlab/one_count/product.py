"""The prior of a product of two factors, such as a control region's and σ_b's.

In u = ln f it is the convolution of the two priors, which is tabulated once.
"""

from dataclasses import dataclass

import numpy as np

from limitlab.numerics.arrays import Array, Index, Mask
from limitlab.numerics.chebyshev import Cells, tabulate
from limitlab.one_count.peaks import Peak
from limitlab.one_count.priors import Factor
from limitlab.one_count.trapezoid import log_overlap

# A window is the widest that these ways of sharing the drop between the factors give. The drop is
# raised by WINDOW_MARGIN, which covers the ways between them.
SHARES, WINDOW_MARGIN = np.array([0.0, 0.2, 0.5, 0.8, 1.0]), 1.06
# The table's first panels end at these shares of its depth, so that they are finest at the peak.
BREAKS = np.array([0.02, 0.2, 1.0])
# Beyond the table the density is negligible, and need only go on falling: at this slope.
FAR_SLOPE = 30.0


@dataclass(frozen=True)
class _Mirrored:
    """peak(total − u)."""

    peak: Peak
    total: Array

    @property
    def centre(self) -> Array:
        return self.total - self.peak.centre

    def log(self, u: Array) -> Array:
        return self.peak.log(self.total - u)

    def drop(self, u: Array) -> Array:
        return self.peak.drop(self.total - u)

    def window(self, drop: Array) -> tuple[Array, Array]:
        low, high = self.peak.window(drop)
        return self.total - high, self.total - low

    def take(self, rows: Index | Mask) -> "_Mirrored":
        return _Mirrored(self.peak.take(rows), self.total[rows])


@dataclass(frozen=True)
class Product:
    """A `Peak`, whose `log` reads the table that `tabulated` makes.

    `table` holds the cells, ln of each row's peak, and the row of those that serves each of ours.
    """

    first: Factor
    second: Factor
    table: tuple[Cells, Array, Index] | None = None

    @property
    def centre(self) -> Array:
        return self.first.centre + self.second.centre

    def drop(self, u: Array) -> Array:
        return np.minimum(
            self.first.drop(u - self.second.centre), self.second.drop(u - self.first.centre)
        )

    def window(self, drop: Array) -> tuple[Array, Array]:
        share = SHARES[:, None, None]
        low, high = self.first.window(WINDOW_MARGIN * drop * share)
        other_low, other_high = self.second.window(WINDOW_MARGIN * drop * (1 - share))
        return (low + other_low).min(axis=0), (high + other_high).max(axis=0)

    def take(self, rows: Index | Mask) -> "Product":
        table = self.table and (*self.table[:2], self.table[2][rows])
        return Product(self.first.take(rows), self.second.take(rows), table)

    def tabulated(self, below: Array, above: Array) -> "Product":
        """The same prior, with its density known down to these drops on its two sides."""

        def convolve(u: Array, rows: Index) -> Array:
            return log_overlap(self.first.take(rows), _Mirrored(self.second.take(rows), u[:, None]))

        low, high = self.window(below * BREAKS)[0], self.window(above * BREAKS)[1]
        panels = tabulate(convolve, np.hstack([low[:, ::-1], high]))
        table = Cells(panels, panels.fine()), panels.peak[:, None], np.arange(len(low))
        return Product(self.first, self.second, table)

    def log(self, u: Array) -> Array:
        assert self.table is not None
        cells, peak, rows = self.table
        column = rows[:, None]
        inside = (u >= cells.low[column]) & (u <= cells.high[column])
        beyond = 0.0 if inside.all() else np.where(inside, 0.0, np.abs(u - self.centre) * FAR_SLOPE)
        return np.asarray(cells(u, column, 0)[0] + peak[rows] - beyond)
