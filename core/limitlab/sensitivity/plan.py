"""A counting experiment before it has data, and its expected results at any exposure."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from limitlab import scan
from limitlab.errors import InputError, check_array, check_choice, check_positive
from limitlab.model.constraints import MAX_COUNT, set_fields
from limitlab.model.counting import MAX_WIDTH, SHAPES, Shape, counting
from limitlab.numerics import poisson
from limitlab.numerics.arrays import Array
from limitlab.one_count.batch import Setup

Method = Literal["hybrid", "asymptotic"]
Estimate = Literal["hybrid", "asymptotic", "known_background", "s_over_root_b"]
METHODS = get_args(Method)
NUMBERS = ("s", "b", "tau", "sigma_s", "sigma_b")


def median_mean(count: ArrayLike) -> Array:
    """The Poisson mean above which the median is at least `count`."""
    return np.asarray(special.gammaincinv(count, 0.5))


def median_count(mean: Array) -> Array:
    """The least count whose Poisson distribution function reaches a half."""
    # The median lies in [mean − ln 2, mean + 1/3) (Choi, Proc. AMS 121, 245).
    upper = np.floor(mean + 1 / 3)
    return np.asarray(upper - (mean <= median_mean(np.maximum(upper, 1))) * (upper > 0))


@dataclass(frozen=True)
class Plan:
    """An experiment that expects `s` signal and `b` background events at an exposure of 1.

    The numbers may be arrays, which broadcast against each other and give maps of the results.

    Parameters
    ----------
    tau
        The size of a control region, which is taken to count m = τ·b. None makes b an estimate.
    sigma_s, sigma_b, constraint
        As for :func:`limitlab.counting`.
    control_grows
        Whether the control region gains exposure too. If not, its count stays as it is.
    widths_shrink
        Whether both widths go as 1/√exposure, up to the largest width allowed.

    >>> Plan(s=5, b=8).limit([1, 10]).round(3).tolist()
    [1.489, 0.386]
    """

    s: Any
    b: Any
    _: KW_ONLY
    tau: Any = None
    sigma_s: Any = 0.0
    sigma_b: Any = 0.0
    constraint: Shape = "lognormal"
    control_grows: bool = True
    widths_shrink: bool = False

    def __post_init__(self) -> None:
        check_choice("constraint", self.constraint, SHAPES)
        given = [name for name in NUMBERS if name != "tau" or self.tau is not None]
        arrays = {name: check_array(name, getattr(self, name), 0) for name in given}
        try:
            np.broadcast(*arrays.values())
        except ValueError:
            shapes = ", ".join(f"{name} {x.shape}" for name, x in arrays.items() if x.ndim)
            raise InputError(f"the arrays must broadcast together, but are {shapes}") from None
        if self.tau is not None:
            check_positive("tau", arrays["tau"].min(initial=1), 1e-9)
        widths: dict[str, Any] = {name: arrays[name].max(initial=0) for name in NUMBERS[-2:]}
        if max(widths.values()) > MAX_WIDTH:
            counting(0, b=0, **widths)  # which explains that widths are relative
        set_fields(self, **{name: x if x.ndim else float(x) for name, x in arrays.items()})

    @property
    def max_exposure(self) -> float:
        """The exposure past which a count, or the control region's size, is out of range."""
        events, most = np.max(self.s + self.b), 1e30
        if self.tau is not None and self.control_grows:
            events = max(events, np.max(self.tau * self.b))
        elif self.tau is not None:
            most = 1e9 * np.min(self.tau)
        return float(min(most, MAX_COUNT / max(events, 1e-30)) * (1 - 1e-5))

    def at(self, exposure: ArrayLike) -> "Plan":
        """The plan whose unit of exposure is `exposure` of this one's."""
        factor = check_array("exposure", exposure)
        check_positive("exposure", factor.min(initial=1))
        changes = {"s": self.s * factor, "b": self.b * factor}
        if self.tau is not None and not self.control_grows:
            changes["tau"] = self.tau / factor
        for name in NUMBERS[-2:] if self.widths_shrink else ():
            changes[name] = np.minimum(getattr(self, name) / np.sqrt(factor), MAX_WIDTH)
        scaled = replace(self, **changes)
        control = 0 if scaled.tau is None else scaled.tau * scaled.b
        if (most := np.max(np.maximum(scaled.s + scaled.b, control), initial=0)) > MAX_COUNT:
            raise InputError(
                f"a region can expect at most 10¹² events, not {most:.3g}: "
                "lower s, b, the control region's size or the exposure"
            )
        return scaled

    @property
    def setup(self) -> Setup:
        """The arguments for :mod:`limitlab.scan`, with which its limits are in events."""
        widths = Setup(sigma_s=self.sigma_s, sigma_b=self.sigma_b, constraint=self.constraint)
        if self.tau is None:
            return {**widths, "b": self.b}
        return {**widths, "m": self.tau * self.b, "tau": self.tau}

    def _spread(self, values: Array) -> Any:
        """Values in the shape of all the plan's numbers, or one number."""
        numbers = (getattr(self, name) for name in NUMBERS)
        return (values + np.zeros(np.broadcast(*numbers).shape))[()]

    def limit(
        self,
        exposure: ArrayLike = 1,
        method: Method = "hybrid",
        *,
        sigmas: ArrayLike = 0,
        cl: float = 0.95,
    ) -> Any:
        """The CLs limit on μ for background-only data `sigmas` from their median.

        It is infinite where no μ is excluded. Hybrid limits move in steps, as the count does.
        """
        check_choice("method", method, METHODS)
        limit = scan.expected_hybrid_limit if method == "hybrid" else scan.expected_asymptotic_limit
        plan = self.at(exposure)
        events = limit(sigmas, cl=cl, **plan.setup).filled(np.inf)
        with np.errstate(divide="ignore", over="ignore"):
            return plan._spread(events / plan.s)

    def limit_ratio(self, exposure: ArrayLike = 1, *, cl: float = 0.95) -> Any:
        """The Bayesian limit, flat in μ, over the hybrid one at the median count.

        It is infinite where the posterior is improper.
        """
        plan = self.at(exposure)
        return plan._spread(scan.expected_limit_ratio(cl=cl, **plan.setup).filled(np.inf))

    def significance(self, exposure: ArrayLike = 1, method: Estimate = "hybrid") -> Any:
        """The median discovery significance, if the signal is there.

        "hybrid" is exact: the tail, averaged over the background's prior, of the median of
        Poisson(s + b). "asymptotic" is √q₀ for the Asimov count s + b. "known_background" is the
        same without any uncertainty, and "s_over_root_b" is that formula's limit for s ≪ b.
        """
        check_choice("method", method, get_args(Estimate))
        plan = self.at(exposure)
        s, b, setup = np.asarray(plan.s), np.asarray(plan.b), plan.setup
        setup["sigma_s"] = 0.0  # Without a signal, its width does nothing.
        if method == "hybrid":
            z = scan.hybrid_significance(median_count(s + b), **setup)
        elif method == "asymptotic":
            z = scan.asymptotic_significance(s + b, **setup)
        else:
            with np.errstate(all="ignore"):
                exact = method == "known_background"
                z = np.sqrt(poisson.deviance(s + b, b)) if exact else s / np.sqrt(b)
        return plan._spread(np.where(s > 0, z, 0.0))
