"""The counts n for which each method's interval holds a signal s, at a given m.

Whether an interval holds s is far cheaper to decide than where it ends, and changes once along n
for each end. So the accepted counts are a range, and only those near its edges are looked at.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import special

from limitlab.frequentist.counts import Counts, window
from limitlab.frequentist.posteriors import Posteriors
from limitlab.frequentist.search import bisect, gallop
from limitlab.likelihood import asymptotics
from limitlab.numerics.arrays import Array, Mask

UPPER_LIMITS = ("hybrid_cls", "bayesian", "asymptotic_cls", "frequentist_cls")
INTERVALS = ("feldman_cousins", "likelihood_interval", "credible_interval")

# Takes n, m, s and a side. Says whether s is within the interval's upper end (side −1: n is not
# too low), or within its lower end (+1).
Holds = Callable[[Array, Array, Array, int], Mask]


class Acceptance:
    """Decisions at the level α, from sums that are thinned beyond `rows` terms."""

    def __init__(self, counts: Counts, alpha: float, rows: int) -> None:
        self.counts = replace(counts, depth=10.0, max_rows=rows, thinned_rows=48)
        self.alpha, self.posteriors = alpha, Posteriors(counts, alpha)

    def _likelihood(self, n: Array, m: Array, s: Array, side: int) -> Mask:
        return np.asarray(side * self.counts.signed(n, m, s) <= special.ndtri(self.alpha / 2) ** 2)

    def _q_asimov(self, n: Array, m: Array, s: Array) -> Array:
        b = self.counts.fitted(n, m, 0.0)
        return np.abs(self.counts.signed(b, self.counts.tau * b, s))

    def _asymptotic(self, n: Array, m: Array, s: Array, side: int) -> Mask:
        q = np.maximum(side * self.counts.signed(n, m, s), 0)
        log = asymptotics.log_cls(q, self._q_asimov(n, m, s))
        return np.asarray((q == 0) | (log >= np.log(self.alpha)))

    def _nearly_unified(self, n: Array, m: Array, s: Array, side: int) -> Mask:
        t = np.maximum(side * self.counts.signed(n, m, s), 0)
        below = asymptotics.standard_scores(t, self._q_asimov(n, m, s))[0]
        return np.asarray((t == 0) | (special.ndtr(-below) + special.ndtr(-(t**0.5)) > self.alpha))

    def _frequentist(self, n: Array, m: Array, s: Array, _: int) -> Mask:
        return np.asarray(self.counts.log_cls(n, m, s, s[:, None])[:, 0] >= np.log(self.alpha))

    def _unified(self, n: Array, m: Array, s: Array, side: int) -> Mask:
        holds = side * self.counts.signed(n, m, s) <= 0
        if (open_ := ~holds).any():
            log = self.counts.log_p_value((-1, 1), n[open_], m[open_], s[open_], s[open_, None])
            holds[open_] = log[:, 0] > np.log(self.alpha)
        return holds

    def _tests(self, method: str) -> tuple[Holds, Holds]:
        """A method's test, and a quick one that nearly agrees with it."""
        tests: dict[str, tuple[Holds, Holds]] = {
            "hybrid_cls": (self.posteriors.one_sided, self._asymptotic),
            "bayesian": (self.posteriors.one_sided, self._asymptotic),
            "asymptotic_cls": (self._asymptotic, self._asymptotic),
            "frequentist_cls": (self._frequentist, self._asymptotic),
            "feldman_cousins": (self._unified, self._nearly_unified),
            "likelihood_interval": (self._likelihood, self._likelihood),
            "credible_interval": (self.posteriors.shortest, self._nearly_credible),
        }
        return tests[method]

    def _nearly_credible(self, n: Array, m: Array, s: Array, side: int) -> Mask:
        return self._likelihood(n, m, s, side) | (side < 0) & self._asymptotic(n, m, s, -1)

    def span(self, m: Array, s: Array) -> tuple[Array, Array]:
        """Counts between which lie all those whose two-sided interval holds s."""
        drop, counts = 30 - np.log(self.alpha), self.counts
        b = window(m + 1, drop)[1] / counts.tau if counts.tau else counts.b
        return 0 * s, window(s + b, drop)[1]

    def range(
        self, method: str, m: Array, s: Array, low: Array, high: Array
    ) -> tuple[Array, Array]:
        """The least and the greatest n accepted for each (m, s), of those from `low` to `high`.

        Above four million, counts are resolved to a thousandth of their standard deviation.
        """
        holds, quick = self._tests(method)

        def edge(side: int) -> Array:
            guess = bisect(lambda n: quick(n, m, s, side) == (side < 0), low, high)
            if holds == quick:
                return guess
            return gallop(
                lambda n, rows: holds(n, m[rows], s[rows], side) == (side < 0),
                guess,
                low,
                high,
                np.maximum(np.floor(np.sqrt(guess) / 1000), 1),
            )

        return edge(-1), high if method in UPPER_LIMITS else edge(1) - 1
