"""The likelihood of a counting model over the plane of signal and background."""

import numpy as np

from limitlab.errors import NoAnswerError
from limitlab.likelihood.fit import fit
from limitlab.likelihood.likelihood import Likelihood
from limitlab.likelihood.problem import Problem
from limitlab.model.build import channel, nuisance
from limitlab.model.constraints import Gamma, Normal
from limitlab.model.counting import Counting, as_counting, counting
from limitlab.model.model import Model
from limitlab.model.responses import Exponential, Power
from limitlab.numerics import poisson
from limitlab.numerics.arrays import Array


def surface(model: Model, mu: Array, b: Array) -> Array:
    """The deviance with the signal region's background held at b and all else refitted."""
    if (c := as_counting(model)) is None:
        raise NoAnswerError("the surface L(s, b) exists only for one signal and one background")
    levels, level_of = np.unique(b, return_inverse=True)
    cost = _cost_of_background(c, levels)[level_of].reshape(b.shape)
    mu, b = np.broadcast_arrays(mu, b)
    likelihood = Likelihood(counting(c.n, c.s, 1.0, sigma_s=c.sigma_s, constraint=c.shape_s))
    data = likelihood.data._replace(rates=np.column_stack([np.full(b.size, c.s), b.ravel()]))
    return np.asarray(fit(Problem(likelihood, data), mu.ravel()).deviance.reshape(b.shape) + cost)


def _cost_of_background(c: Counting, b: Array) -> Array:
    """The least that the constraints charge for a background of exactly b."""
    if c.m is None:
        if c.sigma_b == 0 or c.b == 0:
            return np.where(b == c.b, 0.0, np.inf)
        with np.errstate(divide="ignore"):
            theta = np.log(b / c.b) / np.log1p(c.sigma_b) if c.shape_b == "lognormal" else b / c.b
        likelihood = Likelihood(counting(0, b=1, sigma_b=c.sigma_b, constraint=c.shape_b))
        return likelihood.penalty(np.maximum(theta, -1e150)[:, None])
    if c.sigma_b == 0:
        return poisson.deviance(c.m, c.tau * b)
    # The control region then sees τ·b divided by the transfer factor.
    factor = {
        "lognormal": nuisance("f", {"b": Exponential(1 + c.sigma_b)}),
        "gamma": nuisance("f", {"b": Power(-1)}, Gamma(c.sigma_b)),
        "normal": nuisance("f", {"b": Power(-1)}, Normal(1, c.sigma_b)),
    }[c.shape_b]
    likelihood = Likelihood(Model([channel("control", c.m, {"s": 1}, {"b": 1})], [factor]))
    data = likelihood.data._replace(rates=np.column_stack([np.ones_like(b), c.tau * b]))
    return fit(Problem(likelihood, data), np.zeros_like(b)).deviance
