"""Moving points onto the thin, curved sheet to which large counts confine the scores.

The points start on the sheet's tangent `plane`, and move along the stiff `axes` across it. A move
depends on no coordinate that it changes, so it keeps volumes whether or not its iteration
converges. A poor move costs precision, and never biases an average.
"""

from collections.abc import Callable

import numpy as np

from limitlab.numerics.arrays import Array

# How far the counts are from the sheet at each point, in standard errors, along each axis.
Miss = Callable[[Array], Array]

# These bound the work, and keep points from flying off where the sheet is not found. Found by
# trial on generated models with up to 10⁹ events.
MAX_SECANT_STEPS, MAX_NEWTON_STEPS = 12, 6
LONGEST_STEP, LONGEST_SHIFT, SLOPE_RANGE = 2.0, 8.0, 5.0
# A secant step ends the search if it is below this share of the sheet's thickness.
CLOSE = 0.1
# The step of finite differences, in scores.
NUDGE = 1e-4


def shear(miss: Miss, plane: Array, axes: Array, stiffness: Array) -> Array:
    """How far to move each point along `axes`, on which `miss` has about the slopes `stiffness`."""
    precision = 1 + stiffness**2
    shift = np.zeros((len(plane), len(axes)))
    slope, active = np.ones(len(plane)), np.arange(len(plane))
    last = step = shift
    for turn in range(MAX_SECANT_STEPS):
        moved = shift[active]
        pull = (stiffness * miss(plane[active] + moved @ axes) + moved) / precision
        if turn:
            # A secant along the last step corrects for the slope at this point.
            slope = np.vecdot(step, pull - last) / np.vecdot(step, step)
            slope = np.clip(slope, 1 / SLOPE_RANGE, SLOPE_RANGE)
        step = np.clip(-pull / slope[:, None], -LONGEST_STEP, LONGEST_STEP)
        shift[active] = np.clip(moved + step, -LONGEST_SHIFT, LONGEST_SHIFT)
        going = (step * step) @ precision > CLOSE**2
        if not going.any():
            break
        active, step, last = active[going], step[going], pull[going]
    return shift


def local_laplace(miss: Miss, plane: Array, axes: Array, shift: Array) -> tuple[Array, Array]:
    """Laplace's approximation along `axes` alone, for the sheet's own thickness at each point.

    Gauss–Newton steps from `shift` give its centre, and the Cholesky root of its precision.
    """
    n = len(axes)
    precision, active = np.empty((len(plane), n, n)), np.arange(len(plane))
    for _ in range(MAX_NEWTON_STEPS):
        stencil = (plane[active] + shift[active] @ axes)[:, None] + NUDGE * np.eye(n + 1, n) @ axes
        values = miss(stencil.reshape(-1, plane.shape[1])).reshape(-1, n + 1, n)
        slopes = (values[:, :n] - values[:, n:]) / NUDGE
        gram = slopes @ slopes.mT
        precision[active] = gram + np.eye(n) * (1 + 1e-13 * gram)  # regular despite rounding
        pull = np.matvec(slopes, values[:, n]) + shift[active]
        step = np.linalg.solve(precision[active], pull[:, :, None])[:, :, 0]
        shift[active] -= step / np.maximum(np.abs(step).max(axis=1, keepdims=True), 1)
        # A point is done once its step is below the sheet's thickness.
        if not len(active := active[np.vecdot(step, pull) > 1]):
            break
    return shift, np.asarray(np.linalg.cholesky(precision), dtype=float)
