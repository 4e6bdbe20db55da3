"""Asymptotic CLs limits from SciPy's minimisers, started from many points.

The formulae are those of Cowan, Cranmer, Gross and Vitells (arXiv:1007.1727) for q̃.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize, special

ALPHA = 0.05
SAME = 1e-5  # deviances this close belong to one minimum
# The whitened gradient at which a descent stops: for a start, for a rival minimum, for a result.
ROUGH, FAIR, FINE = 0.2, 5e-3, 1e-4
STIFFNESS = 30  # of the penalty on the square of a negative mean, in deviance per event²
FOLLOWED = 3  # how many local minima are followed as μ changes
SCAN = np.linspace(-5, 5, 51)  # the values at which a parameter is tried for further minima


class Fit(NamedTuple):
    deviance: float
    x: np.ndarray


def _deviance(fit):
    return fit.deviance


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


def _minimise(likelihood, data, start, free, slope=None, penalty=None):
    """One run of L-BFGS-B down to `slope`, or else of SLSQP with every mean kept at or above 0."""
    low, high = likelihood.low[free], likelihood.high[free]
    information = likelihood.information(start, data)[np.ix_(free, free)]
    matrix = np.zeros((len(start), len(free)))
    matrix[free] = _whitening(information, np.isfinite(low) | np.isfinite(high))
    scale = np.diag(matrix[free])

    def point(z):
        return start + matrix @ z

    def objective(z):
        value, gradient, _ = likelihood.evaluate(point(z), data, penalty)
        return value[0], gradient[0] @ matrix

    if slope is None:
        means = {
            "type": "ineq",
            "fun": lambda z: likelihood.means(point(z))[0][0],
            "jac": lambda z: likelihood.jacobian(point(z))[1] @ matrix,
        }
        how = {"method": "SLSQP", "constraints": means, "options": {"ftol": 1e-10, "maxiter": 200}}
    else:
        options = {"ftol": 1e-13, "gtol": slope, "maxiter": 60, "maxcor": 20, "maxls": 40}
        how = {"method": "L-BFGS-B", "options": options}
    bounds = optimize.Bounds((low - start[free]) / scale, (high - start[free]) / scale)
    found = optimize.minimize(objective, np.zeros(len(free)), jac=True, bounds=bounds, **how)
    x = np.clip(point(found.x), likelihood.low, likelihood.high)
    return x, found.fun, found.status != 1


def descend(likelihood, data, start, held=(), slope=FAIR):
    """The local minimum below `start`, with the parameters `held` fixed.

    The means of empty bins are kept from going negative by an augmented Lagrangian. That leaves
    them a little off, which SLSQP mends where the `slope` is `FINE`.
    """
    x = np.clip(start, likelihood.low, likelihood.high)
    free = np.setdiff1d(np.flatnonzero(likelihood.low < likelihood.high), held)
    if not len(free):
        return Fit(likelihood.deviance(x, data), x)
    empty, multipliers = data.counts == 0, np.zeros(len(data.counts))

    def force(means):
        return empty * np.maximum(multipliers - 2 * STIFFNESS * means, 0)

    def penalty(means):
        push = force(means)
        return (push**2 - multipliers**2) / (4 * STIFFNESS), -push

    last = np.inf
    with np.errstate(all="ignore"):  # trial steps may overflow
        for _ in range(1 if slope == ROUGH else 12):  # each run is whitened afresh
            try:
                x, value, ended = _minimise(
                    likelihood, data, x, free, slope, penalty if empty.any() else None
                )
            except (linalg.LinAlgError, ValueError):  # a start with absurd yields
                return Fit(np.inf, x)
            means = likelihood.means(x)[0][0]
            gain = penalty(means)[0].sum() + multipliers @ means  # what an update would add
            multipliers = force(means)
            if (ended and slope > FINE and gain < SAME) or abs(last - value) < 1e-7:
                break
            last = value
        if slope == FINE and multipliers.any():
            x = _minimise(likelihood, data, x, free)[0]
            value = likelihood.deviance(x, data)
    return Fit(value if np.isfinite(value) and means[~empty].min(initial=1) > 0 else np.inf, x)


def _changes(likelihood, x, which, values):
    """The change in the means on setting one parameter at a time, as (parameter, value, bin)."""
    points = np.tile(x, (len(which), len(values), 1))
    points[np.arange(len(which)), :, which] = values
    means = likelihood.means(points.reshape(-1, len(x)))[0]
    return means.reshape(len(which), len(values), means.shape[1]) - likelihood.means(x)[0]


def _most_bent(likelihood, data, x):
    """The normsys and histosys parameters, first those whose two sides differ most in effect."""
    which = np.union1d(likelihood.norms, likelihood.shifts)
    which = which[likelihood.low[which] < likelihood.high[which]]
    bend = np.array([1, -2, 1]) @ _changes(likelihood, x, which, [-2, 0, 2])
    means = np.maximum(likelihood.means(x)[0][0], 0.1)
    weight = np.abs(1 - data.counts / means) + 0.5 / np.sqrt(means)
    return which[np.argsort(-np.abs(bend) @ weight)]


def _steepest(likelihood, x):
    """The parameters of factors that more than double a sample, first those that add most.

    Far out they magnify what other parameters do to it, which no scan of one parameter shows.
    """
    steep = likelihood.norms[likelihood.log_ratios.max(axis=(0, 2), initial=0) > np.log(2)]
    steep = steep[likelihood.low[steep] < likelihood.high[steep]]
    means = np.maximum(likelihood.means(x)[0][0], 0.1)
    size = np.abs(_changes(likelihood, x, steep, [-3, 3])) / np.sqrt(means)
    return steep[np.argsort(-size.max(axis=(1, 2)))]


def _dips(likelihood, data, x, which, held):
    """Pairs of a parameter and a value at which a rough scan of it has a further minimum.

    The other parameters follow the scan as they would if the means were linear in them.
    """
    means, jacobian = likelihood.jacobian(x)
    free = np.setdiff1d(np.flatnonzero(likelihood.low < likelihood.high), held)
    covariance = np.zeros((len(x), len(x)))
    block = np.ix_(free, free)
    covariance[block] = np.linalg.inv(likelihood.information(x, data)[block])
    change = _changes(likelihood, x, which, SCAN)
    scaled = change / np.maximum(np.maximum(means, data.counts), 0.1)
    force = scaled @ jacobian
    shift = force @ covariance
    own = shift[np.arange(len(which)), :, which] ** 2 / covariance[which, which, None]
    rise = (scaled * change).sum(axis=2) - (force * shift).sum(axis=2) + own
    rise += 2 * change @ (1 - data.counts / np.maximum(means, 1e-6))
    rise += (SCAN - data.centres[which, None]) ** 2
    dips = (rise[:, 1:-1] < rise[:, :-2]) & (rise[:, 1:-1] < rise[:, 2:])
    dips &= np.abs(SCAN[1:-1] - x[which, None]) > 0.3
    return [(which[row], SCAN[1 + column]) for row, column in np.argwhere(dips)]


class Profile:
    """The lowest deviance of one set of data, at a given μ or (for `None`) at any μ ≥ 0."""

    def __init__(self, likelihood, data, starts, rng):
        self.likelihood, self.data, self.rng = likelihood, data, rng
        self.minima = list(starts)

    def _from(self, start, mu, slope=FAIR):
        if mu is None:
            return descend(self.likelihood, self.data, start, slope=slope)
        return descend(self.likelihood, self.data, np.r_[mu, start[1:]], [0], slope)

    def _keep(self, fits, mu):
        fits = sorted(fits, key=_deviance)
        distinct = fits[:1]
        for fit in fits[1:]:
            if fit.deviance > distinct[-1].deviance + 100 * SAME:
                distinct.append(fit)
        polished = self._from(fits[0].x, mu, FINE)
        best = polished if polished.deviance < fits[0].deviance + 1 else fits[0]
        self.minima = [best.x] + [fit.x for fit in distinct[1:FOLLOWED]]
        return best

    def follow(self, mu, starts=()):
        """The best of the minima known so far, each refitted."""
        return self._keep([self._from(x, mu) for x in [*self.minima, *starts]], mu)

    def search(self, mu, starts=(), effort=1):
        """Also from random points, and from other values of each strongly bent parameter."""
        likelihood, data, rng = self.likelihood, self.data, self.rng
        fits = [self._from(x, mu) for x in [*self.minima, *starts]]
        best = min(fits, key=_deviance)
        own = likelihood.precision + likelihood.tau
        bent = np.union1d(likelihood.norms, likelihood.shifts)
        for _ in range(3 * effort):
            x = np.where(own > 0, data.centres, best.x)
            x[0] = best.x[0] * rng.uniform(0, 3)
            spread = rng.choice([0.7, 1.5, 2.5]) * min(1, 4 / len(own) ** 0.5)
            x[bent] += spread * rng.normal(size=len(bent))
            fits.append(self._from(x, mu))
        last, held = np.inf, [] if mu is None else [0]
        while (best := min(fits, key=_deviance)).deviance < last - 100 * SAME:
            last = best.deviance
            bent = _most_bent(likelihood, data, best.x)
            flipped = bent[: (3 + len(bent) // 30) * effort]
            moves = [(i, -np.copysign(max(abs(best.x[i]), 1), best.x[i])) for i in flipped]
            moves += [
                (i, value) for i in _steepest(likelihood, best.x)[: 4 * effort] for value in (-3, 3)
            ]
            for i, value in moves + _dips(likelihood, data, best.x, bent[: 10 * effort], held):
                x = best.x.copy()
                x[i] = value
                # The others adapt first, or this one might roll straight back.
                fits.append(self._from(descend(likelihood, data, x, [*held, i], ROUGH).x, mu))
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


def _largest_allowed(excess, profiles, guess, starts, effort):
    """The largest μ at which `excess` falls through 0, and each profile's fit there.

    It is found by following the known minima, and found again for as long as a search at that μ
    turns up a lower minimum, or one beyond it a μ that is allowed.
    """
    step, first = 0.3, profiles[0]
    for _ in range(10):
        guess, step = _crossing(excess, guess, step), 0.03
        if np.isinf(guess):
            return guess, []
        fits = [profile.search(guess, starts, effort) for profile in profiles]
        if abs(excess(guess)) > 1e-4:
            continue
        scout = Profile(first.likelihood, first.data, first.minima, first.rng)
        further = [x for x in starts if x[0] > guess]
        for multiple in np.geomspace(1 + 0.5 / effort, 2 + effort, 2 * effort):
            further.append(scout.search(multiple * guess).x)
            further += [descend(first.likelihood, first.data, x).x for x in scout.minima]
        for x in sorted((x for x in further if x[0] > 1.001 * guess), key=lambda x: -x[0]):
            kept = [list(profile.minima) for profile in profiles]
            first.minima.append(x)
            if excess(x[0]) > 0:
                guess = x[0]
                break
            for profile, minima in zip(profiles, kept, strict=True):
                profile.minima = minima
        else:
            break
    return guess, fits


def asymptotic_limits(likelihood, effort=1, hints=()):
    """The observed and median limits at 95%, with the fits on which they rest.

    `effort` multiplies the number of starts, and `hints` are further ones.
    """
    rng = np.random.default_rng(effort)
    real = Profile(likelihood, likelihood.data, [likelihood.start], rng)
    null = real.search(0.0, hints, effort)
    best = real.search(None, hints, effort)
    starts = [*real.minima, *hints]
    null = min(null, real.follow(0.0), key=_deviance)
    starts.append(null.x)
    asimov = Profile(likelihood, likelihood.asimov(null.x), [null.x], rng)

    def median_excess(mu):
        return special.ndtri(1 - ALPHA / 2) - np.sqrt(max(asimov.follow(mu).deviance, 0))

    def observed_excess(mu):
        q = real.follow(mu).deviance - best.deviance
        return log_cls(q if mu > best.x[0] else 0, asimov.follow(mu).deviance) - np.log(ALPHA)

    # Every limit lies above the one that the counts alone would give, which is about this.
    least = likelihood.information(null.x, asimov.data)[0, 0] ** -0.5
    median, at_median = _largest_allowed(median_excess, [asimov], least, starts, effort)
    real.minima.append(best.x)
    guess = best.x[0] + (median if np.isfinite(median) else least)
    observed, at_limit = _largest_allowed(observed_excess, [real, asimov], guess, starts, effort)
    for mu, fit in (None, best), (0.0, null):
        if (lower := real.follow(mu)).deviance < fit.deviance - 10 * SAME:
            return asymptotic_limits(likelihood, effort, [*hints, lower.x])
    fits = {"null": null, "best": best}
    fits |= zip(["asimov_at_median"], at_median, strict=False)
    fits |= zip(["at_limit", "asimov_at_limit"], at_limit, strict=False)
    return {"observed": float(observed), "median": float(median), "fits": fits}
