"""A model's yields as functions of the scores, and points turned to follow what matters."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from limitlab.averaging.points import MAX_LEVEL, REPLICATES, normal_points
from limitlab.averaging.priors import Priors
from limitlab.caching import cached_property
from limitlab.errors import NoAnswerError
from limitlab.likelihood.likelihood import likelihood_of
from limitlab.model.model import Model
from limitlab.numerics.arrays import Array

# Yields stay within these bounds, so that a far-flung point has a tiny weight and never a NaN.
TINY, HUGE = 1e-100, 1e100
# The most numbers in one array of points, and in one batch of them on its way to yields.
MAX_ENTRIES, BATCH_ENTRIES = 5_000_000, 250_000


class Cloud(NamedTuple):
    """Weighted points: the mean of weight × f estimates the prior's average of f."""

    log_weight: Array
    signal: Array
    background: Array

    def means(self, mu: float | Array) -> Array:
        """The expected count, by point and channel."""
        return np.maximum(mu * self.signal + self.background, TINY)


class Space:
    """`signal` and `background` are the nominal yields, and `max_size` bounds a replicate."""

    def __init__(self, model: Model) -> None:
        self.likelihood = likelihood = likelihood_of(model)
        self.priors = Priors(likelihood)
        self.counts, self.dimensions = likelihood.counts, len(model.nuisances)
        self.signal, self.background = (y[0] for y in likelihood.yields(likelihood.nominal[None]))
        if not self.signal.any():
            raise NoAnswerError("the nominal signal is 0: start each of its factors above 0")
        self._batch = max(BATCH_ENTRIES // (self.dimensions + len(model.columns)), 64)
        most = MAX_ENTRIES / (REPLICATES * max(self.dimensions, 2 * len(self.counts)))
        self.max_size = 2 ** min(int(np.log2(most)), MAX_LEVEL) if self.dimensions else 1
        # The relative error that a limit aims for.
        self.goal = 9e-5 if len(self.counts) == 1 and self.dimensions <= 12 else 1e-3

    def cloud(self, scores: Array, log_density: Array | float | None = None) -> Cloud:
        """The yields at points drawn with `log_density`, by default that of the scores.

        Densities leave out the normal's factor of √2π in each dimension.
        """
        parts = []
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            for start in range(0, len(scores), self._batch):
                theta, log_weight = self.priors.parameters(scores[start : start + self._batch])
                parts.append((log_weight, *self.likelihood.yields(theta)))
        log_weight, signal, background = map(np.concatenate, zip(*parts, strict=True))
        if log_density is not None:
            log_weight -= np.einsum("pk,pk->p", scores, scores) / 2 + log_density
        return Cloud(log_weight, np.fmin(signal, HUGE), np.fmin(background, HUGE))

    def slopes(self, scores: Array, mu: Array, background: float = 1.0) -> tuple[Array, Array]:
        """Each channel's mean at each point and its μ, and the gradient of its logarithm."""
        likelihood = self.likelihood
        if not self.dimensions:
            means = mu[:, None] * self.signal + background * self.background
            return np.maximum(means, TINY), np.zeros((*means.shape, 0))
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            theta = self.priors.parameters(scores)[0]
            signal, rest = likelihood.totals(theta, likelihood.data)
            means = (mu[:, None] * signal + background * rest)[:, :, None]
            jacobian = likelihood.jacobian(mu, theta)
            if background != 1:
                jacobian = jacobian + (background - 1) * likelihood.jacobian(0 * mu, theta)
            slopes = self.priors.chain(scores, jacobian / means)
        slopes = np.where(np.isfinite(slopes) & (means > 0), slopes, 0.0)
        return np.fmax(np.fmin(means[:, :, 0], HUGE), TINY), slopes

    @cached_property
    def guess(self) -> tuple[float, float]:
        """A best fit of μ ≥ 0 and its error, as if everything were normal and linear."""
        origin, noise = np.zeros((1, self.dimensions)), np.sqrt(self.counts + 1)
        means, slopes = self.slopes(origin, np.zeros(1))
        spread = slopes[0] * (np.minimum(means[0], self.counts + 1) / noise)[:, None]
        signal, excess = self.signal / noise, (self.counts - means[0]) / noise
        weights = np.linalg.solve(np.eye(len(noise)) + spread @ spread.T, signal)
        precision = weights @ signal
        return max(float(weights @ excess / precision), 0.0), float(precision**-0.5)

    @property
    def scale(self) -> float:
        """Roughly the limit."""
        return self.guess[0] + 2 * self.guess[1]

    def axes(self, mu: float, mixing: Array) -> Array:
        """Orthonormal rows, in falling order of their effect on `mixing` @ ln(means).

        Sobol points are most even in their first coordinates, so those get the axes that matter.
        """
        size = self.dimensions
        probes = normal_points(size, 1)[: max(min(REPLICATES, 2000 // (size + 1)), 2)]
        signal = self.slopes(probes[:1], np.ones(1), 0.0)[1][0]
        rows = (mixing @ self.slopes(probes, np.full(len(probes), mu))[1]).reshape(-1, size)
        gram = rows.T @ rows / len(probes) + 1e-3 * signal.T @ signal / len(signal)
        return np.asarray(np.linalg.eigh(gram)[1].T[::-1])


def shear(miss: Callable[[Array], Array], scores: Array, axes: Array, stiffness: Array) -> Array:
    """How far to move each point along `axes` to bring `miss`, in standard errors, back to zero.

    Large counts confine the scores to a thin, curved sheet. The `scores` given lie on its tangent
    plane, so the move depends on no coordinate that it changes, and keeps volumes whether or not
    the iteration converges. `stiffness` is the slope of `miss` along each axis.
    """
    precision = 1 + stiffness**2
    shift = np.zeros((len(scores), len(axes)))
    rate, active = np.ones(len(scores)), np.arange(len(scores))
    last = step = shift
    for turn in range(12):
        moved = shift[active]
        pull = (stiffness * miss(scores[active] + moved @ axes) + moved) / precision
        if turn:
            # A secant along the last step corrects for the slope at this point.
            gain = np.einsum("pr,pr->p", step, pull - last) / np.einsum("pr,pr->p", step, step)
            rate = 1 / np.clip(gain, 0.2, 5)
        step = np.clip(-rate[:, None] * pull, -2, 2)
        shift[active] = np.clip(moved + step, -8, 8)
        going = (step * step) @ precision > 1e-2
        if not going.any():
            break
        active, step, last = active[going], step[going], pull[going]
    return shift


@lru_cache(maxsize=2)
def space_of(model: Model) -> Space:
    """The model's space, shared by the methods that are run on it one after another."""
    return Space(model)
