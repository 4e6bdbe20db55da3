"""The Poisson distribution in logarithms, accurate from 0 to 10¹² counts. Counts may be real."""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from limitlab.numerics.arrays import Array

# Added to a count of 0 and to its mean. Its square is still a float.
PADDING = 1e-150
# From this count on, two terms of Stirling's series are good to 10⁻¹³.
STIRLING = 100.0
# SciPy's incomplete gamma functions underflow, and at large counts lose digits beyond 4.5σ on the
# low side. A tail is integrated here if it lies beyond FAR_SIGMAS for a count above LARGE, beyond
# FAR_EVENTS for a smaller one, or at a mean below FAR_SHARE of the count.
LARGE, FAR_SIGMAS, FAR_EVENTS, FAR_SHARE = 200, 4, 400, 0.05
# Such a tail is nearly exponential, and a Gauss–Laguerre rule of this many nodes suits it.
LAGUERRE_NODES = 16


def deviance(n: ArrayLike, mean: ArrayLike) -> Array:
    """−2 ln [Poisson(n | mean) / Poisson(n | n)], infinite for a mean that cannot give n.

    >>> deviance([0, 3, 3], [1.5, 3, 0]).round(12)
    array([ 3.,  0., inf])
    """
    # Both terms use the same rounded ratio, so that their errors cancel near the fit.
    pad = np.less(n, PADDING) * PADDING
    count = np.add(pad, n)
    ratio = np.maximum(np.add(pad, mean) / count, 0.0)
    with np.errstate(divide="ignore"):
        return np.asarray(2 * count * (ratio - 1 - np.log(ratio)))


def log_peak(n: ArrayLike) -> Array:
    """ln Poisson(n | n), from Stirling's series where the direct form cancels."""
    n = np.asarray(n, dtype=float)
    large = np.maximum(n, STIRLING)
    series = -0.5 * np.log(2 * np.pi * large) - (1 - 1 / (30 * large**2)) / (12 * large)
    direct: Array = special.xlogy(n, n) - n - special.gammaln(n + 1)
    return np.asarray(np.where(n < STIRLING, direct, series))


def log_pmf(n: ArrayLike, mean: ArrayLike) -> Array:
    """ln Poisson(n | mean)."""
    return log_peak(n) - deviance(n, mean) / 2


def log_cdf(n: ArrayLike, mean: ArrayLike) -> Array:
    """ln P(N ≤ n), the regularised upper incomplete gamma function at n + 1."""
    return _log_tail(n, mean, at_most=True)


def log_sf(n: ArrayLike, mean: ArrayLike) -> Array:
    """ln P(N > n), for n > −1."""
    return _log_tail(n, mean, at_most=False)


def _log_tail(n: ArrayLike, mean: ArrayLike, *, at_most: bool) -> Array:
    shape, x = np.broadcast_arrays(np.add(n, 1.0), np.asarray(mean, dtype=float))
    reach = np.where(shape > LARGE, FAR_SIGMAS * np.sqrt(shape), FAR_EVENTS)
    far = ((np.abs(x - shape) > reach) | (x < FAR_SHARE * shape)) & (x > 0)
    direct = special.gammaincc if at_most else special.gammainc
    with np.errstate(divide="ignore"):
        result = np.asarray(np.log(direct(np.where(far, 1.0, shape), x)))
    if far.any():
        shape, x = shape[far], x[far]
        small = _log_small_tail(shape, x)
        result[far] = np.where((x > shape) == at_most, small, np.log1p(-np.exp(small)))
    return result


@cache
def _laguerre() -> tuple[Array, Array]:
    return np.polynomial.laguerre.laggauss(LAGUERRE_NODES)


def _log_small_tail(shape: Array, x: Array) -> Array:
    """The gamma distribution's mass beyond x, integrated in ln x against its exponential decay."""
    nodes, weights = _laguerre()
    step = nodes / (x - shape)[:, None]
    integral = np.exp(x[:, None] * (step - np.expm1(step))) @ weights
    return np.asarray(log_pmf(shape, x) + np.log(shape * integral / np.abs(x - shape)))
