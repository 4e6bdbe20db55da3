"""Low counts in several channels: every outcome in the tail, with its own averaged probability."""

from typing import NamedTuple

import numpy as np
from scipy import special

from limitlab.averaging.points import LOG_ZERO, REPLICATES
from limitlab.numerics.arrays import Array

# Found by trial: beyond these, the saddlepoint is much quicker, and CLs has only small jumps.
MAX_ROWS, MAX_OUTCOMES = 1500, 80_000
# A count exceeds mean + REACH·(√mean + 1) with a probability below 10⁻¹⁰.
REACH = 7.0


class Outcomes(NamedTuple):
    """`rows` of counts in all groups but the last, each with those `last` counts that are `kept`.

    In this form, the sum over points of every outcome's probability is one matrix product.
    """

    rows: Array
    last: Array
    kept: Array

    @property
    def counts(self) -> Array:
        """Every outcome, one row each."""
        row, last = np.nonzero(self.kept)
        return np.column_stack([self.rows[row], self.last[last]])

    def log_probabilities(self, log_weight: Array, means: Array) -> Array:
        """ln of the weighted mean probability, by replicate and outcome."""
        log_means = np.log(means)
        last = log_means[:, -1:] * self.last - special.gammaln(self.last + 1)
        scale = last.max(axis=1)
        last = np.exp(last - scale[:, None]).reshape(REPLICATES, -1, len(self.last))
        # A row of `rows` times one of `points` is Σ n·ln(mean) − Σ mean − Σ ln n!, and the weight.
        points = np.column_stack(
            [log_means[:, :-1], log_weight + scale - means.sum(axis=1), -np.ones(len(means))]
        )
        rows = np.column_stack(
            [self.rows, np.ones(len(self.rows)), special.gammaln(self.rows + 1).sum(axis=1)]
        )
        result = []
        for some, columns in zip(np.split(points, REPLICATES), last, strict=True):
            terms = rows @ some.T
            top = max(terms.max(), LOG_ZERO)
            terms -= top
            table = (np.exp(terms, out=terms) @ columns)[self.kept != 0] / len(some)
            result.append(top + np.log(np.maximum(table, np.finfo(float).tiny)))
        return np.array(result)


def outcomes_below(weights: Array, threshold: float, largest_means: Array) -> Outcomes | None:
    """The outcomes with weights · counts ≤ threshold, or None if they are too many.

    Counts too far above `largest_means` to occur are left out.
    """
    caps = largest_means + REACH * (np.sqrt(largest_means) + 1)
    rows, left = np.zeros((1, 0)), np.array([threshold])
    for g, (weight, cap) in enumerate(zip(weights, caps, strict=True)):
        sizes = np.floor(np.minimum(np.maximum(left, 0) / weight, cap)) + 1
        if g == len(weights) - 1:
            break
        if sizes.sum() > MAX_ROWS:
            return None
        parent = np.repeat(np.arange(len(rows)), sizes.astype(np.intp))
        count = np.arange(len(parent)) - (sizes.cumsum() - sizes)[parent]
        rows, left = np.column_stack([rows[parent], count]), left[parent] - weight * count
    if sizes.sum() > MAX_OUTCOMES or sizes.max() > MAX_ROWS:
        return None
    last = np.arange(sizes.max())
    return Outcomes(rows, last, last < sizes[:, None])
