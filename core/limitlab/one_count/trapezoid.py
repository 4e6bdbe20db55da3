"""The trapezoid rule, on a window that follows the integrand.

For a smooth function that vanishes at both ends, the rule converges geometrically (Trefethen and
Weideman, SIAM Review 56 (2014) 385). Its error is the function's Fourier transform at the sampling
frequency. The same samples give the transform at a lower one, which shows whether they are enough.
"""

from functools import cache

import numpy as np

from limitlab.numerics.arrays import Array, Mask
from limitlab.one_count.peaks import DEPTH, Peak, common_window

# The transform is tested at this share of the sampling frequency. Beyond a half it would alias.
TEST_FREQUENCY = 0.4
# A row is resolved if the transform there is below this share of the integral. For a smooth
# function, the error is then below the square of that.
RESOLVED = 3e-5
# Nodes to begin with, which resolve a normal peak down to `DEPTH` twice over, and at most.
NODES, MAX_NODES = 48, 5000
# The relative rounding error of a logarithm, and the finest step in u that means anything.
ROUNDING = 1e-14


@cache
def trapezoid(size: int) -> tuple[Array, Array]:
    """Even nodes on [0, 1], and a matrix that gives the sum and the tested Fourier term."""
    phase = 2 * np.pi * TEST_FREQUENCY * np.arange(size)
    return np.linspace(0, 1, size), np.column_stack([np.ones(size), np.cos(phase), np.sin(phase)])


def is_resolved(sums: Array, allowed: Array) -> Mask:
    """Whether the Fourier term is at most the `allowed` share of the sum."""
    return np.asarray(np.hypot(sums[:, 1], sums[:, 2]) <= allowed * sums[:, 0])


def log_overlap(first: Peak, second: Peak) -> Array:
    """ln ∫ first·second du for each row.

    Rows that are not resolved get a narrower window, or more nodes if it will not narrow by half.
    """
    low, high = common_window(first, second)
    result, rows, size = np.empty(len(low)), np.arange(len(low)), NODES
    while True:
        nodes, matrix = trapezoid(size)
        u = low + (high - low) * nodes
        log = first.log(u) + second.log(u)
        top = log.max(axis=1)
        log -= top[:, None]
        sums = np.exp(log) @ matrix
        step = (high - low) / (size - 1)
        result[rows] = top + np.log(sums[:, 0] * step[:, 0])
        again = ~is_resolved(sums, RESOLVED + ROUNDING * np.abs(top)) & (step[:, 0] > ROUNDING)
        if size > MAX_NODES or not again.any():
            return result
        kept = log[again] > -DEPTH
        left = np.maximum(kept.argmax(axis=1) - 1, 0)[:, None]
        right = np.maximum(kept[:, ::-1].argmax(axis=1) - 1, 0)[:, None]
        low, high = low[again] + left * step[again], high[again] - right * step[again]
        rows, first, second = rows[again], first.take(again), second.take(again)
        size *= 2 if (left + right).min() < size / 2 else 1
