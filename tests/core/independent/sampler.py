"""The Bayesian limit by sequential Monte Carlo (Del Moral, Doucet and Jasra, 2006).

Particles drawn from a wide normal distribution are led to the posterior through its powers, so
that every peak gets its share, and are moved at each stage by Hamiltonian Monte Carlo. They live
on islands that never exchange particles, and the islands' scatter gives the error.
"""

import numpy as np
from scipy import linalg, optimize, special, stats

from tests.core.independent.fit import ALPHA, descend

ISLANDS = 16
ACCEPTANCE = 0.7  # that the step's length is tuned to
KEPT = 0.7  # the effective share of the particles that each stage keeps


class _Path:
    """The densities normal^(1 − β) · posterior^β, in coordinates u that have no lower bounds.

    A parameter with a lower bound is low + knee·ln(1 + e^u): linear, except near the bound.
    """

    def __init__(self, likelihood):
        self.likelihood, data = likelihood, likelihood.data
        self.free = free = np.flatnonzero(likelihood.low < likelihood.high)
        self.fit = descend(likelihood, data, likelihood.start).x
        information = likelihood.information(self.fit, data)[np.ix_(free, free)]
        own = (likelihood.precision + likelihood.tau)[free]
        width = np.where(
            own > 0, np.maximum(own, 1e-9) ** -0.5, 3 * np.diag(np.linalg.inv(information)) ** 0.5
        )
        centre = np.where(own > 0, data.centres[free], self.fit[free])
        self.bounded = np.isfinite(likelihood.low[free])
        self.low = np.where(self.bounded, likelihood.low[free], 0)
        width = np.minimum(width, (likelihood.high - likelihood.low)[free] / 2)
        self.knee = np.where(self.bounded, width / np.where(own > 0, 3, 8), 1)
        self.centre, self.width = (centre - self.low) / self.knee, width / self.knee

    def points(self, u):
        x = np.tile(self.fit, (len(u), 1))
        x[:, self.free] = self.low + self.knee * np.where(self.bounded, np.logaddexp(0, u), u)
        return x

    def at(self, u, beta):
        """ln of the density, its gradient, and ln(posterior/normal)."""
        x = self.points(u)
        deviance, gradient, means = self.likelihood.evaluate(x, self.likelihood.data)
        slope = np.where(self.bounded, special.expit(u), 1)
        posterior = np.log(slope).sum(axis=1) - deviance / 2
        force = 1 - slope - gradient[:, self.free] * self.knee * slope / 2
        allowed = (means.min(axis=1) >= 0) & (x <= self.likelihood.high).all(axis=1)
        pull = (u - self.centre) / self.width
        normal = -(pull**2).sum(axis=1) / 2
        ratio = np.where(allowed & np.isfinite(posterior), posterior - normal, -np.inf)
        return normal + beta * ratio, beta * force - (1 - beta) * pull / self.width, ratio


def _move(path, u, beta, step, leaps, rng):
    """One Hamiltonian trajectory for each particle, and the step tuned for the next."""
    moved = u.copy()
    accepted = np.zeros(len(u), bool)
    half = np.arange(len(u)) < len(u) // 2
    for these in half, ~half:  # each half is scaled by the other, which leaves its target exact
        covariance = np.atleast_2d(np.cov(moved[~these].T))
        root = linalg.cholesky(covariance + 1e-9 * np.diag(np.diag(covariance)))
        v = u[these]
        # Steps of many lengths, since the peaks may differ in width.
        length = step * np.exp(rng.uniform(-1.5, 0.5, (len(v), 1)))
        momentum = rng.normal(size=v.shape)
        density, force, _ = path.at(v, beta)
        before = density - (momentum**2).sum(axis=1) / 2
        for _ in range(leaps):
            momentum = momentum + length / 2 * (force @ root.T)
            v = v + length * (momentum @ root)
            density, force, _ = path.at(v, beta)
            momentum = momentum + length / 2 * (force @ root.T)
        gain = density - (momentum**2).sum(axis=1) / 2 - before
        accepted[these] = np.log(rng.random(len(v))) < gain
        moved[these] = np.where(accepted[these, None], v, u[these])
    return moved, min(step * np.exp(2 * (accepted.mean() - ACCEPTANCE)), 0.6)


def _next_power(ratio, room):
    """The rise in β that keeps an effective share `KEPT` of the particles."""
    ratio = ratio[np.isfinite(ratio)]

    def spare(log_rise):
        weights = special.softmax(np.exp(log_rise) * ratio)
        return 1 / (weights**2).sum() / len(ratio) - KEPT

    if spare(np.log(room)) > 0:
        return room
    return np.exp(optimize.brentq(spare, -200, np.log(room), xtol=1e-2))


def bayesian_limit(likelihood, particles=64, leaps=8, rounds=30, seed=0):
    """The 95% limit for a flat prior on μ ≥ 0, its standard error, and two diagnostics.

    Each island has `particles`, which give `rounds` draws each. Islands count by their estimates
    of the evidence, and "islands" is their effective number. "memory" is the rank correlation of
    a particle's first and last μ. If few islands count, or the particles stay where they were, the
    sampler has failed, and so has its error.
    """
    rng, path = np.random.default_rng(seed), _Path(likelihood)
    u = path.centre + path.width * rng.normal(size=(ISLANDS * particles, len(path.free)))
    evidence, beta, step = np.zeros(ISLANDS), 0.0, 0.3
    with np.errstate(all="ignore"):  # a trajectory that overflows is rejected
        while beta < 1:
            ratio = path.at(u, 1.0)[2]
            rise = _next_power(ratio, 1 - beta)
            beta = 1.0 if rise == 1 - beta else beta + rise
            weights = rise * ratio.reshape(ISLANDS, particles)
            evidence += special.logsumexp(weights, axis=1)
            comb = (np.arange(particles) + rng.random((ISLANDS, 1))) / particles
            edges = special.softmax(weights, axis=1).cumsum(axis=1)
            chosen = [
                i * particles + np.searchsorted(edges[i, :-1], comb[i]) for i in range(ISLANDS)
            ]
            u = u[np.concatenate(chosen)]
            for _ in range(2):
                u, step = _move(path, u, beta, step, leaps, rng)
        draws = []
        for _ in range(rounds):
            u = _move(path, u, 1.0, step, leaps, rng)[0]
            draws.append(path.points(u)[:, 0].reshape(ISLANDS, particles))
    mu, share = np.hstack(draws), special.softmax(evidence)

    def limit(shares):
        weights = np.repeat(shares, mu.shape[1])
        return np.quantile(mu.ravel(), 1 - ALPHA, weights=weights, method="inverted_cdf")

    jackknife = [limit(share * (np.arange(ISLANDS) != i)) for i in range(ISLANDS)]
    return {
        "limit": float(limit(share)),
        "error": float(np.std(jackknife) * np.sqrt(ISLANDS - 1)),
        "islands": float(1 / (share**2).sum()),
        "memory": float(stats.spearmanr(draws[0].ravel(), draws[-1].ravel()).statistic),
    }
