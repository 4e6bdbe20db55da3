"""Asymptotic CLs limits from SciPy's minimisers, started from many points.

The formulae are those of Cowan, Cranmer, Gross and Vitells (arXiv:1007.1727) for q̃.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize, special

ALPHA = 0.05
SAME = 1e-5  # deviances this close belong to one minimum
FOLLOWED = 3  # how many local minima are followed as μ changes


class Fit(NamedTuple):
    deviance: float
    x: np.ndarray


def _whitening(information, bounded):
    """A matrix A such that the deviance is nearly round in z, where x = start + A·z.

    A bounded parameter depends on its own z alone, so that its bounds stay a box.
    """
    matrix = np.zeros_like(information)
    u, b = np.flatnonzero(~bounded), np.flatnonzero(bounded)
    root = linalg.cholesky(information[np.ix_(u, u)], check_finite=False)
    inverse = linalg.solve_triangular(root, np.eye(len(u)), check_finite=False)
    coupling = inverse.T @ information[np.ix_(u, b)]
    left = information[b, b] - (coupling**2).sum(axis=0)
    scale = np.maximum(left, 1e-12 * information[b, b]) ** -0.5
    matrix[np.ix_(u, u)], matrix[np.ix_(u, b)], matrix[b, b] = (
        inverse,
        -inverse @ coupling * scale,
        scale,
    )
    return matrix / np.sqrt(2)


def _minimise(likelihood, data, start, free, constrained):
    """One run of L-BFGS-B, or of SLSQP with every mean kept at or above 0."""
    low, high = likelihood.low[free], likelihood.high[free]
    information = likelihood.information(start, data)[np.ix_(free, free)]
    matrix = np.zeros((len(start), len(free)))
    matrix[free] = _whitening(information, np.isfinite(low) | np.isfinite(high))
    scale = np.diag(matrix[free])

    def point(z):
        return start + matrix @ z

    def objective(z):
        value, gradient, _ = likelihood.evaluate(point(z), data)
        return value[0], gradient[0] @ matrix

    if constrained:
        means = {
            "type": "ineq",
            "fun": lambda z: likelihood.means(point(z))[0][0],
            "jac": lambda z: likelihood.jacobian(point(z))[1] @ matrix,
        }
        how = {"method": "SLSQP", "constraints": means, "options": {"ftol": 1e-10, "maxiter": 200}}
    else:
        options = {"ftol": 1e-13, "gtol": 1e-4, "maxiter": 60, "maxcor": 20, "maxls": 40}
        how = {"method": "L-BFGS-B", "options": options}
    bounds = optimize.Bounds((low - start[free]) / scale, (high - start[free]) / scale)
    found = optimize.minimize(objective, np.zeros(len(free)), jac=True, bounds=bounds, **how)
    x = np.clip(point(found.x), likelihood.low, likelihood.high)
    return x, found.fun, found.status != 1


def descend(likelihood, data, start, held=(), polish=False):
    """The local minimum below `start`, with the parameters `held` fixed."""
    x = np.clip(start, likelihood.low, likelihood.high)
    movable = likelihood.low < likelihood.high
    movable[list(held)] = False
    free = np.flatnonzero(movable)
    if len(free):
        last = np.inf
        with np.errstate(all="ignore"):  # trial steps may overflow
            for _ in range(12):  # each run is whitened afresh
                try:
                    x, value, ended = _minimise(likelihood, data, x, free, constrained=False)
                except (linalg.LinAlgError, ValueError):  # a start with absurd yields
                    return Fit(np.inf, x)
                if (ended and not polish) or last - value < 1e-7:
                    break
                last = value
            if likelihood.means(x)[0].min() < 0:
                x = _minimise(likelihood, data, x, free, constrained=True)[0]
    with np.errstate(all="ignore"):
        return Fit(np.nan_to_num(likelihood.deviance(x, data), nan=np.inf, posinf=np.inf), x)


def _most_bent(likelihood, data, x):
    """The normsys and histosys parameters, first those whose two sides differ most in effect."""
    which = np.union1d(likelihood.norms, likelihood.shifts)
    which = which[likelihood.low[which] < likelihood.high[which]]
    points = np.tile(x, (3, len(which), 1))
    points[:, np.arange(len(which)), which] = np.array([-1, 0, 1])[:, None]
    down, middle, up = (likelihood.means(side)[0] for side in points)
    means = np.maximum(likelihood.means(x)[0][0], 0.1)
    weight = np.abs(1 - data.counts / means) + 0.5 / np.sqrt(means)
    return which[np.argsort(-np.abs(up + down - 2 * middle) @ weight)]


class Profile:
    """The lowest deviance of one set of data, at a given μ or (for `None`) at any μ ≥ 0."""

    def __init__(self, likelihood, data, starts, rng, effort):
        self.likelihood, self.data, self.rng, self.effort = likelihood, data, rng, effort
        self.minima = list(starts)

    def _from(self, start, mu, polish=False):
        if mu is None:
            return descend(self.likelihood, self.data, start, polish=polish)
        return descend(self.likelihood, self.data, np.r_[mu, start[1:]], [0], polish)

    def _keep(self, fits, mu):
        fits = sorted(fits, key=lambda fit: fit.deviance)
        distinct = fits[:1]
        for fit in fits[1:]:
            if fit.deviance > distinct[-1].deviance + 100 * SAME:
                distinct.append(fit)
        best = min(fits[0], self._from(fits[0].x, mu, polish=True), key=lambda fit: fit.deviance)
        self.minima = [best.x] + [fit.x for fit in distinct[1:FOLLOWED]]
        return best

    def follow(self, mu, starts=()):
        """The best of the minima known so far, each refitted."""
        return self._keep([self._from(x, mu) for x in [*self.minima, *starts]], mu)

    def search(self, mu, starts=()):
        """Also from random points, and from the other side of each strongly bent parameter."""
        likelihood, rng = self.likelihood, self.rng
        fits = [self._from(x, mu) for x in [*self.minima, *starts]]
        best = min(fits, key=lambda fit: fit.deviance)
        own = likelihood.precision + likelihood.tau
        bent = _most_bent(likelihood, self.data, best.x)
        for _ in range(3 * self.effort):
            x = np.where(own > 0, self.data.centres, best.x)
            x[0] = best.x[0] * rng.uniform(0, 2)
            x[bent] += (
                rng.normal(size=len(bent))
                * rng.choice([0.7, 1.5, 2.5])
                * min(1, 4 / len(own) ** 0.5)
            )
            fits.append(self._from(x, mu))
        last = np.inf
        while (best := min(fits, key=lambda fit: fit.deviance)).deviance < last - 100 * SAME:
            last = best.deviance
            for i in _most_bent(likelihood, self.data, best.x)[
                : (3 + len(bent) // 10) * self.effort
            ]:
                x = best.x.copy()
                x[i] = -np.copysign(max(abs(x[i]), 1), x[i])
                if self.effort > 1:  # let the others adapt first, or it may roll straight back
                    held = [i] if mu is None else [0, i]
                    fits.append(self._from(descend(likelihood, self.data, x, held).x, mu))
                fits.append(self._from(x, mu))
        return self._keep(fits, mu)


def log_cls(q, q_asimov):
    """ln CLs from q̃ of the data and of the Asimov data."""
    root = np.sqrt(max(q_asimov, 1e-300))
    z = np.sqrt(max(q, 0)) if q <= q_asimov else (q + q_asimov) / (2 * root)
    return special.log_ndtr(-z) - special.log_ndtr(root - z)


def _crossing(excess, guess, step):
    """Where `excess` falls through 0, bracketed by ever longer steps from `guess`."""
    known = {}

    def once(mu):
        if mu not in known:
            known[mu] = excess(mu)
        return known[mu]

    rising = once(guess) > 0
    for _ in range(14):
        other = guess * (1 + step) if rising else guess / (1 + step)
        if (once(other) > 0) != rising:
            return optimize.brentq(once, guess, other, rtol=1e-6, xtol=1e-300)
        guess, step = other, min(3 * step, 3)
    return np.inf


def asymptotic_limits(likelihood, effort=1, hints=()):
    """The observed and median limits at 95%, with the fits on which they rest.

    Each limit is found by following the known minima, and found again for as long as a search
    at that μ turns up a lower one. `effort` multiplies the starts, and `hints` are further ones.
    """
    rng = np.random.default_rng(effort)
    real = Profile(likelihood, likelihood.data, [likelihood.start], rng, effort)
    null = real.search(0.0, hints)
    best = real.search(None, hints)
    null = min(null, real.follow(0.0), key=lambda fit: fit.deviance)
    asimov = Profile(likelihood, likelihood.asimov(null.x), [null.x], rng, effort)

    def solve(excess, profiles, guess):
        step, fits = 0.3, []
        for _ in range(8):
            guess = _crossing(excess, guess, step)
            if np.isinf(guess):
                break
            before = [profile.follow(guess).deviance for profile in profiles]
            fits = [profile.search(guess, [null.x, best.x, *hints]) for profile in profiles]
            if (
                all(fit.deviance > old - 10 * SAME for fit, old in zip(fits, before, strict=True))
                and abs(excess(guess)) < 1e-3
            ):
                break
            step = 0.03
        return guess, fits

    def median_excess(mu):
        return special.ndtri(1 - ALPHA / 2) - np.sqrt(max(asimov.follow(mu).deviance, 0))

    def observed_excess(mu):
        q = real.follow(mu).deviance - best.deviance if mu > best.x[0] else 0
        return log_cls(q, asimov.follow(mu).deviance) - np.log(ALPHA)

    free = np.flatnonzero(likelihood.low < likelihood.high)
    information = likelihood.information(null.x, asimov.data)[np.ix_(free, free)]
    median, at_median = solve(median_excess, [asimov], 2 * np.linalg.inv(information)[0, 0] ** 0.5)
    real.minima.append(best.x)
    observed, at_limit = solve(observed_excess, [real, asimov], best.x[0] + min(median, 1e6))
    if at_limit and (lower := real.follow(None)).deviance < best.deviance - 10 * SAME:
        return asymptotic_limits(likelihood, effort, [*hints, lower.x])
    fits = {"null": null, "best": best}
    fits |= zip(["asimov_at_median"], at_median, strict=False)
    fits |= zip(["at_limit", "asimov_at_limit"], at_limit, strict=False)
    return {"observed": float(observed), "median": float(median), "fits": fits}
