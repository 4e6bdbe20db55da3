"""The sampling distributions of t̃, q̃ and q₀, and their asymptotic forms."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from limitlab.caching import cached_property
from limitlab.errors import InputError, check_choice, check_number
from limitlab.frequentist import choose, sample
from limitlab.frequentist.hypotheses import Fitted, fitted_of
from limitlab.frequentist.interface import STATISTICS, Statistic, Tails, one_sided
from limitlab.likelihood import asymptotics
from limitlab.likelihood.ratio import Ratio
from limitlab.methods.frequentist import Repeated
from limitlab.methods.result import Result, over
from limitlab.model.constraints import MAX_COUNT
from limitlab.model.model import Model
from limitlab.numerics.arrays import Array


@dataclass(frozen=True, repr=False)
class Sampling(Repeated):
    """Repeated experiments without a signal and with the signal μ, which t̃ and q̃ test."""

    title = "Sampling distributions"
    mu: float

    def distribution(self, statistic: Statistic, *, signal: bool) -> "Distribution":
        """That of "t_tilde", "q_tilde" or "q_zero", with the signal or without."""
        check_choice("statistic", statistic, STATISTICS)
        return Distribution(self, statistic, self.mu if signal else 0.0)

    @cached_property
    def _fitted(self) -> Fitted:
        return fitted_of(self.model)

    @cached_property
    def _with_signal(self) -> Ratio:
        """The Asimov data of the fit at μ."""
        return self._fitted.ratio.expected_by(self._fitted.at(self.mu))

    @cached_property
    def _q_asimov(self) -> Array:
        asimov = self._fitted.ratio.asimov
        return np.abs(sample.signed(asimov, self.mu, asimov.at(np.array([self.mu]), asimov.rows)))

    def _rows(self) -> dict[str, str]:
        return {"μ": f"{self.mu:g}", "computed by": self.computed_by}


@dataclass(frozen=True, repr=False)
class Distribution(Result):
    """One statistic's distribution when the signal strength is `true_mu`."""

    title = "Sampling distribution"
    sampling: Sampling
    statistic: Statistic
    true_mu: float

    @cached_property
    def observed(self) -> float:
        """The statistic's value on the data."""
        return self.sampling._ensemble.observed(self.statistic, self.sampling.mu)

    @cached_property
    def _p_value(self) -> Tails:
        mu = np.array([self.sampling.mu])
        return self.sampling._ensemble.p_values(self.statistic, mu, signal=bool(self.true_mu))

    @property
    def p_value(self) -> float:
        """The probability of a value at least as large as `observed`."""
        return math.exp(self._p_value.log[0])

    @property
    def error(self) -> float:
        """The numerical error of `p_value`, which is 0 for an exact sum."""
        return self.p_value * float(self._p_value.error[0])

    def tail(self, value: ArrayLike) -> Any:
        """P(statistic ≥ value), to about 10⁻¹⁰ in a sum. Differences of it make a histogram."""

        def tail(x: Array) -> Array:
            given = self.statistic, self.sampling.mu, x
            return np.exp(self.sampling._ensemble.tails(*given, signal=bool(self.true_mu)).log)

        return over(tail, value, name="value")

    def asymptotic_tail(self, value: ArrayLike) -> Any:
        """The same from the formulae of Cowan et al., arXiv:1007.1727, eqs. 44, 49 and 65."""

        def tail(x: Array) -> Array:
            if self.statistic == "q_zero":
                centre = np.sqrt(self.sampling._with_signal.q_zero) if self.true_mu else 0.0
                return np.where(x > 0, special.ndtr(centre - np.sqrt(x)), 1.0)
            q_asimov = self.sampling._q_asimov
            found = special.ndtr(-asymptotics.standard_scores(x, q_asimov)[not self.true_mu])
            if self.statistic == "t_tilde":
                found += special.ndtr(-np.sqrt(x) - np.sqrt(q_asimov) * (not self.true_mu))
            return np.where(x > 0, found, 1.0)

        return over(tail, value, name="value")

    def throw(self, toys: int, seed: int = 0) -> Array:
        """The statistic in plain, unweighted pseudo-experiments."""
        if not isinstance(seed, int | np.integer) or seed < 0:
            raise InputError(f"seed must be a whole number, at least 0, not {seed!r:.40}")
        ratio, hypothesis = (
            self.sampling._fitted.ratio,
            self.sampling._fitted.hypothesis(self.true_mu),
        )
        data = sample.draw(ratio.likelihood, [hypothesis], choose.check_toys(toys, 1), seed)
        tested = 0.0 if self.statistic == "q_zero" else self.sampling.mu
        return one_sided(self.statistic, sample.signed(Ratio(ratio.likelihood, data), tested))

    def _rows(self) -> dict[str, str]:
        return {
            self.statistic: f"{self.observed:.6g}",
            f"p-value if μ = {self.true_mu:g}": f"{self.p_value:.4g} ± {self.error:.1g}",
            "computed by": self.sampling.computed_by,
        }


def sampling(model: Model, mu: float = 1.0, *, toys: int | None = None) -> Sampling:
    """The distributions of the profile statistics, with the nuisances fitted to the data.

    >>> from limitlab import counting
    >>> q = sampling(counting(n=0, b=0), mu=3).distribution("q_tilde", signal=True)
    >>> q.observed, round(q.p_value, 4), round(q.asymptotic_tail(q.observed), 4)
    (6.0, 0.0498, 0.0072)
    """
    return Sampling(model, toys, check_number("mu", mu, 0, 1e30 * MAX_COUNT))
