"""Newton's method for the nuisance parameters at fixed μ, on many points at once.

At large counts the likelihood is a narrow, curved valley along which plain Newton steps creep.
So each channel's ratio y = n/mean is kept as a variable of its own, as in primal–dual methods.
With n = 0 the same y is the multiplier that keeps the mean from going below zero.
"""

from typing import NamedTuple

import numpy as np

from limitlab.arrays import Array, Mask
from limitlab.likelihood.likelihood import Data, Likelihood
from limitlab.model.responses import Exponential, Linear, Polynomial, Power

MAX_STEPS = 200
# In −ln L. The step that passes this test is still taken, which squares the error.
TOLERANCE = 1e-10


class Newton:
    """Finds the minimum nearest to each start."""

    def __init__(self, likelihood: Likelihood) -> None:
        self.likelihood = likelihood
        size = len(likelihood.mode)
        self.log_rate, is_factor = np.zeros(size), likelihood.is_poisson.copy()
        for k, _, response in likelihood.model.links:
            if isinstance(response, Exponential | Polynomial):
                sides = np.abs(np.log([response.up, response.down or 1.0]))
                self.log_rate[k] = max(self.log_rate[k], *sides)
            is_factor[k] |= isinstance(response, Linear | Power)
        self.is_factor = is_factor & np.isfinite(likelihood.low)
        self.origin = np.where(self.is_factor, likelihood.low, 0.0)
        self.bounded = bool(np.isfinite([likelihood.low, likelihood.high]).any())

    @np.errstate(all="ignore")  # A start that runs away ends as NaN, and is reported as failed.
    def minimise(self, mu: Array, data: Data, start: Array) -> tuple[Array, Array, Mask]:
        """The parameters, each channel's y, and whether each point converged."""
        likelihood = self.likelihood
        found, theta = np.array(start), start
        y = np.ones((len(mu), len(likelihood.counts)))
        ratios, converged = y.copy(), np.zeros(len(mu), dtype=bool)

        rows = np.arange(len(mu))
        strength = np.where(likelihood.columns.is_signal, mu[:, None], 1.0)
        spread = likelihood.spread(data) + np.zeros_like(theta)
        # A factor moves in ln(θ − origin + offset): in plain ln θ if a count keeps it above zero.
        counted = likelihood.is_poisson & (data.centres > 0) & (self.origin == 0)
        offset = np.where(counted, 1e-300, spread)
        radius, previous = np.full(len(mu), 1.5), np.zeros_like(theta)
        for _ in range(MAX_STEPS):
            unit, bend = spread, self.log_rate * 0
            if self.bounded:
                bend = self.is_factor / (np.abs(theta - self.origin) + offset)
                unit = np.where(offset < spread, theta / (spread * data.weights + 1e-300), spread)
            step, y_full, decrement = self._step(theta, y, strength, data, unit, bend)

            # A point's radius, in e-folds of a yield, halves whenever it turns back on itself.
            reach = step * (self.log_rate + bend + 1e-3 / np.maximum(spread, np.abs(theta)))
            back = (previous * (2 * reach + previous)).sum(axis=1) < 0
            radius = np.where(back, np.abs(previous).max(axis=1) / 2, np.minimum(2 * radius, 3.0))
            share = np.minimum(radius / (np.abs(reach).max(axis=1) + 1e-200), 1.0)[:, None]
            previous, step, y = reach * share, step * share, y + share * (y_full - y)
            if self.bounded:
                log_step = step * bend + 1e-200
                theta = theta + step * (np.expm1(log_step) / log_step)
                theta = np.minimum(np.maximum(theta, likelihood.low), likelihood.high)
            else:
                theta = theta + step

            done = ~(decrement >= TOLERANCE)
            if done.any():
                good = decrement < TOLERANCE
                finished = rows[good]
                found[finished], ratios[finished], converged[finished] = theta[good], y[good], True
                if done.all():
                    break
                data = data.rows(~done)
                rows, theta, y, strength, spread, offset, radius, previous = (
                    a[~done] for a in (rows, theta, y, strength, spread, offset, radius, previous)
                )
        return found, ratios, converged

    def _step(
        self, theta: Array, y: Array, strength: Array, data: Data, unit: Array, bend: Array
    ) -> tuple[Array, Array, Array]:
        """The full step, the y that goes with it, and how far from settled each point is."""
        likelihood, columns = self.likelihood, self.likelihood.columns
        expansion = columns.expand(theta, data.rates, strength)
        mean, jacobian = columns.to_channels(expansion.value), columns.jacobian(expansion)
        gradient, prior = likelihood.constraint_derivatives(theta, data)
        jacobian, gradient = jacobian * unit[:, None], gradient * unit

        def force(y: Array) -> Array:
            return np.asarray(gradient + ((1 - y)[:, None] @ jacobian)[:, 0])

        def solve(held: Mask | None) -> tuple[Array, Array, Array]:
            free = unit if held is None else unit * ~held
            moving = jacobian if held is None else jacobian * ~held[:, None]
            near = _project(data.counts, mean, y, moving)
            hessian = columns.curvature(expansion, 1 - near.y)
            diagonal = np.einsum("pkk->pk", hessian)
            if prior.ndim == 2:
                diagonal += prior
            else:
                hessian += prior
            hessian *= free[:, :, None] * free[:, None]
            if self.bounded:
                diagonal += force(near.y) * bend * free
            diagonal += 1e-9 if held is None else 1e-9 + held
            hessian += (moving * near.stiffness[:, :, None]).transpose(0, 2, 1) @ moving
            pull = force(near.y - near.stiffness * (mean - near.mean))
            pull = pull if held is None else pull * ~held
            step = _descend(hessian, pull)
            miss = mean + (moving @ step[:, :, None])[:, :, 0] - near.mean
            on_curve = data.counts / (near.mean + np.maximum(miss, 1e-200))
            y_next = np.maximum(near.y - near.stiffness * miss, on_curve)
            moved = np.abs(y_next - near.y)
            unsettled = np.minimum(moved * np.abs(miss), (moved / (near.y + 1e-30)) ** 2)
            decrement = np.abs((pull * step).sum(axis=1)) / (
                1 + 1e-9 * (gradient * gradient).sum(axis=1)
            )
            return step, y_next, decrement + 1e-3 * (unsettled * near.can_move).sum(axis=1)

        # +1 where a parameter is at its lower bound, −1 at its upper one.
        side = (
            1.0 * (theta <= likelihood.low) - (theta >= likelihood.high) if self.bounded else None
        )
        if side is None or not side.any():
            step, y_next, decrement = solve(None)
        else:
            held = (side != 0) & (side * force(y) >= 0)
            step, y_next, decrement = solve(held)
            while (outward := (side * step < 0) & ~held).any():
                held |= outward
                step, y_next, decrement = solve(held)
            inward = np.clip(-side * force(y_next) * held, 0, 1)
            decrement += (inward * inward).sum(axis=1)
        return (
            step * unit,
            np.minimum(y_next, 1e3 * (y + 1) + 1e30 * (decrement < TOLERANCE)[:, None]),
            decrement,
        )


class _Near(NamedTuple):
    mean: Array
    y: Array
    stiffness: Array
    can_move: Mask


def _project(n: Array, mean: Array, y: Array, jacobian: Array) -> _Near:
    """A nearby point on the curve mean·y = n, and −dy/d(mean) there.

    The more freely the parameters move the mean, the more y is trusted over it.
    """
    freedom = np.einsum("pck,pck->pc", jacobian, jacobian) + 1e-60
    a = mean - freedom * y
    larger = (np.abs(a) + np.sqrt(a * a + 4 * freedom * n)) / 2 + 1e-200
    y = np.where(a > 0, n / larger, larger / freedom)
    mean = np.where(a > 0, larger, freedom * n / larger)
    return _Near(mean, y, y / (mean + 1e-8 * freedom * y + 1e-200), freedom > 1e-50)


def _descend(hessian: Array, gradient: Array) -> Array:
    """The Newton step, turned downhill along any direction of negative curvature."""
    try:
        np.linalg.cholesky(hessian)
        return -np.linalg.solve(hessian, gradient[:, :, None])[:, :, 0]
    except np.linalg.LinAlgError:
        norm = 1 / np.sqrt(np.abs(np.einsum("pkk->pk", hessian)) + 1)
        values, vectors = np.linalg.eigh(np.nan_to_num(hessian * norm[:, :, None] * norm[:, None]))
        along = np.einsum("pkj,pk->pj", vectors, gradient * norm)
        along /= np.maximum(np.abs(values), 1e-15)
        return np.asarray(-norm * np.einsum("pkj,pj->pk", vectors, along))
