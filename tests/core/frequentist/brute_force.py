"""Textbook formulae summed over a whole grid of (n, m), sharing no code with the package."""

import numpy as np
from scipy import special, stats


class Grid:
    """A control region of exposure `tau`, or with `tau` None a known background `b`."""

    def __init__(self, tau=None, b=None, size=130):
        self.tau, self.b = tau, b
        self.n, self.m = np.indices((size, size if tau else 1)).astype(float)

    def fitted(self, n, m, s):
        if not self.tau:
            return self.b + 0 * n
        k = 1 + self.tau
        return (n + m - k * s + np.sqrt((n + m - k * s) ** 2 + 4 * k * m * s)) / (2 * k)

    def s_hat(self, n, m):
        return n - (m / self.tau if self.tau else self.b)

    def log_likelihood(self, n, m, s):
        b, tau = self.fitted(n, m, s), self.tau or 0
        return special.xlogy(n, s + b) - s - b + special.xlogy(m, tau * b) - tau * b

    def statistic(self, name, n, m, s):
        s, s_hat = 0 if name == "q_zero" else s, self.s_hat(n, m)
        t = 2 * (self.log_likelihood(n, m, np.maximum(s_hat, 0)) - self.log_likelihood(n, m, s))
        return np.where({"t_tilde": True, "q_tilde": s_hat < s, "q_zero": s_hat > 0}[name], t, 0)

    def probability(self, s, b):
        counts = stats.poisson.pmf(self.n[:, :1], s + b)
        return counts * stats.poisson.pmf(self.m[:1], (self.tau or 0) * b)

    def tail(self, name, n, m, s, true, value=None):
        value = self.statistic(name, n, m, s) if value is None else value
        inside = self.statistic(name, self.n, self.m, s) >= value - 1e-9
        return self.probability(true, self.fitted(n, m, true))[inside].sum()

    def cls(self, n, m, s, value=None):
        return self.tail("q_tilde", n, m, s, s, value) / self.tail("q_tilde", n, m, s, 0, value)

    def expected_cls(self, n, m, s, sigmas):
        q = self.statistic("q_tilde", self.n, self.m, s).ravel()
        order = np.argsort(-q)
        total = np.cumsum(self.probability(0, self.fitted(n, m, 0)).ravel()[order])
        return self.cls(n, m, s, q[order[np.searchsorted(total, stats.norm.cdf(sigmas))]])


def unified_acceptance(s, b, cl, size=200):
    """The counts that Feldman and Cousins accept, added in order of their likelihood ratio."""
    n = np.arange(size)
    probability = stats.poisson.pmf(n, s + b)
    order = np.argsort(-probability / stats.poisson.pmf(n, np.maximum(n, b)), kind="stable")
    kept = order[: np.searchsorted(np.cumsum(probability[order]), cl) + 1]
    return kept.min(), kept.max()
