"""What the frequentist methods need from an ensemble of repeated experiments.

The nuisance parameters of a hypothesis are those fitted to the observed data at its μ.
"""

from typing import Literal, NamedTuple, Protocol

import numpy as np

from limitlab.numerics.arrays import Array
from limitlab.numerics.estimate import Estimate

Statistic = Literal["t_tilde", "q_tilde", "q_zero"]
STATISTICS: tuple[Statistic, ...] = ("t_tilde", "q_tilde", "q_zero")
# The sides of the tested μ on which each statistic counts μ̂ as evidence. q₀ tests μ = 0.
SIDES = {"t_tilde": (-1, 1), "q_tilde": (-1,), "q_zero": (1,)}

Computed = Literal["exact sum", "thinned sum", "toys"]


def one_sided(statistic: Statistic, signed: Array) -> Array:
    """A statistic from t̃ with the sign of μ̂ − μ."""
    return np.asarray(np.max([side * signed for side in SIDES[statistic]], axis=0).clip(0))


class Tails(NamedTuple):
    """The logarithms of tail probabilities, and their relative errors."""

    log: Array
    error: Array


class Ensemble(Protocol):
    """Tail probabilities, with ties in the tail, and the limits that follow from them."""

    @property
    def computed_by(self) -> Computed:
        """How the probabilities are found."""

    def observed(self, statistic: Statistic, mu: float) -> float:
        """The statistic that tests μ, on the observed data."""

    def tails(self, statistic: Statistic, mu: float, values: Array, *, signal: bool) -> Tails:
        """P(statistic ≥ value) when μ is tested, with that signal or with none."""

    def p_values(self, statistic: Statistic, mu: Array, *, signal: bool) -> Tails:
        """The same at the observed value, accurate however small it is."""

    def cls(self, mu: Array) -> Tails:
        """The ratio of q̃'s p-values with and without the signal."""

    def cls_limit(self, alpha: float, sigmas: float | None = None) -> Estimate:
        """The largest μ with CLs ≥ α, for the data or for a background-only quantile of q̃."""

    def interval_end(self, alpha: float, side: int) -> Estimate:
        """The least (−1) or the greatest (+1) μ at which the p-value of t̃ is above α."""
