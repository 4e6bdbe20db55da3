"""Every prior as the image of standard normal *scores*, so that one set of points serves all.

Where a map is not exact, a weight makes up the difference.
"""

import numpy as np
from scipy import special

from limitlab.averaging.points import log_mean, normal_points
from limitlab.likelihood.likelihood import Likelihood
from limitlab.model.constraints import Free, Normal, Uniform
from limitlab.numerics.arrays import Array, Index

# A free parameter is its start times exp(FREE_SCALE · score).
# The factor lets a few units of score span many decades.
FREE_SCALE = 3.0
# The step of the map's central differences, in scores.
STEP = 1e-4
# Beyond this score, the normal's tail nears underflow and is taken in logarithms.
FAR_SCORE = 30.0
# Stands for an infinite ratio, where ∞ − ln ∞ would give NaN.
ENDLESS = 1e200


class Priors:
    """The map from scores to the parameters θ."""

    def __init__(self, likelihood: Likelihood) -> None:
        constraints = [nuisance.constraint for nuisance in likelihood.model.nuisances]
        self.low, self.high = low, high = likelihood.low, likelihood.high
        self.gamma = np.flatnonzero(likelihood.is_poisson)
        self.uniform = np.flatnonzero([isinstance(c, Uniform) for c in constraints])
        acting = {k for e in likelihood.arrays.effects.values() for k in np.unique(e.parameter)}
        self.free = np.flatnonzero(
            [isinstance(c, Free) and k in acting for k, c in enumerate(constraints)]
        )
        self.start = np.where(likelihood.nominal > 0, likelihood.nominal, 1.0)[self.free]
        normals = [c if isinstance(c, Normal) else Normal() for c in constraints]
        table = [(c.mean, c.sigma, c.sigma_down or c.sigma) for c in normals]
        self.mean, self.up, self.down = np.array(table).reshape(-1, 3).T
        self.split = np.flatnonzero(self.up != self.down)
        self.rate = likelihood.data.weights[0, self.gamma]
        self.shape = likelihood.data.centres[0, self.gamma] * self.rate + 1

        self.ends = self._scores_of(np.array([low, high]), likelihood)
        is_cut = np.isfinite(self.ends[0]) | np.isfinite(self.ends[1])
        self.linked: Index = np.zeros(0, dtype=np.intp)
        if likelihood.model.correlations:
            matrix = likelihood.model.correlation_matrix()
            linked = np.flatnonzero((matrix != 0).sum(axis=0) > 1)
            # The most tightly cut parameters come first, where their cuts need no weight.
            self.linked = linked[np.argsort(_log_mass(*self.ends[:, linked]), kind="stable")]
            self.root = np.linalg.cholesky(matrix[np.ix_(self.linked, self.linked)])
        self.n_linked_cut = int(is_cut[self.linked].sum())
        is_cut[self.linked] = False
        self.cut = np.flatnonzero(is_cut)
        self.log_norm = self._log_norm()

    def parameters(self, scores: Array) -> tuple[Array, Array]:
        """θ at each point, and ln of the prior's density over that of the scores."""
        y, log_weight = scores.copy(), np.full(len(scores), -self.log_norm)
        if len(k := self.cut):
            y[:, k] = _truncate(y[:, k], *self.ends[:, k])
        if len(k := self.linked):
            y[:, k], log_mass = self._correlate(y[:, k])
            log_weight += log_mass
        theta = self.mean + self.up * y
        if len(k := self.split):
            theta[:, k] = self.mean[k] + _split_quantile(y[:, k], self.down[k], self.up[k])
        if len(k := self.gamma):
            ratio, log_weights = _gamma(y[:, k], self.shape)
            theta[:, k] = ratio * (self.shape / self.rate)
            log_weight += log_weights.sum(axis=1)
        if len(k := self.uniform):
            theta[:, k] = self.low[k] + (self.high[k] - self.low[k]) * special.ndtr(y[:, k])
        if len(k := self.free):
            theta[:, k] = self.start * np.exp(FREE_SCALE * y[:, k])
            log_weight += (y[:, k] * (FREE_SCALE + y[:, k] / 2)).sum(axis=1)
        return (np.clip(theta, self.low, self.high) if len(self.cut) else theta), log_weight

    def chain(self, scores: Array, slopes: Array) -> Array:
        """Derivatives by θ, as (point, anything, parameter), turned into derivatives by score."""
        (count, size), k = scores.shape, self.linked
        steps = np.zeros((len(k) + 1, size))
        steps[0] = STEP
        steps[:, k] = STEP * np.eye(len(k) + 1)[:, 1:]
        stencil = scores[:, None] + np.concatenate([steps, -steps])
        theta = self.parameters(stencil.reshape(-1, size))[0].reshape(count, 2, -1, size)
        rates = (theta[:, 0] - theta[:, 1]) / (2 * STEP)
        result = slopes * rates[:, :1]
        result[:, :, k] = slopes[:, :, k] @ rates[:, 1:, k].mT
        return result

    def pull(self, scores: Array) -> Array:
        """The gradient of −ln prior by score, apart from the small weights."""
        pull = scores.copy()
        pull[:, self.free] = -FREE_SCALE
        return pull

    def _scores_of(self, ends: Array, likelihood: Likelihood) -> Array:
        """Where each range ends, as scores of the prior without that range."""
        scores = np.where(likelihood.is_normal, (ends - self.mean) / self.up, [[-np.inf], [np.inf]])
        k = self.split
        scores[:, k] = _split_score(ends[:, k] - self.mean[k], self.down[k], self.up[k])
        ratio = np.minimum(ends[:, self.gamma] * self.rate / self.shape, ENDLESS)
        with np.errstate(divide="ignore"):
            root = np.sign(ratio - 1) * np.sqrt(2 * self.shape * (ratio - 1 - np.log(ratio)))
        scores[:, self.gamma] = np.where(
            ratio < ENDLESS, root + 1 / np.sqrt(9 * self.shape), np.inf
        )
        return scores

    def _correlate(self, scores: Array) -> tuple[Array, Array]:
        """Correlated normals, each cut given those before it (Geweke, Hajivassiliou and Keane)."""
        log_weight = np.zeros(len(scores))
        for i, k in enumerate(self.linked[: self.n_linked_cut]):
            low, high = (self.ends[:, k, None] - scores[:, :i] @ self.root[i, :i]) / self.root[i, i]
            scores[:, i] = _truncate(scores[:, i], low, high)
            log_weight += _log_mass(low, high)
        return scores @ self.root.T, log_weight

    def _log_norm(self) -> float:
        """ln of the mean weight."""
        total = 0.0
        if len(k := self.gamma):
            grid = np.linspace(-8, 8, 65)
            log_weights = _gamma(_truncate(grid[:, None], *self.ends[:, k]), self.shape)[1]
            density = np.exp(-(grid**2) / 2)
            total += np.log(density @ np.exp(log_weights) / density.sum()).sum()
        if self.n_linked_cut:
            points = normal_points(len(self.linked), 4096 if len(self.linked) < 20 else 256)
            total += float(log_mean(self._correlate(points.copy())[1]))
        return total


def _log_mass(low: Array, high: Array) -> Array:
    """ln of the standard normal's mass in [low, high]."""
    flip = low > -high
    near, far = special.log_ndtr([np.where(flip, -low, high), np.where(flip, -high, low)])
    return np.asarray(near + np.log1p(-np.exp(far - near)))


def _truncate(scores: Array, low: Array, high: Array) -> Array:
    """The same quantiles of the standard normal cut to [low, high]."""
    if max(low.max(), -high.min()) < 0 and np.abs(scores).max() < FAR_SCORE:
        outside = np.where(scores < 0, special.ndtr(low), special.ndtr(-high))
        tail = outside + np.exp(_log_mass(low, high)) * special.ndtr(-np.abs(scores))
        return np.asarray(special.ndtri(tail) * np.where(scores < 0, 1, -1))
    log_mass = _log_mass(low, high)
    below = np.logaddexp(special.log_ndtr(low), log_mass + special.log_ndtr(scores))
    above = np.logaddexp(special.log_ndtr(-high), log_mass + special.log_ndtr(-scores))
    return np.asarray(special.ndtri_exp(np.minimum(below, above)) * np.where(below < above, 1, -1))


def _split_quantile(scores: Array, down: Array, up: Array) -> Array:
    """Quantiles of two half normals joined at 0."""
    width = np.where(scores < special.ndtri(down / (down + up)), down, -up)
    tail = special.log_ndtr(scores * np.sign(width)) + np.log((down + up) / np.abs(2 * width))
    return np.asarray(width * special.ndtri_exp(tail))


def _split_score(values: Array, down: Array, up: Array) -> Array:
    """The inverse of `_split_quantile`."""
    width = np.where(values < 0, down, -up)
    tail = special.log_ndtr(values / width) - np.log((down + up) / np.abs(2 * width))
    return np.asarray(np.sign(width) * special.ndtri_exp(tail))


def _gamma(scores: Array, shape: Array) -> tuple[Array, Array]:
    """A gamma variable over its mean, with its signed root deviance as the score, and ln weight.

    The ratio r solves r − 1 − ln r = η²/2, as in Temme's expansion of the incomplete gamma
    function: by four Newton steps in ln r, or near η = 0 by its series.
    """
    eta = scores / np.sqrt(shape) - 1 / (3 * shape)
    small = np.abs(eta) < 1e-3
    safe = np.where(small, 1.0, eta)
    half = safe * safe / 2
    log = np.where(safe > 0, np.log1p(safe + half * (2 / 3)), safe - half / 3)
    for _ in range(4):
        grown = np.expm1(log)
        log -= (grown - log - half) / grown
    log = np.where(small, eta * (1 - eta / 6 + eta * eta / 36), log)
    slope = np.where(small, 1 - eta / 3 + eta * eta / 12, safe / grown)
    return np.exp(log), np.log(slope) + eta / 3 + 1 / (18 * shape)
