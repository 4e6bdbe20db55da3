"""Finding roughly where a falling curve passes α, and drawing a curve from few evaluations."""

import math
from collections.abc import Callable

import numpy as np
from scipy import interpolate, optimize

from limitlab.errors import NoAnswerError
from limitlab.numerics.arrays import Array

# ln of a probability that rounds to 0, and the largest μ in units of a typical limit.
ZERO, REACH = -800.0, 1e15
# The search is in the *depth* √(−ln curve), which is straight where the curve has a normal tail.
# It ends within CLOSE of its goal, or beside a jump that it has placed to JUMP of the bracket.
CLOSE, JUMP = 0.02, 1e-6
# A slope is taken over a change of depth in this range: above jumps, but still local. It is also
# at least CLEARANCE times the noise, as the limit's error is only as true as that slope.
LEAST_RISE, MOST_RISE, CLEARANCE, MAX_TRIES = 0.04, 0.3, 8.0, 8
# Each step of the search for a bracket is this many times the last.
GROWTH = 3.0
# A drawn curve starts from this many nodes, or from fewer if its tolerance is above ROUGH.
NODES, FEW_NODES, ROUGH = 9, 5, 5e-3
# Below a probability of exp(−DEEP), the tolerance grows as the fourth power of its logarithm.
DEEP = 4.0


def crossing(
    log_curve: Callable[[float], float], alpha: float, start: float, width: float, noise: float
) -> tuple[float, float]:
    """A μ where a curve that falls from 1 passes α, and the slope of its logarithm there.

    `start` is a guess, good to about `width`, and `noise` is the error of each logarithm.
    """
    goal = math.sqrt(-math.log(alpha))
    blur = noise / (2 * goal)
    close, least_rise = max(CLOSE, blur), max(LEAST_RISE, CLEARANCE * blur)
    most_rise = max(MOST_RISE, 2 * least_rise)
    seen: dict[float, float] = {0.0: -goal}

    def miss(mu: float) -> float:
        if mu not in seen:
            seen[mu] = math.sqrt(min(max(-log_curve(mu), 0.0), -ZERO)) - goal
        return seen[mu] * (abs(seen[mu]) > close)

    near, stride = start, -math.copysign(width, miss(start))
    while miss(near) and miss(far := max(near + stride, 0.0)) * stride < 0:
        near, stride = far, GROWTH * stride
        if near > REACH * start:
            raise NoAnswerError(
                "no signal strength is excluded, because the signal can vanish: give its "
                "uncertainty a log-normal or gamma constraint, or lower the confidence level"
            )
    mu = optimize.brentq(miss, near, far, xtol=JUMP * abs(stride)) if miss(near) else near

    middle = math.sqrt(least_rise * most_rise)
    other = min(seen.keys() - {mu}, key=lambda x: abs(abs(seen[x] - seen[mu]) - middle))
    for _ in range(MAX_TRIES):
        step, rise = abs(other - mu), (seen[other] - seen[mu]) * math.copysign(1, other - mu)
        if least_rise < rise < most_rise:
            break
        miss(other := mu + step * middle / max(rise, least_rise / GROWTH))
    slope = max(rise, least_rise) / step
    return max(mu - np.clip(seen[mu], -close, close) / slope, mu / 2), -2 * goal * slope


def sketch(log_curve: Callable[[float], float], mu: Array, scale: float, tolerance: float) -> Array:
    """A probability at every μ, interpolated wherever that is seen to be within `tolerance`.

    An interval is halved while the value at one of its ends has come as a surprise. Akima's
    spline joins the values, as it does not ring beside a jump. `scale` is a typical limit.
    """
    grid, back = np.unique(np.minimum(mu, REACH * scale), return_inverse=True)
    # On this axis, a grid that spans many decades is as tame as an even one.
    axis, end = np.arcsinh(grid / (GROWTH * scale)), math.inf
    values, known = np.zeros(len(grid)), np.zeros(len(grid), dtype=bool)
    count = min(len(grid), FEW_NODES if tolerance > ROUGH else NODES)
    new = np.unique(np.linspace(0, len(grid) - 1, count).astype(np.intp))
    while len(new):
        found = np.full(len(new), ZERO)
        for i, x in enumerate(grid[new]):
            if x < end:
                found[i] = max(log_curve(x), ZERO)
                end = x if found[i] == ZERO else end
        wrong = np.abs(found - values[new]) > tolerance * np.maximum(1, (found / DEEP) ** 4)
        doubtful = new[wrong] if known.any() else new
        values[new], known[new] = found, True
        if known.all():
            break
        nodes = np.flatnonzero(known)
        curve = interpolate.Akima1DInterpolator(axis[nodes], values[nodes], method="makima")
        values[~known] = curve(axis[~known])
        touched = np.isin(nodes[1:], doubtful) | np.isin(nodes[:-1], doubtful)
        new = ((nodes[1:] + nodes[:-1]) // 2)[touched & (np.diff(nodes) > 1)]
    return np.asarray(np.exp(np.minimum(values, 0.0))[back])
