"""Roots of many increasing functions of a positive variable at once, with no bracket to choose."""

from collections.abc import Callable

import numpy as np

from limitlab.errors import NoAnswerError
from limitlab.numerics.arrays import Array, Index

# The function takes points and their row numbers, and returns its values and slopes.
Function = Callable[[Array, Index], tuple[Array, Array]]
FARTHEST = 1e60


def solve_increasing(
    function: Function,
    guess: Array,
    floor: Array | float = 0.0,
    tolerance: float = 1e-6,
    far: Array | float = np.inf,
    within: float = np.inf,
) -> Array:
    """Where each function crosses zero above `floor`; infinity if it never does.

    Newton's method inside a shrinking bracket. It takes one last step once steps fall below
    `tolerance` of the distance from `floor`, so the error is near the square of that.
    A function that may hold a cliff should also be `within` some distance of zero by then.
    A function that is still below zero and has gone flat beyond `far` is taken to stay so.
    """
    floor, far = np.zeros_like(guess) + floor, np.zeros_like(guess) + far
    roots = np.full_like(guess, np.inf)
    rows: Index = np.arange(len(guess))
    x, low, high = guess - floor, np.zeros_like(guess), np.full_like(guess, np.inf)
    leap, last = np.full_like(guess, 4.0), np.full_like(guess, np.inf)
    for _ in range(200):
        value, slope = function(floor + x, rows)
        low, high = np.where(value < 0, x, low), np.where(value < 0, high, x)
        with np.errstate(all="ignore"):
            step = np.where(value == 0, 0.0, -value / slope)
            middle = np.where(
                high == np.inf, x * leap, np.where(low > 0, np.sqrt(low * high), x / leap)
            )
        new, size = x + step, np.abs(step) / x
        done = (size < tolerance) & (slope < np.inf) & (np.abs(value) < within) | (
            np.abs(step) < 4e-16 * floor
        )
        level = (high == np.inf) & (x > far[rows]) & (size > 1e4)
        # Steps that fail to shrink are crawling along a flat tail, where a leap does better.
        trusted = done | ((new > low) & (new < high) & (size < 0.7 * last) & (size < 30))
        leap, last = (
            np.where(trusted, leap, np.minimum(leap**1.5, 100)),
            np.where(trusted, size, np.inf),
        )
        x = np.where(trusted, new, middle)
        done |= (high - low < 1e-14 * (floor + low)) | (high < 1 / FARTHEST)
        roots[rows[done]] = (floor + x)[done]
        if (go := ~done & ~level & (x < FARTHEST)).all():
            continue
        if not go.any():
            return roots
        rows = rows[go]
        floor, x, low, high, leap, last = (a[go] for a in (floor, x, low, high, leap, last))
    raise NoAnswerError("the search for a limit did not converge: please report this model")
