"""One Newton step, from a quadratic model of −ln L around each point. docs/fitting.md derives it.

At large counts the minimum lies in a narrow, curved valley. Just off its floor, n/mean is far from
its final value, and a Hessian that used it would make the steps creep. So, as in primal–dual
methods, each bin's y = n/mean is a variable of its own (Nocedal and Wright, Numerical
Optimization, 2nd ed., §19.3). For an empty bin the same y is the Lagrange multiplier that keeps
the mean from going below zero.
"""

import numpy as np

from limitlab.likelihood.blocks import Hessian
from limitlab.likelihood.problem import TINY, Point, Problem
from limitlab.numerics import poisson
from limitlab.numerics.arrays import Array, Mask

# A bin counts as at most this many times stiffer than the priors, which leaves them four digits
# in the Hessian. An empty bin whose mean is held at zero would be infinitely stiff.
MAX_STIFFNESS = 1e12
# y changes by at most this factor in a step. Its linear model fails for more.
MAX_Y_FACTOR = 10.0
# A mean below this is zero. A vanished factor leaves about 10⁻¹⁰⁰.
NO_MEAN = 1e-50
# Added to the Hessian's diagonal, this holds a parameter where it is.
RIGID = 1e150


def nearest_on_curve(mean: Array, y: Array, n: Array, compliance: Array) -> tuple[Array, Array]:
    """The z and y′ with z·y′ = n for which z − mean = compliance·(y′ − y).

    `compliance` is how far a change of y pulls the mean. Where the parameters move the mean
    freely, y is the better guide and y′ ≈ y; where they hardly can, z ≈ mean. This is the proximal
    point of the Poisson term, the root of a quadratic, in the form that does not cancel.
    """
    gap = mean - compliance * y
    larger = 0.5 * (np.abs(gap) + np.sqrt(gap * gap + 4 * compliance * n)) + TINY
    smaller, above = n / larger, gap >= 0
    return np.where(above, larger, smaller * compliance), np.where(
        above, smaller, larger / compliance
    )


class Step:
    """The step from `point`, with the Hessian's diagonal raised by `damping` times the priors'.

    `deviance` is that at the point, leaving out the `shortfall`, by which the mean of an empty bin
    is below zero. `to` is where the step leads, and `remaining` how far the deviance may still be
    from the minimum.
    """

    def __init__(self, problem: Problem, point: Point, damping: Array) -> None:
        likelihood, data, strength = problem.likelihood, problem.data, problem.strength
        self.problem, blocks, n = problem, likelihood.blocks, data.counts
        mu, theta, y = point
        here = likelihood.expand(mu, theta, data)
        self.mean, self._jacobian, signal = here.mean, here.jacobian, here.signal
        self._penalty, self._prior_gradient, prior_curvature = likelihood.constraints(theta, data)

        # Each Poisson term, mean − n·ln(mean), is replaced by its parabola around z.
        variance = problem.unit(theta) ** 2
        compliance = blocks.times(here.jacobian * here.jacobian, variance)
        if strength:
            mu_variance = np.maximum(strength.unit, np.abs(mu)) ** 2
            compliance += signal * signal * mu_variance[:, None]
        # Near its zero, a factor's width may be worth far more events than the bin can give up.
        events = 1 + n + np.abs(here.mean) + np.abs(mu[:, None] * signal)
        self._compliance = compliance = (
            np.minimum(compliance, events * events) / (1 + damping) + TINY
        )
        z, y = nearest_on_curve(here.mean, y, n, compliance)
        if here.mean.min() < NO_MEAN:
            # Where a mean cannot be raised to first order, y has no bound. It grows gradually.
            y = np.where(here.mean >= NO_MEAN, y, np.minimum(y, MAX_Y_FACTOR * (point.y + 1)))
            z = np.where(n > 0, n / y, z)
        self._z = z
        stiffness = y / (np.maximum(z, here.mean) + compliance * y / MAX_STIFFNESS)
        terms = poisson.deviance(n, here.mean)
        self.shortfall: Array | None = None
        if not n.all():
            terms = np.where(n > 0, terms, 2 * np.maximum(here.mean, 0))
            self.shortfall = np.maximum(-here.mean, 0) * (n == 0)
        self.deviance, self.y = terms.sum(axis=1) + self._penalty, y
        offset, weights = here.mean - z, 1 - y
        pull = weights + stiffness * offset
        self._rise = offset * (weights + pull)

        gradient = self._prior_gradient + blocks.transposed_times(here.jacobian, pull)
        hessian, diagonal, cross = here.curvatures(weights, stiffness)
        diagonal += prior_curvature + damping / variance
        likelihood.add_coupling(hessian.shared, data)
        step, self.tangent = self._solve(theta, y, hessian, diagonal, gradient, cross)

        # With θ following it, μ sees a parabola of its own.
        self._fall = -np.vecdot(gradient, step)
        self.slope = np.vecdot(pull, signal) + np.vecdot(cross, step)
        if strength:
            curvature = np.vecdot(stiffness * signal, signal) + np.vecdot(cross, self.tangent)
            curvature = np.abs(curvature) + damping[:, 0] / mu_variance
            change = np.clip(-self.slope / curvature, strength.low - mu, strength.high - mu)
            self._fall -= change * (2 * self.slope + curvature * change)
            self.slope += curvature * change
            step = step + self.tangent * change[:, None]
        off_curve = np.vecdot(stiffness * offset, offset)
        self.remaining = np.abs(self._fall) + off_curve

        offset = offset + blocks.times(here.jacobian, step)
        theta, share = problem.move(theta, step)
        if strength:
            mu, offset = mu + change * share[:, 0], offset + signal * change[:, None]
        self._linear_y = y - stiffness * offset
        y_next = np.maximum(self._linear_y, n / np.maximum(z + offset, z / MAX_Y_FACTOR + TINY))
        self.to = Point(mu, theta, y + share * (np.minimum(y_next, MAX_Y_FACTOR * (y + 1)) - y))

    def _force(self, y: Array) -> Array:
        """The gradient of −ln L if each bin's n/mean is y."""
        blocks = self.problem.likelihood.blocks
        return self._prior_gradient + blocks.transposed_times(self._jacobian, 1 - y)

    def _solve(
        self,
        theta: Array,
        y: Array,
        hessian: Hessian,
        diagonal: Array,
        gradient: Array,
        cross: Array,
    ) -> tuple[Array, Array]:
        """The step at fixed μ and dθ/dμ, with the parameters that press on a bound held there."""
        problem, blocks = self.problem, self.problem.likelihood.blocks
        if problem.in_logs is not None:
            diagonal += problem.in_logs * self._force(y) / (theta + TINY)
        right = np.empty((*gradient.shape, 2))
        right[..., 0], right[..., 1] = gradient, cross
        # +1 for a parameter held at its lower bound, and −1 at its upper.
        self._held: Array | None = None
        if (side := problem.side(theta)) is None:
            solved = -blocks.solve(hessian, diagonal, right)
            return solved[..., 0], solved[..., 1]
        held = (side != 0) & (side * gradient >= 0) & (side * self._force(y) >= 0)
        solved = -blocks.solve(hessian, diagonal + RIGID * held, right)
        while (outward := (side * solved[..., 0] < 0) & ~held).any():
            held |= outward
            solved = -blocks.solve(hessian, RIGID * outward, right)
        self._held = side * held
        return solved[..., 0] * ~held, solved[..., 1] * ~held

    def keeps_active_set(self, tolerance: float) -> Mask:
        """Whether each mean held at zero and each parameter held at a bound still presses on it."""
        keeps = np.vecdot(np.minimum(self._linear_y, 0) ** 2, self._compliance) < tolerance
        if self._held is not None:
            inward = np.minimum(self._held * self._force(self.to.y), 0)
            keeps &= np.vecdot(inward * inward, self.problem.unit(self.to.theta) ** 2) < tolerance
        return np.asarray(keeps)

    def lowest(self) -> Array:
        """The deviance at the minimum of the quadratic model."""
        terms = poisson.deviance(self.problem.data.counts, self._z) + self._rise
        return np.asarray(terms.sum(axis=1) + self._penalty - self._fall)
