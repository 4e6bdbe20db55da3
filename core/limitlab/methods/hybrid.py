"""CLs with the nuisance parameters averaged over their priors (Cousins and Highland)."""

import math
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from limitlab.averaging import choose
from limitlab.averaging.interface import Hybrid
from limitlab.caching import cached_property
from limitlab.errors import NoAnswerError, check_level, check_number
from limitlab.methods.result import Limit, band_text, over
from limitlab.model.model import Model, check_model
from limitlab.one_count import counts as count_distribution
from limitlab.one_count.experiment import CountingHybrid


@dataclass(frozen=True, repr=False)
class HybridCLs(Limit):
    """`observed` is the upper limit on μ, and `error` its numerical error."""

    title = "Hybrid CLs"

    @cached_property
    def _average(self) -> Hybrid:
        return choose.hybrid(self.model)

    @cached_property
    def expected(self) -> tuple[float, ...]:
        """The limits for background-only data at −2, −1, 0, +1 and +2σ. They move in steps."""
        return tuple(self._average.expected_limits(1 - self.cl).tolist())

    @property
    def clb(self) -> float:
        """The probability of data no more signal-like than those seen, without signal."""
        return math.exp(self._average.log_clb())

    def clsb(self, mu: ArrayLike) -> Any:
        """The probability of data no more signal-like than those seen, with signal."""
        return over(self._average.clsb, mu)

    def cls(self, mu: ArrayLike) -> Any:
        """CL_s+b / CL_b."""
        return over(self._average.cls, mu)

    def expected_cls(self, mu: ArrayLike) -> Any:
        """The five CLs curves whose limits are `expected`, along a new first axis."""
        return over(self._average.expected_cls, mu)

    @property
    def _counting(self) -> CountingHybrid:
        if not isinstance(self._average, CountingHybrid):
            raise NoAnswerError("the count's distribution is given for counting() models only")
        return self._average

    @property
    def expected_counts(self) -> tuple[int, ...]:
        """The five counts whose limits are `expected`."""
        return tuple(int(n) for n in self._counting.expected_counts)

    def count_probability(self, counts: ArrayLike, mu: float) -> Any:
        """P(N = count) at μ, averaged over the priors."""
        tables = self._counting.tables
        given = tables.background, tables.signal, check_number("mu", mu, 0) * tables.s
        return over(lambda n: count_distribution.probability(*given, n), counts, name="counts")

    def count_range(self, mu: float) -> tuple[float, float]:
        """Counts between which nearly all of `count_probability` lies."""
        tables = self._counting.tables
        x = check_number("mu", mu, 0) * tables.s
        return count_distribution.likely_range(tables.background, tables.signal, x)

    def _rows(self) -> dict[str, str]:
        return super()._rows() | {"expected, −2σ to +2σ": band_text(lambda: self.expected)}


def hybrid_cls(model: Model, cl: float = 0.95) -> HybridCLs:
    """The largest μ at which CLs = E[P(N ≤ n | μ)] / E[P(N ≤ n | 0)] is at least 1 − `cl`.

    >>> from limitlab import counting
    >>> round(hybrid_cls(counting(n=5, s=2.5, b=3.2, sigma_s=0.2, sigma_b=0.3)).observed, 6)
    3.209248
    """
    cl, average = check_level(cl), choose.hybrid(check_model(model))
    return HybridCLs(model, cl, *average.limit(1 - cl)).keeping(_average=average)
