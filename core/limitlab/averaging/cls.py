"""Hybrid CLs for any model."""

import math

import numpy as np

from limitlab.averaging.average import Averager
from limitlab.averaging.event import Event
from limitlab.averaging.interface import Hybrid
from limitlab.averaging.search import sketch
from limitlab.averaging.several import Observed
from limitlab.averaging.single import SIZE, CountTail
from limitlab.averaging.space import space_of
from limitlab.caching import cached_property
from limitlab.errors import NoAnswerError
from limitlab.model.model import Model
from limitlab.numerics.arrays import Array
from limitlab.numerics.estimate import Estimate

BAND_GOAL = 3e-3


def hybrid(model: Model) -> Hybrid:
    """The tails of the hybrid statistic, averaged over the model's priors."""
    return SobolHybrid(model)


class SobolHybrid:
    """With several channels the statistic depends on μ; CL_b and the p-value use that of μ = 1."""

    def __init__(self, model: Model) -> None:
        self.model, self.space = model, space_of(model)
        if len(free := self.space.priors.free):
            raise NoAnswerError(
                f"hybrid CLs has no prior to draw the free parameter "
                f"{model.nuisances[free[0]].name!r} from: give it a range or a constraint, "
                "or use the Bayesian or the asymptotic limit"
            )
        self.averager = averager = Averager(self.space)
        self.counts = self.space.counts @ averager.groups
        self.observed: CountTail | Observed
        if averager.is_single:
            self.observed = CountTail(averager, self._event(1.0).counts[0])
        else:
            self.observed = Observed(averager, self.counts)

    def __reduce__(self) -> tuple[type["SobolHybrid"], tuple[Model]]:
        return SobolHybrid, (self.model,)

    def log_clb(self) -> float:
        return min(self.averager.exact(self._event(1.0), 1.0, 0.0, SIZE).log, 0.0)

    def cls(self, mu: Array) -> Array:
        return self.observed.curve(mu)

    def clsb(self, mu: Array) -> Array:
        if self.averager.is_single:
            return self.cls(mu) * math.exp(self.log_clb())
        exact, scale = self.averager.exact, self.space.scale
        return sketch(lambda x: exact(self._event(x), x, x, SIZE // 4).log, mu, scale, 2e-3)

    def limit(self, alpha: float) -> Estimate:
        return self.observed.limit(alpha, self.space.goal)

    def expected_cls(self, mu: Array) -> Array:
        return np.array([band.curve(mu, quick=True) for band in self._bands])

    def expected_limits(self, alpha: float) -> Array:
        return np.array([band.limit(alpha, BAND_GOAL).value for band in self._bands])

    def log_p_value(self) -> float:
        event = self._event(1.0, upper=True)
        if (event.counts[self.averager.prior(SIZE).background.max(axis=0) == 0] > 0).any():
            return -math.inf
        log = self.averager.exact(event, 1.0, 0.0, 4 * SIZE).log
        if log < -0.01 or not event.threshold:
            return log * bool(event.counts.any())
        # Near 1, the other tail is known better.
        below = event.counts - 1 if self.averager.is_single else event.counts * (1 - 1e-9)
        other = self.averager.exact(Event(event.weights, below), 1.0, 0.0, SIZE).log
        return math.log1p(-math.exp(other)) if other < -1 else min(log, 0.0)

    def _event(self, mu: float, upper: bool = False) -> Event:
        counts = self.counts.copy()
        if len(self.averager.statistic.ratios) == 1 and len(self.space.counts) > 1:
            # Only a lone channel takes a real count as it is.
            counts[0] = math.ceil(counts[0] - 1e-9) if upper else math.floor(counts[0] + 1e-9)
        return self.averager.statistic.event(mu, counts, upper)

    @cached_property
    def _bands(self) -> list[CountTail | Observed]:
        from limitlab.averaging.bands import bands  # needs SciPy's slow-loading root finder

        return bands(self.averager)
