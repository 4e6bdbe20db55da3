"""Each bin's Poisson term, mean − n·ln(mean), as a parabola in the mean.

At large counts the minimum lies in a narrow, curved valley. Just off its floor, n/mean is far from
its final value, and a Hessian that used it would make the steps creep. So, as in primal–dual
methods, each bin's y = n/mean is a variable of its own (Nocedal and Wright, Numerical
Optimization, 2nd ed., §19.3). For an empty bin the same y is the Lagrange multiplier that keeps
the mean from going below zero.
"""

import numpy as np

from limitlab.likelihood.problem import TINY
from limitlab.numerics import poisson
from limitlab.numerics.arrays import Array

# A bin counts as at most this many times stiffer than the priors, which leaves them four digits
# in the Hessian. An empty bin whose mean is held at zero would be infinitely stiff.
MAX_STIFFNESS = 1e12
# y changes by at most this factor in a step. Its linear model fails for more.
MAX_Y_FACTOR = 10.0
# A mean below this is zero. A vanished factor leaves about 10⁻¹⁰⁰.
NO_MEAN = 1e-50


class Parabolas:
    """The parabolas around the z with z·y = n and z − mean = compliance·(y − last y).

    `compliance` is how far a change of y pulls the mean. Where the parameters move the mean
    freely, the last y is the better guide and is nearly kept; where they hardly can, z ≈ mean.
    At the mean, each parabola has the slope `pull` and the curvature `stiffness`.
    """

    def __init__(self, n: Array, mean: Array, last_y: Array, compliance: Array) -> None:
        # z is the positive root of a quadratic, taken in the form that does not cancel.
        gap = mean - compliance * last_y
        larger = 0.5 * (np.abs(gap) + np.sqrt(gap * gap + 4 * compliance * n)) + TINY
        smaller, above = n / larger, gap >= 0
        z = np.where(above, larger, smaller * compliance)
        y = np.where(above, smaller, larger / compliance)
        if mean.min() < NO_MEAN:
            # Where a mean cannot be raised to first order, y has no bound. It grows gradually.
            y = np.where(mean >= NO_MEAN, y, np.minimum(y, MAX_Y_FACTOR * (last_y + 1)))
            z = np.where(n > 0, n / y, z)
        self.n, self.z, self.y, self.compliance = n, z, y, compliance
        self.offset, self.weights = mean - z, 1 - y
        # Above z the chord to the mean is used, or a mean far too large would be pulled too hard.
        self.stiffness = y / (np.maximum(z, mean) + compliance * y / MAX_STIFFNESS)
        self.pull = self.weights + self.stiffness * self.offset

    def deviance(self) -> Array:
        """Twice the parabolas' sum at the mean, relative to a perfect fit."""
        rise = self.offset * (self.weights + self.pull)
        return np.asarray((poisson.deviance(self.n, self.z) + rise).sum(axis=1))

    def linear_y(self, change: Array) -> Array:
        """y on the parabolas once the means have changed by so much. It may be negative."""
        return np.asarray(self.y - self.stiffness * (self.offset + change))

    def next_y(self, change: Array, linear_y: Array) -> Array:
        """The same, but no less than n over the new mean, and within `MAX_Y_FACTOR` of y."""
        if not self.n.all():
            # A step that takes one empty bin below zero lets go of no other, or the two take turns.
            crosses = (self.y == 0) & (self.z + self.offset + change < 0)
            linear_y = np.where(
                crosses.any(axis=1, keepdims=True) & (linear_y < 0), self.y, linear_y
            )
        mean = np.maximum(self.z + self.offset + change, self.z / MAX_Y_FACTOR + TINY)
        return np.asarray(
            np.minimum(np.maximum(linear_y, self.n / mean), MAX_Y_FACTOR * (self.y + 1))
        )
