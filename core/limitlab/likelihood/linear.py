"""The linear system of one Newton step: H·step = −gradient, for many points at once.

H = diagonal + other + Jᵀ·stiffness·J, where J has one row per channel.
"""

from collections.abc import Callable

import numpy as np

from limitlab.numerics.arrays import Array


def dot(a: Array, b: Array) -> Array:
    """The scalar product along the last axis."""
    return np.vecdot(a, b)  # type: ignore[no-any-return]


def solve_dense(hessian: Array, gradient: Array) -> Array:
    """The Newton step, turned downhill along any direction of negative curvature."""
    if gradient.shape[1] == 1:
        return -gradient / np.abs(hessian[:, 0])
    try:
        np.linalg.cholesky(hessian)
        return np.asarray(-np.linalg.solve(hessian, gradient[:, :, None])[:, :, 0])
    except np.linalg.LinAlgError:
        norm = 1 / np.sqrt(np.abs(hessian.diagonal(0, 1, 2)) + 1)
        values, vectors = np.linalg.eigh(np.nan_to_num(hessian * norm[:, :, None] * norm[:, None]))
        along = np.vecmat(gradient * norm, vectors) / np.maximum(np.abs(values), 1e-15)
        return np.asarray(-norm * np.matvec(vectors, along))


def solve_iteratively(
    times: Callable[[Array], Array],
    diagonal: Array,
    jacobian: Array,
    stiffness: Array,
    gradient: Array,
) -> Array:
    """The same by conjugate gradients, which never form H. `times` multiplies by all but Jᵀ·J.

    The preconditioner is H without its `other` part, inverted in the space of channels.
    """
    rows = jacobian * np.sqrt(stiffness)[:, :, None]
    scaled = rows / diagonal[:, None]
    inner = np.clip(np.nan_to_num(scaled @ rows.mT), -1e100, 1e100)
    # The slight excess on the diagonal keeps a point that has run far away from making it singular.
    inner = np.linalg.inv(
        inner + np.eye(rows.shape[1]) * (1 + 1e-13 * np.abs(inner).sum(axis=2))[:, None]
    )

    def precondition(r: Array) -> Array:
        return np.asarray(r / diagonal - (scaled.mT @ (inner @ (scaled @ r[:, :, None])))[:, :, 0])

    step, residual = np.zeros_like(gradient), -gradient
    direction = precondition(residual)
    size = first = dot(residual, direction)
    going = size > 0
    for count in range(100):
        image = times(direction) + (rows.mT @ (rows @ direction[:, :, None]))[:, :, 0]
        curvature = dot(direction, image)
        # On negative curvature a point keeps the descent found so far.
        length = going * np.where(curvature > 0, size / np.abs(curvature + 1e-300), count == 0)
        step = step + length[:, None] * direction
        residual = residual - length[:, None] * image
        preconditioned, last = precondition(residual), size
        size = dot(residual, preconditioned)
        if not (going := going & (curvature > 0) & (size > 1e-6 * first)).any():
            break
        direction = preconditioned + np.where(going, size / last, 0.0)[:, None] * direction
    return step
