"""The unified intervals of Feldman and Cousins, physics/9711021."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from limitlab.caching import cached_property
from limitlab.errors import NoAnswerError, check_level
from limitlab.frequentist import choose
from limitlab.frequentist.acceptance import Acceptance
from limitlab.methods.frequentist import Repeated, with_error
from limitlab.methods.result import over
from limitlab.model.counting import as_counting
from limitlab.model.model import Model
from limitlab.numerics.arrays import Array
from limitlab.numerics.estimate import Estimate

BELT_ROWS = 200


@dataclass(frozen=True, repr=False)
class FeldmanCousins(Repeated):
    """The interval on μ from `lower` to `upper`."""

    title = "Feldman–Cousins"
    cl: float

    @cached_property
    def _lower(self) -> Estimate:
        return self._ensemble.interval_end(1 - self.cl, -1)

    @cached_property
    def _upper(self) -> Estimate:
        return self._ensemble.interval_end(1 - self.cl, 1)

    @property
    def lower(self) -> float:
        return self._lower.value

    @property
    def upper(self) -> float:
        return self._upper.value

    @property
    def error(self) -> float:
        """The larger of the two ends' numerical errors: with toys, one standard deviation."""
        return max(self._lower.error, self._upper.error)

    def belt(self, mu: ArrayLike) -> Any:
        """The least and the greatest n accepted at μ, along a new first axis, at the observed m.

        The belt is a sum over counts. So σ_b enters it as a smaller control region that measures
        the background equally well, and σ_s does not enter.
        """
        if (counting := as_counting(self.model)) is None:
            raise NoAnswerError("the belt is drawn in one count: it needs a counting() model")
        sums = choose.counts_only(counting)
        acceptance = Acceptance(sums.counts, 1 - self.cl, BELT_ROWS)

        def edges(mu: Array) -> Array:
            m, s = np.full_like(mu, sums.m), np.minimum(mu * sums.s, 1e14)
            return np.array(acceptance.range("feldman_cousins", m, s, *acceptance.span(m, s)))

        return over(edges, mu)

    def _rows(self) -> dict[str, str]:
        return {
            f"lower end at {100 * self.cl:g}%": with_error(self._lower),
            "upper end": with_error(self._upper),
            "computed by": self.computed_by,
        }


def feldman_cousins(model: Model, cl: float = 0.9, *, toys: int | None = None) -> FeldmanCousins:
    """The μ at which the data are among the share `cl` of outcomes with the lowest t̃.

    Nuisances take their fitted values at each μ. With b known, the upper end never rises with b,
    as in the published tables.

    >>> from limitlab import counting
    >>> interval = feldman_cousins(counting(n=6, b=3))
    >>> round(interval.lower, 2), round(interval.upper, 2)
    (0.15, 8.47)
    """
    return FeldmanCousins(model, toys, check_level(cl))
