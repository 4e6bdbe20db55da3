"""Random starts, for a lower minimum that needs several parameters to move together.

Only small models get them. In a large one they cost many fits, and were found to gain little.
"""

import numpy as np

from limitlab.likelihood.starts.minimum import Minimum, Starts
from limitlab.numerics.arrays import Index

# The most starts for a fit, the fewest that are of any use, and how many derivatives they may hold
# between them. That keeps their cost near that of the fit itself.
MOST, FEWEST, BUDGET = 24, 8, 9000
# An unconstrained factor that ends this far from its start is doing another yield's job.
ASTRAY = 2.5
# The starts' least spread: in standard deviations, or in e-folds of an unconstrained factor.
SPREAD = 1.25


def scattered(minimum: Minimum, doubtful: Index) -> Starts:
    """Starts with the uneven and the unconstrained parameters drawn anew, from a fixed seed.

    They are for the `doubtful` rows and those with a factor astray, or for all rows if the model
    has a factor steep enough to turn negative.
    """
    likelihood, fits = minimum.problem.likelihood, minimum.fits
    basis, k = likelihood.columns.basis, likelihood.columns.basis.uneven
    size = len(likelihood.arrays.rates) * likelihood.blocks.width
    count = min(MOST, BUDGET // size, FEWEST * len(k))
    wanted = np.full(len(fits.mu), len(basis.steep) > 0)
    wanted[doubtful] = True
    if (is_free := (likelihood.data.weights[0] == 0) & (likelihood.low >= 0)).any():
        ratio = fits.theta[:, is_free] / likelihood.start(likelihood.data)[:, is_free]
        wanted |= ((ratio > ASTRAY) | (ratio < 1 / ASTRAY)).any(axis=1)
    if count < FEWEST or not wanted.any():
        return doubtful[:0], fits.theta[:0]

    rows = np.flatnonzero(wanted).repeat(count)
    data = minimum.problem.data.rows(rows)
    theta = likelihood.start(data) + np.zeros((len(rows), 1))
    draws = np.resize(np.random.default_rng(0).normal(size=(count, theta.shape[1])), theta.shape)
    # A poor fit has pulls to match.
    pull = np.maximum(np.sqrt(np.nan_to_num(fits.deviance[rows, None], posinf=0) / len(k)), SPREAD)
    theta[:, k] += (likelihood.spread(data) * pull * draws)[:, k]
    theta[:, is_free] *= np.exp(SPREAD * draws[:, is_free])
    return rows, np.clip(theta, likelihood.low, likelihood.high)
