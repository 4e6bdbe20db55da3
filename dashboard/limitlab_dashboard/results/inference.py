"""The methods applied to one model, and the plain numbers that the page takes from them."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

import limitlab as ll
from limitlab import impacts
from limitlab.averaging.bayes.rough import rough_limit
from limitlab.caching import cached_property
from limitlab.likelihood.likelihood import likelihood_of
from limitlab.methods.asymptotic import AsymptoticCLs
from limitlab.methods.bayesian import Bayesian
from limitlab.methods.hybrid import HybridCLs
from limitlab.methods.profile import Profile
from limitlab.model.counting import as_counting
from limitlab.numerics.arrays import Array
from limitlab.numerics.estimate import Estimate
from limitlab_dashboard.state.document import Document

# The posterior is tabulated at these relative distances on each side of its limit, which resolve a
# peak of any width, and then at these multiples of the limit.
_DISTANCES, _BEYOND = np.geomspace(1e-7, 1, 1000), np.geomspace(2.02, 1e3, 200)


class Description(NamedTuple):
    """The yields in each channel at μ = 1, and what can part hybrid CLs from Bayes."""

    signal: Array
    background: Array
    n: Array
    has_nuisances: bool
    causes: impacts.Causes


class Scan(NamedTuple):
    """The profile along μ. `t_tilde` is at the `physical` points, those with μ ≥ 0."""

    mu: Array
    t: Array
    b_profiled: Array
    physical: Array
    t_tilde: Array


class Density(NamedTuple):
    """The Bayesian limit, and the posterior's density at enough values of μ to draw it from."""

    limit: Estimate
    mu: Array
    pdf: Array


@dataclass(frozen=True, eq=False)
class Inference:
    """A model, or a document less its switched-off nuisances, with the options of the methods.

    Its public methods return no model and no table, so they can be called in a worker.
    """

    source: ll.Model | Document
    off: frozenset[int]
    cl: float
    flat_in: Any

    def __reduce__(self) -> tuple[Any, ...]:
        return _in_worker, (self.source, self.off, self.cl, self.flat_in)

    @cached_property
    def model(self) -> ll.Model:
        if isinstance(self.source, ll.Model):
            return self.source
        assert self.source.model
        return impacts.without(self.source.model, self.source.names(self.off))

    @cached_property
    def hybrid_cls(self) -> HybridCLs:
        return ll.hybrid_cls(self.model, self.cl)

    @cached_property
    def bayesian(self) -> Bayesian:
        return ll.bayesian(self.model, self.cl, flat_in=self.flat_in)

    @cached_property
    def asymptotic_cls(self) -> AsymptoticCLs:
        return ll.asymptotic_cls(self.model, self.cl)

    @cached_property
    def profile(self) -> Profile:
        known = vars(self).get("asymptotic_cls")  # which has made the fits already
        return known.profile if known else ll.profile(self.model)

    def describe(self) -> Description:
        model = self.model
        n = model.arrays.counts
        if count := as_counting(model):  # which needs no look at the likelihood
            yields = np.array([count.s]), np.array([count.b])
            causes = impacts.Causes(count.sigma_s > 0, False, False)
        else:
            yields, causes = impacts.nominal_yields(model), impacts.causes(model)
        return Description(*yields, n, bool(model.nuisances), causes)

    def limit(self, method: str) -> Estimate:
        found = getattr(self, method)
        return Estimate(float(found.observed), float(found.error))

    def rough_bayesian(self) -> float:
        return rough_limit(likelihood_of(self.model), self.cl)

    def posterior(self) -> Density:
        """The limit comes with its curve, for which another worker would have to sample again."""
        limit = self.limit("bayesian")
        mu = limit.value * np.concatenate([1 - _DISTANCES[::-1], 1 + _DISTANCES, _BEYOND])
        return Density(limit, mu, self.bayesian.pdf(mu))

    def best_fit(self) -> tuple[float, float]:
        return self.profile.mu_hat, self.profile.b_hat

    def scan(self, points: tuple[float, ...]) -> Scan:
        fit, mu = self.profile, np.array(points)
        return Scan(mu, fit.t(mu), fit.b_profiled(mu), mu[mu >= 0], fit.t_tilde(mu[mu >= 0]))

    def curve(self, method: str, limit: Estimate, name: str, points: tuple[float, ...]) -> Array:
        """One of a method's functions of μ, such as "hybrid_cls" and "clsb".

        If another worker has found the `limit`, this one does not search for it again.
        """
        given = self.model, self.cl, *limit
        found = (
            vars(self).get(method)
            or {
                "hybrid_cls": HybridCLs(*given),
                "bayesian": Bayesian(*given, self.flat_in),
                "asymptotic_cls": AsymptoticCLs(*given, self.profile),
            }[method]
        )
        return np.asarray(getattr(found, name)(np.array(points)))

    def clb(self) -> float:
        return self.hybrid_cls.clb


@lru_cache(maxsize=1)
def _in_worker(*fields: Any) -> Inference:
    """A worker keeps its last inference, so that the curves reuse the tables of the limits."""
    return Inference(*fields)
