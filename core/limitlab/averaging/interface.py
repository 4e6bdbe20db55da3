"""What hybrid CLs and the Bayesian limit need from an integrator over the nuisance parameters.

Every `mu` is a one-dimensional array of checked values, none negative.
"""

from typing import Protocol

from limitlab.numerics.arrays import Array
from limitlab.numerics.estimate import Estimate


class Hybrid(Protocol):
    """Tail probabilities of the hybrid statistic, averaged over the priors."""

    def log_clb(self) -> float:
        """ln CL_b."""

    def cls(self, mu: Array) -> Array:
        """CL_s+b / CL_b."""

    def clsb(self, mu: Array) -> Array:
        """CL_s+b."""

    def limit(self, alpha: float) -> Estimate:
        """The largest μ with CLs ≥ α."""

    def expected_cls(self, mu: Array) -> Array:
        """CLs at the background-only quantiles `BAND_SIGMAS`, one row each."""

    def expected_limits(self, alpha: float) -> Array:
        """The limits at the background-only quantiles `BAND_SIGMAS`."""

    def log_p_value(self) -> float:
        """ln of the background-only probability of data at least as signal-like as those seen."""


class Posterior(Protocol):
    """The posterior of μ ≥ 0. Making one raises `NoAnswerError` if it is improper."""

    def pdf(self, mu: Array) -> Array:
        """The normalised density."""

    def tail(self, mu: Array) -> Array:
        """The probability above μ."""

    def limit(self, alpha: float) -> Estimate:
        """The μ that leaves α above it."""
