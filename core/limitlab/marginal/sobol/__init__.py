"""Averages over any number of nuisance parameters, from scrambled Sobol points."""

from limitlab.marginal.sobol.bayes import posterior
from limitlab.marginal.sobol.cls import hybrid

__all__ = ["hybrid", "posterior"]
