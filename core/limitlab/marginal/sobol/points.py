"""Scrambled Sobol points in independent replicates, whose scatter measures the error."""

from functools import lru_cache

import numpy as np
from scipy import special

from limitlab.arrays import Array

REPLICATES = 8
# Eight replicates know their own scatter only roughly: Student's t passes 4.5 as seldom as a
# normal variable passes 3.
SAFETY = 1.5
SEED = 20_120_704


def normal_points(dimensions: int, size: int) -> Array:
    """Standard normal points, `size` rows for each replicate in turn."""
    return (_kept if dimensions * size <= 100_000 else _draw)(dimensions, size)


def _draw(dimensions: int, size: int) -> Array:
    from scipy.stats import qmc  # slow to import, and counting models never need it

    seeds = np.random.default_rng(SEED).spawn(REPLICATES)
    cube = np.concatenate([qmc.Sobol(dimensions, rng=seed).random(size) for seed in seeds])
    points: Array = special.ndtri(cube + 2.0**-31)
    points.flags.writeable = False
    return points


_kept = lru_cache(maxsize=12)(_draw)


def log_means(log_terms: Array) -> Array:
    """ln of the mean of exp(`log_terms`) in each replicate."""
    return log_mean(log_terms.reshape(REPLICATES, -1))


def log_mean(log_terms: Array) -> Array:
    """ln of the mean of exp(`log_terms`) along the last axis."""
    top = np.maximum(log_terms.max(axis=-1), -1e300)
    with np.errstate(divide="ignore"):
        return np.asarray(top + np.log(np.exp(log_terms - top[..., None]).mean(axis=-1)))


def scatter(values: Array) -> float:
    """The error of the mean of one value from each replicate."""
    return float(SAFETY * values.std(ddof=1) / np.sqrt(REPLICATES))


def ratio_error(log_above: Array, log_below: Array) -> float:
    """The relative error of a ratio of two means, from their logarithms in each replicate."""
    return scatter(
        np.exp(log_above - log_mean(log_above)) - np.exp(log_below - log_mean(log_below))
    )
