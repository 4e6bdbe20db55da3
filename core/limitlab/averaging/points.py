"""Randomised quasi-Monte Carlo: scrambled Sobol points in independent replicates.

Each replicate gives an unbiased estimate of an integral, so their scatter measures the error.
The sequences and their scrambling are those of :class:`scipy.stats.qmc.Sobol`.
"""

import threading
from copy import deepcopy
from functools import lru_cache

import numpy as np
from scipy import special

from limitlab.numerics.arrays import Array

REPLICATES = 8
# Eight replicates know their own scatter only roughly: Student's t passes 4.5 as seldom as a
# normal variable passes 3.
SAFETY = 1.5
# Any fixed seed serves. It makes the same model give the same numbers.
SEED = 20_120_704
# A replicate holds at most 2**MAX_LEVEL points, whose coordinates are multiples of 2**-BITS.
MAX_LEVEL, BITS = 15, 30
# Points are kept for reuse if a replicate holds no more numbers than this: 6 MB for all eight.
MAX_KEPT = 100_000
# The rate of `heavier` is FIRST_RATE in the first coordinate, and falls as this power of its
# number, so that the weights' variance stays finite in any dimension. Found by trial.
FIRST_RATE, RATE_POWER = 0.35, 0.75
# Stands for ln 0 where −∞ would give NaN on subtraction.
LOG_ZERO = -1e300


def normal_points(dimensions: int, size: int) -> Array:
    """Standard normal points, `size` rows for each replicate in turn. `size` is a power of 2."""
    return _sequences(dimensions).first(size) if dimensions else np.empty((REPLICATES * size, 0))


class _Sequences:
    """One scrambled sequence for each replicate, with the points that it has given so far."""

    def __init__(self, dimensions: int) -> None:
        from scipy.stats import qmc  # Slow to import, and a model without nuisances never needs it.

        generators = np.random.default_rng(SEED).spawn(REPLICATES)
        self._engines = [qmc.Sobol(dimensions, bits=BITS, rng=each) for each in generators]
        self._kept, self._lock = np.empty((REPLICATES, 0, dimensions)), threading.Lock()

    def first(self, size: int) -> Array:
        """The first `size` points of each replicate in turn."""
        with self._lock:
            points = self._kept
            _, drawn, dimensions = points.shape
            if size > drawn:
                # Drawing moves an engine on, so copies draw the points that will not be kept.
                keep = size * dimensions <= MAX_KEPT
                engines = self._engines if keep else deepcopy(self._engines)
                points = np.empty((REPLICATES, size, dimensions))
                points[:, :drawn] = self._kept
                for rows, engine in zip(points, engines, strict=True):
                    if engine.num_generated != drawn:  # An earlier draw was interrupted.
                        engine.reset().random(drawn)
                    # Half a step keeps the points off 0.
                    special.ndtri(engine.random(size - drawn) + 0.5**BITS / 2, out=rows[drawn:])
                points.flags.writeable = False
                self._kept = points if keep else self._kept
        return points[:, :size].reshape(-1, dimensions)


# Scrambling costs more than drawing does.
_sequences = lru_cache(maxsize=8)(_Sequences)


def heavier(points: Array) -> tuple[Array, Array]:
    """The points with heavier tails, most in the first coordinates, and ln of the map's slope.

    Weights then vanish far out instead of growing, which also makes the integrand smoother.
    """
    rates = FIRST_RATE / (1 + np.arange(points.shape[1]) / 2) ** RATE_POWER
    grown = np.sinh(rates * points)
    return grown / rates, np.log1p(grown * grown).sum(axis=1) / 2


def log_means(log_terms: Array) -> Array:
    """ln of the mean of exp(`log_terms`) in each replicate."""
    return log_mean(log_terms.reshape(REPLICATES, -1))


def log_mean(log_terms: Array) -> Array:
    """ln of the mean of exp(`log_terms`) along the last axis."""
    top = np.maximum(log_terms.max(axis=-1), LOG_ZERO)
    with np.errstate(divide="ignore"):
        return np.asarray(top + np.log(np.exp(log_terms - top[..., None]).mean(axis=-1)))


def scatter(values: Array) -> float:
    """The error of the mean of one value from each replicate."""
    return float(SAFETY * values.std(ddof=1) / np.sqrt(REPLICATES))


def ratio_error(log_above: Array, log_below: Array) -> float:
    """The relative error of a ratio of two means, from their logarithms in each replicate.

    This is the jackknife, which is not misled when one replicate outweighs the rest in both means.
    """
    others = np.where(np.eye(REPLICATES, dtype=bool), -np.inf, 0.0)
    return (REPLICATES - 1) * scatter(log_mean(log_above + others) - log_mean(log_below + others))
