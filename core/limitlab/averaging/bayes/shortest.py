"""The shortest interval that holds a given share of a posterior."""

import numpy as np

from limitlab.averaging.interface import Posterior
from limitlab.numerics.arrays import Array, Index
from limitlab.numerics.roots import solve_increasing


def shortest_interval(posterior: Posterior, alpha: float) -> tuple[float, float]:
    """The interval that leaves out α and whose ends have equal density, or that starts at 0."""
    limit = posterior.limit(alpha).value
    at_zero, at_limit = posterior.pdf(np.array([0.0, limit]))
    if at_zero >= at_limit:
        return 0.0, limit
    ends = np.array([limit / 2, limit])

    def place(tails: Array) -> Array:
        def gap(mu: Array, rows: Index) -> tuple[Array, Array]:
            return tails[rows] - posterior.tail(mu), posterior.pdf(mu)

        return solve_increasing(gap, ends, tolerance=1e-9)

    # The search runs over the odds that what is left out lies below the interval, not above it.
    def imbalance(odds: Array, _: Index) -> tuple[Array, Array]:
        above = alpha / (1 + odds[0])
        ends[:] = place(np.array([1 - alpha + above, above]))
        nudge = 1e-6 * np.array([min(ends[0], ends[1] - ends[0]), ends[1] - ends[0]])
        here, beyond = np.maximum(
            posterior.pdf(np.concatenate([ends, ends + nudge])), 1e-150
        ).reshape(2, 2)
        rates = np.log(beyond / here) / nudge / here * above / (1 + odds)
        return np.log(here[:1] / here[1:]), rates[:1] - rates[1:]

    solve_increasing(imbalance, np.ones(1), tolerance=1e-7)
    return float(ends[0]), float(ends[1])
