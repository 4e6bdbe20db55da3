"""Slow, plain calculations for counting models, which share no code with the package."""

import numpy as np
from scipy import optimize, special, stats


def _factor(shape, sigma):
    if shape == "lognormal":
        return stats.lognorm(np.log1p(sigma))
    if shape == "gamma":
        return stats.gamma(1 / sigma**2 + 1, scale=sigma**2)
    return stats.truncnorm(-1 / sigma, np.inf, loc=1, scale=sigma)


def _nodes(distribution, panels):
    """Gauss–Legendre nodes, evenly spread in the normal score of a distribution."""
    x, w = np.polynomial.legendre.leggauss(8)
    half = 8 / panels
    z = (np.linspace(-8 + half, 8 - half, panels)[:, None] + half * x).ravel()
    tail = stats.norm.sf(np.abs(z))
    values = np.where(z < 0, distribution.ppf(tail), distribution.isf(tail))
    return values, np.tile(w * half, panels) * stats.norm.pdf(z)


def priors(n, b=None, m=None, tau=1.0, sigma_s=0, sigma_b=0, constraint="lognormal", panels=12):
    """Nodes and weights for the signal's factor and for the background."""
    one = np.ones(1), np.ones(1)
    signal = _nodes(_factor(constraint, sigma_s), panels) if sigma_s else one
    factor = _nodes(_factor(constraint, sigma_b), panels) if sigma_b else one
    size = (b * one[0], one[1]) if m is None else _nodes(stats.gamma(m + 1, scale=1 / tau), panels)
    return signal, tuple(np.outer(x, y).ravel() for x, y in zip(size, factor, strict=True))


def cls_curve(n, **setup):
    """CLs(μ) as a sum of Poisson tails. The counts must be low enough for the nodes to resolve."""
    (f, f_weights), (b, b_weights) = priors(n, **setup)

    def clsb(mu):
        return f_weights @ special.gammaincc(n + 1, mu * f[:, None] + b) @ b_weights

    clb = clsb(0)
    return lambda mu: clsb(mu) / clb


def marginal_likelihood(n, **setup):
    """E[Poisson(n | μ·f + b)], which involves no tail probability."""
    (f, f_weights), (b, b_weights) = priors(n, **setup)

    def likelihood(mu):
        mean = mu * f[:, None] + b
        terms = np.exp(special.xlogy(n, mean) - mean - special.gammaln(n + 1))
        return f_weights @ terms @ b_weights

    return likelihood


def large_count_cls(n, b, sigma_s, sigma_b, constraint):
    """CLs(μ) = P(G − μ·f > B) / P(G > B), G ~ Gamma(n + 1), for a background much wider than G."""
    z, weights = _nodes(stats.norm(), 4)
    g = (n + 1) * (1 - 1 / (9 * n + 9) + z / (3 * np.sqrt(n + 1))) ** 3  # Wilson and Hilferty
    f, f_weights = _nodes(_factor(constraint, sigma_s), 400) if sigma_s else (np.ones(1),) * 2

    def clsb(mu):
        return f_weights @ _factor(constraint, sigma_b).cdf((g - mu * f[:, None]) / b) @ weights

    return lambda mu: clsb(mu) / clsb(0)


def root_near(curve, level, near):
    """Where a falling curve crosses `level`, which must be within 1% of `near`."""
    return optimize.brentq(lambda mu: curve(mu) - level, 0.99 * near, 1.01 * near, rtol=1e-10)


def deviance(n, mu, b=None, m=None, tau=1.0, sigma_s=0, sigma_b=0, constraint="lognormal"):
    """The profiled −2 ln L at μ ≥ 0, by a grid over the log factors and a simplex from its best."""

    def poisson(count, mean):
        return 2 * (mean - count + special.xlogy(count, count / mean))

    def cost(u, sigma):
        if constraint == "lognormal":
            return (u / np.log1p(sigma)) ** 2
        return (
            2 * (np.expm1(u) - u) / sigma**2
            if constraint == "gamma"
            else (np.expm1(u) / sigma) ** 2
        )

    def total(u):
        u = iter(u)
        signal, background, value = mu, b, 0.0
        if m is not None:
            background = (m + 1) / tau * np.exp(next(u))
            value = poisson(m, tau * background)
        if sigma_s:
            signal, value = mu * np.exp(x := next(u)), value + cost(x, sigma_s)
        if sigma_b:
            background, value = background * np.exp(x := next(u)), value + cost(x, sigma_b)
        return value + poisson(n, signal + background)

    size = (m is not None) + bool(sigma_s) + bool(sigma_b)
    grid = np.reshape(np.meshgrid(*[np.sinh(np.linspace(-3, 2.8, 59))] * size), (size, -1))
    options = {"xatol": 1e-9, "fatol": 1e-13, "maxiter": 5000, "maxfev": 5000}
    starts = grid.T[np.argsort(total(grid))[:2]] + 0.01
    return min(
        optimize.minimize(total, x, method="Nelder-Mead", options=options).fun for x in starts
    )
