"""Densities known by their logarithms at a few nodes, with their tails and quantiles."""

from typing import NamedTuple

import numpy as np
from scipy.interpolate import PchipInterpolator, make_interp_spline
from scipy.optimize import brentq

from limitlab.numerics.arrays import Array

# Each interval between nodes is integrated in this many parts, by a Gauss–Legendre rule.
PARTS = 4
_X, _W = np.polynomial.legendre.leggauss(6)
# A spline is taken to ring where it strays from the monotone interpolant by more than RINGING,
# plus RINGING_SHARE of the change across the interval. Found by trial on uniform priors.
RINGING, RINGING_SHARE = 0.3, 0.25


class Table:
    """One density in y for each column of `logs`, normalised below `end`.

    A spline of this `degree` joins the logarithms. Beside a cliff it rings, and in those
    intervals Fritsch and Carlson's monotone cubic takes its place.
    """

    def __init__(self, y: Array, logs: Array, end: float = np.inf, degree: int = 5) -> None:
        self.y, logs = y, logs - logs.max()
        self._spline = make_interp_spline(y, logs, min(degree, len(y) - 1), check_finite=False)
        self._monotone = PchipInterpolator(y, logs)
        middle, change = (y[1:] + y[:-1]) / 2, np.abs(np.diff(logs[:, 0]))
        stray = np.abs(self._spline(middle) - self._monotone(middle))[:, 0]
        self.rings = stray > RINGING + RINGING_SHARE * change

        steps = np.interp(np.arange(PARTS * (len(y) - 1) + 1) / PARTS, np.arange(len(y)), y)
        self.edges = np.append(steps[steps < min(end, y[-1])], min(end, y[-1]))
        self.masses = self._integral(self.edges[:-1], self.edges[1:])
        above = self.masses[::-1].cumsum(axis=0)[::-1]
        self.total = above[0]
        self.tails = np.vstack([above, 0 * above[:1]]) / self.total

    def density(self, y: Array) -> Array:
        """By point and column; 0 beyond the nodes."""
        inside = np.clip(y, self.edges[0], self.edges[-1])
        near = np.abs(inside - y) < 1e-12  # an end may be missed by rounding
        return np.asarray(self._values(inside) * near[:, None] / self.total)

    def tail(self, y: Array) -> Array:
        """The mass above y, by point and column."""
        y = np.clip(y, self.edges[0], self.edges[-1])
        i = np.searchsorted(self.edges, y)
        return np.asarray(self.tails[i] + self._integral(y, self.edges[i]) / self.total)

    def quantile(self, alpha: float) -> float:
        """The y that leaves α above it in the first column."""
        i = np.searchsorted(-self.tails[:, 0], -alpha)
        low, high = self.edges[i - 1 : i + 1]
        tolerance = 1e-9 * (high - low)
        return float(
            brentq(lambda y: self.tail(np.array([y]))[0, 0] - alpha, low, high, xtol=tolerance)
        )

    def _values(self, y: Array) -> Array:
        logs = self._spline(y)
        if self.rings.any():
            interval = np.clip(np.searchsorted(self.y, y) - 1, 0, len(self.y) - 2)
            logs = np.where(self.rings[interval, None], self._monotone(y), logs)
        return np.asarray(np.exp(np.minimum(logs, 10)))

    def _integral(self, low: Array, high: Array) -> Array:
        half = (high - low)[:, None] / 2
        return np.asarray(half * (_W @ self._values(low[:, None] + half * (1 + _X))))


class Curves(NamedTuple):
    """The posterior of μ, from a `table` in y = ln(μ + `offset`)."""

    table: Table
    offset: float

    def pdf(self, mu: Array) -> Array:
        return np.asarray(self.table.density(np.log(mu + self.offset))[:, 0] / (mu + self.offset))

    def tail(self, mu: Array) -> Array:
        return np.minimum(self.table.tail(np.log(mu + self.offset))[:, 0], 1.0)
