"""Finding a limit on a falling curve, and drawing a curve from few evaluations."""

import math
from collections.abc import Callable

import numpy as np

from limitlab.arrays import Array
from limitlab.errors import NoAnswerError


def crossing(
    log_curve: Callable[[float], float], alpha: float, start: float, width: float
) -> tuple[float, float]:
    """A μ where a curve that falls from 1 passes α, and the slope of its logarithm there.

    `start` is a guess, good to about `width`. In √(−ln curve) the fall is nearly straight.
    """
    target = math.sqrt(-math.log(alpha))
    low, high, last = 0.0, math.inf, None
    mu, slope, stride = start, 0.6 / width, width
    for _ in range(200):
        miss = math.sqrt(min(max(-log_curve(mu), 0.0), 1e4)) - target
        low, high = (mu, high) if miss < 0 else (low, mu)
        sound = last is None or (secant := (miss - last[1]) / (mu - last[0])) > 0
        if last is not None and sound and abs(miss - last[1]) > 2e-3:
            slope = secant
        if last is not None and (abs(miss) < 5e-3 or (high - low) * slope < 5e-3):
            return min(max(mu - miss / slope, low), high), -2 * target * slope
        slow = last is not None and abs(miss) > 0.7 * abs(last[1])
        last, stride = (mu, miss), 3 * stride
        step = -miss / slope if sound else -math.copysign(stride, miss)
        mu += math.copysign(min(max(abs(step), 5e-3 / slope), stride), step)
        if not low < mu < high or (slow and low and high < math.inf):
            mu = (low + high) / 2
        if mu > 1e15 * start:
            break
    raise NoAnswerError(
        "no signal strength is excluded, because the signal can vanish: give its uncertainty "
        "a log-normal or gamma constraint, or lower the confidence level"
    )


def sketch(log_curve: Callable[[float], float], mu: Array, tolerance: float) -> Array:
    """A probability at every μ, interpolated wherever that is seen to be within `tolerance`."""
    from scipy.interpolate import Akima1DInterpolator  # slow to import

    grid, back = np.unique(mu, return_inverse=True)
    values, known = np.zeros(len(grid)), np.zeros(len(grid), dtype=bool)
    new = np.unique(np.linspace(0, len(grid) - 1, min(len(grid), 9)).astype(np.intp))
    while len(new):
        found = np.array([max(log_curve(x), -1e4) for x in grid[new]])
        # Far below any usable α, ln of the curve need only be right in proportion.
        wrong = np.abs(found - values[new]) > tolerance * np.maximum(1, (found / 4) ** 4)
        doubtful = new[wrong] if known.any() else new
        values[new], known[new] = found, True
        if known.all():
            break
        nodes = np.flatnonzero(known)
        values = Akima1DInterpolator(grid[nodes], values[nodes], method="makima")(grid)
        touched = np.isin(nodes[1:], doubtful) | np.isin(nodes[:-1], doubtful)
        new = ((nodes[1:] + nodes[:-1]) // 2)[touched & (np.diff(nodes) > 1)]
    return np.asarray(np.exp(np.minimum(values, 0.0))[back])
