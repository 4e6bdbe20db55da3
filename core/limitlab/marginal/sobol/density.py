"""The posterior of μ from the marginal likelihood at a few nodes, joined by a spline."""

import math
from functools import cached_property

import numpy as np

from limitlab.arrays import Array
from limitlab.errors import NoAnswerError
from limitlab.marginal.interface import Estimate
from limitlab.marginal.sobol.likelihood_cloud import MarginalLikelihood, Peak
from limitlab.marginal.sobol.points import log_mean, scatter
from limitlab.marginal.sobol.space import Space

SIZE = 128
# Nodes reach to where the density in ln μ has fallen by e^DEPTH, or to FAR times the core's end.
DEPTH, CUT, FAR = 26.0, 1e6, 1e12
_X, _W = np.polynomial.legendre.leggauss(8)


class Table:
    """Densities in y = ln(μ + offset), one for each column of `logs`, cut at `end`."""

    def __init__(self, y: Array, logs: Array, degree: int, end: float) -> None:
        from scipy.interpolate import make_interp_spline  # slow to import

        self.spline = make_interp_spline(y, logs - logs.max(), min(degree, len(y) - 1))
        steps = np.interp(np.arange(4 * len(y) - 3) / 4, np.arange(len(y)), y)
        self.edges = np.append(steps[steps < end], min(end, y[-1]))
        self.masses = self._integral(self.edges[:-1], self.edges[1:])
        above = self.masses[::-1].cumsum(axis=0)[::-1]
        self.total = above[0]
        self.tails = np.vstack([above, 0 * above[:1]]) / self.total

    def density(self, y: Array) -> Array:
        inside = np.clip(y, self.edges[0], self.edges[-1])
        near = np.abs(inside - y) < 1e-12
        return np.asarray(np.exp(self.spline(inside)) * near[:, None] / self.total)

    def tail(self, y: Array) -> Array:
        y = np.clip(y, self.edges[0], self.edges[-1])
        i = np.searchsorted(self.edges, y)
        return np.asarray(self.tails[i] + self._integral(y, self.edges[i]) / self.total)

    def quantile(self, alpha: float) -> float:
        """The y that leaves α above it in the first column."""
        i = np.searchsorted(-self.tails[:, 0], -alpha)
        low, high = self.edges[i - 1 : i + 1]
        y = np.array([(low + high) / 2])
        for _ in range(5):
            tail = np.maximum(self.tail(y)[:, 0], 1e-300)
            y = np.clip(y + np.log(tail / alpha) * tail / self.density(y)[:, 0], low, high)
        return float(y[0])

    def _integral(self, low: Array, high: Array) -> Array:
        half = (high - low)[:, None] / 2
        values = np.exp(np.minimum(self.spline(low[:, None] + half * (1 + _X)), 50))
        return np.asarray(half * (_W @ values))


class SobolPosterior:
    """Any model's posterior."""

    def __init__(self, space: Space, by_yield: bool) -> None:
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
        self.reference = self.peaks[heights.argmax()].mu
        self.cut = math.log(CUT * core)
        self.table = self._refine(0.05)[1]

    def pdf(self, mu: Array) -> Array:
        density = self.table.density(np.log(mu + self.offset))[:, 0] / (mu + self.offset)
        return np.asarray(density * np.where(mu < self.floor, 0.0, 1.0))

    def tail(self, mu: Array) -> Array:
        return np.minimum(self.table.tail(np.log(mu + self.offset))[:, 0], 1.0)

    def limit(self, alpha: float) -> Estimate:
        return self._refine(alpha)[0]

    @cached_property
    def _averages(self) -> dict[tuple[float, int], Array]:
        return {}

    def _refine(self, alpha: float) -> tuple[Estimate, Table]:
        """Add nodes and points until the limit is good enough."""
        space, peaks, size = self.space, self.peaks, min(SIZE, self.space.max_size)
        for turn in range(16):
            for peak in peaks:
                if (peak.mu, size) not in self._averages:
                    average = self.marginal.log_average(peak, self.reference, size)
                    self._averages[peak.mu, size] = average
            y = self._heights(peaks)[0]
            logs = np.array([self._averages[peak.mu, size] for peak in peaks]) + y[:, None]
            # The first column is the mean of the others, the replicates.
            logs = np.column_stack([log_mean(logs), logs])
            table, cubic = Table(y, logs, 5, self.cut), Table(y, logs[:, :1], 3, self.cut)
            at = np.array([table.quantile(alpha)])
            mu = math.exp(at[0]) - self.offset
            per_tail = math.exp(at[0]) / table.density(at)[0, 0]
            shares = table.total[1:] / table.total[0]
            noise = per_tail * scatter((table.tail(at)[0, 1:] - alpha) * shares)
            # What each interval's choice of spline does to the tail.
            lever = np.where(table.edges[1:] > at, 1 - alpha, -alpha) * per_tail
            shifts = lever * (table.masses - cubic.masses)[:, 0] / table.total[0]
            by_node = np.add.reduceat(shifts, np.arange(0, len(shifts), 4))
            spline = float(np.linalg.norm(by_node)) / 2
            goal = (space.goal if space.dimensions else 1e-6) * mu
            if math.hypot(noise, spline) < goal:
                break
            if spline > max(goal, noise) / 2 and turn < 8:
                worst = np.flatnonzero(np.abs(by_node) > np.abs(by_node).max() / 4)
                peaks = self._add(peaks, (y[worst] + y[worst + 1]) / 2)
            elif size < space.max_size // 2:
                size = min(size * (4 if noise > 2 * goal else 2), space.max_size // 2)
            else:
                break
        beyond = 0.0
        if y[-1] > self.cut:
            beyond = math.exp(Table(y, logs, 5, np.inf).quantile(alpha)) - self.offset - mu
            if beyond > 1e-3 * mu:
                raise NoAnswerError(
                    "the posterior is improper, because the signal can vanish or a free parameter "
                    "can absorb it: give the signal a log-normal or gamma constraint, "
                    "or use flat_in='yield'"
                )
        return Estimate(mu, math.hypot(noise, spline, beyond, 1e-9 * mu)), table

    def _survey(self, best: float, width: float) -> list[Peak]:
        """Nodes that cover the posterior, about a standard deviation apart at its peak."""
        steps = np.array([-8, -6, -4.5, -3, -2, -1, 0, 1, 2, 3, 4.5, 6, 8, 12])
        mu = np.append(self.floor, [x for x in best + width * steps if x > width / 3])
        peaks = self.marginal.peaks(mu, np.zeros((len(mu), self.space.dimensions)))
        for _ in range(80):
            y, heights = self._heights(peaks)
            depth, top = heights.max() - heights, heights.argmax()
            matters = np.minimum(depth[1:], depth[:-1])
            jump = np.abs(np.diff(np.sqrt(2 * depth))) / (1.5 + matters / 10)
            rough = (jump > 1) | (np.diff(y) > 0.6 + matters / 4)
            rough[max(top - 1, 0) : top + 1] = rough[max(top - 1, 0) : top + 1].any()
            new = ((y[1:] + y[:-1]) / 2)[rough & (matters < DEPTH)]
            if depth[-1] < DEPTH and (room := math.log(FAR * (best + 2 * width)) - y[-1]) > 1e-6:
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
        return y, y + [peak.height for peak in peaks]

    def _add(self, peaks: list[Peak], y: Array) -> list[Peak]:
        """The nodes with more at `y`, each climbing from between its neighbours."""
        place = np.interp(y, self._heights(peaks)[0], np.arange(len(peaks)))
        starts = [(peaks[int(i)].scores + peaks[math.ceil(i)].scores) / 2 for i in place]
        found = self.marginal.peaks(np.exp(y) - self.offset, np.array(starts))
        return sorted(peaks + found, key=lambda peak: peak.mu)
