"""Picks the integrator that suits a model."""

from limitlab.marginal.interface import Hybrid, Posterior
from limitlab.marginal.quadrature.single import CountingHybrid, CountingPosterior
from limitlab.model.counting import as_counting
from limitlab.model.model import Model


def hybrid(model: Model) -> Hybrid:
    """The averages that hybrid CLs needs."""
    if counting := as_counting(model):
        return CountingHybrid(counting)
    from limitlab.marginal import sobol  # Only larger models pay for its imports.

    return sobol.hybrid(model)


def posterior(model: Model, flat_in: str, alpha: float) -> Posterior:
    """The posterior of μ."""
    if counting := as_counting(model):
        return CountingPosterior(counting, flat_in, alpha)
    from limitlab.marginal import sobol

    return sobol.posterior(model, flat_in)
