"""How unlikely the data are without a signal."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import special

from limitlab.averaging import choose
from limitlab.errors import check_choice
from limitlab.frequentist import choose as ensembles
from limitlab.frequentist.interface import Computed
from limitlab.likelihood.likelihood import likelihood_of
from limitlab.likelihood.ratio import Ratio
from limitlab.methods.result import Result
from limitlab.model.model import Model, check_model

Method = Literal["asymptotic", "hybrid", "frequentist"]


@dataclass(frozen=True, repr=False)
class Significance(Result):
    """A one-sided p-value, and the number of standard deviations `z` that matches it.

    A deficit has z = 0. Data that the background cannot give have p = 0 and an infinite z.
    The frequentist method also gives `computed_by`, and `error`, the numerical error of z.
    """

    title = "Significance"
    model: Model
    method: Method
    log_p_value: float
    error: float = 0.0
    computed_by: Computed | None = None

    @property
    def p_value(self) -> float:
        """It underflows beyond 38σ, where `z` and `log_p_value` stay accurate."""
        return math.exp(self.log_p_value)

    @property
    def z(self) -> float:
        return max(0.0, -float(special.ndtri_exp(self.log_p_value)))

    def _rows(self) -> dict[str, str]:
        z = f"{self.z:.5g}" + (f" ± {self.error:.1g}" if self.error else "")
        rows = {"method": self.method, "Z": z, "p-value": f"{self.p_value:.4g}"}
        return rows | ({"computed by": self.computed_by} if self.computed_by else {})


def _frequentist(model: Model, toys: int | None) -> Significance:
    ensemble = ensembles.for_discovery(model, toys)
    log, error = (float(x[0]) for x in ensemble.p_values("q_zero", np.zeros(1), signal=False))
    z = -float(special.ndtri_exp(log))
    # dz = dp/φ(z), and p/φ(z) is Mills's ratio.
    error *= (
        math.sqrt(math.pi / 2) * float(special.erfcx(z / math.sqrt(2))) if 0 < z < math.inf else 0.0
    )
    return Significance(model, "frequentist", log, error, ensemble.computed_by)


def significance(
    model: Model, method: Method = "asymptotic", *, toys: int | None = None
) -> Significance:
    """The discovery significance: √q₀, the count's tail averaged over the priors, or q₀'s tail.

    `toys` changes how many the frequentist method draws, for a model that needs them.

    >>> from limitlab import counting
    >>> round(significance(counting(n=4, m=5, tau=5), "hybrid").z, 2)
    1.66
    """
    check_model(model)
    check_choice("method", method, ("asymptotic", "hybrid", "frequentist"))
    if method == "frequentist":
        return _frequentist(model, None if toys is None else ensembles.check_toys(toys))
    if method == "hybrid":
        return Significance(model, method, choose.hybrid(model).log_p_value())
    q_zero = float(Ratio(likelihood_of(model)).q_zero[0])
    return Significance(model, method, float(special.log_ndtr(-math.sqrt(q_zero))))
