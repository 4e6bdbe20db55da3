"""The likelihood averaged over the priors at one μ, by importance sampling.

The proposal starts from Laplace's approximation: a normal distribution at the mode, with the
Gauss–Newton Hessian. It is then given heavier tails, skewed, and bent along the thin curved sheet
to which large counts confine the parameters. docs/general-models.md derives it.
"""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.spatial.distance import cdist, pdist

from limitlab.averaging.bayes.modes import Modes, find_modes
from limitlab.averaging.points import REPLICATES, heavier, log_mean, log_means, normal_points
from limitlab.averaging.space import TINY, Cloud, Space, shear
from limitlab.caching import cached_property
from limitlab.numerics import poisson
from limitlab.numerics.arrays import Array

# An axis that the data narrow by more than STIFF times has its curvature sheared away. With more
# than MANY parameters that is dear, and the bar is higher. Found by trial on generated models.
STIFF, STIFF_IF_MANY, MANY = 2.0, 3.5, 20
# The integrand is probed at this many standard deviations on each side of each axis. A normal one
# falls there by 4.5 in its logarithm. Less than LEAST_FALL is not believed, to bound the skew.
PROBE, LEAST_FALL = 3.0, 0.8
# At one mode, the points of another count e^PARTING times less than its own.
PARTING = 10.0
# Up to this many stiff axes × parameters, each point is also given the sheet's thickness at its
# own place. A sheet less than THIN times narrower than the prior gains less from that.
LOCAL, THIN = 150, 8.0


class Average(NamedTuple):
    """ln of the average in each replicate, and the effective sample size as a share of the points.

    The effective size is (Σw)² / Σw² for weights w (Kong, 1992).
    """

    logs: Array
    efficiency: float


class MarginalLikelihood:
    """E[likelihood], weighted by the total signal if `by_yield`, up to a constant factor."""

    def __init__(self, space: Space, by_yield: bool) -> None:
        self.space, self.by_yield = space, by_yield
        self.average = cache(self._average)
        self._points = lru_cache(maxsize=2)(self._make_points)

    def release(self) -> None:
        """Forget the points, so that a kept result stays small."""
        self._points.cache_clear()

    def modes(self, mu: Array, starts: Array) -> list[Modes]:
        """The integrand's modes at each μ, from `starts` by μ, start and parameter."""
        return find_modes(self.space, self._log_integrand, mu, starts)

    def laplace(self, modes: Modes) -> float:
        """ln of Laplace's approximation to the average, from the highest mode."""
        means, slopes = self.space.slopes(modes.scores[:1], np.array([modes.mu]))
        stiffness = np.linalg.svdvals(slopes[0] * np.sqrt(means.T))
        return float(modes.logs[0] - np.log1p(stiffness**2).sum() / 2)

    def _average(self, modes: Modes, size: int) -> Average:
        """The average from `size` points in each replicate, around each of the modes."""
        if not self.space.dimensions:
            return Average(modes.logs.repeat(REPLICATES), 1.0)
        parts = []
        for i, (mode, top) in enumerate(zip(modes.scores, modes.logs, strict=True)):
            scores, log_density = self._proposal(modes.mu, mode, top, size)
            log_weights = self._log_weights(self.space.cloud(scores, log_density), modes.mu)
            if len(modes.logs) > 1:
                # Each mode answers for the scores nearest to it, in shares that add up to 1.
                nearness = -PARTING * cdist(scores, modes.scores, "sqeuclidean")
                nearness /= pdist(modes.scores, "sqeuclidean").min()
                log_weights += special.log_softmax(nearness, axis=1)[:, i]
            parts.append(log_weights)
        logs = np.logaddexp.reduce([log_means(part) for part in parts])
        squares = np.logaddexp.reduce(log_mean(2 * np.array(parts)))
        return Average(logs, min(float(np.exp(2 * log_mean(logs) - squares)), 1.0))

    def _proposal(self, mu: float, mode: Array, top: float, size: int) -> tuple[Array, Array]:
        """Scores around a mode where ln(integrand) is `top`, and ln of their density."""
        space = self.space
        points, log_density = self._points(size)
        # The Hessian is 1 + JᵀJ, for the slopes J of the counts in standard errors. So only the
        # singular axes of J are narrower than the prior.
        means, slopes = (array[0] for array in space.slopes(mode[None], np.array([mu])))
        root = np.sqrt(means)
        left, stiffness, axes = np.linalg.svd(slopes * root[:, None], full_matrices=False)
        widths = (1 + stiffness**2) ** -0.5
        unit = points @ axes.T

        # On a side where the integrand falls slowly, x + skew·x² lets the points reach further.
        probes = mode + PROBE * np.concatenate([axes * widths[:, None], -axes * widths[:, None]])
        fall = top - self._log_integrand(np.array([mu]), probes)
        reach = np.sqrt(2 * np.clip(fall, LEAST_FALL, PROBE**2 / 2))
        skew = ((PROBE - reach) / reach**2).reshape(2, -1)
        stretch = np.where(unit > 0, skew[0], -skew[1]) * unit
        along = unit * (1 + stretch) * widths
        log_density = log_density - np.log(widths).sum() - np.log1p(2 * stretch).sum(axis=1)
        scores = mode + points + (along - unit) @ axes

        n = int((stiffness > (STIFF_IF_MANY if space.dimensions > MANY else STIFF)).sum())
        if 0 < n < space.dimensions:
            mixing = root[:, None] * left[:, :n]

            def miss(moved: Array) -> Array:
                return np.asarray(np.log(space.cloud(moved).means(mu) / means) @ mixing)

            plane = scores - along[:, :n] @ axes[:n]
            shift = shear(miss, plane, axes[:n], stiffness[:n])
            if n * space.dimensions <= LOCAL * min(stiffness[0] / THIN, 1):
                shift, narrowing = _local_laplace(miss, plane, axes[:n], shift)
                across = np.linalg.solve(narrowing.mT, (along / widths)[:, :n, None])[:, :, 0]
                shift += across - along[:, :n]
                log_density += np.log(narrowing.diagonal(0, 1, 2) * widths[:n]).sum(axis=1)
            scores += shift @ axes[:n]
        return scores, log_density

    def _log_integrand(self, mu: Array, scores: Array) -> Array:
        return self._log_weights(self.space.cloud(scores, 0.0), mu[:, None])

    def _log_weights(self, sample: Cloud, mu: float | Array) -> Array:
        deviance = poisson.deviance(self.space.counts, sample.means(mu)).sum(axis=1)
        logs = sample.log_weight - deviance / 2
        if self.by_yield:
            logs += np.log(np.maximum(sample.signal.sum(axis=1), TINY))
        return np.asarray(logs)

    def _make_points(self, size: int) -> tuple[Array, Array]:
        """Points with heavier tails than the normal's on the axes that matter, and ln density."""
        normal = normal_points(self.space.dimensions, size)
        points, log_slope = heavier(normal)
        log_density = -np.einsum("pk,pk->p", normal, normal) / 2 - log_slope
        return points @ self._axes, log_density

    @cached_property
    def _axes(self) -> Array:
        return self.space.axes(self.space.scale, np.diag(np.sqrt(self.space.counts + 1)))


def _local_laplace(
    miss: Callable[[Array], Array], plane: Array, axes: Array, shift: Array
) -> tuple[Array, Array]:
    """Laplace's approximation along `axes` alone, at each point of the `plane`.

    Gauss–Newton steps from `shift` give its centre, and the Cholesky root of its precision.
    Neither need be exact, as the weights allow for whatever they are.
    """
    n, nudge = len(axes), 1e-4
    precision, active = np.empty((len(plane), n, n)), np.arange(len(plane))
    for _ in range(6):
        stencil = (plane[active] + shift[active] @ axes)[:, None] + nudge * np.eye(n + 1, n) @ axes
        values = miss(stencil.reshape(-1, plane.shape[1])).reshape(-1, n + 1, n)
        slopes = (values[:, :n] - values[:, n:]) / nudge
        gram = slopes @ slopes.mT
        precision[active] = gram + np.eye(n) * (1 + 1e-13 * gram)  # regular despite rounding
        pull = np.matvec(slopes, values[:, n]) + shift[active]
        step = np.linalg.solve(precision[active], pull[:, :, None])[:, :, 0]
        shift[active] -= step / np.maximum(np.abs(step).max(axis=1, keepdims=True), 1)
        # A point is done once its step is below the sheet's thickness.
        if not len(active := active[np.vecdot(step, pull) > 1]):
            break
    return shift, np.asarray(np.linalg.cholesky(precision), dtype=float)
