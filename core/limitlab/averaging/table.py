"""Densities known by their logarithms at a few nodes, with their tails and quantiles."""

import numpy as np

from limitlab.numerics.arrays import Array, Index

# Each interval between nodes is integrated in this many parts.
PARTS = 4
_X, _W = np.polynomial.legendre.leggauss(6)


class Table:
    """One density in y for each column of `logs`, normalised below `end`.

    Each interval has its own polynomial, through the neighbouring nodes that bend it least
    (Harten's ENO rule). Unlike a spline, it does not ring beside a cliff. `doubt` is the mass
    in question in the intervals that no polynomial suits.
    """

    def __init__(self, y: Array, logs: Array, end: float, degree: int = 6) -> None:
        self.y = y
        differences = np.diff(logs, axis=0) / np.diff(y)[:, None]
        self.terms = [logs[:-1] - logs.max(), differences]
        self.roots = [y[:-1], y[1:]]
        first, middle = np.arange(len(y) - 1), (y[1:] + y[:-1]) / 2
        reach, allowed = np.diff(y) ** 2 / 4, np.abs(np.diff(logs[:, 0])) / 4 + 0.3
        for order in range(2, min(degree, len(y) - 1) + 1):
            differences = np.diff(differences, axis=0) / (y[order:] - y[:-order])[:, None]
            size = np.concatenate([[np.inf], np.abs(differences[:, 0]), [np.inf]])
            # A slight preference for a centred stencil keeps noise from being amplified.
            lean = np.where(middle - y[first] < y[first + order - 1] - middle, 2.0, 0.5)
            leftward = size[first] < lean * size[first + 1]
            self.roots.append(y[np.where(leftward, first - 1, first + order)])
            first = first - leftward
            # A term as large as the change across the interval is no refinement.
            allowed = allowed * (np.abs(differences[first, 0]) * reach < allowed)
            self.terms.append(differences[first] * (allowed > 0)[:, None])
            reach = reach * np.abs(middle - self.roots[-1])

        fall, slope = np.abs(np.diff(logs[:, 0])), np.abs(self.terms[1][:, 0])
        beside = np.pad(slope, 1, "edge")
        is_cliff = (fall > 1) & (
            slope > 8 * np.where(np.diff(logs[:, 0]) < 0, beside[:-2], beside[2:])
        )
        highest = np.exp(np.maximum(logs[1:, 0], logs[:-1, 0]) - logs.max())
        self.doubt = highest * np.diff(y) / 5 * (is_cliff | (allowed == 0))

        steps = np.interp(np.arange(PARTS * (len(y) - 1) + 1) / PARTS, np.arange(len(y)), y)
        self.edges = np.append(steps[steps < min(end, y[-1])], min(end, y[-1]))
        self.masses = self._integral(self.edges[:-1], self.edges[1:])
        above = self.masses[::-1].cumsum(axis=0)[::-1]
        self.total = above[0]
        self.tails = np.vstack([above, 0 * above[:1]]) / self.total

    def density(self, y: Array) -> Array:
        """By point and column; 0 beyond the nodes."""
        inside = np.clip(y, self.edges[0], self.edges[-1])
        near = np.abs(inside - y) < 1e-12
        return np.asarray(self._values(inside) * near[:, None] / self.total)

    def tail(self, y: Array) -> Array:
        """The mass above y, by point and column."""
        y = np.clip(y, self.edges[0], self.edges[-1])
        i = np.searchsorted(self.edges, y)
        return np.asarray(self.tails[i] + self._integral(y, self.edges[i]) / self.total)

    def quantile(self, alpha: float) -> float:
        """The y that leaves α above it in the first column."""
        i = np.searchsorted(-self.tails[:, 0], -alpha)
        low, high = self.edges[i - 1 : i + 1]
        y = np.array([(low + high) / 2])
        for _ in range(20):
            step = (self.tail(y)[:, 0] - alpha) / np.maximum(self.density(y)[:, 0], 1e-100)
            y = np.clip(y + step, low, high)
            if abs(step[0]) < 1e-5 * (high - low):
                break
        return float(y[0])

    def _values(self, y: Array) -> Array:
        i: Index = np.clip(np.searchsorted(self.y, y) - 1, 0, len(self.y) - 2)
        log = self.terms[-1][i]
        for term, root in zip(self.terms[-2::-1], self.roots[-2::-1], strict=True):
            log = term[i] + (y - root[i])[..., None] * log
        return np.asarray(np.exp(np.minimum(log, 10)))

    def _integral(self, low: Array, high: Array) -> Array:
        half = (high - low)[:, None] / 2
        return np.asarray(half * (_W @ self._values(low[:, None] + half * (1 + _X))))
