"""The posterior of μ for any model: the choice of a method, and the checks that it exists.

Importance sampling is the quicker and the more precise where the posterior has a simple shape.
Sequential Monte Carlo takes every other model.
"""

from contextlib import suppress

from limitlab.averaging.bayes.density import ImportancePosterior, PoorProposal, beyond_cut
from limitlab.averaging.bayes.importance import MarginalLikelihood
from limitlab.averaging.bayes.improper import check_free, signal_can_vanish
from limitlab.averaging.bayes.joint import JointPosterior
from limitlab.averaging.bayes.modes import MAX_SAME_SIDED, same_sided
from limitlab.averaging.bayes.nodes import covering
from limitlab.averaging.bayes.sampled import SampledPosterior
from limitlab.averaging.bayes.steep import steep_parameters
from limitlab.averaging.hybrid.average import Averager
from limitlab.averaging.hybrid.curve import CLsCurve
from limitlab.averaging.hybrid.groups import GroupYields
from limitlab.averaging.interface import Posterior
from limitlab.averaging.space import Space, space_of
from limitlab.caching import cached_property
from limitlab.model.model import Model
from limitlab.numerics.arrays import Array
from limitlab.numerics.estimate import Estimate

# Importance sampling works on dense matrices, and is tried up to so many parameters, and so many
# bins × parameters.
MAX_PARAMETERS, MAX_SLOPES = 1000, 150_000
# It takes many more points, and each is dear with more than this many distinct curved responses.
MAX_CURVES = 300
# With same-sided or steep effects among more parameters than this, it seldom fits closely enough.
MAX_IF_MULTIMODAL = 30
# The relative errors aimed for in a density that is only drawn, and where nothing is uncertain.
DRAWN, EXACT = 1e-3, 1e-6


def posterior(model: Model, flat_in: str, alpha: float = 0.05) -> Posterior:
    """The posterior for a prior flat in μ ("mu") or in the total signal ("yield").

    It is made most precise near the limit that leaves `alpha` above it.
    """
    return _Posterior(model, flat_in, alpha)


class _Posterior:
    """In one channel the tail is E[Q(μ)/s] / E[Q(0)/s], which needs no integral over μ."""

    def __init__(self, model: Model, flat_in: str, alpha: float) -> None:
        self.model, self.flat_in, self.alpha = model, flat_in, alpha
        self.space = space = space_of(model, signed=True)
        if len(space.priors.free):
            check_free(model, space.priors.free, flat_in == "yield")
        self.count_tail = None
        if len(space.counts) == 1 and not len(space.priors.free) and not signal_can_vanish(space):
            power = 0 if flat_in == "yield" else -1
            self.count_tail = CLsCurve(Averager(GroupYields(space)), space.counts, power)
        else:
            _ = self.density

    def __reduce__(self) -> tuple[type["_Posterior"], tuple[Model, str, float]]:
        return _Posterior, (self.model, self.flat_in, self.alpha)

    @cached_property
    def density(self) -> Posterior:
        space, by_yield = self.space, self.flat_in == "yield"
        marginal = MarginalLikelihood(space, by_yield)
        if _suits_importance_sampling(space):
            goal = EXACT if not space.dimensions else DRAWN if self.count_tail else space.goal
            with suppress(PoorProposal):
                return ImportancePosterior(marginal, self.alpha, goal)
        if not by_yield and signal_can_vanish(space):
            # No chain would wander far enough to see that the posterior is improper.
            nodes = covering(marginal)
            logs = nodes.y + [marginal.laplace(each) for each in nodes.modes]
            beyond_cut(nodes, logs[:, None], self.alpha)
        return SampledPosterior(JointPosterior(space.likelihood, by_yield), self.alpha)

    def pdf(self, mu: Array) -> Array:
        return self.density.pdf(mu)

    def tail(self, mu: Array) -> Array:
        return self.count_tail(mu) if self.count_tail else self.density.tail(mu)

    def limit(self, alpha: float) -> Estimate:
        if self.count_tail:
            return self.count_tail.limit(alpha, self.space.goal)
        return self.density.limit(alpha)


def _suits_importance_sampling(space: Space) -> bool:
    size = space.dimensions
    if len(space.likelihood.columns.basis.parameter) > size + MAX_CURVES:
        return False
    if size > MAX_IF_MULTIMODAL and steep_parameters(space.likelihood.arrays)[0].any():
        return False
    if turning := len(same_sided(space.likelihood.model.arrays)):
        return turning <= MAX_SAME_SIDED and size <= MAX_IF_MULTIMODAL
    return size <= MAX_PARAMETERS and size * len(space.counts) <= MAX_SLOPES
