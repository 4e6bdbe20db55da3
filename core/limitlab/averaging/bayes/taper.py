"""A factor that takes the control variates to zero where the posterior ends abruptly.

The likelihood of an empty bin is highest at a mean of zero, and is 0 just below. Integration by
parts would leave a boundary term there. It leaves none once its functions are multiplied by a
taper h, the product of tanh(mean / scale) over such bins.
"""

import numpy as np

from limitlab.averaging.bayes.joint import JointPosterior
from limitlab.averaging.space import TINY
from limitlab.numerics.arrays import Array

# A bin's mean can reach zero if it does so among particles spread this many times wider.
STRETCH = 2.0
# A bin's scale is the mean that this share of the particles lie below.
TAPERED_SHARE = 0.1
# The step of the finite difference, as a share of the particles' spread in x₀.
NUDGE = 1e-6


class Taper:
    """The taper for the posterior that the particles `x` follow, and its slope in a `direction`."""

    @np.errstate(all="ignore")
    def __init__(self, posterior: JointPosterior, x: Array, direction: Array) -> None:
        self.posterior, self.direction, self.nudge = posterior, direction, NUDGE * x[:, 0].std()
        wider = x + (STRETCH - 1) * (x - x.mean(axis=0))
        is_reached = (posterior.means(wider) < 0).any(axis=0)
        self.bins = np.flatnonzero(is_reached & posterior.have_edge)
        self.scales = np.quantile(posterior.means(x)[:, self.bins], TAPERED_SHARE, axis=0) + TINY

    def __call__(self, x: Array, scores: Array) -> Array:
        """h, and h′ + h·score, which take the places of 1 and of the score."""
        if not len(self.bins):
            return np.array([np.ones(len(x)), scores])
        here, further = self._at(x), self._at(x + self.nudge * self.direction)
        return np.array([here, (further - here) / self.nudge + here * scores])

    def _at(self, x: Array) -> Array:
        return np.asarray(np.tanh(self.posterior.means(x)[:, self.bins] / self.scales).prod(axis=1))
