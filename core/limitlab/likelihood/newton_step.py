"""One Newton step for the nuisance parameters at fixed μ, on many points at once.

At large counts the likelihood is a narrow, curved valley along which plain Newton steps creep.
So each channel's ratio y = n/mean is kept as a variable of its own, as in primal–dual methods.
With n = 0 the same y is the multiplier that keeps the mean from going below zero.
"""

from typing import NamedTuple

import numpy as np

from limitlab.likelihood.likelihood import Data, Likelihood
from limitlab.likelihood.linear import dot, solve_dense, solve_iteratively
from limitlab.numerics.arrays import Array, Mask

# With more parameters than this, forming and factorising the Hessian is the slower way.
MAX_DENSE = 120


class Step(NamedTuple):
    """The full step, the y that goes with it, and the gain in −ln L that is still to be had."""

    theta: Array
    y: Array
    gain: Array


class Local:
    """The problem around the current points, with each parameter measured in its `unit`.

    `rate` is roughly the most that ln(yield) changes per θ. `bend` is 1/θ for a parameter that
    moves in ln θ, and None if none does.
    """

    def __init__(
        self,
        likelihood: Likelihood,
        data: Data,
        strength: Array,
        theta: Array,
        unit: Array,
        rate: Array,
        bend: Array | None,
    ) -> None:
        self.columns, self.counts = likelihood.columns, data.counts
        self.expansion = self.columns.expand(theta, data.rates, strength)
        self.mean = self.columns.to_channels(self.expansion.value)
        if not data.counts.all() and self.columns.shifts is None:
            # A mean that cannot go negative needs no multiplier: put it far from zero, so y = 0.
            safe = (data.counts == 0) & (strength.min(axis=1, keepdims=True) >= 0)
            self.mean = self.mean + 1e100 * safe
        jacobian = self.columns.jacobian(self.expansion)
        if bend is not None:
            # Near its zero, a factor's spread may be worth far more events than the channel has.
            events = self.columns.to_channels(np.abs(self.expansion.value)) + data.counts + 1
            unit = np.minimum(unit, 10 / (np.abs(jacobian) / events[:, :, None]).max(axis=1))
        self.theta, self.unit, self.rate, self.bend = theta, unit, rate * unit, bend
        self.jacobian = jacobian * unit[:, None]
        gradient, self.prior = likelihood.constraint_derivatives(theta, data)
        self.gradient = gradient * unit

    def force(self, y: Array) -> Array:
        """The gradient of −ln L, given each channel's y."""
        return np.asarray(self.gradient + np.vecmat(1 - y, self.jacobian))

    def step(self, y: Array, held: Mask | None = None) -> Step:
        """The step that leaves the `held` parameters where they are."""
        unit, jacobian = self.unit, self.jacobian
        if held is not None:
            unit, jacobian = unit * ~held, jacobian * ~held[:, None]

        # Go to a nearby point on the curve mean·y = n. The more freely the parameters move the
        # mean, the more y is trusted over it.
        give = 1 / (1 + np.abs(np.vecmat(1 - y, jacobian)) * self.rate)
        n, freedom = self.counts, np.matvec(jacobian * jacobian, give) + 1e-60
        a, product = self.mean - freedom * y, freedom * n
        larger = 0.5 * (np.abs(a) + np.sqrt(a * a + 4 * product)) + 1e-200
        positive, smaller = a > 0, product / larger
        mean, scaled_y = np.where(positive, larger, smaller), np.where(positive, smaller, larger)
        y, miss = scaled_y / freedom, self.mean - mean
        stiffness = y / (mean + 1e-8 * scaled_y)

        force = self.force(y)
        pull = force + np.vecmat(stiffness * miss, jacobian)
        extra = 1e-9 if self.bend is None else 1e-9 + force * self.bend * unit
        if held is not None:
            pull, extra = np.where(held, 0.0, pull), np.add(extra, held)
        step = self._solve(1 - y, unit, extra, jacobian, stiffness, pull)

        # A mean that is far off may be cheap to mend, but one linear step will not mend it exactly.
        before, miss = miss, miss + np.matvec(jacobian, step)
        far_off = 1e-5 * dot(before * before + miss * miss, (freedom > 1e-50) / (mean + 1))
        y_next = np.maximum(y - stiffness * miss, n / (mean + np.maximum(miss, 1e-200)) - (n == 0))
        moved = np.abs(y_next - y)
        unsettled = np.minimum(moved * np.abs(miss), (moved / (y + 1e-30)) ** 2)
        gain = np.abs(dot(pull, step)) / (
            1 + np.minimum(1e-9 * dot(self.gradient, self.gradient), 1e5)
        )
        # A negative y says that a mean which is being held at zero wants to leave it.
        gain += far_off + 0.1 * (np.minimum(y_next, 0) ** 2 + unsettled * (freedom > 1e-50)).sum(
            axis=1
        )
        if self.bend is not None:
            # Near a linear factor's zero, the last digit of θ limits how well a mean can be set.
            grain = np.matvec(np.abs(jacobian), np.abs(1e-14 * self.theta / self.unit))
            gain -= np.minimum(dot(np.minimum(stiffness, 2 / n), grain * grain), 1e-6)
        return Step(step * unit, y_next, gain)

    def step_at_bounds(self, y: Array, side: Array) -> Step:
        """The step when `side` is +1 for parameters at their lower bound and −1 at their upper."""
        held = (side != 0) & (side * self.force(y) >= 0)
        step = self.step(y, held)
        while (outward := side * step.theta < 0).any():
            held |= outward
            step = self.step(y, held)
        inward = np.clip(-side * self.force(step.y) * held, 0, 1)
        return step._replace(gain=step.gain + dot(inward, inward))

    def _solve(
        self,
        weights: Array,
        unit: Array,
        extra: Array | float,
        jacobian: Array,
        stiffness: Array,
        pull: Array,
    ) -> Array:
        prior, size = self.prior, pull.shape[1]
        if size > MAX_DENSE:
            curvature = self.columns.curvature_operator(self.expansion, weights)

            def times(v: Array) -> Array:
                x = unit * v
                bent = curvature(x) + (prior * x if prior.ndim == 2 else np.matvec(prior, x))
                return np.asarray(unit * bent + extra * v)

            diagonal = unit * unit * (prior if prior.ndim == 2 else prior.diagonal(0, 1, 2)) + extra
            return solve_iteratively(times, np.maximum(diagonal, 0.3), jacobian, stiffness, pull)

        hessian = self.columns.curvature(self.expansion, weights)
        diagonal = hessian.reshape(len(pull), -1)[:, :: size + 1]
        if prior.ndim == 2:
            diagonal += prior
        else:
            hessian += prior
        hessian *= unit[:, :, None] * unit[:, None]
        diagonal += extra
        hessian += (jacobian * stiffness[:, :, None]).mT @ jacobian
        return solve_dense(hessian, pull)
