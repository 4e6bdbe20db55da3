"""The model behind an analysis, and its limits.

A single count has s = 1, so that its μ counts events. It takes milliseconds, and is computed on
the spot. A general model is computed by the workers.
"""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

import limitlab as ll
from limitlab.methods.bayesian import Bayesian
from limitlab.methods.hybrid import HybridCLs
from limitlab.methods.profile import Profile
from limitlab.numerics.arrays import Array
from limitlab.numerics.estimate import Estimate
from limitlab_dashboard.results.analysis import Analysis, answer, result
from limitlab_dashboard.results.inference import Description, Inference
from limitlab_dashboard.results.work import Pending
from limitlab_dashboard.state.document import Document

T = TypeVar("T")

METHODS = ("hybrid_cls", "bayesian", "asymptotic_cls")
ABSENT = (
    "this link's model is too large for a link to hold, and this tab has no copy of it. "
    "Open its file"
)


def has_control_region(analysis: Analysis) -> bool:
    """Whether the count's background is measured by a second count."""
    return bool(analysis["background"] == "control")


def background(analysis: Analysis) -> dict[str, Any]:
    """The arguments of ``counting`` that give the background."""
    names = ("m", "tau") if has_control_region(analysis) else ("b",)
    return {name: analysis[name] for name in names}


def counting_arguments(analysis: Analysis) -> dict[str, Any]:
    """All the arguments of ``counting`` but s."""
    widths = {name: analysis[name] for name in ("sigma_s", "sigma_b", "constraint")}
    return {"n": analysis["n"], **background(analysis), **widths}


def _counting(*arguments: tuple[str, Any]) -> ll.Model:
    return ll.counting(**dict(arguments))


@result
def model(analysis: Analysis) -> ll.Model:
    """The single count."""
    return analysis.now(_counting, *counting_arguments(analysis).items())


def document(analysis: Analysis) -> Document:
    """The general model, once it is there."""
    found: Document = analysis["model"]
    if found.model is None:
        raise Pending if analysis["model_task"] else ll.InputError(ABSENT)
    return found


@result
def inference(analysis: Analysis) -> Inference:
    """The methods, for whichever model the analysis is of."""
    if analysis.general:
        subject = document(analysis), analysis["off"]
        return analysis.now(Inference, *subject, analysis["cl"], analysis["flat_in"])
    flat_in = analysis["flat_in"]
    return analysis.now(Inference, model(analysis), frozenset(), analysis["cl"], flat_in)


def infer(analysis: Analysis, method: Callable[..., T], *args: Hashable) -> T:
    """Call a method of :class:`Inference`."""
    return analysis.compute(method, inference(analysis), *args, quick=not analysis.general)


def curve(analysis: Analysis, method: str, name: str, mu: Array) -> Array:
    """One of a method's functions of μ."""
    if analysis.general and analysis.work.background and (method, name) == ("bayesian", "pdf"):
        # The posterior itself is in a worker, which sent this table with the limit.
        found = infer(analysis, Inference.posterior)
        return np.asarray(np.interp(mu, found.mu, found.pdf))
    return infer(
        analysis, Inference.curve, method, limit(analysis, method), name, tuple(mu.tolist())
    )


def expected_curves(analysis: Analysis, mu: Array) -> Array:
    """The five expected curves of hybrid CLs or, if it has no limit, of asymptotic CLs."""
    method = "hybrid_cls" if "hybrid_cls" in limits(analysis) else "asymptotic_cls"
    if analysis.general or method != "hybrid_cls":
        return curve(analysis, method, "expected_cls", mu)
    return np.asarray(analysis.now(prediction(analysis).expected_cls, tuple(mu.tolist())))


def description(analysis: Analysis) -> Description:
    """The yields, and what can part the limits."""
    return analysis.briefly(Inference.describe, inference(analysis), quick=not analysis.general)


def best_fit(analysis: Analysis) -> tuple[float, float]:
    """μ̂, and the background there."""
    outcomes(analysis)  # the asymptotic limit makes this fit on its way
    return infer(analysis, Inference.best_fit)


def limit(analysis: Analysis, method: str) -> Estimate:
    """A method's limit on μ, with its numerical error."""
    if analysis.general and method == "bayesian":
        return infer(analysis, Inference.posterior).limit
    return infer(analysis, Inference.limit, method)


def rough_bayesian(analysis: Analysis) -> float | None:
    """A stand-in for a general model's Bayesian limit while that is awaited, if there is one."""
    if not (analysis.general and analysis.work.background):
        return None
    found = answer(
        lambda: analysis.briefly(Inference.rough_bayesian, inference(analysis), quick=False)
    )
    return found if isinstance(found, float) else None


@result
def outcomes(analysis: Analysis) -> dict[str, Estimate | ll.LimitLabError | None]:
    """Each method's limit, or why it has none, or None while it is awaited."""
    if analysis.general:  # These are the quickest for a large model, so they are asked for first.
        answer(description, analysis)
        rough_bayesian(analysis)
    answer(limit, analysis, "asymptotic_cls")
    return {method: answer(limit, analysis, method) for method in METHODS}


@result
def limits(analysis: Analysis) -> dict[str, float]:
    """The limit of each method that has one, once all have answered."""
    inference(analysis)  # raises the reason, if there is no model
    found = outcomes(analysis)
    if None in found.values():
        raise Pending
    return {method: x.value for method, x in found.items() if isinstance(x, Estimate)}


def tested(analysis: Analysis) -> float:
    """The μ of the signal under test."""
    return 1.0 if analysis.general else float(analysis["s"])


def unit_events(analysis: Analysis) -> float:
    """The signal events at μ = 1."""
    return float(description(analysis).signal.sum()) if analysis.general else 1.0


# The core's results themselves, for the plots and lessons that show only a single count.


def hybrid_cls(analysis: Analysis) -> HybridCLs:
    """CLs from the count, averaged over the nuisances."""
    return inference(analysis).hybrid_cls


def prediction(analysis: Analysis) -> HybridCLs:
    """Hybrid CLs for what does not depend on n: the count's distribution, and the expected band.

    It is the result for whichever n came first, so that its tables last while n moves.
    """
    others = [item for item in counting_arguments(analysis).items() if item[0] != "n"]
    return analysis.work.keep((prediction, *others), lambda: hybrid_cls(analysis))


def bayesian(analysis: Analysis) -> Bayesian:
    """The posterior."""
    return inference(analysis).bayesian


def profile(analysis: Analysis) -> Profile:
    """The profile likelihood."""
    outcomes(analysis)  # the asymptotic limit makes its fits on its way
    return inference(analysis).profile


def known_profile(analysis: Analysis) -> Profile:
    """The likelihood if the background were exactly b, and nothing else uncertain."""
    known = analysis.now(_counting, ("n", analysis["n"]), ("b", analysis["b"]))
    return analysis.now(ll.profile, known)
