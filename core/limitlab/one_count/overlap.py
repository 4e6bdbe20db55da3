"""Integrals of the product of two peaks, on nodes that follow the product."""

from functools import cache
from typing import Protocol, Self

import numpy as np

from limitlab.numerics.arrays import Array, Index, Mask

# The integrand is dropped where it has fallen by this many e-folds.
DEPTH = 24.0
_TRIALS = np.array([0.0, 0.03, 0.12, 0.3, 0.5, 0.7, 0.88, 0.97, 1.0])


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


def tension(first: Peak, second: Peak) -> Array:
    """An upper bound on how far the product's maximum is below the product of the maxima."""
    u = first.centre + (second.centre - first.centre) * _TRIALS
    return np.asarray((first.drop(u) + second.drop(u)).min(axis=1, keepdims=True))


def common_window(first: Peak, second: Peak, depth: float = DEPTH) -> tuple[Array, Array]:
    """A range that holds all of the product down to `depth`."""
    drop = tension(first, second) * (1 + 1e-9) + depth
    (low, high), (other_low, other_high) = first.window(drop), second.window(drop)
    low, high = np.maximum(low, other_low), np.minimum(high, other_high)
    return low, np.maximum(high, low + 1e-12)


@cache
def trapezoid(size: int) -> tuple[Array, Array]:
    """Even nodes on [0, 1], and a matrix that gives the sum and one of its high Fourier terms."""
    phase = 0.8 * np.pi * np.arange(size)
    return np.linspace(0, 1, size), np.column_stack([np.ones(size), np.cos(phase), np.sin(phase)])


def is_resolved(sums: Array, allowed: Array) -> Mask:
    """Whether the Fourier term's share is small. For a smooth function the error is its square."""
    return np.asarray(np.hypot(sums[:, 1], sums[:, 2]) <= allowed * sums[:, 0])


def log_overlap(first: Peak, second: Peak) -> Array:
    """ln ∫ first·second du for each row, by the trapezoid rule, which converges geometrically.

    Rows that are not resolved get a narrower window, or more nodes if it will not narrow.
    """
    low, high = common_window(first, second)
    result, rows, size = np.empty(len(low)), np.arange(len(low)), 48
    while True:
        nodes, matrix = trapezoid(size)
        u = low + (high - low) * nodes
        log = first.log(u) + second.log(u)
        top = log.max(axis=1)
        log -= top[:, None]
        sums = np.exp(log) @ matrix
        step = (high - low) / (size - 1)
        result[rows] = top + np.log(sums[:, 0] * step[:, 0])
        again = ~is_resolved(sums, 3e-5 + 1e-14 * np.abs(top)) & (step[:, 0] > 1e-14)
        if size > 5000 or not again.any():
            return result
        kept = log[again] > -DEPTH
        left = np.maximum(kept.argmax(axis=1) - 1, 0)[:, None]
        right = np.maximum(kept[:, ::-1].argmax(axis=1) - 1, 0)[:, None]
        low, high = low[again] + left * step[again], high[again] - right * step[again]
        rows, first, second = rows[again], first.take(again), second.take(again)
        size *= 2 if (left + right).min() < size / 2 else 1
