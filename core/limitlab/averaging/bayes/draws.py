"""The posterior's quantiles and density from weighted draws, with Stein control variates.

For any function φ(x) of μ's coordinate, integration by parts shows that φ′ + φ·score has mean zero.
Regression on such terms removes most of the noise from an average, and all of it if the posterior
is normal (Assaraf and Caffarel, 1999; Mira, Solgi and Imparato, arXiv:1012.2983).
"""

import numpy as np
from scipy import special

from limitlab.numerics.arrays import Array

# The functions φ are hats, with corners at these quantiles of the draws and at the limit.
CORNERS = special.ndtr(np.linspace(-2.2, 2.2, 10))
# The density at the limit is read over at least this share of α on each side.
WINDOW = 0.15


def quantile(x: Array, weights: Array, tails: Array) -> Array:
    """The x that leave these shares of the `weights` above them. A few weights may be negative."""
    order = np.argsort(-x, axis=None)
    ordered = weights.ravel()[order]
    above = np.maximum.accumulate(ordered.cumsum() - ordered / 2) / ordered.sum()
    return np.asarray(np.interp(tails, above, x.ravel()[order]))


class Draws:
    """Values `x` by iteration and particle, and for each the two `scores` that a `Taper` gives.

    Each particle has a share of the sampled density, and `ratios` turn that into the posterior.
    """

    def __init__(self, x: Array, scores: Array, shares: Array, ratios: Array, alpha: float) -> None:
        self.x, self.ratios, self.alpha = x, ratios, alpha
        self.shares = np.broadcast_to(shares / (shares.sum() * len(x)), x.shape)
        first = quantile(x, self.shares * ratios, np.array([alpha]))
        corners = quantile(x, self.shares, CORNERS)
        corners[np.abs(corners - first).argmin()] = first[0]
        taper, scores = scores.reshape(2, -1)
        terms = _stein_terms(x.ravel(), taper, scores, np.unique(corners))
        mean = self.shares.ravel() @ terms
        self._terms = terms - mean
        covariance = self._terms.T @ (self.shares.reshape(-1, 1) * self._terms)
        self._inverse = np.linalg.pinv(covariance, hermitian=True)
        # With these weights, any average is its regression estimate at mean zero of the terms.
        correction = 1 - (self._terms @ (self._inverse @ mean)).reshape(x.shape)
        self.weights = self.shares * correction * ratios
        self.limit = float(quantile(x, self.weights, np.array([alpha]))[0])

    def influences(self) -> Array:
        """What each draw adds to the error of the tail above the limit."""
        values = (((self.x > self.limit) - self.alpha) * self.ratios).ravel() / self.weights.sum()
        values = values - self.shares.ravel() @ values
        slopes = self._inverse @ ((self.shares.ravel() * values) @ self._terms)
        residuals = (values - self._terms @ slopes).reshape(self.x.shape)
        return np.asarray(self.shares * residuals)

    def interval(self, tail_error: float) -> tuple[Array, float]:
        """The x at which the tail is off by some multiple of this error, and that multiple.

        This is Woodruff's way (1952) to the error of a quantile.
        """
        room = min(self.alpha, 1 - self.alpha)
        window = min(max(2 * tail_error, WINDOW * room), 0.9 * room)
        ends = quantile(self.x, self.weights, self.alpha + window * np.array([1, -1]))
        return ends, window / max(tail_error, 1e-300)


def _stein_terms(x: Array, taper: Array, scores: Array, corners: Array) -> Array:
    """φ′·taper + φ·score, by draw, for a constant φ and for ramps between the `corners`."""
    widths = np.diff(corners)
    along = (x[:, None] - corners[:-1]) / widths
    slopes = ((along > 0) & (along <= 1)) / widths
    ramps = slopes * taper[:, None] + np.clip(along, 0, 1) * scores[:, None]
    return np.column_stack([scores, ramps])
