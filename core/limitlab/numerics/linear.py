"""Linear algebra on many points at once, one to a row."""

from collections.abc import Callable

import numpy as np

from limitlab.numerics.arrays import Array, Index

LinearMap = Callable[[Array], Array]

# Found by trial: a dense product is the quicker for a matrix of up to this many entries, or for
# one with more than this share of them filled.
ALWAYS_DENSE, DENSE_SHARE = 20_000, 0.04
# A larger matrix than this is dense only where that takes hardly more memory.
LARGEST_DENSE = 2_000_000
# Found by trial: with more rows than this, it pays to pick out the matrices that need eigenvalues.
ONE_AT_A_TIME = 16
# An entry of a matrix whose eigenvalues are wanted is cut to this, so that none overflows.
HUGE = 1e100


def multiplying(rows: Index, columns: Index, entries: Array, shape: tuple[int, int]) -> LinearMap:
    """A function that multiplies each row by the matrix with these entries. Repeats add up."""
    size = shape[0] * shape[1]
    if size <= max(ALWAYS_DENSE, min(len(entries) / DENSE_SHARE, LARGEST_DENSE), 2 * len(entries)):
        dense = np.bincount(rows * shape[1] + columns, entries, size).reshape(shape)
        return lambda values: values @ dense
    from scipy import sparse  # Only large models pay for the import.

    # SciPy keeps the type of the indices that it is given, and short ones save a quarter.
    index = np.int32 if max(*shape, len(entries)) < 2**31 else np.int64
    matrix = sparse.csr_array((entries, (columns.astype(index), rows.astype(index))), shape[::-1])
    return lambda values: (matrix @ values.T).T


def summing(index: Index, size: int) -> LinearMap:
    """A function that adds entry i of each row into entry index[i] of a row of `size`."""
    return multiplying(np.arange(len(index)), index, np.ones(len(index)), (len(index), size))


def solve_downhill(hessian: Array, right: Array) -> Array:
    """H⁻¹·right for each symmetric H, with any negative eigenvalue of H made positive.

    A Newton step found in this way always leads downhill (Nocedal and Wright, Numerical
    Optimization, 2nd ed., §3.4).
    """
    if hessian.shape[-1] <= 1:
        return right / np.abs(hessian) if hessian.size else right
    # SciPy's Cholesky solver would save a factorisation, but its threads and NumPy's compete.
    try:
        np.linalg.cholesky(hessian)  # which fails unless every H is positive definite
        return np.asarray(np.linalg.solve(hessian, right))
    except np.linalg.LinAlgError:
        if hessian.ndim > 2 and hessian.shape[-1] > ONE_AT_A_TIME:
            return np.array([solve_downhill(*each) for each in zip(hessian, right, strict=True)])
        return _solve_by_eigenvalues(hessian, right)


def _solve_by_eigenvalues(hessian: Array, right: Array) -> Array:
    # Eigenvalues are accurate only in proportion to the largest, so the diagonal is evened out.
    scale = (np.abs(hessian.diagonal(0, -2, -1))[..., None] + np.finfo(float).tiny) ** -0.5
    values, vectors = np.linalg.eigh(np.nan_to_num(scale * hessian * scale.mT).clip(-HUGE, HUGE))
    values = np.maximum(np.abs(values), np.finfo(float).eps)[..., None]
    return np.asarray(scale * (vectors @ (vectors.mT @ (scale * right) / values)))


def solve_ridge(slopes: Array, right: Array) -> Array:
    """(1 + A·Aᵀ)⁻¹·right for each matrix A of `slopes`, through the smaller of its two sides.

    This is what is left of residuals after a least-squares fit by parameters of unit variance.
    """
    rows, columns = slopes.shape[-2:]
    gram = slopes @ slopes.mT if rows <= columns else slopes.mT @ slopes
    # The excess over 1 keeps the matrix regular where A dwarfs it.
    gram += np.eye(gram.shape[-1]) * (1 + gram * (100 * np.finfo(float).eps))
    if rows <= columns:
        return np.asarray(np.linalg.solve(gram, right))
    return np.asarray(right - slopes @ np.linalg.solve(gram, slopes.mT @ right))
