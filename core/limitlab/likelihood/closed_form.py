"""The fits that need no iteration: with no nuisance parameter, or with only a control region."""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from limitlab.likelihood.likelihood import Data, Likelihood
from limitlab.likelihood.problem import TINY, Fit
from limitlab.model.responses import Power
from limitlab.numerics import poisson
from limitlab.numerics.arrays import Array


def b_profiled(n: ArrayLike, m: ArrayLike, tau: ArrayLike, s: ArrayLike) -> tuple[Array, Array]:
    """b̂̂(s), the larger root of (1 + τ)·b² + ((1 + τ)·s − n − m)·b − m·s, and s + b̂̂.

    Each comes from the form of the root that does not cancel, for either sign of s.
    """
    n, m, s = (np.asarray(x, dtype=float) for x in (n, m, s))
    k = np.add(1.0, tau)
    ks, total = k * s, n + m
    root = np.sqrt((total - np.abs(ks)) ** 2 + 4 * np.abs(ks) * np.where(s < 0, n, m))

    def larger(linear: Array, constant: Array) -> Array:
        other = 2 * constant / np.maximum(root - linear, TINY)
        return np.asarray(np.where(linear >= 0, (linear + root) / (2 * k), other))

    with np.errstate(over="ignore"):
        return larger(total - ks, m * s), larger(total + ks, -n * s)


def fit(likelihood: Likelihood, mu: Array, data: Data) -> Fit | None:
    """The fit at each μ, or None if this likelihood has no closed form."""
    if not len(likelihood.mode) or not len(mu):
        return _at_peak(likelihood, mu, data)
    if not _is_control_region(likelihood):
        return None
    signal, unit = likelihood.totals(np.ones((1, 1)), data)
    if unit.min() < TINY:
        return _at_peak(likelihood, mu, data)
    n, m, tau = data.counts, data.centres * data.weights, data.weights / unit
    b, mean = b_profiled(n, m, tau, s := mu[:, None] * signal)
    deviance = poisson.deviance(n, mean) + poisson.deviance(m, tau * b)
    # Where the mean is held at zero, the control region's term sets the slope.
    y = np.where(mean > 0, n / (mean + TINY), (s < 0) * (1 + tau - m / (b + TINY)))
    return Fit(mu, b / unit, y, deviance[:, 0], (2 * (1 - y) * signal)[:, 0], 0 * b)


def _at_peak(likelihood: Likelihood, mu: Array, data: Data) -> Fit:
    theta = likelihood.peak(data) + np.zeros((len(mu), 1))
    signal, background = likelihood.totals(theta, data)
    mean = mu[:, None] * signal + background
    y, deviance = data.counts / np.maximum(mean, TINY), poisson.deviance(data.counts, mean)
    return Fit(mu, theta, y, deviance.sum(axis=1), 2 * np.vecdot(1 - y, signal), 0 * theta)


@lru_cache(maxsize=4)
def _is_control_region(likelihood: Likelihood) -> bool:
    """Whether one bin's whole background is one unbounded, counted parameter."""
    arrays = likelihood.arrays
    if len(likelihood.mode) != 1 or len(arrays.counts) != 1 or list(arrays.effects) != [Power]:
        return False
    effects = arrays.effects[Power]
    is_plain = np.array_equal(
        np.sort(effects.column[effects.up == 1]), (~arrays.is_signal).nonzero()[0]
    )
    is_unbounded = arrays.low[0] == 0 and arrays.high[0] == np.inf
    return bool(likelihood.is_poisson[0] and is_unbounded and is_plain and (effects.up == 1).all())
