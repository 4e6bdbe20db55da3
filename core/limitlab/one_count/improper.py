"""The posterior for a truncated-normal signal, which has no finite integral unless μ is cut."""

from typing import NamedTuple

import numpy as np

from limitlab.numerics.arrays import Array, Index
from limitlab.one_count.priors import TruncatedNormal
from limitlab.one_count.tail import Tail

# μ is cut at the first multiple of the hybrid limit. The second shows whether the cut matters.
CUTS = (1e6, 1e12)
# A limit that changes by more than this share between the cuts does not exist.
MAX_CUT_DEPENDENCE = 1e-3


class CutPosterior(NamedTuple):
    """By row: the cut and the limit in signal events, and the unnormalised mass on each side."""

    cut: Array
    beyond: Array
    mass: Array
    limit: Array
    dependence: Array


def cut_posterior(tail: Tail, rows: Index, signal: TruncatedNormal, alpha: float) -> CutPosterior:
    """The posterior cut at `CUTS[0]`, and the relative change of its limit at `CUTS[1]`."""
    size = len(rows)
    cuts = np.outer((0, *CUTS), tail.solve(np.full(size, alpha), rows, signal))
    each = np.tile(np.arange(size), 3)
    weighted = signal.over_f().take(each)
    whole, *beyond = tail.curves(cuts.ravel(), rows[each], weighted)[0].reshape(3, size)
    levels = (alpha * whole + (1 - alpha) * np.array(beyond)).ravel()
    near, far = tail.solve(levels, rows[each[size:]], weighted.take(each[size:])).reshape(2, size)
    return CutPosterior(cuts[1], beyond[0], whole - beyond[0], near, np.abs(far / near - 1))
