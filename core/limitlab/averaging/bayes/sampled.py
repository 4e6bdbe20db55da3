"""The posterior of μ for any model, from draws of μ and the nuisance parameters together.

How long to sample is decided by counting operations and never by the clock, so that the same model
always gives the same numbers.
"""

import math

import numpy as np

from limitlab.averaging.bayes.chains import MIXED, MOSTLY_STUCK, Chains
from limitlab.averaging.bayes.joint import JointPosterior
from limitlab.averaging.bayes.logspline import logspline
from limitlab.averaging.bayes.particles import ISLANDS
from limitlab.averaging.bayes.table import Curves
from limitlab.caching import cached_property
from limitlab.numerics.arrays import Array
from limitlab.numerics.estimate import Estimate

# Each pair is a relative error, and the most work that is spent on getting below it. A unit of
# work is about a second, as `_work_per_gradient` reckons it.
BUDGETS = (1e-3, 0.5), (3e-3, 1.2), (9e-3, 10.0), (0.03, 15.0)
# So much is spent, whatever the error, on chains that neither mix nor agree on their masses.
UNSETTLED_BUDGET = 6.0
# The first run has as many chains as this much work gives one gradient each, within these sizes
# for an island.
SWEEP, SIZES = 1.5e-3, (4, 128)
# The draws of each chain before the first look. Each later look comes after LONGER more.
FIRST_DRAWS, LONGER = 12, 0.25
# R̂² − 1 falls as 1/draws in chains that mix. If it stays above FALLING times its value at the last
# look, they keep to separate modes, and more chains gain more than longer ones.
FALLING = 0.92
# These bound the memory: the numbers in an array of particles, and the draws that are kept.
MAX_ENTRIES, MAX_DRAWS = 2_000_000, 800_000


class SampledPosterior:
    """The limit at α comes from the draws themselves, and the curves from a smooth fit to them."""

    def __init__(self, posterior: JointPosterior, alpha: float) -> None:
        chains = _sample(posterior, alpha)
        self.posterior, self.alpha, self._limit = posterior, alpha, chains.limit
        draws = chains.draws
        self._draws = posterior.mu(draws.x).ravel(), draws.weights.ravel(), draws.ratios.ravel()

    @cached_property
    def _curves(self) -> Curves:
        return logspline(*self._draws)

    def pdf(self, mu: Array) -> Array:
        return self._curves.pdf(mu)

    def tail(self, mu: Array) -> Array:
        return self._curves.tail(mu)

    def limit(self, alpha: float) -> Estimate:
        if math.isclose(alpha, self.alpha):
            return self._limit
        return _sample(self.posterior, alpha).limit


def _sample(posterior: JointPosterior, alpha: float) -> Chains:
    """Longer chains, or more of them, until the limit is good enough."""
    rate, spent = _work_per_gradient(posterior), 0.0
    size, moves = int(np.clip(SWEEP / rate / ISLANDS, *SIZES)), 1
    chains, last_excess = Chains(posterior, alpha, size, moves), math.inf
    while True:
        chains.extend(max(int(LONGER * len(chains)), FIRST_DRAWS - len(chains)))
        work, excess = rate * chains.particles.gradients, chains.r_hat**2 - 1
        stuck, last_excess = chains.r_hat > MIXED and excess > FALLING * last_excess, excess
        # Slow chains may still mix, so they first get as much work as it took to start them.
        stuck &= chains.particles.gradients > 2 * chains.warm_up
        growth = 4 if chains.r_hat > MOSTLY_STUCK and chains.masses_agree else 2
        count, coordinates = chains.particles.x.shape
        restart = stuck and growth * count < min(MAX_ENTRIES / coordinates, MAX_DRAWS / FIRST_DRAWS)

        next_work = work * (growth if restart else LONGER)
        if spent + work + next_work > _budget(chains) or count * len(chains) > MAX_DRAWS:
            return chains
        if restart:
            # If a few islands hold all the mass, the path was walked too quickly.
            size, moves, spent = growth * size, moves + (not chains.masses_agree), spent + work
            chains, last_excess = Chains(posterior, alpha, size, moves), math.inf


def _budget(chains: Chains) -> float:
    """The most work that is worth spending, given how far the chains have come."""
    error = chains.limit.error / chains.limit.value
    unsettled = chains.r_hat > MIXED and not chains.masses_agree
    return max([UNSETTLED_BUDGET * unsettled, *(most for goal, most in BUDGETS if error > goal)])


def _work_per_gradient(posterior: JointPosterior) -> float:
    """Fitted to the times of published models. Larger ones take longer, and not fewer draws."""
    columns = posterior.likelihood.columns
    arrays = len(columns.basis.parameter) + len(columns.side) + 3 * len(posterior.centres)
    return min(3e-7 + 1.2e-8 * arrays, 1.5e-4)
