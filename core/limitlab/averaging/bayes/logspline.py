"""A smooth density for weighted draws of μ ≥ 0: its logarithm is a natural cubic spline.

The spline is fitted by maximum likelihood (Kooperberg and Stone, 1991).
"""

import numpy as np
from scipy import optimize, special
from scipy.interpolate import CubicSpline

from limitlab.averaging.bayes.draws import quantile
from limitlab.averaging.bayes.table import Curves, Table
from limitlab.numerics.arrays import Array

# The knots lie at these quantiles of the unweighted draws, which reach further into the tail.
KNOTS = special.ndtr(np.linspace(-2.8, 2.8, 9))
# The density is tabulated at so many points between knots, and for MARGIN of their span beyond.
BETWEEN, MARGIN = 8, 1.0


def logspline(mu: Array, weights: Array) -> Curves:
    """The density and tail of these draws."""
    # In y = ln(μ + offset), a tail that falls as a power of μ is a straight line.
    offset = float(np.median(mu))
    y = np.log(mu + offset)
    knots = np.unique(quantile(y, np.ones(len(y)), KNOTS))
    margin = MARGIN * np.ptp(knots)
    ends = np.concatenate([[max(knots[0] - margin, np.log(offset))], knots, [knots[-1] + margin]])
    grid = np.interp(np.linspace(0, 1, BETWEEN * len(ends)), np.linspace(0, 1, len(ends)), ends)
    spline = CubicSpline(knots, np.eye(len(knots))[:, 1:], bc_type="natural")

    def basis(y: Array) -> Array:
        inside = np.clip(y, knots[0], knots[-1])
        return np.asarray(spline(inside) + spline(inside, 1) * (y - inside)[:, None])

    seen = weights @ basis(y) / weights.sum()
    terms, log_steps = basis((grid[1:] + grid[:-1]) / 2), np.log(np.diff(grid))

    def minus_log_likelihood(heights: Array) -> tuple[float, Array]:
        logs = terms @ heights + log_steps
        return special.logsumexp(logs) - seen @ heights, special.softmax(logs) @ terms - seen

    def hessian(heights: Array) -> Array:
        return np.cov(terms.T, aweights=special.softmax(terms @ heights + log_steps), ddof=0)

    start = np.zeros(len(knots) - 1)
    options = {"gtol": 1e-6 * np.abs(seen).min()}
    fit = optimize.minimize(
        minus_log_likelihood, start, method="trust-exact", jac=True, hess=hessian, options=options
    )
    return Curves(Table(grid, basis(grid) @ fit.x[:, None], degree=3), offset)
