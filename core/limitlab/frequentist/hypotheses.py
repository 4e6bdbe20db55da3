"""The fits to the observed data that turn each μ into a complete hypothesis."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from limitlab.likelihood.likelihood import likelihood_of
from limitlab.likelihood.problem import Fit
from limitlab.likelihood.ratio import Ratio
from limitlab.model.model import Model
from limitlab.numerics.arrays import Array


class Hypothesis(NamedTuple):
    """A signal strength and one row of nuisance parameters."""

    mu: float
    theta: Array


class Fitted:
    """A model's observed data, fitted once at each μ."""

    def __init__(self, model: Model) -> None:
        self.ratio = ratio = Ratio(likelihood_of(model))
        self.at: Callable[[float], Fit] = lru_cache(maxsize=64)(
            lambda mu: ratio.at(np.array([mu]), ratio.rows) if mu else ratio.null
        )

    def hypothesis(self, mu: float) -> Hypothesis:
        """μ with the nuisance parameters fitted to the data."""
        return Hypothesis(mu, self.at(mu).theta)


fitted_of: Callable[[Model], Fitted] = lru_cache(maxsize=4)(Fitted)
