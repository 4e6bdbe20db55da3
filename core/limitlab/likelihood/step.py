"""One Newton step, from a quadratic model of −ln L around each point (docs/fitting.md)."""

import numpy as np

from limitlab.likelihood.blocks import Hessian
from limitlab.likelihood.derivatives import Expansion
from limitlab.likelihood.parabolas import Parabolas
from limitlab.likelihood.problem import TINY, Point, Problem
from limitlab.numerics import poisson
from limitlab.numerics.arrays import Array, Mask

# Added to the Hessian's diagonal, this holds a parameter where it is.
RIGID = 1e150


class Step:
    """The step from `point`, with the Hessian's diagonal raised by `damping` times the priors'.

    `deviance` is that at the point, leaving out the `shortfall`, by which the mean of an empty bin
    is below zero. `to` is where the step leads, and `remaining` how far the deviance may still be
    from the minimum.
    """

    def __init__(self, problem: Problem, point: Point, damping: Array) -> None:
        likelihood, data, strength = problem.likelihood, problem.data, problem.strength
        self.problem, blocks = problem, likelihood.blocks
        mu, theta, last_y = point
        here = likelihood.expand(mu, theta, data)
        self.mean, self._jacobian = here.mean, here.jacobian
        self._penalty, self._prior_gradient, prior_curvature = likelihood.constraints(theta, data)
        self.deviance, self.shortfall = _deviance(data.counts, here.mean, self._penalty)
        variance = problem.unit(theta) ** 2
        mu_variance = np.maximum(strength.unit, np.abs(mu)) ** 2 if strength else mu[:0]
        compliance = self._compliance(here, mu, variance, mu_variance) / (1 + damping) + TINY
        self.terms = terms = Parabolas(data.counts, here.mean, last_y, compliance)

        # The step in θ at fixed μ, and what it does to the deviance and to the slope in μ.
        gradient = self._prior_gradient + blocks.transposed_times(here.jacobian, terms.pull)
        hessian, diagonal, across = here.curvatures(terms.weights, terms.stiffness)
        diagonal += prior_curvature + damping / variance
        likelihood.add_coupling(hessian.shared, data)
        step, self.tangent = self._solve(theta, terms.y, hessian, diagonal, gradient, across)
        self._fall = -np.vecdot(gradient, step)
        self.slope = np.vecdot(terms.pull, here.signal) + np.vecdot(across, step)

        if strength:
            # With θ following it along the tangent, μ sees a parabola of its own.
            curvature = np.vecdot(terms.stiffness * here.signal, here.signal)
            curvature = np.abs(curvature + np.vecdot(across, self.tangent))
            curvature += damping[:, 0] / mu_variance
            mu_step = np.clip(-self.slope / curvature, strength.low - mu, strength.high - mu)
            self._fall -= mu_step * (2 * self.slope + curvature * mu_step)
            self.slope += curvature * mu_step
            step = step + self.tangent * mu_step[:, None]
        self.remaining = np.abs(self._fall) + np.vecdot(terms.stiffness, terms.offset**2)

        change = blocks.times(here.jacobian, step)
        theta, share = problem.move(theta, step)
        if strength:
            mu, change = mu + mu_step * share[:, 0], change + here.signal * mu_step[:, None]
        self._linear_y = terms.linear_y(change)
        self.to = Point(
            mu, theta, terms.y + share * (terms.next_y(change, self._linear_y) - terms.y)
        )

    def _compliance(self, here: Expansion, mu: Array, variance: Array, mu_variance: Array) -> Array:
        """The variance that the parameters allow in each mean."""
        total = self.problem.likelihood.blocks.times(here.jacobian * here.jacobian, variance)
        if self.problem.strength:
            total += here.signal * here.signal * mu_variance[:, None]
        # Near its zero, a factor's width may be worth far more events than the bin can give up.
        events = (
            1 + self.problem.data.counts + np.abs(here.mean) + np.abs(mu[:, None] * here.signal)
        )
        return np.asarray(np.minimum(total, events * events))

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
        across: Array,
    ) -> tuple[Array, Array]:
        """The step at fixed μ and dθ/dμ, with the parameters that press on a bound held there."""
        problem, blocks = self.problem, self.problem.likelihood.blocks
        if problem.in_logs is not None:
            diagonal += problem.in_logs * self._force(y) / (theta + TINY)
        right = np.empty((*gradient.shape, 2))
        right[..., 0], right[..., 1] = gradient, across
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
        keeps = np.vecdot(np.minimum(self._linear_y, 0) ** 2, self.terms.compliance) < tolerance
        if self._held is not None:
            inward = np.minimum(self._held * self._force(self.to.y), 0)
            keeps &= np.vecdot(inward * inward, self.problem.unit(self.to.theta) ** 2) < tolerance
        return np.asarray(keeps)

    def lowest(self) -> Array:
        """The deviance at the minimum of the quadratic model."""
        return np.asarray(self.terms.deviance() + self._penalty - self._fall)


def _deviance(n: Array, mean: Array, penalty: Array) -> tuple[Array, Array | None]:
    terms = poisson.deviance(n, mean)
    if n.all():
        return terms.sum(axis=1) + penalty, None
    terms = np.where(n > 0, terms, 2 * np.maximum(mean, 0))
    return terms.sum(axis=1) + penalty, np.maximum(-mean, 0) * (n == 0)
