"""The posterior of μ and the limit that it gives."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from limitlab.averaging import choose
from limitlab.averaging.bayes.shortest import shortest_interval
from limitlab.averaging.interface import Posterior
from limitlab.caching import cached_property
from limitlab.errors import NoAnswerError, check_choice, check_level
from limitlab.methods.result import Limit, over
from limitlab.model.counting import as_counting
from limitlab.model.model import Model, check_model
from limitlab.numerics.arrays import Array
from limitlab.one_count.priors import Factor, TruncatedNormal, factor_prior

FlatIn = Literal["mu", "yield"]


@dataclass(frozen=True, repr=False)
class Bayesian(Limit):
    """`observed` is the upper limit on μ, and `error` its numerical error."""

    title = "Bayesian"
    flat_in: FlatIn

    @cached_property
    def _posterior(self) -> Posterior:
        return choose.posterior(self.model, self.flat_in, 1 - self.cl)

    def pdf(self, mu: ArrayLike) -> Any:
        """The posterior density, which is 0 below μ = 0."""
        return over(lambda mu: self._posterior.pdf(np.abs(mu)) * (mu >= 0), mu, -np.inf)

    def tail(self, mu: ArrayLike) -> Any:
        """The posterior probability above μ."""
        return over(self._posterior.tail, mu)

    @cached_property
    def interval(self) -> tuple[float, float]:
        """The shortest interval that holds the probability `cl`."""
        return shortest_interval(self._posterior, 1 - self.cl)

    @property
    def _signal(self) -> Factor:
        if (counting := as_counting(self.model)) is None or not counting.sigma_s:
            raise NoAnswerError(
                "the signal has a prior only in a counting() model with sigma_s > 0"
            )
        return factor_prior(counting.shape_s, np.array([[counting.sigma_s]]))

    def signal_prior(self, factor: ArrayLike) -> Any:
        """The prior density of the factor on the signal."""
        return over(lambda f: _density(self._signal, f), factor, name="factor")

    def weighted_signal_prior(self, factor: ArrayLike) -> Any:
        """The same weighted by 1/factor, which is what a prior flat in μ averages CL_s+b over.

        For a truncated normal it diverges at 0, and is normalised above a factor of 10⁻⁶.
        """
        weighted, mass = self._signal.over_f(), 1.0
        if isinstance(weighted, TruncatedNormal):
            low, high = (end.item() for end in weighted.window(np.array(30.0)))
            u = np.linspace(max(low, np.log(1e-6)), high, 2000)
            mass = float(np.trapezoid(np.exp(weighted.log(u))[0], u))
        return over(lambda f: _density(weighted, f) / mass, factor, name="factor")

    def _rows(self) -> dict[str, str]:
        return super()._rows() | {"prior flat in": "μ" if self.flat_in == "mu" else "the yield"}


def _density(prior: Factor, factor: Array) -> Array:
    u = np.log(np.maximum(factor, 1e-30))
    return np.asarray(np.exp(prior.log(u) - u)[0])


def bayesian(model: Model, cl: float = 0.95, *, flat_in: FlatIn = "mu") -> Bayesian:
    """The μ that leaves 1 − `cl` of the posterior above it.

    The prior is flat in μ ≥ 0, or with ``flat_in="yield"`` in the signal yield. In one channel,
    the second choice, or a known signal, gives the hybrid CLs limit.

    >>> from limitlab import counting
    >>> round(bayesian(counting(n=5, s=2.5, b=3.2, sigma_s=0.2, sigma_b=0.3)).observed, 6)
    3.31772
    """
    cl = check_level(cl)
    check_choice("flat_in", flat_in, ("mu", "yield"))
    posterior = choose.posterior(check_model(model), flat_in, 1 - cl)
    return Bayesian(model, cl, *posterior.limit(1 - cl), flat_in).keeping(_posterior=posterior)
