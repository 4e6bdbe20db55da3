"""The priors of a factor f on a yield, as densities in u = ln f.

Each is a :class:`~limitlab.one_count.peaks.Peak`. Its `over_f` is the prior weighted by 1/f, over
which a posterior flat in μ averages the signal.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from limitlab.model.counting import Shape
from limitlab.numerics import poisson
from limitlab.numerics.arrays import Array
from limitlab.one_count.peaks import Columns, log_gamma_window

LOG_ROOT_TWO_PI = 0.5 * np.log(2 * np.pi)
# u is held below these where f and f² are formed, so that neither overflows.
MAX_U, MAX_SQUARED_U = 300.0, 100.0
# Weighted by 1/f, a truncated normal is flat as u → −∞. It is ended here, far below any 1/μ.
LEAST_U = -100.0
# Below u = −1, a truncated normal has dropped by at least this over its width squared.
# It is (1 − 1/e)²/2.
DROP_AT_ONE = 0.2


@dataclass(frozen=True)
class LogNormal(Columns):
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
class LogGamma(Columns):
    """f is gamma-distributed, with the mean exp(`centre`). `height` is the density's log there."""

    centre: Array
    shape: Array
    height: Array

    @classmethod
    def of(cls, centre: Array, shape: Array) -> Self:
        return cls(centre, shape, np.log(shape) + poisson.log_peak(shape))

    def drop(self, u: Array) -> Array:
        v = np.minimum(u - self.centre, MAX_U)
        return np.asarray(self.shape * (np.expm1(v) - v))

    def log(self, u: Array) -> Array:
        return self.height - self.drop(u)

    def window(self, drop: Array) -> tuple[Array, Array]:
        low, high = log_gamma_window(drop / self.shape)
        return self.centre + low, self.centre + high

    def over_f(self) -> "LogGamma":
        return LogGamma.of(self.centre + np.log1p(-1 / self.shape), self.shape - 1)


@dataclass(frozen=True)
class TruncatedNormal(Columns):
    """f is normal around 1 and cut at 0. `power` is 1, or 0 when weighted by 1/f."""

    width: Array
    power: Array

    @property
    def centre(self) -> Array:
        return np.asarray(np.log1p(np.sqrt(0.25 + self.power * self.width**2) - 0.5))

    def _shape(self, u: Array) -> Array:
        pull = np.expm1(np.minimum(u, MAX_SQUARED_U)) / self.width
        return np.asarray(self.power * u - pull**2 / 2)

    def drop(self, u: Array) -> Array:
        return self._shape(self.centre) - self._shape(u)

    def log(self, u: Array) -> Array:
        norm = np.log(self.width) + LOG_ROOT_TWO_PI + special.log_ndtr(1 / self.width)
        return np.asarray(self._shape(u) - norm)

    def window(self, drop: Array) -> tuple[Array, Array]:
        reach = self.width * np.sqrt(2 * drop)
        # Towards f = 0 only the factor f^power falls, which gives the bound `far`.
        falling = -np.maximum(drop - DROP_AT_ONE / self.width**2, 1.0)
        far = np.where(self.power > 0, falling, LEAST_U)
        low = np.maximum(np.log1p(-np.minimum(reach, np.nextafter(1, 0))), far)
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
