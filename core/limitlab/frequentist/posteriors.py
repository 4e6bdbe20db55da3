"""Whether the credible intervals of many outcomes (n, m) hold a signal.

With the signal's yield known, the posterior's tail is also the hybrid CLs.
"""

from collections.abc import Iterator

import numpy as np

from limitlab.frequentist.counts import Counts
from limitlab.numerics.arrays import Array, Index, Mask
from limitlab.one_count.background import Background
from limitlab.one_count.tail import Tail, depth_for

# Outcomes are tabulated in groups of the first size, and about the second number are remembered.
GROUP, REMEMBERED = 128, 3000


class Posteriors:
    """An outcome is near the edge for many signals, so its table is kept."""

    def __init__(self, counts: Counts, alpha: float) -> None:
        self.counts, self.alpha = counts, alpha
        self._tables: list[tuple[Array, Tail]] = []

    def _tabulate(self, outcomes: Array) -> Tail:
        counts, ones = self.counts, np.ones(len(outcomes))
        m = outcomes.imag if counts.tau else None
        prior = Background.of(counts.b * ones, m, counts.tau * ones, 0 * ones, "gamma")
        return Tail(prior, outcomes.real, depth_for(self.alpha))

    def _find(self, n: Array, m: Array) -> Iterator[tuple[Tail, Index, Index]]:
        """Tables, each with the outcomes that it serves and their rows in it."""
        keys, left = n + 1j * m, np.arange(len(n))
        known = list(self._tables)
        while len(left):
            if known:
                outcomes, table = known.pop()
            else:
                table = self._tabulate(outcomes := np.unique(keys[left])[:GROUP])
                if sum(len(each) for each, _ in self._tables) < REMEMBERED:
                    self._tables.append((outcomes, table))
            rows = np.minimum(np.searchsorted(outcomes, keys[left]), len(outcomes) - 1)
            if (here := outcomes[rows] == keys[left]).any():
                yield table, left[here], rows[here]
            left = left[~here]

    def one_sided(self, n: Array, m: Array, s: Array, _: int) -> Mask:
        """Whether s is within the upper limit."""
        holds = np.empty(len(n), dtype=bool)
        for table, some, rows in self._find(n, m):
            holds[some] = table.curves(s[some], rows, None)[0] >= self.alpha
        return holds

    def shortest(self, n: Array, m: Array, s: Array, side: int) -> Mask:
        """Whether s is within the shortest interval's upper (side −1) or lower (+1) end."""
        holds, alpha = np.empty(len(n), dtype=bool), self.alpha
        for table, some, rows in self._find(n, m):
            above, density = table.curves(s[some], rows, None, slope=True)
            beyond = above if side < 0 else 1 - above
            holds[some] = beyond >= alpha
            # An interval that ends at s is too far out if its other end has the greater density.
            if (out := (beyond < alpha) & (density > 0)).any():
                left = np.maximum(alpha - beyond[out], 1e-6 * alpha)
                other = table.solve(1 - left if side < 0 else left, rows[out], None)
                there = table.curves(other, rows[out], None, slope=True)[1]
                holds[some[out]] = density[out] >= there
        return holds
