"""CLs and the posterior of counting experiments, many at once.

With x signal events, let p(x) = E[Poisson(n | x + b)] and T(x) = E[P(N ≤ n | x + b)], averaged over
the background. Since T′ = −p, one table of p and its integral serves both methods, at every μ.
"""

from functools import partial

import numpy as np

from limitlab.numerics import poisson
from limitlab.numerics.arrays import Array, Index
from limitlab.numerics.chebyshev import CELLS, TOLERANCE, Cells, tabulate
from limitlab.numerics.roots import solve_increasing
from limitlab.one_count.average import average
from limitlab.one_count.background import Background
from limitlab.one_count.peaks import DEPTH, LEAST_COUNT, TINY, mean_window
from limitlab.one_count.priors import Factor

# A table is good to 10⁻⁸ for tails above exp(18 − depth). So the first depth serves limits down to
# α = SMALL_ALPHA, with room for a wide signal, and the second serves the rest.
LIMIT_DEPTH, SMALL_ALPHA_DEPTH, SMALL_ALPHA = 36.0, 100.0, 1e-5
# The table's c is the background at this drop below the likeliest one, and at least LEAST_EVENTS.
LOW_DROP, LEAST_EVENTS = 3.0, 1e-18
# The first panels end at these shares of the range, closer where ln p falls ever faster.
BREAKS = np.array([0, 0.3, 0.55, 0.75, 0.9, 1])
# The rounding error of ln p, for each √count.
ROUNDING = 1e-13
# A limit holds the errors of three steps: the integral over b, the table, and that over the signal.
STEPS = 3
# Gauss panels over the signal's factor span this many cells. Below the first, T nears 1 as a
# power of the factor, and the panels end at these distances in ln f.
CELLS_PER_PANEL, NEAR_ZERO = CELLS // 4, np.array([-20.0, -10.0, -4.0])
# Newton's method ends with a step below this share of x, which leaves about its square.
LAST_STEP = 2e-5
# A first guess is never nearer to x = 0 than where ln T is this, as T may be flat there.
HIGHEST_GUESS = -0.5
# ln T falls by less than this in any table, so that offsets of it keep the rows in order.
ROW_OFFSET = 1e3


def depth_for(alpha: float) -> float:
    """The depth of table that a limit at α needs."""
    return LIMIT_DEPTH if alpha > SMALL_ALPHA else SMALL_ALPHA_DEPTH


def _signal_range(n: Array, least: Array, most: Array, depth: float) -> tuple[Array, Array]:
    """The x within `depth` of p's peak, for backgrounds between `least` and `most`."""
    mean_low, mean_high = mean_window(n, depth)
    # Without a background, ln p is −∞ at x = 0.
    floor = np.where((most < LEAST_EVENTS) & (n > 0), LEAST_EVENTS, 0.0)
    # After a deficit, p falls from x = 0 at least as fast as exp(−decay·x).
    decay = np.maximum(1 - n / np.maximum(least, LEAST_COUNT), LEAST_COUNT)
    high = np.minimum(mean_high - np.minimum(least, n), depth / decay)
    return np.maximum(mean_low - most, floor), high


class Tail:
    """T(x)/T(0) and p(x)/T(0) for each row of `background` and count in `n`.

    The table's variable is w = ln(1 + x/c), with c near the least likely background, in which
    ln p stays smooth down to x = 0. By row, `log_clb` is ln T(0), `span` the range of x in the
    table, and `relative_error` that of a limit.
    """

    def __init__(self, background: Background, n: Array, depth: float = LIMIT_DEPTH) -> None:
        self.depth, self.n, n = depth, n, n[:, None]
        deficit = n < background.window(np.zeros((1, 1)))[0]
        # A deficit pulls the background down its prior, by up to this drop.
        pull = np.where(deficit, background.tension(n), 0.0)
        background = background.reaching(pull + depth + DEPTH, np.full_like(n, depth + DEPTH))
        b_low, b_high = background.window(np.hstack([pull + LOW_DROP, pull + depth]))
        c = self.c = np.where(n == 0, 1.0, np.maximum(b_low[:, :1], LEAST_EVENTS))
        low, high = _signal_range(n, b_low[:, 1:], b_high[:, 1:], depth)

        # A known background far above n would swamp x, so p is taken relative to its peak.
        at_peak = np.maximum(n, background.scale) + TINY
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
        breaks = low + (high - low) * BREAKS
        panels = tabulate(log_density, breaks, depth, ROUNDING * np.sqrt(n[:, 0]))
        tails = panels.log_tails()
        total = tails[np.searchsorted(panels.row, np.arange(len(n))), 0]
        shift = total[panels.row, None]
        self._cells = Cells(panels, tails - shift, panels.fine() - shift)
        log_total = total + panels.peak + offset + np.log(c[:, 0]) + poisson.log_peak(n[:, 0])
        self.log_clb = np.minimum(log_total, 0.0)
        self.relative_error = STEPS * TOLERANCE + np.finfo(float).eps * np.abs(panels.peak)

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
        steps = np.arange(0, (cells.last - cells.first)[rows].max() + 1, CELLS_PER_PANEL)
        w = cells.start[np.minimum(cells.first[rows, None] + steps, cells.last[rows, None])]
        w = np.hstack([w, cells.high[rows, None]])
        edges = np.log(self.c[rows] * np.expm1(w) + TINY)
        edges = np.hstack([edges, edges[:, 1:2] + NEAR_ZERO])
        return np.asarray(edges - np.log(x[some, None] + TINY))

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
            tail = np.maximum(tail, TINY)
            return target[some] - np.log(tail), slope / tail

        # Newton's last error grows with how narrow the distribution is for its distance from 0.
        guess = self._guess(np.minimum(target, HIGHEST_GUESS), rows)
        tolerance = LAST_STEP * min(np.sqrt((self.span[rows] / guess).min()), 2.0)
        return solve_increasing(gap, guess, tolerance=tolerance)

    def _guess(self, target: Array, rows: Index) -> Array:
        """Where ln T itself reaches `target`, by interpolation between the cells."""
        cells = self._cells
        row = np.repeat(np.arange(len(self.c)), cells.last - cells.first + 1)
        fall = np.maximum.accumulate(ROW_OFFSET * row - cells(cells.start, row, 0)[0])
        return np.asarray(
            self.c[rows, 0] * np.expm1(np.interp(ROW_OFFSET * rows - target, fall, cells.start))
        )
