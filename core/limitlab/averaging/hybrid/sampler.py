"""Weighted points for the average of a tail probability, however far out or sharp its edge is.

Normal points from the Sobol sequence go through three maps, whose Jacobians make up the weights.

1. Where the edge is sharp, the first coordinate is stratified at the edge, as in line sampling
   (Koutsourelakis, Pradlwarter and Schuëller, 2004). The step in the integrand then lies at one
   value of that coordinate, where it costs the Sobol points no accuracy.
2. The first coordinates, which are the most even, get heavier tails, and are turned onto the
   directions that matter most (Constantine's *active subspace*).
3. The tilt carries the points towards the tail.
"""

import math

import numpy as np
from scipy import special

from limitlab.averaging.hybrid.groups import GroupYields
from limitlab.averaging.hybrid.statistic import Tail
from limitlab.averaging.hybrid.tilting import (
    MAX_AXES,
    Fitted,
    Tilt,
    coordinates,
    fit_tilts,
    pilot_points,
)
from limitlab.averaging.points import REPLICATES, heavier, normal_points
from limitlab.averaging.space import BATCH_ENTRIES, TINY, Sample
from limitlab.numerics.arrays import Array, Index

# The axes are the principal components of this many gradients.
GRADIENTS = 32
# Lines run along the scores that move the yields one way only, as these cross the edge once,
# unless their slope is less than this share of that of all scores.
LEAST_MONOTONE = 0.1
# A side of a score that has less than this share of the points does not count against it.
RARE = 1e-3
# An edge is sharp if one standard deviation along the line moves the statistic by this many of
# its Poisson ones. Found by trial: below that, more points are cheaper than finding the edge.
SHARP = 3.0
# The share of each line's points on the tail's side. Sobol points divide exactly at such a value.
INSIDE = 3 / 4
# The edge is sought within ±FARTHEST along a line, until a step is below the edge's own width
# times EDGE_TOLERANCE. No step is longer than MAX_STEP, nor more than TRUST times the expected one.
FARTHEST, EDGE_TOLERANCE, MAX_STEP, TRUST, MAX_STEPS = 5.0, 0.3, 2.0, 5.0, 8


class Axes:
    """Orthonormal `rows`: the direction of `first`, then the principal components of `others`."""

    def __init__(self, first: Array, others: Array) -> None:
        others = others - np.outer(others @ first, first) / (first @ first + TINY)
        components = np.linalg.svd(others, full_matrices=False)[2]
        basis = np.linalg.qr(np.vstack([first, components])[:MAX_AXES].T)[0].T
        self.rows = basis * math.copysign(1, basis[0] @ first)

    def points(self, size: int) -> Array:
        """Normal points, whose first coordinates are for the axes."""
        return normal_points(coordinates(self.rows.shape[1]), size)

    def turn(self, along: Array, rest: Array) -> Array:
        """Points with these coordinates `along` the axes, and the part of `rest` across them."""
        if not rest.size:
            return np.asarray(along @ self.rows)
        return np.asarray(rest + (along - rest @ self.rows.T) @ self.rows)


def prior_axes(yields: GroupYields, weights: Array) -> Axes:
    """The axes for points that follow the priors, and a sum of backgrounds with these weights."""
    scores = pilot_points(yields.dimensions)[:GRADIENTS]
    gradients = yields.with_gradient(scores)[1](0 * weights, weights)
    return Axes(gradients.mean(axis=0), gradients)


class TailSampler:
    """Draws points for `tail` at the signal strength `mu`, equally many for each of its tilts."""

    def __init__(self, yields: GroupYields, tail: Tail, mu: float) -> None:
        fits = fit_tilts(yields, tail, mu)
        tilts = [fitted.tilt for fitted in fits]
        self._parts = [_TiltSampler(yields, tail, mu, fitted, tilts) for fitted in fits]

    def sample(self, size: int) -> Sample:
        """Up to `size` points for each replicate."""
        count = len(self._parts)
        samples = [part.sample(size >> (count - 1).bit_length()) for part in self._parts]
        log_weight, signal, background = (_by_replicate(x) for x in zip(*samples, strict=True))
        return Sample(log_weight + math.log(count), signal, background)


def _by_replicate(arrays: tuple[Array, ...]) -> Array:
    """The arrays' rows together, with those of each replicate side by side."""
    rest = arrays[0].shape[1:]
    return np.hstack([x.reshape(REPLICATES, -1, *rest) for x in arrays]).reshape(-1, *rest)


class _TiltSampler:
    """Points for the share of the tail that one of the `tilts` covers, by the balance heuristic."""

    def __init__(
        self, yields: GroupYields, tail: Tail, mu: float, fitted: Fitted, tilts: list[Tilt]
    ) -> None:
        self.yields, self.tail, self.mu, self._tilts = yields, tail, mu, tilts
        self.tilt, slopes, gradients, means = fitted
        # Each score's slope, averaged over its two sides as the points visit them.
        visits = np.abs(self.tilt.means()) + TINY
        direction = (slopes * visits).sum(axis=0) / visits.sum(axis=0)
        noise = math.sqrt(means[: len(tail.weights)] @ tail.weights**2)
        self._noise = noise / max(tail.threshold, TINY)
        monotone = direction * (
            (slopes[0] * slopes[1] > 0) | (self.tilt.shares().min(axis=0) < RARE)
        )
        size = float(np.linalg.norm(monotone))
        if size > max(SHARP * self._noise, LEAST_MONOTONE * np.linalg.norm(slopes) / math.sqrt(2)):
            direction = monotone
        self._stiffness = float(np.linalg.norm(direction)) / self._noise
        self.axes = Axes(direction, gradients[:: len(gradients) // GRADIENTS])

    def sample(self, size: int) -> Sample:
        """`size` points for each replicate."""
        points = self.axes.points(size)
        batches = np.array_split(points, min(points.size // BATCH_ENTRIES + 1, len(points)))
        return Sample(*map(np.concatenate, zip(*map(self._sample, batches), strict=True)))

    def _sample(self, points: Array) -> Sample:
        along, rest = np.hsplit(points, [len(self.axes.rows)])
        log_density = -np.vecdot(along, along) / 2
        # A costly model's sample serves a wide range of μ, over which the edge moves.
        if self._stiffness > SHARP and not self.yields.is_costly:
            first, log_slope = self._stratify(along, rest)
            along = np.column_stack([first, along[:, 1:]])
            log_density -= log_slope
        along, log_slope = heavier(along)
        scores = self.tilt.scores(self.axes.turn(along, rest))
        log_density += np.vecdot(along, along) / 2 - log_slope
        log_density += np.logaddexp.reduce([tilt.log_density(scores) for tilt in self._tilts])
        return self.yields.sample(scores, log_density)

    def _stratify(self, along: Array, rest: Array) -> tuple[Array, Array]:
        """The first coordinate with a fixed share on each side of the edge, and ln of its slope."""
        edge, first = self._edges(along, rest), along[:, 0]
        share_below = 1 - INSIDE if self.tail.upper else INSIDE
        below = first < special.ndtri(share_below)
        sign = np.where(below, 1.0, -1.0)
        ratio = special.ndtr(sign * edge) / np.where(below, share_below, 1 - share_below)
        moved = sign * special.ndtri(special.ndtr(sign * first) * ratio)
        return moved, np.log(ratio) + (moved**2 - first**2) / 2

    def _edges(self, along: Array, rest: Array) -> Array:
        """The first coordinate at which each line's means expect the threshold, by secants.

        The result depends only on the other coordinates, so the weights are right even for a line
        on which the search fails.
        """
        tail, axis, expected = self.tail, self.axes.rows[0], self._stiffness
        across = heavier(along)[0]
        across[:, 0] = 0
        origins = self.axes.turn(across, rest)

        def miss(first: Array, lines: Index) -> Array:
            scores = self.tilt.scores(origins[lines] + heavier(first[:, None])[0] * axis)
            means = self.yields.sample(scores).means(self.mu)[:, : len(tail.weights)]
            return np.asarray(np.log(means @ tail.weights / tail.threshold) / self._noise)

        edges, lines = np.zeros(len(along)), np.arange(len(along))
        slope, missed = np.full(len(along), expected), miss(edges, lines)
        for _ in range(MAX_STEPS):
            moved = edges[lines] - np.clip(missed / slope, -MAX_STEP, MAX_STEP)
            step = np.clip(moved, -FARTHEST, FARTHEST) - edges[lines]
            edges[lines] += step
            if not (going := np.abs(step) * slope > EDGE_TOLERANCE).any():
                break
            lines, step, before = lines[going], step[going], missed[going]
            missed = miss(edges[lines], lines)
            slope = np.clip((missed - before) / step, expected / TRUST, expected * TRUST)
        return edges
