"""Roots of many increasing functions of a positive variable at once, with no bracket to choose."""

from collections.abc import Callable

import numpy as np

from limitlab.errors import NoAnswerError
from limitlab.numerics.arrays import Array, Index

# The function takes points and their row numbers, and returns its values and slopes.
Function = Callable[[Array, Index], tuple[Array, Array]]
# A root farther than this from the floor is at infinity, and one nearer than its inverse is on it.
FARTHEST = 1e60
# Enough to leap across that whole range, and then to halve the bracket down to rounding.
MAX_STEPS = 200
# Newton's step is taken if it is below this share of the last one, and this multiple of x.
SHRINKING, LONGEST = 0.7, 30.0
# Otherwise x leaps by a factor, which starts at the first, is raised to the second power after
# each leap, and stops at the third. All five were found by trial.
FIRST_LEAP, LEAP_POWER, LONGEST_LEAP = 4.0, 1.5, 100.0
# A function counts as flat once Newton's step is this many times x.
FLAT = 1e4
# A step below the first share of the floor is lost to rounding, as is a bracket of the second.
ROUNDING, NARROWEST = 4e-16, 1e-14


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
    leap, last = np.full_like(guess, FIRST_LEAP), np.full_like(guess, np.inf)
    for _ in range(MAX_STEPS):
        value, slope = function(floor + x, rows)
        low, high = np.where(value < 0, x, low), np.where(value < 0, high, x)
        with np.errstate(all="ignore"):
            step = np.where(value == 0, 0.0, -value / slope)
            middle = np.where(
                high == np.inf, x * leap, np.where(low > 0, np.sqrt(low * high), x / leap)
            )
        new, size = x + step, np.abs(step) / x
        done = (size < tolerance) & (slope < np.inf) & (np.abs(value) < within)
        done |= np.abs(step) < ROUNDING * floor
        level = (high == np.inf) & (x > far[rows]) & (size > FLAT)
        # Steps that fail to shrink are crawling along a flat tail, where a leap does better.
        is_short = size < np.minimum(SHRINKING * last, LONGEST)
        trusted = done | ((new > low) & (new < high) & is_short)
        leap = np.where(trusted, leap, np.minimum(leap**LEAP_POWER, LONGEST_LEAP))
        last = np.where(trusted, size, np.inf)
        x = np.where(trusted, new, middle)
        done |= (high - low < NARROWEST * (floor + low)) | (high < 1 / FARTHEST)
        roots[rows[done]] = (floor + x)[done]
        if (go := ~done & ~level & (x < FARTHEST)).all():
            continue
        if not go.any():
            return roots
        rows = rows[go]
        floor, x, low, high, leap, last = (a[go] for a in (floor, x, low, high, leap, last))
    raise NoAnswerError("the search for a limit did not converge: please report this model")
