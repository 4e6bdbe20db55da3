"""The saddlepoint approximation to the distribution of T = Σ weight × count, for Poisson counts.

Multiplying each outcome's probability by exp(−u·T) leaves the counts Poisson, with the *tilted*
means mean·exp(−u·weight). At the saddlepoint u these expect T to be the threshold, and the tail
follows from a normal approximation there, in Barndorff-Nielsen's form Φ(r*).

Arrays of means have one row per point.
"""

import numpy as np
from scipy import special

from limitlab.averaging.space import TINY
from limitlab.numerics.arrays import Array

# Newton's method stops after a step from a relative miss below this. That leaves about its square
# in the tilted means, and its fourth power in the tail.
LAST_MISS, MAX_STEPS = 0.03, 40
# A tilt multiplies no mean by more than exp(MAX_GROWTH), which keeps their products finite.
MAX_GROWTH = 250.0
# A threshold of 0 has its saddlepoint at infinity, so this share of the least weight stands in.
LEAST_THRESHOLD = 0.01
# Within this many standard deviations of the mean, r* − r is 0/0 and its limit is used.
NEAR_MEAN = 1e-2
# r* − r is a small correction. Where it comes out larger than this, counts are too few to trust it.
MAX_CORRECTION = 1.0


def saddlepoint(weights: Array, threshold: float, means: Array) -> tuple[Array, Array]:
    """The u at which the tilted means expect the threshold, and those means."""
    threshold = max(threshold, LEAST_THRESHOLD * weights.min())
    u, tilted = np.zeros(len(means)), means.copy()
    active, now, least = np.arange(len(means)), means, -MAX_GROWTH / weights.max()
    # ln E[T] is convex in u, so Newton's method on it needs no bracket.
    for _ in range(MAX_STEPS):
        expected = np.maximum(now @ weights, np.finfo(float).tiny)
        miss = np.log(expected) - np.log(threshold)
        slope = np.maximum(now @ weights**2 / expected, weights.min())
        # A step may overshoot to the bound, so only a step from the bound shows that it holds.
        going = (miss > LAST_MISS) | ((miss < -LAST_MISS) & (u[active] > least))
        u[active] = np.maximum(u[active] + miss / slope, least)
        tilted[active] = now = means[active] * np.exp(-u[active, None] * weights)
        if not going.any():
            break
        active, now = active[going], now[going]
    return u, tilted


def log_tail(weights: Array, threshold: float, means: Array, upper: bool) -> Array:
    """ln P(T ≤ threshold) or, if `upper`, ln P(T ≥ threshold), as if T were continuous."""
    u, tilted = saddlepoint(weights, threshold, means)
    variance = tilted @ weights**2
    deviance = -2 * (u * threshold + np.vecdot(means, np.expm1(-u[:, None] * weights)))
    root = np.sqrt(np.maximum(deviance, TINY))
    # r = ∓√deviance, and r* = r + ln(q/r)/r with q = −u·√variance.
    ratio = np.maximum(np.abs(u) * np.sqrt(variance) / root, TINY)
    skewness = tilted @ weights**3 / variance**1.5
    correction = np.where(root > NEAR_MEAN, -np.sign(u) * np.log(ratio) / root, skewness / 6)
    r_star = np.clip(correction, -MAX_CORRECTION, MAX_CORRECTION) - np.sign(u) * root
    return np.asarray(special.log_ndtr(-r_star if upper else r_star))
