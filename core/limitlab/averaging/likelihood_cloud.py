"""The likelihood averaged over the priors, from points that follow its peak as μ moves."""

from collections.abc import Callable
from functools import cache, lru_cache

import numpy as np
from scipy import special

from limitlab.averaging.peaks import Climber, Peak
from limitlab.averaging.points import REPLICATES, heavier, log_means, normal_points
from limitlab.averaging.space import TINY, Cloud, Space, shear
from limitlab.caching import cached_property
from limitlab.numerics import poisson
from limitlab.numerics.arrays import Array

# An axis that the data narrow by more than this has its curvature sheared away. With many
# parameters that is dear, and the bar is higher.
STIFF, STIFF_IF_MANY, MANY = 2.0, 3.5, 20
# Up to this many stiff axes × parameters, each point also gets the sheet's own thickness.
# A thick sheet gains less from that.
LOCAL = 150


class MarginalLikelihood:
    """E[likelihood], weighted by the total signal if `by_yield`, up to a constant factor."""

    def __init__(self, space: Space, by_yield: bool) -> None:
        self.space, self.by_yield = space, by_yield
        self.peaks = Climber(space, self._heights).peaks
        self.log_average = cache(self._log_average)
        self._points = lru_cache(maxsize=2)(self._make_points)

    def release(self) -> None:
        """Forget the points, so that a kept result stays small."""
        self._points.cache_clear()

    def _log_average(self, peak: Peak, size: int) -> Array:
        """ln of the average in each replicate."""
        if not self.space.dimensions:
            return peak.heights.repeat(REPLICATES)
        parts = []
        for i, (mode, height) in enumerate(zip(peak.modes, peak.heights, strict=True)):
            scores, log_density = self._sample(peak.mu, mode, height, size)
            terms = self._log_terms(self.space.cloud(scores, log_density), peak.mu)
            if len(peak.modes) > 1:
                # Each mode answers for the scores nearest to it, in shares that add up to 1.
                nearness = scores @ peak.modes.T - (peak.modes**2).sum(axis=1) / 2
                sharpness = 8 / np.ptp(peak.modes, axis=0).max()
                terms += special.log_softmax(sharpness * nearness, axis=1)[:, i]
            parts.append(log_means(terms))
        return np.asarray(np.logaddexp.reduce(parts))

    def _sample(self, mu: float, mode: Array, height: float, size: int) -> tuple[Array, Array]:
        """Scores spread around a mode, and ln of their density."""
        space = self.space
        points, log_density = self._points(size)
        means, slopes = (array[0] for array in space.slopes(mode[None], np.array([mu])))
        root = np.sqrt(means)
        left, stiffness, axes = np.linalg.svd(slopes * root[:, None], full_matrices=False)
        widths = (1 + stiffness**2) ** -0.5
        unit = points @ axes.T
        # On a side where the integrand falls slowly, x + skew·x² lets the points reach further.
        probes = mode + 3 * np.concatenate([axes * widths[:, None], -axes * widths[:, None]])
        reach = np.sqrt(2 * np.clip(height - self._heights(np.array([mu]), probes), 0.8, 4.5))
        skew = ((3 - reach) / reach**2).reshape(2, -1)
        stretch = np.where(unit > 0, skew[0], -skew[1]) * unit
        along = unit * (1 + stretch) * widths
        log_density = log_density - np.log(widths).sum() - np.log1p(2 * stretch).sum(axis=1)
        scores = mode + points + (along - unit) @ axes
        n = int((stiffness > (STIFF_IF_MANY if space.dimensions > MANY else STIFF)).sum())
        if 0 < n < space.dimensions:
            mixing = root[:, None] * left[:, :n]
            plane = scores - along[:, :n] @ axes[:n]

            def miss(moved: Array) -> Array:
                return np.asarray(np.log(space.cloud(moved).means(mu) / means) @ mixing)

            shift = shear(miss, plane, axes[:n], stiffness[:n])
            if n * space.dimensions <= LOCAL * min(stiffness[0] / 8, 1):
                shift, thickness = _settle(miss, plane, axes[:n], shift)
                local = np.linalg.solve(thickness.mT, (along / widths)[:, :n, None])[:, :, 0]
                shift += local - along[:, :n]
                log_density += np.log(thickness.diagonal(0, 1, 2) * widths[:n]).sum(axis=1)
            scores += shift @ axes[:n]
        return scores, log_density

    def _heights(self, mu: Array, scores: Array) -> Array:
        return self._log_terms(self.space.cloud(scores, 0.0), mu[:, None])

    def _log_terms(self, cloud: Cloud, mu: float | Array) -> Array:
        terms = cloud.log_weight - poisson.deviance(self.space.counts, cloud.means(mu)).sum(1) / 2
        if self.by_yield:
            terms += np.log(np.maximum(cloud.signal.sum(axis=1), TINY))
        return np.asarray(terms)

    def _make_points(self, size: int) -> tuple[Array, Array]:
        """Points with heavier tails than the normal's on the axes that matter, and ln density."""
        normal = normal_points(self.space.dimensions, size)
        points, log_slope = heavier(normal)
        log_density = -np.einsum("pk,pk->p", normal, normal) / 2 - log_slope
        return points @ self._axes, log_density

    @cached_property
    def _axes(self) -> Array:
        return self.space.axes(self.space.scale, np.diag(np.sqrt(self.space.counts + 1)))


def _settle(
    miss: Callable[[Array], Array], plane: Array, axes: Array, shift: Array
) -> tuple[Array, Array]:
    """Finish a `shear` by Newton's method. Also returns the Cholesky root of each precision."""
    n = len(axes)
    precision, active = np.empty((len(plane), n, n)), np.arange(len(plane))
    for _ in range(6):
        stencil = (plane[active] + shift[active] @ axes)[:, None] + 1e-4 * np.eye(n + 1, n) @ axes
        values = miss(stencil.reshape(-1, plane.shape[1])).reshape(-1, n + 1, n)
        slopes = (values[:, :n] - values[:, n:]) / 1e-4
        gram = slopes @ slopes.mT
        precision[active] = gram + np.eye(n) * (1 + 1e-13 * gram)
        pull = np.matvec(slopes, values[:, n]) + shift[active]
        step = np.linalg.solve(precision[active], pull[:, :, None])[:, :, 0]
        shift[active] -= step / np.maximum(np.abs(step).max(axis=1, keepdims=True), 1)
        if not len(active := active[np.vecdot(step, pull) > 1]):
            break
    return shift, np.asarray(np.linalg.cholesky(precision), dtype=float)
