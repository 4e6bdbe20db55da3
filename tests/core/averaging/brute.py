"""Slow, plain averages that share nothing with the integrator: product rules and sums."""

import itertools

import numpy as np
from scipy import optimize, special, stats

import limitlab as ll


def channels(s, b, n, nuisances=(), correlations=()):
    """A model with one signal "s" and one background "b" in each of the channels "0", "1", …"""
    rows = enumerate(zip(s, b, n, strict=True))
    made = [ll.channel(str(i), n, {"s": s}, {"b": b}) for i, (s, b, n) in rows]
    return ll.Model(made, nuisances, correlations)


def normal_grid(dimensions, nodes):
    """Gauss–Hermite points, one column each, and their weights."""
    x, w = special.roots_hermitenorm(nodes)
    index = np.array(list(itertools.product(range(nodes), repeat=dimensions))).T
    return x[index], w[index].prod(axis=0) / w.sum() ** dimensions


def one_channel_limit(n, s, b, weights):
    """The root of E[Q(μ)] / E[Q(0)] = 0.05."""

    def miss(mu):
        return np.sum(weights * (special.gammaincc(n + 1, mu * s + b) - 0.05 * at_zero))

    at_zero = special.gammaincc(n + 1, b)
    return optimize.brentq(miss, 0, 1e4, xtol=1e-11)


class Sums:
    """Several channels by summing over all counts below `top`. `s` and `b` are (point, channel)."""

    def __init__(self, s0, b0, n, s=None, b=None, weights=(1.0,), top=30):
        self.ratio, self.n, self.top = np.divide(s0, b0), np.array(n), top
        self.s, self.b = np.atleast_2d(s0 if s is None else s, b0 if b is None else b)
        self.weights = np.array(weights)
        self.counts = np.array(list(itertools.product(range(top), repeat=len(n))))
        self.null = self.probabilities(0.0)

    def probabilities(self, mu):
        tables = stats.poisson.pmf(np.arange(self.top), (mu * self.s + self.b).T[:, :, None])
        letters = "abcdefg"[: len(tables)]
        rule = f"p,{','.join('p' + x for x in letters)}->{letters}"
        return np.einsum(rule, self.weights, *tables, optimize=True).ravel()

    def statistic(self, mu):
        return (self.counts - self.n) @ np.log1p(mu * self.ratio)

    def cls(self, mu, level=None):
        values, threshold = self.statistic(mu), 0.0
        if level is not None:
            order = np.argsort(values)
            threshold = values[order][np.searchsorted(self.null[order].cumsum(), level)]
        tail = values <= threshold + 1e-10
        return self.probabilities(mu)[tail].sum() / self.null[tail].sum()

    def hybrid_limit(self, near, level=None, steps=150):
        """The largest μ within 20% of `near` that is not excluded."""
        grid = near * np.linspace(0.8, 1.2, steps)
        i = np.flatnonzero([self.cls(mu, level) >= 0.05 for mu in grid])[-1]
        return optimize.bisect(lambda mu: self.cls(mu, level) - 0.05, *grid[i : i + 2], rtol=1e-8)

    def bayesian_limit(self, end, by_yield=False):
        mu = np.linspace(0, end, 2001)
        weights = self.weights * self.s.sum(axis=1) ** by_yield
        means = mu[:, None, None] * self.s + self.b
        density = np.exp((special.xlogy(self.n, means) - means).sum(axis=2)) @ weights
        return upper_quantile(mu, density)


def upper_quantile(mu, density):
    """The μ that leaves 5% of a tabulated density above it."""
    from scipy.interpolate import CubicSpline

    below = CubicSpline(mu, density / density.max()).antiderivative()
    return optimize.brentq(lambda x: below(x) / below(mu[-1]) - 0.95, mu[0], mu[-1], xtol=1e-12)


def assert_within_error(result, truth, goal):
    """The stated error is below `goal`, and the truth lies within three times it."""
    assert result.error < goal * truth
    assert abs(result.observed - truth) <= 3 * result.error + 2e-8 * truth
