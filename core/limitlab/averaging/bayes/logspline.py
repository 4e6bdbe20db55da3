"""A smooth density for weighted draws of μ ≥ 0: its logarithm is a cubic spline with straight ends.

The spline is fitted by maximum likelihood (Kooperberg and Stone, 1991).
"""

import numpy as np
from scipy import optimize, special
from scipy.interpolate import CubicSpline

from limitlab.averaging.bayes.draws import quantile
from limitlab.averaging.bayes.table import Curves, Table
from limitlab.numerics.arrays import Array

# The knots lie at these quantiles of an even mixture of the posterior and its tilted form.
KNOTS = special.ndtr(np.linspace(-2.6, 2.6, 9))
# A knot is moved to μ = 0 if it is nearer than the median gap over this.
CROWDED = 2.0
# The density is tabulated at so many points between knots, and for MARGIN of their span beyond.
BETWEEN, MARGIN = 8, 1.0


def logspline(mu: Array, weights: Array, ratios: Array) -> Curves:
    """The density and tail of draws whose `weights` include the `ratios` that undo a tilt.

    It is the tilted density that is fitted, so that the far tail counts as much as the bulk.
    """
    # In y = ln(μ + offset), a tail that falls as a power of μ is a straight line.
    offset = float(np.median(mu))
    y = np.log(mu + offset)
    knots = quantile(y, weights / weights.sum() + 1 / len(y), 1 - KNOTS)
    # Knots that crowd against μ = 0 would follow the noise of a few draws, so one stands for them.
    knots[knots - np.log(offset) < np.median(np.diff(knots)) / CROWDED] = np.log(offset)
    knots = np.unique(knots)
    margin = MARGIN * np.ptp(knots)
    ends = np.concatenate([[max(knots[0] - margin, np.log(offset))], knots, [knots[-1] + margin]])
    grid = np.unique(np.linspace(ends[:-1], ends[1:], BETWEEN + 1))
    spline = CubicSpline(knots, np.eye(len(knots))[:, 1:], bc_type=("not-a-knot", "natural"))

    def basis(y: Array) -> Array:
        inside = np.clip(y, knots[0], knots[-1])
        return np.asarray(spline(inside) + spline(inside, 1) * (y - inside)[:, None])

    seen = np.average(basis(y), axis=0, weights=weights / ratios)
    middles, order = (grid[1:] + grid[:-1]) / 2, np.argsort(y)
    terms = basis(middles)
    log_steps = np.log(np.diff(grid)) - np.interp(middles, y[order], np.log(ratios[order]))

    def minus_log_likelihood(heights: Array) -> tuple[float, Array]:
        logs = terms @ heights + log_steps
        return special.logsumexp(logs) - seen @ heights, special.softmax(logs) @ terms - seen

    def hessian(heights: Array) -> Array:
        return np.cov(terms.T, aweights=special.softmax(terms @ heights + log_steps), ddof=0)

    start = np.zeros(len(knots) - 1)
    fit = optimize.minimize(
        minus_log_likelihood, start, method="trust-exact", jac=True, hess=hessian
    )
    return Curves(Table(grid, basis(grid) @ fit.x[:, None], degree=3), offset)
