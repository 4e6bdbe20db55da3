"""Finding a limit on a falling curve, and drawing a curve from few evaluations."""

import math
from collections.abc import Callable

import numpy as np

from limitlab.errors import NoAnswerError
from limitlab.numerics.arrays import Array

# ln of a probability that rounds to 0, and the largest μ in units of a typical limit.
ZERO, REACH = -800.0, 1e15


def crossing(
    log_curve: Callable[[float], float], alpha: float, start: float, width: float
) -> tuple[float, float]:
    """A μ where a curve that falls from 1 passes α, and the slope of its logarithm there.

    `start` is a guess, good to about `width`. In √(−ln curve) the fall is nearly straight.
    """
    target = math.sqrt(-math.log(alpha))
    seen: list[tuple[float, float]] = []

    def miss_at(mu: float) -> float:
        seen.append((mu, math.sqrt(min(max(-log_curve(mu), 0.0), 1e4)) - target))
        return seen[-1][1]

    low, high, mu, slope, stride = 0.0, math.inf, start, 0.6 / width, width
    while len(seen) < 200 and mu < REACH * start:
        miss, (before, missed) = miss_at(mu), seen[-2] if len(seen) > 1 else (0.0, math.inf)
        low, high = (mu, high) if miss < 0 else (low, mu)
        if rising := (secant := (miss - missed) / (mu - before)) > 0:
            slope = max(secant, slope / 30)
        if abs(miss) < 1e-2 or high - low < min(1e-2 / slope, low / 50):
            # The slope comes from a point beyond the reach of noise and jumps, but not far.
            if not (near := [point for point in seen if 0.04 < abs(point[1] - miss) < 0.25]):
                near = [(mu + 0.1 / slope, miss_at(mu + 0.1 / slope))]
            slope = max((near[-1][1] - miss) / (near[-1][0] - mu), slope / 30)
            return min(max(mu - miss / slope, low), high), -2 * target * slope
        stride *= 3
        step = miss / slope if rising or not before else math.copysign(stride, miss)
        mu -= math.copysign(min(abs(step), stride), step)
        if not low < mu < high or (abs(miss) > 0.7 * abs(missed) and low and high < math.inf):
            mu = (low + high) / 2
    raise NoAnswerError(
        "no signal strength is excluded, because the signal can vanish: give its uncertainty "
        "a log-normal or gamma constraint, or lower the confidence level"
    )


def sketch(log_curve: Callable[[float], float], mu: Array, scale: float, tolerance: float) -> Array:
    """A probability at every μ, interpolated wherever that is seen to be within `tolerance`."""
    from scipy.interpolate import Akima1DInterpolator  # slow to import

    grid, back = np.unique(np.minimum(mu, REACH * scale), return_inverse=True)
    # On this axis, a grid that spans many decades is as tame as an even one.
    axis, end = np.arcsinh(grid / (3 * scale)), math.inf
    values, known = np.zeros(len(grid)), np.zeros(len(grid), dtype=bool)
    new = np.unique(
        np.linspace(0, len(grid) - 1, min(len(grid), 5 if tolerance > 5e-3 else 9)).astype(np.intp)
    )
    while len(new):
        found = np.full(len(new), ZERO)
        for i, x in enumerate(grid[new]):
            if x < end:
                found[i] = max(log_curve(x), ZERO)
                end = x if found[i] == ZERO else end
        # Far below any usable α, ln of the curve need only be right in proportion.
        wrong = np.abs(found - values[new]) > tolerance * np.maximum(1, (found / 4) ** 4)
        doubtful = new[wrong] if known.any() else new
        values[new], known[new] = found, True
        if known.all():
            break
        nodes = np.flatnonzero(known)
        curve = Akima1DInterpolator(axis[nodes], values[nodes], method="makima")
        values[~known] = curve(axis[~known])
        touched = np.isin(nodes[1:], doubtful) | np.isin(nodes[:-1], doubtful)
        new = ((nodes[1:] + nodes[:-1]) // 2)[touched & (np.diff(nodes) > 1)]
    return np.asarray(np.exp(np.minimum(values, 0.0))[back])
