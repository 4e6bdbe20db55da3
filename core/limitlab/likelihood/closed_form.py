"""The fit that needs no iteration: a count whose background is counted elsewhere."""

import numpy as np
from numpy.typing import ArrayLike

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
        other = 2 * constant / np.maximum(root - linear, 1e-300)
        return np.asarray(np.where(linear >= 0, (linear + root) / (2 * k), other))

    with np.errstate(over="ignore"):
        return larger(total - ks, m * s), larger(total + ks, -n * s)
