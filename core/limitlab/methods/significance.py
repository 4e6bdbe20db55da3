"""How unlikely the data are without a signal."""

import math
from dataclasses import dataclass
from typing import Literal

from scipy import special

from limitlab.errors import check_choice
from limitlab.likelihood.likelihood import likelihood_of
from limitlab.likelihood.ratio import Ratio
from limitlab.marginal import choose
from limitlab.methods.result import Result
from limitlab.model.model import Model, check_model

Method = Literal["asymptotic", "hybrid"]


@dataclass(frozen=True, repr=False)
class Significance(Result):
    """A one-sided p-value, and the number of standard deviations `z` that matches it.

    A deficit has z = 0. Data that the background cannot give have p = 0 and an infinite z.
    """

    title = "Significance"
    model: Model
    method: Method
    log_p_value: float

    @property
    def p_value(self) -> float:
        """It underflows beyond 38σ, where `z` and `log_p_value` stay accurate."""
        return math.exp(self.log_p_value)

    @property
    def z(self) -> float:
        return max(0.0, -float(special.ndtri_exp(self.log_p_value)))

    def _rows(self) -> dict[str, str]:
        return {"method": self.method, "Z": f"{self.z:.5g}", "p-value": f"{self.p_value:.4g}"}


def significance(model: Model, method: Method = "asymptotic") -> Significance:
    """The discovery significance: √q₀, or the tail of the count averaged over the priors.

    >>> from limitlab import counting
    >>> round(significance(counting(n=4, m=5, tau=5), "hybrid").z, 2)
    1.66
    """
    check_model(model)
    check_choice("method", method, ("asymptotic", "hybrid"))
    if method == "hybrid":
        return Significance(model, method, choose.hybrid(model).log_p_value())
    q_zero = float(Ratio(likelihood_of(model)).q_zero[0])
    return Significance(model, method, float(special.log_ndtr(-math.sqrt(q_zero))))
