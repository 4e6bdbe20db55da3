"""Functions with one maximum, and where the product of two of them lies.

Every integral is over u = ln f, for a factor f on a yield. A *drop* is a fall in a function's
logarithm from its maximum, and a *window* is the range of u within some drop.
"""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from limitlab.numerics import poisson
from limitlab.numerics.arrays import Array, Index, Mask

# An integrand is neglected beyond this drop, where it is 4·10⁻¹¹ of its maximum.
DEPTH = 24.0
# Stands for 0 under a logarithm or in a denominator.
TINY = 1e-300
# Places between two peaks at which their product is tried. They crowd towards the ends, as the
# maximum lies next to the narrower peak.
TRIALS = np.array([0.0, 0.03, 0.12, 0.3, 0.5, 0.7, 0.88, 0.97, 1.0])
# A vast drop is raised by this share, and a window is at least this wide, against rounding.
DROP_MARGIN, LEAST_WIDTH = 1e-9, 1e-12
# Stands for a count of 0, which divides a drop.
LEAST_COUNT = 1e-100


class Peak(Protocol):
    """A function of u with one maximum. Its parameters are columns, with one row per integral."""

    @property
    def centre(self) -> Array:
        """A point at or near the maximum."""

    def log(self, u: Array) -> Array:
        """The function's logarithm."""

    def drop(self, u: Array) -> Array:
        """How far `log` is below its maximum, or an upper bound on that."""

    def window(self, drop: Array) -> tuple[Array, Array]:
        """A range outside which `log` has fallen by more than `drop`."""

    def take(self, rows: Index | Mask) -> Self:
        """Some of the rows."""


class Columns:
    """`take`, for a dataclass whose fields are all columns."""

    def take(self, rows: Index | Mask) -> Self:
        """Some of the rows."""
        return type(self)(*(column[rows] for column in vars(self).values()))


def tension(first: Peak, second: Peak) -> Array:
    """An upper bound on how far the product's maximum is below the product of the maxima."""
    u = first.centre + (second.centre - first.centre) * TRIALS
    return np.asarray((first.drop(u) + second.drop(u)).min(axis=1, keepdims=True))


def common_window(first: Peak, second: Peak) -> tuple[Array, Array]:
    """A range that holds all of the product down to `DEPTH`.

    Where either peak has dropped by the tension plus that depth, so has the product.
    """
    drop = tension(first, second) * (1 + DROP_MARGIN) + DEPTH
    (low, high), (other_low, other_high) = first.window(drop), second.window(drop)
    low, high = np.maximum(low, other_low), np.minimum(high, other_high)
    return low, np.maximum(high, low + LEAST_WIDTH)


def log_gamma_window(drop: Array) -> tuple[Array, Array]:
    """Bounds on the two solutions of exp(v) − 1 − v = drop."""
    reach = np.sqrt(2 * drop) + drop
    return -np.minimum(reach, 1 + drop), np.log1p(reach)


def mean_window(n: Array, drop: Array | float) -> tuple[Array, Array]:
    """The means for which Poisson(n | mean) is within `drop` of its maximum."""
    low = n * np.exp(log_gamma_window(drop / np.maximum(n, LEAST_COUNT))[0])
    return low, n + np.sqrt(2 * n * drop) + drop


@dataclass(frozen=True)
class PoissonPeak(Columns):
    """Poisson(n | x + b·exp(u)) divided by Poisson(n | n)."""

    n: Array
    x: Array
    b: Array

    @property
    def centre(self) -> Array:
        # If x alone exceeds n the maximum is at u = −∞, but one event of background is as good.
        return np.asarray(np.log(np.maximum((self.n - self.x) / self.b, np.minimum(1 / self.b, 1))))

    def log(self, u: Array) -> Array:
        return -0.5 * poisson.deviance(self.n, self.x + self.b * np.exp(u))

    def drop(self, u: Array) -> Array:
        highest = -poisson.deviance(self.n, np.maximum(self.n, self.x)) / 2
        return np.maximum(highest - self.log(u), 0)

    def window(self, drop: Array) -> tuple[Array, Array]:
        low, high = mean_window(self.n, drop)
        high = np.log((high - np.minimum(self.x, self.n)) / self.b)
        return np.log(np.maximum((low - self.x) / self.b, TINY)), high
