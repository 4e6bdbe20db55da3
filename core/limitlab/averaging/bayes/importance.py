"""The likelihood averaged over the priors at one μ, by importance sampling.

The proposal starts from Laplace's approximation: a normal distribution at the mode, with the
Gauss–Newton Hessian. It is then given heavier tails, skewed, and bent along the thin curved sheet
to which large counts confine the parameters. docs/general-models.md derives it.
"""

from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.spatial.distance import cdist, pdist

from limitlab.averaging.bayes.modes import Modes, find_modes
from limitlab.averaging.bayes.sheet import local_laplace, shear
from limitlab.averaging.points import REPLICATES, heavier, log_mean, log_means, normal_points
from limitlab.averaging.space import TINY, Sample, Space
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
# The axes are ranked by their slopes at a few points, which hold at most so many scores. Slopes of
# the signal alone count a little, as they matter at a larger μ.
PROBE_ENTRIES, SIGNAL_WEIGHT = 2000, 1e-3
# Where a bin's mean is negative, ln(weight) falls by this much. The weight then underflows to 0,
# while the search for modes still has finite numbers to compare.
IMPOSSIBLE = 1e4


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
            log_weights = self._log_weights(self.space.sample(scores, log_density), modes.mu)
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
                return np.asarray(np.log(space.sample(moved).means(mu) / means) @ mixing)

            plane = scores - along[:, :n] @ axes[:n]
            shift = shear(miss, plane, axes[:n], stiffness[:n])
            if n * space.dimensions <= LOCAL * min(stiffness[0] / THIN, 1):
                shift, narrowing = local_laplace(miss, plane, axes[:n], shift)
                across = np.linalg.solve(narrowing.mT, (along / widths)[:, :n, None])[:, :, 0]
                shift += across - along[:, :n]
                log_density += np.log(narrowing.diagonal(0, 1, 2) * widths[:n]).sum(axis=1)
            scores += shift @ axes[:n]
        return scores, log_density

    def _log_integrand(self, mu: Array, scores: Array) -> Array:
        return self._log_weights(self.space.sample(scores, 0.0), mu[:, None])

    def _log_weights(self, sample: Sample, mu: float | Array) -> Array:
        deviance = poisson.deviance(self.space.counts, sample.means(mu)).sum(axis=1)
        logs = sample.log_weight - deviance / 2
        if self.by_yield:
            logs += np.log(np.maximum(sample.signal.sum(axis=1), TINY))
        is_negative = (mu * sample.signal + sample.background < 0).any(axis=1)
        return np.asarray(logs - IMPOSSIBLE * is_negative)

    def _make_points(self, size: int) -> tuple[Array, Array]:
        """Points with heavier tails than the normal's on the axes that matter, and ln density."""
        normal = normal_points(self.space.dimensions, size)
        points, log_slope = heavier(normal)
        log_density = -np.einsum("pk,pk->p", normal, normal) / 2 - log_slope
        return points @ self._axes, log_density

    @cached_property
    def _axes(self) -> Array:
        """Orthonormal rows, in falling order of their effect on the counts.

        Sobol points are most even in their first coordinates, so those get the axes that matter.
        """
        space, size = self.space, self.space.dimensions
        probes = normal_points(size, 1)[: np.clip(PROBE_ENTRIES // (size + 1), 2, REPLICATES)]
        slopes = space.slopes(probes, np.full(len(probes), space.scale))[1]
        rows = (np.sqrt(space.counts + 1)[:, None] * slopes).reshape(-1, size)
        signal = space.slopes(probes[:1], np.ones(1), 0.0)[1][0]
        gram = rows.T @ rows / len(probes) + SIGNAL_WEIGHT * signal.T @ signal / len(signal)
        return np.asarray(np.linalg.eigh(gram)[1].T[::-1])
