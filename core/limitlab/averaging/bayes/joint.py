"""The joint posterior of μ and the nuisances, and a path to it from a normal distribution.

Points are rows of unbounded coordinates, of which the first is that of μ.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from limitlab.averaging.bayes.mass_matrix import Information, MassMatrix, information
from limitlab.averaging.bayes.rough import fit_and_spreads, idle_parameters
from limitlab.averaging.bayes.steep import steep_parameters
from limitlab.averaging.bayes.unbounded import Mapped, Unbounded
from limitlab.averaging.space import TINY
from limitlab.likelihood.likelihood import Likelihood
from limitlab.numerics import poisson
from limitlab.numerics.arrays import Array, Mask

# The path starts wider than the fit in each parameter with a flat prior, as other modes can lie far
# outside its errors: WIDER_MU times in μ, and WIDER times in a nuisance, which also spans at least
# LEAST_REACH of its distance from the end of its range.
WIDER_MU, WIDER, LEAST_REACH = 6.0, 2.0, 0.3
# The coordinate of μ turns logarithmic at this many standard errors above the fit.
BEND = 3.0
# Below this count, a bin's likelihood has an edge at a mean of zero: it ends in a step or a corner.
FEW_EVENTS = 1.5
# Points are taken in batches whose arrays hold about so many numbers, to fit the processor's cache.
# Sparse products are slow on fewer points than LEAST_BATCH.
BATCH_ENTRIES, LEAST_BATCH = 40_000, 20
# The information is averaged over fewer points if their slopes would be more numbers than this.
MAX_SLOPES = 2_000_000


class Tilt(NamedTuple):
    """The factor 1 / (α + P(x₀)), for a normal tail P of this `centre` and `width`.

    If P is the posterior's own tail, the factor spreads the draws evenly over ln P down to ln α,
    so that many lie near the limit. This is umbrella sampling (Torrie and Valleau, 1977).
    """

    alpha: float = 1.0
    centre: float = -np.inf
    width: float = 1.0

    def __call__(self, x: Array) -> tuple[Array, Array]:
        """ln of the factor, and its derivative."""
        z = (x - self.centre) / self.width
        level = self.alpha + special.ndtr(-z)
        return -np.log(level), np.exp(-z * z / 2) / (np.sqrt(2 * np.pi) * self.width * level)


class JointPosterior:
    """The prior is flat in μ or, if `by_yield`, in the total signal.

    The path starts from independent normals of these `centres` and `widths`, which are close to
    the priors, where those are not flat.
    """

    def __init__(self, likelihood: Likelihood, by_yield: bool) -> None:
        self.likelihood, self.by_yield = likelihood, by_yield
        self.is_flat = np.append(True, likelihood.data.weights[0] == 0)
        self.have_edge = likelihood.counts < FEW_EVENTS
        # A free parameter without an effect has no posterior, and is given an exponential one.
        self.idle = 1 + idle_parameters(likelihood)
        is_steep, makes_wall = steep_parameters(likelihood.arrays)
        self.steep, self.makes_wall = 1 + is_steep.nonzero()[0], np.append(False, makes_wall)

        low, high = np.append(0.0, likelihood.low), np.append(np.inf, likelihood.high)
        best, self.spreads = fit_and_spreads(likelihood)
        fit, prior = np.append(best.mu, best.theta), np.append(0.0, likelihood.mode)
        centres = np.where(self.is_flat, fit, prior)
        spreads = np.minimum(self.spreads, (high - low) / 2)
        room = np.minimum(centres - low, high - centres)
        # A well measured flat parameter is usually a factor. A far knee makes its coordinate its
        # logarithm, in which products are sums.
        sigmas = np.where(self.is_flat, room / spreads, 0.0)
        self.unbounded = Unbounded(low, high, spreads * (1 + sigmas**2 / 2))
        self.bend = fit[0] + BEND * spreads[0]

        # The normal's ±1σ points are the images of centre ± reach, kept a little inside the range.
        reach = np.where(self.is_flat, np.maximum(WIDER * spreads, LEAST_REACH * room), spreads)
        reach[0] = WIDER_MU * spreads[0]
        margin = np.clip(room, spreads, reach) / 4
        ends = np.clip([centres - reach, centres + reach], low + margin, high - margin)
        ends[:, 0] = self.bend * np.arcsinh(ends[:, 0] / self.bend)
        below, above = self.unbounded.inverse(ends)
        self.centres, self.widths = (above + below) / 2, (above - below) / 2

    def mu(self, x: Array) -> Array:
        """μ, from its coordinate."""
        knee = self.unbounded.knees[0]
        return np.asarray(self.bend * np.sinh(knee * np.logaddexp(0, x / knee) / self.bend))

    def _mapped(self, x: Array) -> Mapped:
        """(μ, θ). Far out μ grows exponentially, so that a heavy tail takes few steps to cross."""
        values, slopes, log_jacobian, gradient = self.unbounded(x)
        angle = values[:, 0] / self.bend
        gradient[:, 0] += np.tanh(angle) * slopes[:, 0] / self.bend
        values[:, 0] = self.bend * np.sinh(angle)
        slopes[:, 0] *= np.cosh(angle)
        return Mapped(values, slopes, log_jacobian + np.log(np.cosh(angle)), gradient)

    def means(self, x: Array) -> Array:
        """The expected count, by point and bin. Where one is negative, the density is 0."""
        values = self._mapped(x).values
        signal, background = self.likelihood.totals(values[:, 1:], self.likelihood.data)
        return np.asarray(values[:, :1] * signal + background)

    @np.errstate(all="ignore")
    def is_past_edge(self, x: Array) -> Mask:
        """Whether a mean is negative at each point, but only in bins that `have_edge`."""
        if not self.have_edge.any():
            return np.zeros(len(x), dtype=bool)
        is_negative = self.means(x) < 0
        return np.asarray(is_negative.any(axis=1) & ~is_negative[:, ~self.have_edge].any(axis=1))

    def make_up(self, before: Array, after: Array, share: float) -> tuple[Array, Array]:
        """x₀ once μ has made up for this `share` of a change in θ, and ln of the map's Jacobian."""
        change = share * (self._favoured(after) - self._favoured(before))
        old = before[:, 0] / self.bend
        new = np.arcsinh(np.sinh(old) + change / self.bend)
        return self.bend * new, np.log(np.cosh(old) / np.cosh(new))

    def _favoured(self, x: Array) -> Array:
        """Roughly the μ that the counts favour, given each point's θ."""
        likelihood, counts = self.likelihood, self.likelihood.counts
        signal, background = likelihood.totals(self.unbounded(x).values[:, 1:], likelihood.data)
        weights = signal / (counts + 1)
        mu = np.vecdot(weights, counts - background) / (np.vecdot(weights, signal) + TINY)
        return np.asarray(np.maximum(mu, 0))

    def log_reference(self, x: Array) -> tuple[Array, Array]:
        """ln of the normal density at the path's start, and its gradient."""
        pull = (x - self.centres) / self.widths
        return -np.vecdot(pull, pull) / 2, -pull / self.widths

    def log_density(self, x: Array) -> tuple[Array, Array]:
        """ln of the posterior density, up to a constant, and its gradient."""
        columns = self.likelihood.columns
        batches = 1 + len(x) * max(len(columns.basis.parameter), len(columns.side)) // BATCH_ENTRIES
        parts = map(self._log_density, np.array_split(x, min(batches, 1 + len(x) // LEAST_BATCH)))
        log, gradient = map(np.concatenate, zip(*parts, strict=True))
        return log, gradient

    def _log_density(self, x: Array) -> tuple[Array, Array]:
        likelihood, columns = self.likelihood, self.likelihood.columns
        values, slopes, log, gradient = self._mapped(x)
        mu, theta = values[:, :1], values[:, 1:]
        yields, gradient_of_sum = columns.with_gradient(theta, likelihood.data.rates)
        signal, background = np.hsplit(columns.to_sides(yields), 2)
        means = mu * signal + background
        log[(is_negative := means < 0).any(axis=1)] = -np.inf
        means = np.maximum(means, TINY)
        constraints = likelihood.constraints(theta, likelihood.data)
        log -= (poisson.deviance(likelihood.counts, means).sum(axis=1) + next(constraints)) / 2

        # The chain rule, backwards: by each bin's mean, its two sides, θ, and the coordinates.
        # A trajectory may pass through negative means, and is pushed back from there.
        by_mean = np.where(is_negative, 1.0, likelihood.counts / means - 1)
        by_signal = mu * by_mean
        if self.by_yield:
            total = np.maximum(signal.sum(axis=1), TINY)
            log += np.log(total)
            by_signal += ((total > TINY) / total)[:, None]
        by_side = np.hstack([by_signal, by_mean])
        by_theta = gradient_of_sum(by_side.take(columns.side, axis=1)) - next(constraints)
        gradient[:, 0] += slopes[:, 0] * np.vecdot(by_mean, signal)
        gradient[:, 1:] += slopes[:, 1:] * by_theta
        if len(k := self.idle):
            log -= values[:, k] @ (1 / self.spreads[k])
            gradient[:, k] -= slopes[:, k] / self.spreads[k]
        return log, gradient

    def information(self, x: Array, count: int) -> Information:
        """What the counts say about the coordinates, near about `count` of these points."""
        slopes = len(self.likelihood.counts) * (1 + self.likelihood.blocks.width)
        count = max(min(count, MAX_SLOPES // slopes), 3)
        return information(self.likelihood, *self._mapped(x[:: max(len(x) // count, 1)])[:2])

    def mass_matrix(self, x: Array, known: Information, beta: float) -> MassMatrix:
        """The mass matrix for particles `x`, at β along the path."""
        mapped = self._mapped(x)
        # The squared force of a prior, and of the Jacobian, stands for its curvature.
        prior = (mapped.slopes / self.spreads * ~self.is_flat) ** 2 + mapped.gradient**2
        precision = beta * prior.mean(axis=0) + (1 - beta) / self.widths**2
        return MassMatrix(self.likelihood, known, precision, beta, self.makes_wall)
