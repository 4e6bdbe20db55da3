"""The experiment as a model, and its limits. The model has s = 1, so that μ counts events."""

from collections.abc import Callable
from typing import Any

import limitlab as ll
from limitlab.methods.asymptotic import AsymptoticCLs
from limitlab.methods.bayesian import Bayesian
from limitlab.methods.hybrid import HybridCLs
from limitlab.methods.profile import Profile
from limitlab_dashboard.results.lab import Lab, result


def has_control_region(lab: Lab) -> bool:
    """Whether the background is measured by a second count."""
    return bool(lab["background"] == "control")


def background(lab: Lab) -> dict[str, Any]:
    """The arguments of ``counting`` that give the background."""
    return {name: lab[name] for name in (("m", "tau") if has_control_region(lab) else ("b",))}


@result
def model(lab: Lab) -> ll.Model:
    """The model behind every view."""
    widths = {name: lab[name] for name in ("sigma_s", "sigma_b", "constraint")}
    return ll.counting(n=lab["n"], **background(lab), **widths)


@result
def profile(lab: Lab) -> Profile:
    """The profile likelihood."""
    try:
        return asymptotic_cls(lab).profile  # which has made the fits already
    except ll.NoAnswerError:
        return ll.profile(model(lab))


@result
def known_profile(lab: Lab) -> Profile:
    """The likelihood if the background were exactly b, and nothing else uncertain."""
    return ll.profile(ll.counting(n=lab["n"], b=lab["b"]))


@result
def hybrid_cls(lab: Lab) -> HybridCLs:
    """CLs from the count, averaged over the nuisances."""
    return ll.hybrid_cls(model(lab), cl=lab["cl"])


@result
def bayesian(lab: Lab) -> Bayesian:
    """The posterior."""
    return ll.bayesian(model(lab), cl=lab["cl"], flat_in=lab["flat_in"])


@result
def asymptotic_cls(lab: Lab) -> AsymptoticCLs:
    """CLs from the asymptotic formulae."""
    return ll.asymptotic_cls(model(lab), cl=lab["cl"])


METHODS: dict[str, Callable[[Lab], Any]] = {
    "hybrid_cls": hybrid_cls,
    "bayesian": bayesian,
    "asymptotic_cls": asymptotic_cls,
}


def limits(lab: Lab) -> dict[str, float]:
    """The observed limit of each method that has one."""
    return _outcomes(lab)[0]


def reasons(lab: Lab) -> dict[str, str]:
    """Why each of the other methods has none."""
    return _outcomes(lab)[1]


@result
def _outcomes(lab: Lab) -> tuple[dict[str, float], dict[str, str]]:
    found, missing = {}, {}
    for name, method in METHODS.items():
        try:
            found[name] = float(method(lab).observed)
        except ll.LimitLabError as error:
            missing[name] = str(error)
    return found, missing
