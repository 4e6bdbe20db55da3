"""CLs from the large-sample distribution of q̃."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from limitlab.caching import cached_property
from limitlab.errors import NoAnswerError, check_level
from limitlab.likelihood import asymptotics
from limitlab.likelihood.path import LEVELS_OFF
from limitlab.likelihood.remembered import Remembered
from limitlab.methods.profile import Profile, profile
from limitlab.methods.result import Limit, band_text, over
from limitlab.model.model import Model
from limitlab.numerics.arrays import Array, first_row
from limitlab.numerics.estimate import BAND_SIGMAS


@dataclass(frozen=True, repr=False)
class AsymptoticCLs(Limit):
    """An approximation that is too tight at low counts. `error` is numerical, and omits that."""

    title = "Asymptotic CLs (approximate)"
    profile: Profile

    @cached_property
    def _band(self) -> Array:
        return _limits(self.profile, self.cl)[1:]

    @cached_property
    def expected(self) -> tuple[float, ...]:
        """The limits for background-only data at −2, −1, 0, +1 and +2σ."""
        if np.isinf(limits := self._band).any():
            sigma = BAND_SIGMAS[np.isinf(limits).argmax()]
            raise NoAnswerError(f"no expected asymptotic limit exists at {sigma:+d}σ: {LEVELS_OFF}")
        return tuple(limits.tolist())

    @cached_property
    def _asimov_fits(self) -> Remembered:
        return Remembered(self.profile._ratio.asimov)

    def _q_asimov(self, mu: Array) -> Array:
        return self.profile._ratio.asimov.t_tilde(self._asimov_fits(mu), first_row(mu))

    def _statistics(self, mu: Array) -> tuple[Array, Array]:
        return self.profile.q_tilde(mu), self._q_asimov(mu)

    def cls(self, mu: ArrayLike) -> Any:
        """CL_s+b / CL_b."""
        return over(lambda mu: np.exp(asymptotics.log_cls(*self._statistics(mu))), mu)

    def clsb(self, mu: ArrayLike) -> Any:
        """The probability of a q̃ at least as large as the one seen, with signal."""
        return over(
            lambda mu: special.ndtr(-asymptotics.standard_scores(*self._statistics(mu))[0]), mu
        )

    def expected_cls(self, mu: ArrayLike) -> Any:
        """The five CLs curves whose limits are `expected`, along a new first axis."""
        sigmas = np.array(BAND_SIGMAS)[:, None]
        return over(lambda mu: asymptotics.expected_cls(self._q_asimov(mu), sigmas), mu)

    def _rows(self) -> dict[str, str]:
        return super()._rows() | {"expected, −2σ to +2σ": band_text(lambda: self.expected)}


def _limits(fits: Profile, cl: float) -> Array:
    """The observed limit, and then the expected ones."""
    return asymptotics.limits(fits._ratio, 1 - cl, np.array(BAND_SIGMAS, dtype=float))


def asymptotic_cls(model: Model, cl: float = 0.95) -> AsymptoticCLs:
    """The CLs upper limit on μ from the formulae of Cowan et al., arXiv:1007.1727.

    The Asimov data come from the background-only fit to the observed data, as in pyhf.

    >>> from limitlab import counting
    >>> round(asymptotic_cls(counting(n=3, b=3)).observed, 6)
    4.779286
    """
    fits, cl = profile(model), check_level(cl)
    limits = _limits(fits, cl)
    if (limit := float(limits[0])) == np.inf:
        raise NoAnswerError(f"no asymptotic limit exists at {100 * cl:.7g}%: {LEVELS_OFF}")
    return AsymptoticCLs(model, cl, limit, 1e-8 * limit, fits).keeping(_band=limits[1:])
