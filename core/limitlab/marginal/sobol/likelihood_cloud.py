"""The likelihood averaged over the priors, from points that follow its peak as μ moves."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import special

from limitlab.arrays import Array
from limitlab.likelihood import poisson
from limitlab.marginal.sobol.points import REPLICATES, log_means, normal_points
from limitlab.marginal.sobol.space import TINY, Cloud, Space, shear

# An axis that the data narrow by more than this has its curvature sheared away.
STIFF = 2.0


class Peak(NamedTuple):
    """The most probable scores at `mu`, and ln of the integrand there."""

    mu: float
    scores: Array
    height: float


class MarginalLikelihood:
    """E[likelihood], weighted by the total signal if `by_yield`, up to a constant factor."""

    def __init__(self, space: Space, by_yield: bool) -> None:
        self.space, self.by_yield = space, by_yield
        self._points = lru_cache(maxsize=1)(self._make_points)

    def peaks(self, mu: Array, scores: Array) -> list[Peak]:
        """Climb from `scores` by Gauss–Newton steps.

        The fitter's best θ will not do here: the density of the scores peaks elsewhere, and never
        at the end of a range.
        """
        space, counts = self.space, self.space.counts
        scores, height = scores.copy(), self._heights(mu, scores)
        active = np.arange(len(mu) if space.dimensions else 0)
        for _ in range(100):
            if not len(active):
                break
            at, now = mu[active], scores[active]
            means, slopes = space.slopes(now, at)
            gradient = space.priors.pull(now) + np.vecmat(means - counts, slopes)
            # The logarithmic mean of count and mean takes a power law to its count in one step.
            gap = np.log((counts + 0.5) / (means + 0.5))
            rows = slopes * np.sqrt((means + 0.5 * (counts > 0)) * special.exprel(gap))[:, :, None]
            step = -_solve(rows, gradient)
            step /= np.maximum(np.abs(step).max(axis=1) / (3 + np.abs(now).max(axis=1)), 1)[:, None]
            trials = now[:, None] + _FRACTIONS[:, None] * step[:, None]
            heights = self._heights(at.repeat(len(_FRACTIONS)), trials.reshape(-1, now.shape[1]))
            heights = heights.reshape(len(at), -1)
            every, best = np.arange(len(at)), heights.argmax(axis=1)
            gain = heights[every, best] - height[active]
            scores[active[gain > 0]] = trials[every, best][gain > 0]
            height[active] += np.maximum(gain, 0)
            active = active[gain > 2e-3]
        return list(map(Peak, mu.tolist(), scores, height.tolist()))

    def log_average(self, peak: Peak, reference: float, size: int) -> Array:
        """ln of the average in each replicate. Points are turned to suit μ = `reference`."""
        space, mu = self.space, peak.mu
        if not space.dimensions:
            return np.full(REPLICATES, peak.height)
        points, log_density = self._points(reference, size)
        means, slopes = (array[0] for array in space.slopes(peak.scores[None], np.array([mu])))
        root = np.sqrt(means)
        left, stiffness, axes = np.linalg.svd(slopes * root[:, None], full_matrices=False)
        widths = (1 + stiffness**2) ** -0.5
        unit = points @ axes.T
        skew = self._skew(peak, axes * widths[:, None])
        stretch = np.where(unit > 0, skew[0], -skew[1]) * unit
        along = unit * (1 + stretch) * widths
        log_density = log_density - np.log(widths).sum() - np.log1p(2 * stretch).sum(axis=1)
        scores = peak.scores + points + (along - unit) @ axes
        if 0 < (n := int((stiffness > STIFF).sum())) < space.dimensions:
            mixing = root[:, None] * left[:, :n]
            scores += (
                shear(
                    lambda moved: np.log(space.cloud(moved).means(mu) / means) @ mixing,
                    scores - along[:, :n] @ axes[:n],
                    axes[:n],
                    stiffness[:n],
                )
                @ axes[:n]
            )
        return log_means(self._log_terms(space.cloud(scores, log_density), mu))

    def _skew(self, peak: Peak, steps: Array) -> Array:
        """The c ≥ 0 in x + c·x² that lets the points reach a slow fall, on each side of each axis."""
        probes = peak.scores + 3 * np.concatenate([steps, -steps])
        fall = peak.height - self._heights(np.array([peak.mu]), probes)
        reach = np.sqrt(2 * np.clip(fall, 0.8, 4.5))
        return np.asarray((3 - reach) / reach**2).reshape(2, -1)

    def _heights(self, mu: Array, scores: Array) -> Array:
        return self._log_terms(self.space.cloud(scores, 0.0), mu[:, None])

    def _log_terms(self, cloud: Cloud, mu: float | Array) -> Array:
        terms = cloud.log_weight - poisson.deviance(self.space.counts, cloud.means(mu)).sum(1) / 2
        if self.by_yield:
            terms += np.log(np.maximum(cloud.signal.sum(axis=1), TINY))
        return np.asarray(terms)

    def _make_points(self, mu: float, size: int) -> tuple[Array, Array]:
        """Points with heavier tails than the normal's on the axes that matter, and ln density."""
        space = self.space
        normal = normal_points(space.dimensions, size)
        stretch = 0.35 / (1 + np.arange(space.dimensions) / 2) ** 0.75
        points = np.sinh(stretch * normal) / stretch
        log_density = -(normal**2 + np.log1p((stretch * points) ** 2)).sum(axis=1) / 2
        return points @ space.axes(mu, np.diag(np.sqrt(space.counts + 1))), log_density


_FRACTIONS = np.array([1, 2, 1 / 2, 1 / 8, 1 / 64, 1 / 1024])


def _solve(rows: Array, gradient: Array) -> Array:
    """(1 + rowsᵀ·rows)⁻¹ · gradient for each point, through the smaller of the two matrices."""
    channels, size = rows.shape[1:]
    # The ridge keeps the matrix regular when the rows dwarf the 1.
    ridge = 1 + 1e-14 * np.einsum("pck,pck->p", rows, rows)[:, None, None]
    if size <= channels or size < 20:
        return np.linalg.solve(ridge * np.eye(size) + rows.mT @ rows, gradient[..., None])[..., 0]
    inner = np.linalg.solve(ridge * np.eye(channels) + rows @ rows.mT, rows @ gradient[..., None])
    return np.asarray((gradient - (rows.mT @ inner)[..., 0]) / ridge[:, 0])
