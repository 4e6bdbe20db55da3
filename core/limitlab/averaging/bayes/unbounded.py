"""Coordinates without bounds, in which a Hamiltonian trajectory meets no wall."""

from typing import NamedTuple

import numpy as np

from limitlab.numerics.arrays import Array


class Mapped(NamedTuple):
    """Values and their `slopes` by coordinate, with ln of the Jacobian and its gradient."""

    values: Array
    slopes: Array
    log_jacobian: Array
    gradient: Array


class Unbounded:
    """The map x → x + k·softplus((low − x)/k) − k·softplus((x − high)/k), for each coordinate.

    With softplus(t) = ln(1 + eᵗ), it is the identity more than a few `knees` k inside the range,
    and nears each end exponentially.
    """

    def __init__(self, low: Array, high: Array, knees: Array) -> None:
        self.low, self.high, self.knees = low, high, knees
        ends = (low, 1.0), (high, -1.0)
        self._ends = [
            (k := np.isfinite(end).nonzero()[0], end[k], side * knees[k]) for end, side in ends
        ]
        self._steepest = -np.expm1((low - high) / knees)

    def __call__(self, x: Array) -> Mapped:
        values, gradient, log_jacobian = x.copy(), np.zeros(x.shape), np.zeros(len(x))
        slopes = np.broadcast_to(self._steepest, x.shape).copy()
        for k, end, knee in self._ends:
            outside = (end - x[:, k]) / knee
            softplus = np.maximum(outside, 0) + np.log1p(np.exp(-np.abs(outside)))
            slope = np.exp(-softplus)
            values[:, k] += knee * softplus
            slopes[:, k] *= slope
            gradient[:, k] += (1 - slope) / knee
            log_jacobian -= softplus.sum(axis=1)
        return Mapped(values, slopes, log_jacobian, gradient)

    def inverse(self, values: Array) -> Array:
        """The coordinates of values that lie inside their ranges."""
        above, below = (self.low - values) / self.knees, (values - self.high) / self.knees
        return np.asarray(values + self.knees * np.log(np.expm1(above) / np.expm1(below)))
