"""The profile likelihood ratio and the statistics built on it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from limitlab.caching import cached_property
from limitlab.errors import NoAnswerError, check_array, check_level
from limitlab.likelihood.likelihood import likelihood_of
from limitlab.likelihood.path import LEVELS_OFF, Path, crossing, root_and_slope
from limitlab.likelihood.ratio import Ratio
from limitlab.likelihood.remembered import Remembered
from limitlab.likelihood.surface import surface
from limitlab.methods.result import Result, over
from limitlab.model.model import Model, check_model
from limitlab.numerics.arrays import Array, Index, first_row


@dataclass(frozen=True, repr=False)
class Profile(Result):
    """λ(μ) = L(μ, nuisances refitted) / L(best fit), and t = −2 ln λ.

    The forms with a tilde compare with the best fit at μ ≥ 0 (Cowan et al., arXiv:1007.1727,
    eqs. 7–11 and 16).
    """

    title = "Profile likelihood"
    model: Model

    @cached_property
    def _ratio(self) -> Ratio:
        return Ratio(likelihood_of(self.model))

    @cached_property
    def _fits(self) -> Remembered:
        return Remembered(self._ratio)

    @property
    def mu_hat(self) -> float:
        """The best fit, which may be negative."""
        return float(self._ratio.best.mu[0])

    @property
    def b_hat(self) -> float:
        """The background at the best fit, summed over channels."""
        return float(self._ratio.totals(self._ratio.best)[1].sum())

    @property
    def theta_hat(self) -> dict[str, float]:
        """The nuisance parameters at the best fit, by name."""
        names = [nuisance.name for nuisance in self.model.nuisances]
        return dict(zip(names, self._ratio.best.theta[0].tolist(), strict=True))

    def b_profiled(self, mu: ArrayLike) -> Any:
        """b̂̂(μ): the background refitted at μ, summed over channels."""
        return over(lambda mu: self._ratio.totals(self._fits(mu))[1].sum(axis=1), mu, -np.inf)

    def t(self, mu: ArrayLike) -> Any:
        """−2 ln λ, infinite where an expected count would have to be negative."""
        return over(lambda mu: self._ratio.t(self._fits(mu), first_row(mu)), mu, -np.inf)

    def _t_tilde(self, mu: Array) -> Array:
        return self._ratio.t_tilde(self._fits(mu), first_row(mu))

    def t_tilde(self, mu: ArrayLike) -> Any:
        """−2 ln λ̃, for μ ≥ 0."""
        return over(self._t_tilde, mu)

    def q_tilde(self, mu: ArrayLike) -> Any:
        """The statistic for upper limits: t̃ for μ ≥ μ̂, else 0."""
        return over(lambda mu: np.where(mu >= self._ratio.physical.mu, self._t_tilde(mu), 0.0), mu)

    def ratio(self, mu: ArrayLike) -> Any:
        """λ(μ)."""
        return np.exp(-self.t(mu) / 2)

    def ratio_tilde(self, mu: ArrayLike) -> Any:
        """λ̃(μ), for μ ≥ 0."""
        return np.exp(-self.t_tilde(mu) / 2)

    def surface(self, mu: ArrayLike, b: ArrayLike) -> Array:
        """−2 ln L(μ, b) above its minimum, with the background held at b. For counting models."""
        return surface(self.model, check_array("mu", mu), check_array("b", b, 0))

    def interval(self, cl: float = 0.6827) -> tuple[float, float]:
        """The likelihood interval: the μ ≥ 0 at which t̃ is below the χ² quantile of `cl`."""
        ratio, z = self._ratio, -special.ndtri((1 - check_level(cl)) / 2)
        upper = float(crossing(ratio, ratio.rows, np.array([z]))[0])
        if upper == np.inf:
            raise NoAnswerError(f"the likelihood interval has no upper end: {LEVELS_OFF}")
        if ratio.q_zero[0] <= z * z:
            return 0.0, upper
        path, top = Path((ratio, ratio.rows)), ratio.physical.mu

        # The odds μ/(μ̂ − μ) run over all positive numbers, and resolve both ends.
        def gap(odds: Array, rows: Index) -> tuple[Array, Array]:
            root, slope = root_and_slope(*path(top * odds / (1 + odds), rows))
            return z - root, -slope * top / (1 + odds) ** 2

        guess = np.maximum(top / (upper - top), 1.0)
        odds = path.solve(gap, guess, 0 * top, np.inf + top, upper=False)
        return float((top * odds / (1 + odds))[0]), upper

    def _rows(self) -> dict[str, str]:
        return {"best-fit μ": f"{self.mu_hat:.6g}", "best-fit background": f"{self.b_hat:.6g}"}


def profile(model: Model) -> Profile:
    """Profile the likelihood over the nuisance parameters.

    >>> from limitlab import counting
    >>> fit = profile(counting(n=20, m=10))
    >>> fit.mu_hat, round(fit.t(0), 6)
    (10.0, 3.397981)
    """
    return Profile(check_model(model))
