"""Averages over a prior of a function that may fall far more steeply than the prior does."""

from collections.abc import Callable

import numpy as np

from limitlab.numerics.arrays import Array, Index
from limitlab.one_count.overlap import Peak, is_resolved, trapezoid

# Takes u, with a row of points for each integral named, and gives one or more functions' logs.
Integrand = Callable[[Array, Index], list[Array]]

_GAUSS, _WEIGHTS = np.polynomial.legendre.leggauss(8)
# Long tails in u need edges where f itself stops mattering.
_SHOULDERS = np.array([-16.0, -8.0, -4.0, -2.0, -1.0, 0.0, 1.0, 2.0])


def ladder(depth: float) -> Array:
    """Drops, down to `depth`, between which eight Gauss nodes integrate a peak to 10⁻⁹."""
    return np.concatenate([[0.5, 2.5], np.linspace(7, depth, int(depth / 7) + 1)])[None]


def average(
    prior: Peak, integrand: Integrand, edges: Callable[[Index], Array], counts: Array, depth: float
) -> list[Array]:
    """∫ prior·exp(function) du for each row of the prior, down to `depth` e-folds below its peak.

    The functions are Poisson terms or tails at `counts`, so they are smooth over 1/√count in u.
    One trapezoid rule does for most rows. The rest get Gauss rules between the prior's edges and
    the function's own, which `edges(rows)` gives.
    """
    low, high = prior.window(np.full((1, 1), depth))
    needed = 2 * (high - low)[:, 0] * np.sqrt(counts + 1)
    size = int(max(7 * np.sqrt(depth), needed.max(initial=0, where=needed < 110)))
    nodes, matrix = trapezoid(size)
    u, rows = low + (high - low) * nodes, np.arange(len(low))
    log_prior = prior.log(u)
    sums = [np.exp(log_prior + log) @ matrix for log in integrand(u, rows)]
    results = [total[:, 0] * ((high - low)[:, 0] / (size - 1)) for total in sums]
    # A step finer than the nodes leaves an error as large as its Fourier term, not its square.
    allowed = np.where(needed < size + 1, 1e-4, 1e-8)
    hard = ~np.all([is_resolved(total, allowed) for total in sums], axis=0)
    if not hard.any():
        return results

    rows, prior = rows[hard], prior.take(hard)
    cuts = np.hstack([*prior.window(ladder(depth)), prior.centre + _SHOULDERS, edges(rows)])
    cuts = np.sort(np.minimum(np.maximum(cuts, low[hard]), high[hard]), axis=1)
    width = np.diff(cuts)
    owner, panel = np.nonzero(width)
    half = width[owner, panel] / 2
    u = cuts[owner, panel, None] + half[:, None] * (_GAUSS + 1)
    log_prior = prior.take(owner).log(u)
    for result, log in zip(results, integrand(u, rows[owner]), strict=True):
        result[hard] = np.bincount(owner, np.exp(log_prior + log) @ _WEIGHTS * half, len(rows))
    return results
