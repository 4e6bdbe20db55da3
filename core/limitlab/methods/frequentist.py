"""CLs from the true distribution of q̃."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from limitlab.caching import cached_property
from limitlab.errors import check_level
from limitlab.frequentist import choose
from limitlab.frequentist.interface import Computed, Ensemble
from limitlab.methods.result import Result, over
from limitlab.model.model import Model, check_model
from limitlab.numerics.arrays import Array
from limitlab.numerics.estimate import BAND_SIGMAS, Estimate


@dataclass(frozen=True, repr=False)
class Repeated(Result):
    """A result that rests on repeating the experiment. Each number is computed when first read."""

    model: Model
    toys: int | None

    def __post_init__(self) -> None:
        check_model(self.model)
        if self.toys is not None:
            object.__setattr__(self, "toys", choose.check_toys(self.toys))

    @cached_property
    def _ensemble(self) -> Ensemble:
        return choose.ensemble(self.model, self.toys)

    @property
    def computed_by(self) -> Computed:
        """One of "exact sum", "thinned sum" (at large counts) and "toys"."""
        return self._ensemble.computed_by


def with_error(found: Estimate) -> str:
    """A number to the digits that its error allows."""
    if not found.value:
        return "0"
    digits = int(np.clip(2 + np.log10(found.value / (found.error + 1e-200)), 2, 7))
    return f"{float(f'{found.value:.{digits}g}'):.7g} ± {float(f'{found.error:.1g}'):g}"


@dataclass(frozen=True, repr=False)
class FrequentistCLs(Repeated):
    """The curve is saw-toothed, and the limit is the largest μ that is not excluded."""

    title = "Frequentist CLs"
    cl: float

    @cached_property
    def _limit(self) -> Estimate:
        return self._ensemble.cls_limit(1 - self.cl)

    @property
    def observed(self) -> float:
        """The upper limit on μ."""
        return self._limit.value

    @property
    def error(self) -> float:
        """The numerical error of `observed`: with toys, one standard deviation."""
        return self._limit.error

    @cached_property
    def expected(self) -> tuple[float, ...]:
        """The limits with q̃ at its background-only quantiles −2, −1, 0, +1 and +2σ."""
        return tuple(self._ensemble.cls_limit(1 - self.cl, sigmas).value for sigmas in BAND_SIGMAS)

    def _tail(self, mu: ArrayLike, *, signal: bool) -> Any:
        return over(
            lambda mu: np.exp(self._ensemble.p_values("q_tilde", mu, signal=signal).log), mu
        )

    def cls(self, mu: ArrayLike) -> Any:
        """CL_s+b / CL_b."""
        return over(lambda mu: np.exp(self._ensemble.cls(mu).log), mu)

    def cls_error(self, mu: ArrayLike) -> Any:
        """The numerical error of `cls`, which is 0 for an exact sum."""

        def error(mu: Array) -> Array:
            found = self._ensemble.cls(mu)
            return np.asarray(np.exp(found.log) * found.error)

        return over(error, mu)

    def clsb(self, mu: ArrayLike) -> Any:
        """The probability of a q̃ at least as large as the one seen, with signal."""
        return self._tail(mu, signal=True)

    def clb(self, mu: ArrayLike) -> Any:
        """The same without signal. It depends on μ, since q̃ does."""
        return self._tail(mu, signal=False)

    def _rows(self) -> dict[str, str]:
        limit = {f"limit on μ at {100 * self.cl:g}%": with_error(self._limit)}
        return limit | {"computed by": self.computed_by}


def frequentist_cls(model: Model, cl: float = 0.95, *, toys: int | None = None) -> FrequentistCLs:
    """The CLs upper limit on μ, with the nuisances at their fitted values for each hypothesis.

    Counts are summed exactly. Other models get seeded toys, and `toys` changes how many.

    >>> from limitlab import counting
    >>> round(frequentist_cls(counting(n=20, m=5)).cls(24), 7)
    0.0536473
    """
    return FrequentistCLs(model, toys, check_level(cl))
