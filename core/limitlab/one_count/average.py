"""Averages over a prior of a function that may fall far more steeply than the prior does.

The trapezoid rule does for most rows. Where the function has a step too fine for it, composite
Gauss–Legendre rules take over, on panels that follow both the prior and the function.
"""

from collections.abc import Callable

import numpy as np

from limitlab.numerics.arrays import Array, Index
from limitlab.one_count.peaks import Peak
from limitlab.one_count.trapezoid import is_resolved, trapezoid

# Takes u, with a row of points for each integral named, and gives one or more functions' logs.
Integrand = Callable[[Array, Index], list[Array]]

# The trapezoid rule has this many nodes per √depth, which is 2.5 for each standard deviation of
# a normal prior. Rows with a finer function get two nodes across its step, up to MAX_NODES in all.
NODES_PER_ROOT_DEPTH, MAX_NODES = 7, 110
# The Fourier term allowed in a smooth integrand, whose error is its square, and in one with a step
# finer than the nodes, whose error is as large as the term.
SMOOTH_TOLERANCE, STEP_TOLERANCE = 1e-4, 1e-8
# Eight Gauss nodes integrate a peak to 10⁻⁹ between these drops, and then between every DROP_STEP.
_GAUSS, _WEIGHTS = np.polynomial.legendre.leggauss(8)
FIRST_DROPS, DROP_STEP = (0.5, 2.5), 7
# A prior with a long tail in u also needs edges where f itself stops mattering: this far from its
# centre.
SHOULDERS = np.array([-16.0, -8.0, -4.0, -2.0, -1.0, 0.0, 1.0, 2.0])


def panel_drops(depth: float) -> Array:
    """The drops at which a peak's Gauss panels end, down to `depth`."""
    later = np.linspace(DROP_STEP, depth, int(depth / DROP_STEP) + 1)
    return np.concatenate([FIRST_DROPS, later])[None]


def average(
    prior: Peak, integrand: Integrand, edges: Callable[[Index], Array], counts: Array, depth: float
) -> list[Array]:
    """∫ prior·exp(function) du for each row of the prior, down to `depth` e-folds below its peak.

    The functions are Poisson terms or tails at `counts`, so they are smooth over 1/√count in u.
    `edges(rows)` gives the values of u between which a Gauss rule suits them.
    """
    low, high = prior.window(np.full((1, 1), depth))
    needed = 2 * (high - low)[:, 0] * np.sqrt(counts + 1)
    finest = needed.max(initial=0, where=needed < MAX_NODES)
    size = int(max(NODES_PER_ROOT_DEPTH * np.sqrt(depth), finest))
    nodes, matrix = trapezoid(size)
    u, rows = low + (high - low) * nodes, np.arange(len(low))
    log_prior = prior.log(u)
    sums = [np.exp(log_prior + log) @ matrix for log in integrand(u, rows)]
    results = [total[:, 0] * ((high - low)[:, 0] / (size - 1)) for total in sums]
    allowed = np.where(needed < size + 1, SMOOTH_TOLERANCE, STEP_TOLERANCE)
    hard = ~np.all([is_resolved(total, allowed) for total in sums], axis=0)
    if not hard.any():
        return results

    rows, prior = rows[hard], prior.take(hard)
    cuts = np.hstack([*prior.window(panel_drops(depth)), prior.centre + SHOULDERS, edges(rows)])
    cuts = np.sort(np.minimum(np.maximum(cuts, low[hard]), high[hard]), axis=1)
    width = np.diff(cuts)
    owner, panel = np.nonzero(width)
    half = width[owner, panel] / 2
    u = cuts[owner, panel, None] + half[:, None] * (_GAUSS + 1)
    log_prior = prior.take(owner).log(u)
    for result, log in zip(results, integrand(u, rows[owner]), strict=True):
        result[hard] = np.bincount(owner, np.exp(log_prior + log) @ _WEIGHTS * half, len(rows))
    return results
