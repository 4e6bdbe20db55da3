"""How often each method's interval holds the true signal."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from limitlab.caching import cached_property
from limitlab.errors import check_choice, check_level, check_number
from limitlab.frequentist import choose
from limitlab.frequentist.acceptance import INTERVALS, UPPER_LIMITS, Acceptance
from limitlab.frequentist.counts import Counts, log_below, log_from, stride_for, window
from limitlab.frequentist.interface import Computed
from limitlab.methods.result import Result, over
from limitlab.model.constraints import MAX_COUNT
from limitlab.model.counting import counting
from limitlab.numerics import poisson
from limitlab.numerics.arrays import Array

METHODS = (*UPPER_LIMITS, *INTERVALS)
# A sum over m with more terms than the first number is thinned to the second.
MAX_ROWS, THINNED_ROWS = 64, 32
# Values of m that together hold this share of α are left out.
NEGLECTED = 1e-4
_POINTS = 500


@dataclass(frozen=True, repr=False)
class Coverage(Result):
    """An experiment with the true background `b`. `tau` includes σ_b, and is 0 if b is known."""

    title = "Coverage"
    b: float
    tau: float
    cl: float

    @cached_property
    def _control(self) -> tuple[Array, Array, float]:
        """The values of m, their probabilities, and the step between them."""
        mean, neglected = self.tau * self.b, NEGLECTED * (1 - self.cl)
        low, high = window(np.array(mean), -np.log(neglected))
        fine = float(stride_for(high - low + 1, 50 * MAX_ROWS))
        m = np.arange(float(low), float(high) + 1, fine)
        total = np.cumsum(np.exp(poisson.log_pmf(m, mean)))
        low, high = m[np.searchsorted(total / total[-1], [neglected / 2, 1 - neglected / 2])]
        stride = 1.0 if high - low < MAX_ROWS else float(stride_for(high - low, THINNED_ROWS))
        weights = np.exp(poisson.log_pmf(m := np.arange(float(low), float(high) + 1, stride), mean))
        return m, weights / weights.sum(), stride

    @cached_property
    def _acceptance(self) -> Acceptance:
        rows = 3 * MAX_ROWS if self.computed_by == "exact sum" else MAX_ROWS
        return Acceptance(Counts(self.b, self.tau), 1 - self.cl, rows)

    @property
    def computed_by(self) -> Computed:
        """An "exact sum", or for a large control region a "thinned sum" over its count."""
        return "exact sum" if self._control[2] == 1 else "thinned sum"

    def probability(self, method: str, s: ArrayLike) -> Any:
        """The probability that `method` does not reject the true signal, of `s` events.

        The methods are "hybrid_cls", "bayesian", "asymptotic_cls", "frequentist_cls",
        "feldman_cousins", "likelihood_interval" and "credible_interval".
        """
        check_choice("method", method, METHODS)
        m, weights, _ = self._control

        def covered(s: Array) -> Array:
            check_number("s", s.max(), 0, MAX_COUNT)
            mean = np.repeat(s + self.b, len(m))
            given = np.tile(m, len(s)), np.repeat(s, len(m)), *window(mean, 30.0)
            low, high = self._acceptance.range(method, *given)
            missed = np.exp(log_below(low, mean)) + np.exp(log_from(high + 1, mean))
            return np.asarray(1 - missed.reshape(len(s), -1) @ weights).clip(0)

        def in_parts(s: Array) -> Array:
            return np.concatenate([covered(s[i : i + _POINTS]) for i in range(0, len(s), _POINTS)])

        return over(in_parts, s, name="s")

    def _rows(self) -> dict[str, str]:
        return {
            "nominal level": f"{100 * self.cl:g}%",
            "background": f"{self.b:g}, "
            + (f"counted with τ = {self.tau:g}" if self.tau else "known"),
            "computed by": self.computed_by,
        }


def coverage(
    b: float, *, tau: float | None = None, sigma_b: float = 0.0, cl: float = 0.95
) -> Coverage:
    """Coverage for a true background b that is known or, with `tau`, counted in a control region.

    It is a sum over the counts. So `sigma_b` enters as a smaller control region that measures the
    background equally well: 1/(τ′·b) = 1/(τ·b) + σ_b².

    >>> round(coverage(b=0).probability("asymptotic_cls", 2), 4)
    0.8647
    """
    counting(0, b=b, sigma_b=sigma_b)
    if tau is not None:
        counting(0, m=0, tau=tau)
    exposure = choose.exposure(float(b), float(tau or 0), float(sigma_b))
    # Measured this well, the background is as good as known.
    known = exposure > 1e9 or exposure * float(b) > MAX_COUNT
    return Coverage(float(b), 0.0 if known and exposure > 1e3 else exposure, check_level(cl))
