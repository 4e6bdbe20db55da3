"""The posterior of μ from the marginal likelihood at a few nodes, joined by polynomials."""

import math

import numpy as np

from limitlab.averaging.likelihood_cloud import MarginalLikelihood
from limitlab.averaging.peaks import Peak
from limitlab.averaging.points import log_mean, scatter
from limitlab.averaging.space import Space
from limitlab.averaging.table import PARTS, Table
from limitlab.errors import NoAnswerError
from limitlab.numerics.arrays import Array
from limitlab.numerics.estimate import Estimate

SIZE, MAX_NODES = 128, 120
# From this many points in a replicate on, a model of several channels settles for a fair error.
DEAR, FAIR = 512, 2.5e-3
# Nodes reach to where the density in ln μ has fallen by e^DEPTH, or to FAR times the limit.
DEPTH, CUT, FAR = 26.0, 1e6, 1e12


class SobolPosterior:
    """Any model's posterior. `goal` is the relative error that a limit aims for."""

    def __init__(self, space: Space, by_yield: bool, goal: float) -> None:
        self.goal = goal if space.dimensions else 1e-6
        self.space, self.marginal = space, MarginalLikelihood(space, by_yield)
        best, width = space.guess
        # ln(likelihood) is singular where a channel's mean would vanish; y puts that at −∞.
        seen = (space.counts > 0) & (space.signal > 0)
        nearest = (space.background[seen] / space.signal[seen]).min(initial=np.inf)
        self.offset = float(np.clip(nearest, 1e-7 * width, best + 4 * width))
        self.floor = self.offset * (nearest == 0)
        self.peaks = self._survey(best, width)
        y, heights = self._heights(self.peaks)
        core = np.exp(y[heights > heights.max() - 2].max())
        self.cut = math.log(CUT * min(core, 1e3 * self.space.scale))
        # A tail that still falls as a power of μ is proper, and needs no cut.
        if np.diff(np.interp([self.cut, self.cut + 4], y, heights))[0] < -2:
            self.cut = math.inf
        self._usual, self.table = self._refine(0.05)

    def pdf(self, mu: Array) -> Array:
        density = self.table.density(np.log(mu + self.offset))[:, 0] / (mu + self.offset)
        return np.asarray(density * np.where(mu < self.floor, 0.0, 1.0))

    def tail(self, mu: Array) -> Array:
        return np.minimum(self.table.tail(np.log(mu + self.offset))[:, 0], 1.0)

    def limit(self, alpha: float) -> Estimate:
        return self._usual if math.isclose(alpha, 0.05) else self._refine(alpha)[0]

    def _refine(self, alpha: float) -> tuple[Estimate, Table]:
        """Add nodes and points until the limit is good enough."""
        peaks, goal, size, splits = self.peaks, self.goal, SIZE, 0
        most = max(self.space.max_size // (1 if goal < 5e-4 else 4), SIZE)
        while True:
            y, logs = self._logs(peaks, size, -math.log(5 * goal * alpha))
            table = Table(y, logs, self.cut)
            at = table.quantile(alpha)
            mu = math.exp(at) - self.offset
            beyond = self._beyond_cut(y, logs, alpha, mu)
            noise, shifts = _errors(table, Table(y, logs, self.cut, degree=4), at, alpha)
            joins = float(np.linalg.norm(shifts))
            # Two degrees can agree by chance across an interval that holds much of the posterior.
            split = -np.diff(table.tails[:-1:PARTS, 0], append=0) > (0.1 if goal < 5e-4 else 0.35)
            if joins > max(goal * mu, noise) / 2:
                split |= shifts > shifts.max() / 3
            if split.any() and splits < 10 and len(peaks) < MAX_NODES:
                worst = np.flatnonzero(split)
                peaks, splits = self._add(peaks, (y[worst] + y[worst + 1]) / 2), splits + 1
            elif math.hypot(noise, max(joins, goal * mu / 3)) < goal * mu:
                break
            elif size < most and noise > (goal / 2 if size < DEAR or goal < 5e-4 else FAIR) * mu:
                size = min(size * (4 if noise > 1.7 * goal * mu else 2), most)
            else:
                break
        self.marginal.release()
        # The nodes were chosen to meet the goal, and cannot vouch for much better.
        return Estimate(mu, math.hypot(noise, max(joins, goal * mu / 3), beyond)), table

    def _beyond_cut(self, y: Array, logs: Array, alpha: float, mu: float) -> float:
        """What the posterior beyond the cut adds to the limit `mu`, which must be little."""
        if y[-1] <= self.cut:
            return 0.0
        change = math.exp(Table(y, logs, np.inf).quantile(alpha)) - self.offset - mu
        if change > 1e-3 * mu:
            raise NoAnswerError(
                "the posterior is improper, because the signal can vanish or a free parameter "
                "can absorb it: give the signal a log-normal or gamma constraint, "
                "or use flat_in='yield'"
            )
        return change

    def _logs(self, peaks: list[Peak], size: int, depth: float) -> tuple[Array, Array]:
        """The nodes' y, and ln density there: the mean, then each replicate.

        Only nodes within `depth` of the peak get `size` points; the rest follow their neighbours.
        """

        def averages(nodes: list[Peak], size: int) -> Array:
            return np.array([self.marginal.log_average(peak, size) for peak in nodes])

        y = self._heights(peaks)[0]
        logs = averages(peaks, SIZE) + y[:, None]
        rough = log_mean(logs)
        first, last = np.flatnonzero(rough > rough.max() - depth)[[0, -1]]
        inner = peaks[first : last + 1]
        change = averages(inner, size) - averages(inner, SIZE)
        logs += np.pad(change, ((first, len(y) - 1 - last), (0, 0)), "edge")
        return y, np.column_stack([log_mean(logs), logs])

    def _survey(self, best: float, width: float) -> list[Peak]:
        """Nodes that cover the posterior, about a standard deviation apart at its peak."""
        steps = np.array([-8, -6, -4.5, -3, -2, -1, 0, 1, 2, 3, 4.5, 6, 8, 12])
        mu = np.append(self.floor, [x for x in best + width * steps if x > width / 3])
        peaks = self.marginal.peaks(mu, np.zeros((len(mu), self.space.dimensions)))
        while len(peaks) < MAX_NODES:
            y, heights = self._heights(peaks)
            depth, top = heights.max() - heights, heights.argmax()
            matters = np.minimum(depth[1:], depth[:-1])
            jump = np.abs(np.diff(np.sqrt(2 * depth))) / (1.5 + matters / 10)
            rough = (jump > 1) | (np.diff(y) > 0.6 + matters / 4)
            rough[max(top - 1, 0) : top + 1] = rough[max(top - 1, 0) : top + 1].any()
            new = ((y[1:] + y[:-1]) / 2)[rough & (matters < DEPTH) & (np.diff(y) > 1e-9)]
            if depth[-1] < DEPTH and (room := math.log(FAR * self.space.scale) - y[-1]) > 1e-6:
                new = np.append(new, y[-1] + min(0.5 + depth[-1] / 5 * (y[-1] - y[top] > 3), room))
            if not len(new):
                break
            peaks = self._add(peaks, new)
        y, heights = self._heights(peaks)
        kept = np.flatnonzero(heights > heights.max() - DEPTH)
        return peaks[max(kept[0] - 1, 0) : kept[-1] + 2]

    def _heights(self, peaks: list[Peak]) -> tuple[Array, Array]:
        """Each node's y, and roughly ln of the density in y."""
        y = np.log([peak.mu + self.offset for peak in peaks])
        return y, y + [peak.heights[0] for peak in peaks]

    def _add(self, peaks: list[Peak], y: Array) -> list[Peak]:
        """The nodes with more at `y`, each climbing from its nearest neighbour."""
        place = np.interp(y, self._heights(peaks)[0], np.arange(len(peaks)))
        starts = [peaks[round(i)].modes[0] for i in place]
        found = self.marginal.peaks(np.exp(y) - self.offset, np.array(starts))
        return sorted(peaks + found, key=lambda peak: peak.mu)


def _errors(table: Table, lower: Table, at: float, alpha: float) -> tuple[float, Array]:
    """The noise on the limit at y = `at`, and what each interval's polynomial may shift it by."""
    y = np.array([at])
    per_mass = math.exp(at) / (table.density(y)[0, 0] * table.total[0])
    noise = per_mass * scatter((table.tail(y)[0, 1:] - alpha) * table.total[1:])
    lever = np.where(table.edges[1:] > at, 1 - alpha, -alpha) * per_mass
    starts = np.arange(0, len(lever), PARTS)
    # A `lower` degree shows the shift, as far as it stands out from the replicates' scatter.
    shifts = np.add.reduceat(lever[:, None] * (table.masses - lower.masses), starts)
    shifts = np.maximum(np.abs(shifts[:, 0]) - shifts[:, 1:].std(axis=1), 0)
    return noise, shifts + np.abs(lever[starts]) * table.doubt[: len(starts)]
