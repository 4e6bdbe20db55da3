"""Feldman and Cousins's last step: with b known, the upper end never rises with b.

Their tables give the largest upper end at this or any greater background. Along b the end falls,
except where it jumps up because a count k leaves the acceptance region of a new stretch of s.
That stretch opens where k ties with the observed n and the counts between them hold exactly `cl`.
"""

import math

import numpy as np
from scipy import special

from limitlab.frequentist.counts import Counts, log_from, window
from limitlab.frequentist.search import bisect
from limitlab.numerics import poisson
from limitlab.numerics.arrays import Array, Index
from limitlab.numerics.roots import solve_increasing


def never_rising(n: float, b: float, upper: float, alpha: float) -> float:
    """The tabulated upper end, from the construction's own `upper`."""
    counts, whole, mean = Counts(b, 0.0), math.floor(n), np.array([upper + b])
    value = -counts.signed(n, 0, upper)
    first = bisect(lambda k: counts.signed(k, 0, upper) >= value, *window(mean, 40.0))
    k: Array = np.maximum(first, whole + 3) + np.arange(-1.0, 5.0)

    def outside(mean: Array, rows: Index) -> tuple[Array, Array]:
        tails = np.exp(poisson.log_cdf(whole, mean)) + np.exp(log_from(k[rows], mean))
        slope = np.exp(poisson.log_pmf(k[rows] - 1, mean)) - np.exp(poisson.log_pmf(whole, mean))
        return tails - alpha, slope

    # The counts between n and k hold the most at this mean, and `cl` at one mean above it.
    fullest = np.exp((special.gammaln(k) - special.gammaln(whole + 1)) / (k - 1 - whole))
    possible = outside(fullest, np.arange(len(k)))[0] < 0
    if not len(k := k[possible]):
        return upper
    mean = solve_increasing(outside, k + 1.0, fullest[possible], tolerance=1e-12)
    tie = poisson.deviance(k, mean)
    if not (opens := tie < poisson.deviance(n, mean)).any():
        return upper
    mean, tie = mean[opens], tie[opens]

    def gap(s: Array, rows: Index) -> tuple[Array, Array]:
        s = np.minimum(s, (mean[rows] - n) * (1 - 1e-12))
        t = 2 * (s + special.xlog1py(n, -s / mean[rows]))
        return t - tie[rows], 2 * (1 - n / (mean[rows] - s))

    s = solve_increasing(gap, tie / 2, tolerance=1e-9)
    return float(s[mean - s >= b].max(initial=upper))
