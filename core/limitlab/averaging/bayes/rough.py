"""A first look at the posterior, from fits to the nearest minimum."""

import numpy as np

from limitlab.averaging.bayes.mass_matrix import MassMatrix, information
from limitlab.errors import NoAnswerError
from limitlab.likelihood.likelihood import Likelihood
from limitlab.likelihood.newton import minimise
from limitlab.likelihood.problem import Fit, Point, Problem, Strength
from limitlab.likelihood.ratio import Ratio
from limitlab.model.constraints import Free
from limitlab.numerics.arrays import Array, Index

# Where only the data can bound a parameter, its prior counts as this many times its usual spread.
UNBOUNDED = 1e6
# A rough limit takes fits at these numbers of standard errors from the best one.
SIGMAS = np.array([-4, -2, -1, 0, 0.5, 1, 2, 3, 5, 9])


def idle_parameters(likelihood: Likelihood) -> Index:
    """The free parameters that move no yield."""
    is_idle = np.array([isinstance(c, Free) for c in likelihood.arrays.constraints], dtype=bool)
    for effects in likelihood.arrays.effects.values():
        is_idle[effects.parameter] = False
    return is_idle.nonzero()[0]


def fit_and_spreads(likelihood: Likelihood) -> tuple[Fit, Array]:
    """A fit with μ ≥ 0, and for (μ, θ) the spread of each prior or, if flat, the fit's error."""
    data, unit = likelihood.data, Ratio(likelihood).large
    problem = Problem(likelihood, data, Strength(0.0, np.inf, unit))
    best = minimise(problem, Point(np.zeros(1), likelihood.start(data), np.sign(data.counts)))
    point = np.append(best.mu, best.theta)[None]
    known = information(likelihood, point, np.ones(point.shape))

    is_flat = np.append(True, data.weights[0] == 0)
    is_free = is_flat & np.isinf(np.append(np.inf, likelihood.high))
    is_free[1 + idle_parameters(likelihood)] = False
    spreads = np.append(unit, likelihood.scale) * np.where(is_free, UNBOUNDED, 1.0)
    flat = is_flat.nonzero()[0]
    covariance = MassMatrix(likelihood, known, spreads**-2, 1.0, is_free).covariance(flat)
    spreads[flat] = np.sqrt(covariance[np.arange(len(flat)), flat])
    return best, spreads


def rough_limit(likelihood: Likelihood, cl: float) -> float:
    """A quick stand-in for the Bayesian limit, with the profile likelihood as the posterior.

    It has no stated error, and is not to quote.
    """
    best, spreads = fit_and_spreads(likelihood)
    mu = np.unique(np.maximum(best.mu + spreads[0] * SIGMAS, 0))
    problem = Problem(likelihood, likelihood.data)
    starts = (Point(np.array([each]), best.theta, best.y) for each in mu)
    deviance = np.concatenate([minimise(problem, start).deviance for start in starts])
    deviance[np.isnan(deviance)] = np.inf  # a fit that fails is far out in the tail
    if not np.isfinite(deviance).any():
        raise NoAnswerError("no fit was found")
    fine = np.linspace(mu[0], mu[-1], 50 * len(mu))
    density = np.exp(np.interp(fine, mu, np.maximum(deviance.min() - deviance, -100)) / 2)
    below = np.append(0, np.cumsum(density[1:] + density[:-1]))
    return float(np.interp(cl * below[-1], below, fine))
