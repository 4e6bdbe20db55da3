"""Picks the integrator that suits a model."""

from limitlab.averaging.interface import Hybrid, Posterior
from limitlab.model.counting import as_counting
from limitlab.model.model import Model
from limitlab.one_count.experiment import CountingHybrid, CountingPosterior


def hybrid(model: Model) -> Hybrid:
    """The averages that hybrid CLs needs."""
    if counting := as_counting(model):
        return CountingHybrid(counting)
    from limitlab.averaging.hybrid.cls import SampledHybrid  # Only larger models pay for this.

    return SampledHybrid(model)


def posterior(model: Model, flat_in: str, alpha: float) -> Posterior:
    """The posterior of μ."""
    if counting := as_counting(model):
        return CountingPosterior(counting, flat_in, alpha)
    from limitlab.averaging.bayes import posterior as general

    return general.posterior(model, flat_in, alpha)
