"""Priors on a factor f, and the Poisson likelihood, as peaks in u = ln f.

Each class follows :class:`~limitlab.one_count.overlap.Peak`. Priors are densities in u.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from limitlab.model.counting import Shape
from limitlab.numerics import poisson
from limitlab.numerics.arrays import Array, Index, Mask
from limitlab.one_count.overlap import Peak, log_overlap
from limitlab.one_count.piecewise import Cells, tabulate

LOG_ROOT_TWO_PI = 0.5 * np.log(2 * np.pi)


class _Rows:
    def take(self, rows: Index | Mask) -> Self:
        return type(self)(*(column[rows] for column in vars(self).values()))


def _log_gamma_window(drop: Array) -> tuple[Array, Array]:
    """Bounds on the two solutions of exp(v) − 1 − v = drop."""
    reach = np.sqrt(2 * drop) + drop
    return -np.minimum(reach, 1 + drop), np.log1p(reach)


def mean_window(n: Array, drop: Array | float) -> tuple[Array, Array]:
    """The means for which Poisson(n | mean) is within `drop` e-folds of its maximum."""
    low = n * np.exp(_log_gamma_window(drop / np.maximum(n, 1e-100))[0])
    return low, n + np.sqrt(2 * n * drop) + drop


@dataclass(frozen=True)
class LogNormal(_Rows):
    """u is normal."""

    centre: Array
    width: Array

    def drop(self, u: Array) -> Array:
        return np.asarray(((u - self.centre) * (np.sqrt(0.5) / self.width)) ** 2)

    def log(self, u: Array) -> Array:
        return np.asarray(-np.log(self.width) - LOG_ROOT_TWO_PI - self.drop(u))

    def window(self, drop: Array) -> tuple[Array, Array]:
        reach = self.width * np.sqrt(2 * drop)
        return self.centre - reach, self.centre + reach

    def over_f(self) -> "LogNormal":
        return LogNormal(self.centre - self.width**2, self.width)


@dataclass(frozen=True)
class LogGamma(_Rows):
    """f is gamma-distributed, with the mean exp(`centre`). `height` is the density's log there."""

    centre: Array
    shape: Array
    height: Array

    @classmethod
    def of(cls, centre: Array, shape: Array) -> Self:
        return cls(centre, shape, np.log(shape) + poisson.log_peak(shape))

    def drop(self, u: Array) -> Array:
        v = np.minimum(u - self.centre, 300)
        return np.asarray(self.shape * (np.expm1(v) - v))

    def log(self, u: Array) -> Array:
        return self.height - self.drop(u)

    def window(self, drop: Array) -> tuple[Array, Array]:
        low, high = _log_gamma_window(drop / self.shape)
        return self.centre + low, self.centre + high

    def over_f(self) -> "LogGamma":
        return LogGamma.of(self.centre + np.log1p(-1 / self.shape), self.shape - 1)


@dataclass(frozen=True)
class TruncatedNormal(_Rows):
    """f is normal around 1 and cut at 0. `power` is 1, or 0 when weighted by 1/f."""

    width: Array
    power: Array

    @property
    def centre(self) -> Array:
        return np.asarray(np.log1p(np.sqrt(0.25 + self.power * self.width**2) - 0.5))

    def _shape(self, u: Array) -> Array:
        return np.asarray(self.power * u - (np.expm1(np.minimum(u, 100)) / self.width) ** 2 / 2)

    def drop(self, u: Array) -> Array:
        return self._shape(self.centre) - self._shape(u)

    def log(self, u: Array) -> Array:
        norm = np.log(self.width) + LOG_ROOT_TWO_PI + special.log_ndtr(1 / self.width)
        return np.asarray(self._shape(u) - norm)

    def window(self, drop: Array) -> tuple[Array, Array]:
        reach = self.width * np.sqrt(2 * drop)
        far = np.where(self.power > 0, -np.maximum(drop - 0.2 / self.width**2, 1.0), -100.0)
        low = np.maximum(np.log1p(-np.minimum(reach, 1 - 1e-16)), far)
        return np.where(reach < 1, low, far), np.log(np.exp(self.centre) + reach)

    def over_f(self) -> "TruncatedNormal":
        return TruncatedNormal(self.width, 0 * self.power)


Factor = LogNormal | LogGamma | TruncatedNormal


def factor_prior(shape: Shape, sigma: Array) -> Factor:
    """The prior of a factor with the relative widths `sigma`, a column."""
    if shape == "lognormal":
        return LogNormal(np.zeros_like(sigma), np.log1p(sigma))
    if shape == "gamma":
        return LogGamma.of(np.log1p(sigma**2), 1 + sigma**-2)
    return TruncatedNormal(sigma, np.ones_like(sigma))


@dataclass(frozen=True)
class PoissonPeak(_Rows):
    """Poisson(n | x + b·exp(u)) divided by Poisson(n | n)."""

    n: Array
    x: Array
    b: Array

    @property
    def centre(self) -> Array:
        return np.asarray(np.log(np.maximum((self.n - self.x) / self.b, np.minimum(1 / self.b, 1))))

    def log(self, u: Array) -> Array:
        return -0.5 * poisson.deviance(self.n, self.x + self.b * np.exp(u))

    def drop(self, u: Array) -> Array:
        return np.maximum(
            -self.log(u) - poisson.deviance(self.n, np.maximum(self.n, self.x)) / 2, 0
        )

    def window(self, drop: Array) -> tuple[Array, Array]:
        low, high = mean_window(self.n, drop)
        high = np.log((high - np.minimum(self.x, self.n)) / self.b)
        return np.log(np.maximum((low - self.x) / self.b, 1e-300)), high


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
    """The prior of a product of two factors. `log` reads the table that `tabulated` makes."""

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
        share = np.array([0.0, 0.2, 0.5, 0.8, 1.0])[:, None, None]
        low, high = self.first.window(1.06 * drop * share)
        other_low, other_high = self.second.window(1.06 * drop * (1 - share))
        return (low + other_low).min(axis=0), (high + other_high).max(axis=0)

    def take(self, rows: Index | Mask) -> "Product":
        table = self.table and (*self.table[:2], self.table[2][rows])
        return Product(self.first.take(rows), self.second.take(rows), table)

    def tabulated(self, below: Array, above: Array) -> "Product":
        """The same prior, with its density known down to these drops on its two sides."""

        def convolve(u: Array, rows: Index) -> Array:
            return log_overlap(self.first.take(rows), _Mirrored(self.second.take(rows), u[:, None]))

        shares = np.array([0.02, 0.2, 1.0])
        low, high = self.window(below * shares)[0], self.window(above * shares)[1]
        panels = tabulate(convolve, np.hstack([low[:, ::-1], high]))
        table = Cells(panels, panels.fine()), panels.peak[:, None], np.arange(len(low))
        return Product(self.first, self.second, table)

    def log(self, u: Array) -> Array:
        assert self.table is not None
        cells, peak, rows = self.table
        column = rows[:, None]
        inside = (u >= cells.low[column]) & (u <= cells.high[column])
        # Beyond the table the density is negligible, and need only go on falling.
        beyond = 0.0 if inside.all() else np.where(inside, 0.0, np.abs(u - self.centre) * 30)
        return np.asarray(cells(u, column, 0)[0] + peak[rows] - beyond)
