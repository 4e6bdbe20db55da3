"""Importance sampling by exponential tilting, one score at a time (Siegmund, 1976).

The tail probability depends mostly on one sum of the yields. Its logarithm x is nearly a sum of
one term for each score z, with one slope for z > 0 and another for z < 0. Multiplying the prior
by exp(−λ·x) then leaves the scores independent, and each follows two shifted half normals. So an
effect that lowers a yield on both sides gets points on both, however many such effects there are.

λ moves the typical x to the tail's edge. The slopes are averages of the gradient over points near
that edge, so both are found by iteration, as in the cross-entropy method.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from limitlab.averaging.hybrid.groups import GroupYields
from limitlab.averaging.hybrid.statistic import Tail
from limitlab.averaging.points import REPLICATES, normal_points
from limitlab.averaging.space import TINY
from limitlab.numerics.arrays import Array

# Points in each replicate of the pilot sample, which measures the slopes.
PILOT_SIZE, LARGE_PILOT_SIZE = 16, 64
# The *misfit* is the spread of λ·x around the sum of terms, and so that of ln weight. A poor fit
# gets the large pilot sample. A good one is trusted over a move of NEAR standard deviations.
POOR_FIT, GOOD_FIT, NEAR = 0.7, 0.1, 2.0
# The final points are turned onto this many axes: all there are, wherever the goal is 10⁻⁴.
MAX_AXES = 12
# The iteration ends once it would move the density by less than this many standard deviations,
# which adds about the square of that to the weights' relative variance.
SETTLED, MAX_ROUNDS = 0.4, 60
# After MIN_ROUNDS it also ends once it has used this share of the points that a sample may have.
MIN_ROUNDS, PILOT_SHARE = 4, 0.25
# The scores that are tried as the lone cause of an excess, and the distance in standard deviations
# beyond which two tilts count as different.
MAX_STARTS, APART = 6, 1.5
# A score is simply shifted if its two slopes differ by less than this, which saves time and keeps
# the weights smooth, or if one side has all but exp(−ONE_SIDED) of its points.
SLIGHT_KINK, ONE_SIDED = 0.1, 12.0
# A slope's last value counts as this many points. That keeps it on a side that none has reached.
MEMORY = 0.5
# No score is shifted by more than this, so that its square keeps some digits after the point.
FARTHEST = 1e7
# The logarithm of a sum that nearly vanishes has a vast slope, which says nothing of other points.
MAX_SLOPE = 20.0
# The tail of a count n begins half an event beyond it.
HALF_EVENT = 0.5


class Tilt(NamedTuple):
    """A density of scores z: the standard normal one times exp(−slope·z).

    `slopes` has a row for z < 0 and one for z > 0.
    """

    slopes: Array

    def _sides(self) -> tuple[Array, Array, Array]:
        """Each side's shift outwards, ln of its share of the points, and each score's ln norm."""
        outwards = self.slopes * [[1], [-1]]
        log_mass = outwards**2 / 2 + special.log_ndtr(outwards)
        log_norm = np.logaddexp(*log_mass)
        return outwards, log_mass - log_norm, log_norm

    def shares(self) -> Array:
        """P(z < 0) and P(z > 0)."""
        return np.exp(self._sides()[1])

    def means(self) -> Array:
        """E[min(z, 0)] and E[max(z, 0)]."""
        outwards, log_share, _ = self._sides()
        mills = math.sqrt(2 / math.pi) / special.erfcx(-outwards / math.sqrt(2))
        return np.asarray(np.exp(log_share) * (outwards + mills) * [[-1], [1]])

    def simplified(self) -> "Tilt":
        """Nearly the same density, with one slope for each score that needs no more."""
        log_share = self._sides()[1]
        is_plain = np.abs(self.slopes[1] - self.slopes[0]) < SLIGHT_KINK
        is_plain |= log_share.min(axis=0) < -ONE_SIDED
        return Tilt(np.where(is_plain, (np.exp(log_share) * self.slopes).sum(axis=0), self.slopes))

    def scores(self, normal: Array) -> Array:
        """The scores at the same quantiles as these standard normal points."""
        scores = normal - self.slopes[0]
        if len(k := np.flatnonzero(self.slopes[0] != self.slopes[1])):
            outwards, log_share, _ = Tilt(self.slopes[:, k])._sides()
            offset = special.log_ndtr(outwards) - log_share
            y = normal[:, k]
            below = y < special.ndtri_exp(log_share[0])
            sign = np.where(below, -1.0, 1.0)
            log_beyond = special.log_ndtr(-sign * y) + np.where(below, *offset)
            inwards = special.ndtri_exp(np.minimum(log_beyond, -TINY))
            scores[:, k] = sign * (np.where(below, *outwards) - inwards)
        return np.asarray(scores)

    def log_density(self, scores: Array) -> Array:
        """ln of the density, without the normal's factor of √2π in each dimension."""
        log_normal = -np.vecdot(scores, scores) / 2
        return np.asarray(log_normal - _sum_of_terms(self.slopes, scores) - self._sides()[2].sum())


class Fitted(NamedTuple):
    """A tilt, with the slopes of x that it is λ times, and what the last pilot sample showed.

    `gradients` holds the gradient of x at each point, and `means` the typical means by group.
    """

    tilt: Tilt
    slopes: Array
    gradients: Array
    means: Array


def pilot_points(dimensions: int, size: int = PILOT_SIZE) -> Array:
    """Normal points from the same sequence as the final ones, which has coordinates to spare."""
    return normal_points(coordinates(dimensions), size)[:, :dimensions]


def coordinates(dimensions: int) -> int:
    """The final points have a coordinate for each axis and, if those are too few, each score."""
    return dimensions + MAX_AXES * (dimensions > MAX_AXES)


def fit_tilts(yields: GroupYields, tail: Tail, mu: float) -> list[Fitted]:
    """The tilts that suit the tail's probability when the signal strength is `mu`.

    A deficit needs every yield to be low, which one tilt covers. A large excess may come from any
    one yield, so the iteration is also started with each leading score explaining it alone.
    """
    found = [_fit(yields, tail, mu, np.zeros((2, yields.dimensions)))]
    slopes = found[0].tilt.slopes
    sizes = np.abs(slopes).max(axis=0)
    if tail.upper and (distance := np.linalg.norm(sizes)) > APART:
        for k in np.argsort(-sizes)[: min(MAX_STARTS, np.count_nonzero(sizes))]:
            start = np.zeros_like(slopes)
            start[:, k] = slopes[:, k] / sizes[k] * distance
            new = _fit(yields, tail, mu, start)
            if all(np.linalg.norm(new.tilt.means() - old.tilt.means()) > APART for old in found):
                found.append(new)
    return found


def _fit(yields: GroupYields, tail: Tail, mu: float, start: Array) -> Fitted:
    slopes = np.zeros((2, yields.dimensions))
    tilt, strength, turns, last_move, size = Tilt(start), 0.0, 0, slopes, PILOT_SIZE
    left = PILOT_SHARE * yields.affordable
    for rounds in range(1, MAX_ROUNDS + 1):
        scores = tilt.scores(pilot_points(yields.dimensions, size))
        sample, gradient = yields.with_gradient(scores)
        means = sample.means(mu)
        typical = np.median(means, axis=0)
        leverage, edge = tail.leverage(typical)
        sums = np.maximum(means @ leverage, TINY)
        gradients = gradient(mu * leverage, leverage) / sums[:, None]
        gradients = np.clip(gradients, -MAX_SLOPE, MAX_SLOPE)
        # The sum varies like one Poisson count, of mean exp(x), of which `count` were seen.
        events = float(leverage @ typical / (leverage**2 @ typical))
        count = events * edge + (-HALF_EVENT if tail.upper else HALF_EVENT)
        x = np.log(events * sums)
        nearness = _nearness(x, math.log(max(count + strength, TINY)))

        sides = np.array([scores < 0, scores >= 0])
        slopes = (nearness @ (sides * gradients) + MEMORY * slopes) / (nearness @ sides + MEMORY)
        rest = x - _sum_of_terms(slopes, scores)
        offset = nearness @ rest / nearness.sum()
        spread = nearness @ (rest - offset) ** 2 / nearness.sum()
        strength = _strength(slopes, offset, spread, count, tail.upper)

        move = strength * slopes - tilt.slopes
        # A curved edge makes the iteration swing, so steps shorten at each turn (Kesten's rule).
        turns += int(np.vdot(move, last_move) < 0)
        distance = math.sqrt(np.vdot(tilt.shares(), move**2))
        tilt, last_move = Tilt(tilt.slopes + move / (1 + turns)).simplified(), move
        misfit = abs(strength) * math.sqrt(spread)
        if distance < SETTLED or (distance < NEAR and misfit < GOOD_FIT):
            break
        left -= len(scores)
        if left <= 0 and rounds >= MIN_ROUNDS:
            break
        if misfit > POOR_FIT and left > MIN_ROUNDS * REPLICATES * LARGE_PILOT_SIZE:
            size = LARGE_PILOT_SIZE
    return Fitted(tilt, slopes, gradients * np.sqrt(nearness)[:, None], typical)


def _sum_of_terms(slopes: Array, scores: Array) -> Array:
    return np.asarray(scores @ slopes[0] + np.maximum(scores, 0) @ (slopes[1] - slopes[0]))


def _nearness(x: Array, goal: float) -> Array:
    """Weights that favour the half of the points whose x is nearest to the goal."""
    distance = np.abs(x - goal)
    distance -= distance.min()
    return np.asarray((1 + (distance / (np.median(distance) + TINY)) ** 2) ** -2)


def _strength(slopes: Array, offset: float, spread: float, count: float, upper: bool) -> float:
    """The λ that minimises Chernoff's bound on the tail: the tilted mean count is `count` + λ.

    x is `offset` plus the terms with these `slopes`, plus a normal rest of variance `spread`.
    """

    def miss(strength: float) -> float:
        x = offset + np.vdot(slopes, Tilt(strength * slopes).means()) - strength * spread
        return float(x - math.log(max(count + strength, TINY)))

    # Tilting brings the mean count nearer to `count`, so their difference without it bounds λ.
    most = max(count, TINY) * math.expm1(min(miss(0.0), -math.log(TINY)))
    if (most < 0) != upper or count <= 0:
        return 0.0
    most = math.copysign(min(abs(most), FARTHEST / (np.abs(slopes).max() + TINY)), most)
    if miss(most) * most >= 0:
        return most
    # λ may be of any size, so the search is in asinh λ.
    return math.sinh(optimize.brentq(lambda a: miss(math.sinh(a)), 0, math.asinh(most), xtol=1e-3))
