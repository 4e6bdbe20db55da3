"""CLs and the posterior of counting experiments, many at once.

With x signal events, let p(x) = E[Poisson(n | x + b)] and T(x) = E[P(N ≤ n | x + b)], averaged over
the background. Since T′ = −p, one table of p and its integral serves both methods, at every μ.
"""

from functools import partial

import numpy as np

from limitlab.numerics import poisson
from limitlab.numerics.arrays import Array, Index
from limitlab.numerics.roots import solve_increasing
from limitlab.one_count.average import average
from limitlab.one_count.background import Background
from limitlab.one_count.overlap import DEPTH
from limitlab.one_count.peaks import Factor, mean_window
from limitlab.one_count.piecewise import CELLS, TOLERANCE, Cells, tabulate

# A table this deep is good to 10⁻⁸ for tails above exp(18 − depth).
LIMIT_DEPTH = 36.0
_NEAR_ZERO = np.array([-20.0, -10.0, -4.0])


def depth_for(alpha: float) -> float:
    """The depth of table that a limit at α needs."""
    return LIMIT_DEPTH if alpha > 1e-5 else 100.0


class Tail:
    """T(x)/T(0) and p(x)/T(0) for each row of `background` and count in `n`.

    The table's variable is w = ln(1 + x/c), with c near the least likely background, in which
    ln p stays smooth down to x = 0.
    """

    def __init__(self, background: Background, n: Array, depth: float = LIMIT_DEPTH) -> None:
        self.depth, self.n, n = depth, n, n[:, None]
        deficit = n < background.window(np.zeros((1, 1)))[0]
        strain = np.where(deficit, background.tension(n), 0.0)
        background = background.reaching(strain + depth + DEPTH, np.full_like(n, depth + DEPTH))
        b_low, b_high = background.window(np.hstack([strain + 3, strain + depth]))
        mean_low, mean_high = mean_window(n, depth)
        c = self.c = np.where(n == 0, 1.0, np.maximum(b_low[:, :1], 1e-18))
        least, most = b_low[:, 1:], b_high[:, 1:]
        low = np.maximum(mean_low - most, np.where((most < 1e-18) & (n > 0), 1e-18, 0.0))
        high = mean_high - np.minimum(least, n)
        high = np.minimum(high, depth / np.maximum(1 - n / np.maximum(least, 1e-100), 1e-100))

        # A known background far above n would swamp x, so p is taken relative to its peak.
        at_peak = np.maximum(n, background.scale) + 1e-300
        known = background.prior is None and deficit.any()
        offset = np.where(known & deficit, -poisson.deviance(n, at_peak) / 2, 0.0)[:, 0]

        def log_density(w: Array, rows: Index) -> Array:
            x = c[rows] * np.expm1(w[:, None])
            log = background.take(rows).log_likelihood(n[rows], x)
            if known:
                relative = n[rows] * np.log1p(x / at_peak[rows]) - x
                log = np.where(deficit[rows, 0], relative[:, 0], log)
            return log + w

        self.span = (high - low)[:, 0]
        low, high = np.log1p(low / c), np.log1p(high / c)
        breaks = low + (high - low) * np.array([0, 0.3, 0.55, 0.75, 0.9, 1])
        noise = 1e-13 * np.sqrt(n[:, 0])
        panels = tabulate(log_density, breaks, depth, noise)
        tails = panels.log_tails()
        total = tails[np.searchsorted(panels.row, np.arange(len(n))), 0]
        shift = total[panels.row, None]
        self._cells = Cells(panels, tails - shift, panels.fine() - shift)
        log_total = total + panels.peak + offset + np.log(c[:, 0]) + poisson.log_peak(n[:, 0])
        self.log_clb = np.minimum(log_total, 0.0)
        self.relative_error = 3 * TOLERANCE + 2e-16 * np.abs(panels.peak)

    def _read(self, x: Array, rows: Index, *, density: bool) -> list[Array]:
        """ln T, and ln p if asked for, with a row of points x for each row named."""
        rows, cells = rows[:, None], self._cells
        w = np.log1p(x / self.c[rows, 0])
        logs = cells(w, rows, 0, 1) if density else cells(w, rows, 0)
        beyond = w > cells.high[rows]
        logs[0][beyond] = -np.inf
        if density:
            logs[1] -= w + np.log(self.c[rows, 0])
            logs[1][beyond | (w < cells.low[rows])] = -np.inf
        return logs

    def _edges(self, x: Array, rows: Index, some: Index) -> Array:
        """For `some` of the points x, values of ln f between which T(x·f) is smooth."""
        cells, rows = self._cells, rows[some]
        steps = np.arange(0, (cells.last - cells.first)[rows].max() + 1, CELLS // 4)
        w = cells.start[np.minimum(cells.first[rows, None] + steps, cells.last[rows, None])]
        w = np.hstack([w, cells.high[rows, None]])
        edges = np.log(self.c[rows] * np.expm1(w) + 1e-300)
        edges = np.hstack([edges, edges[:, 1:2] + _NEAR_ZERO])
        return np.asarray(edges - np.log(x[some, None] + 1e-300))

    def curves(
        self, x: Array, rows: Index, signal: Factor | None, *, slope: bool = False
    ) -> list[Array]:
        """E[T(x·f)]/T(0), and minus its slope if asked for. `signal` is f's prior at each x."""
        if signal is None:
            return [np.exp(log[:, 0]) for log in self._read(x[:, None], rows, density=slope)]

        def logs(u: Array, some: Index) -> list[Array]:
            found = self._read(x[some, None] * np.exp(u), rows[some], density=slope)
            return [found[0], found[1] + u] if slope else found

        return average(signal, logs, partial(self._edges, x, rows), self.n[rows], self.depth)

    def density(self, x: Array, rows: Index, signal: Factor) -> Array:
        """E[p(x·f)], which is the probability of each row's count."""

        def logs(u: Array, some: Index) -> list[Array]:
            return self._read(x[some, None] * np.exp(u), rows[some], density=True)[1:]

        relative = average(signal, logs, partial(self._edges, x, rows), self.n[rows], self.depth)[0]
        return np.asarray(relative * np.exp(self.log_clb[rows]))

    def solve(self, level: Array, rows: Index, signal: Factor | None) -> Array:
        """The x at which `curves` falls to `level`."""
        target = np.log(level)

        def gap(x: Array, some: Index) -> tuple[Array, Array]:
            tail, slope = self.curves(x, rows[some], signal and signal.take(some), slope=True)
            tail = np.maximum(tail, 1e-300)
            return target[some] - np.log(tail), slope / tail

        # Newton's last error grows with how narrow the distribution is for its distance from 0.
        guess = self._guess(np.minimum(target, -0.5), rows)
        tolerance = 2e-5 * np.sqrt(min((self.span[rows] / guess).min(), 4.0))
        return solve_increasing(gap, guess, tolerance=tolerance)

    def _guess(self, target: Array, rows: Index) -> Array:
        """Where ln T itself reaches `target`, by interpolation between the cells."""
        cells = self._cells
        row = np.repeat(np.arange(len(self.c)), cells.last - cells.first + 1)
        fall = np.maximum.accumulate(1e3 * row - cells(cells.start, row, 0)[0])
        return np.asarray(
            self.c[rows, 0] * np.expm1(np.interp(1e3 * rows - target, fall, cells.start))
        )
