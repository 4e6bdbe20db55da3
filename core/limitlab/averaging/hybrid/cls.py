"""The :class:`~limitlab.averaging.interface.Hybrid` interface, for any model."""

import math

import numpy as np

from limitlab.averaging.hybrid.average import Averager
from limitlab.averaging.hybrid.curve import SINGLE_SIZE, TOLERANCE, CLsCurve
from limitlab.averaging.hybrid.expected import expected_curves
from limitlab.averaging.hybrid.groups import GroupYields
from limitlab.averaging.hybrid.statistic import Tail
from limitlab.averaging.space import space_of
from limitlab.caching import cached_property
from limitlab.errors import NoAnswerError
from limitlab.model.model import Model
from limitlab.numerics.arrays import Array
from limitlab.numerics.estimate import Estimate

# The relative error that expected limits aim for.
BAND_GOAL = 3e-3
# Points in each replicate, to begin with, for CL_b and the p-value, which are single averages.
CLB_SIZE, P_VALUE_SIZE = SINGLE_SIZE, 4 * SINGLE_SIZE
# A count this near to a whole number is taken as that number.
ROUNDING = 1e-9
# A p-value above this is known better as 1 minus the other tail.
NEAR_ONE = 0.99


class SampledHybrid:
    """With several channels the statistic depends on μ; CL_b and the p-value use that of μ = 1."""

    def __init__(self, model: Model) -> None:
        self.model, self.space = model, space_of(model)
        if len(free := self.space.priors.free):
            raise NoAnswerError(
                f"hybrid CLs has no prior to draw the free parameter "
                f"{model.nuisances[free[0]].name!r} from: give it a range or a constraint, "
                "or use the Bayesian or the asymptotic limit"
            )
        self.averager = averager = Averager(GroupYields(self.space))
        counts = self._tail(1.0).counts if averager.is_single else averager.yields.counts
        self.observed = CLsCurve(averager, counts)

    def __reduce__(self) -> tuple[type["SampledHybrid"], tuple[Model]]:
        return SampledHybrid, (self.model,)

    def log_clb(self) -> float:
        return min(self._log_null(self._tail(1.0), CLB_SIZE), 0.0)

    def cls(self, mu: Array) -> Array:
        return self._drawn(mu)

    def clsb(self, mu: Array) -> Array:
        if self.averager.is_single:
            return self.cls(mu) * math.exp(self.log_clb())
        return self._drawn.numerator(mu)

    def limit(self, alpha: float) -> Estimate:
        return self.observed.limit(alpha, self.space.goal)

    def expected_cls(self, mu: Array) -> Array:
        return np.array([curve(mu, quick=True) for curve in self._expected])

    def expected_limits(self, alpha: float) -> Array:
        return np.array([curve.limit(alpha, BAND_GOAL).value for curve in self._expected])

    def log_p_value(self) -> float:
        averager, tail = self.averager, self._tail(1.0, upper=True)
        if not tail.counts.any():
            return 0.0
        if (tail.counts[averager.prior(CLB_SIZE).background.max(axis=0) == 0] > 0).any():
            return -math.inf
        log = self._log_null(tail, P_VALUE_SIZE)
        if log < math.log(NEAR_ONE) or not tail.threshold:
            return log
        below = tail.counts - 1 if averager.is_single else tail.counts * (1 - ROUNDING)
        other = math.exp(averager.exact(Tail(tail.weights, below), 1.0, 0.0, CLB_SIZE).log)
        return math.log1p(-other) if other < 1 / 2 else min(log, 0.0)

    def _log_null(self, tail: Tail, size: int) -> float:
        """ln of the tail's probability without signal, with points added while it is noisy."""
        average = self.averager.exact(tail, 1.0, 0.0, size)
        while average.noise > TOLERANCE and size < self.averager.max_size:
            size *= 4
            average = self.averager.exact(tail, 1.0, 0.0, size)
        self.averager.release()
        return average.log

    def _tail(self, mu: float, upper: bool = False) -> Tail:
        statistic, counts = self.averager.statistic, self.averager.yields.counts.copy()
        if len(statistic.ratios) == 1 and len(self.space.counts) > 1:
            # Only a lone channel takes a real count as it is.
            n = counts[0]
            counts[0] = math.ceil(n - ROUNDING) if upper else math.floor(n + ROUNDING)
        return statistic.tail(mu, counts, upper)

    @cached_property
    def _expected(self) -> list[CLsCurve]:
        return expected_curves(self._drawn.averager)

    @cached_property
    def _drawn(self) -> CLsCurve:
        """The observed curve as it is drawn, which in a large model is rougher than the limit."""
        yields = GroupYields(self.space, for_curves=True)
        if yields.is_coarse or yields.is_costly:
            counts = yields.counts if yields.is_coarse else self.observed.counts
            return CLsCurve(Averager(yields), counts)
        return self.observed
