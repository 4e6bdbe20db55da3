"""Scrambled Sobol points in independent replicates, whose scatter measures the error."""

from functools import lru_cache, reduce
from operator import xor

import numpy as np
from scipy import special

from limitlab.numerics.arrays import Array, Index

REPLICATES = 8
# Eight replicates know their own scatter only roughly: Student's t passes 4.5 as seldom as a
# normal variable passes 3.
SAFETY = 1.5
SEED, BITS, MAX_LEVEL = 20_120_704, 30, 15
# Primitive polynomials and first direction numbers for coordinates 2 to 19, from Joe and Kuo,
# SIAM J. Sci. Comput. 30 (2008) 2635. SciPy has them too, behind an import that takes longer
# than most limits.
JOE_KUO = (
    (3, 1),
    (7, 1, 3),
    (11, 1, 3, 1),
    (13, 1, 1, 1),
    (19, 1, 1, 3, 3),
    (25, 1, 3, 5, 13),
    (37, 1, 1, 5, 5, 17),
    (41, 1, 1, 5, 5, 5),
    (47, 1, 1, 7, 11, 19),
    (55, 1, 1, 5, 1, 1),
    (59, 1, 1, 1, 3, 11),
    (61, 1, 3, 5, 5, 31),
    (67, 1, 3, 3, 9, 7, 49),
    (91, 1, 1, 1, 15, 21, 21),
    (97, 1, 3, 1, 13, 27, 49),
    (103, 1, 1, 1, 15, 7, 5),
    (109, 1, 3, 1, 15, 13, 25),
    (115, 1, 1, 5, 5, 19, 61),
)


def normal_points(dimensions: int, size: int) -> Array:
    """Standard normal points, `size` rows for each replicate in turn."""
    return (_kept if dimensions * size <= 100_000 else _draw)(dimensions, size)


def directions(dimensions: int) -> Index:
    """Direction numbers, by coordinate and level. Those beyond the table are random."""
    levels = np.arange(MAX_LEVEL)
    numbers = np.random.default_rng(SEED).integers(2**levels, size=(dimensions, MAX_LEVEL)) * 2 + 1
    numbers[0] = 1
    for row, (polynomial, *m) in zip(numbers[1:], JOE_KUO, strict=False):
        degree = len(m)
        taps = [lag for lag in range(1, degree + 1) if polynomial >> (degree - lag) & 1]
        while len(m) < MAX_LEVEL:
            m.append(reduce(xor, (m[-lag] << lag for lag in taps), m[-degree]))
        row[:] = m
    return numbers << (BITS - 1 - levels)


def _draw(dimensions: int, size: int) -> Array:
    """Matoušek's linear scramble: each bit also flips a random set of the bits below it."""
    bits = 1 << (BITS - 1 - np.arange(MAX_LEVEL))
    shape = REPLICATES, dimensions, MAX_LEVEL + 1
    random = np.random.default_rng(SEED + 1).integers(2**BITS, size=shape)
    cube, flips = random[:, None, :, -1], bits | random[:, :, :-1] % bits
    for direction in directions(dimensions).T[: size.bit_length() - 1]:
        scrambled = np.bitwise_xor.reduce(flips * (direction[:, None] & bits > 0), axis=2)
        cube = np.concatenate([cube, cube ^ scrambled[:, None]], axis=1)
    points: Array = special.ndtri((cube.reshape(-1, dimensions) + 0.5) / 2**BITS)
    points.flags.writeable = False
    return points


_kept = lru_cache(maxsize=12)(_draw)


def heavier(points: Array) -> tuple[Array, Array]:
    """The points with heavier tails, most in the first coordinates, and ln of the map's slope.

    Weights then vanish far out instead of growing, which also makes the integrand smoother.
    """
    rates = 0.35 / (1 + np.arange(points.shape[1]) / 2) ** 0.75
    grown = np.sinh(rates * points)
    return grown / rates, np.log1p(grown * grown).sum(axis=1) / 2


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
