"""Every number that the page shows or a lesson can quote, with the Python that gives it."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import limitlab as ll
from limitlab import data_model
from limitlab.methods.bayesian import Bayesian
from limitlab.methods.hybrid import HybridCLs
from limitlab.scan import hybrid_limit
from limitlab_dashboard.results import planned, repeated
from limitlab_dashboard.results.analysis import Analysis
from limitlab_dashboard.results.limits import (
    METHODS,
    bayesian,
    best_fit,
    hybrid_cls,
    known_profile,
    limit,
    limits,
    profile,
    unit_events,
)


class Quantity(NamedTuple):
    """`code` is an expression in the objects of ``export/script.py``, with values in braces.

    `{events}` and `{per_signal}` turn a limit on the model's μ into events, and into a multiple of
    the signal under test. A lesson can quote any quantity that has a `value`.
    """

    code: str
    value: Callable[[Analysis], Any] | None = None


def mean_excluded(analysis: Analysis) -> float:
    """The mean s + b at which CL_s+b falls to α: the limit if there were no background."""
    return float(hybrid_limit(analysis["n"], b=0, cl=analysis["cl"]))


def _two_channels(
    n_1: float, b_1: float, n_2: float, b_2: float, cl: float
) -> tuple[HybridCLs, Bayesian]:
    first = ll.channel("channel 1", n_1, {"signal": 1}, {"background": b_1})
    second = ll.channel("channel 2", n_2, {"signal": 2}, {"background": b_2})
    model = ll.Model([first, second])
    return ll.hybrid_cls(model, cl), ll.bayesian(model, cl)


def two_channel_limits(analysis: Analysis) -> tuple[HybridCLs, Bayesian]:
    """Both limits on μ in a lesson's two channels."""
    return analysis.now(_two_channels, *(analysis[x] for x in ("n_1", "b_1", "n_2", "b_2", "cl")))


def _at_cursor(name: str) -> Quantity:
    # Rounding hides the last digits of a fit, which would show an exact 0 as 10⁻¹⁶.
    digits = 300 if name == "ratio" else 9
    return Quantity(
        f"profile.{name}({{s}})", lambda a: round(getattr(profile(a), name)(a["s"]), digits)
    )


def _in_events(method: str) -> Quantity:
    return Quantity(
        f"{{events}}{_OBJECTS[method]}.observed", lambda a: unit_events(a) * limit(a, method).value
    )


def _coverage(method: str) -> Quantity:
    return Quantity(
        f'll.coverage({{b}}, cl={{cl}}).probability("{method}", {{s}})',
        lambda a: float(ll.coverage(a["b"], cl=a["cl"]).probability(method, a["s"])),
    )


def _upgraded(analysis: Analysis, exposure: float = 1.0, **changes: Any) -> float:
    return float(replace(planned.plan(analysis), **changes).significance(exposure))


_OBJECTS = dict(zip(METHODS, ("hybrid", "bayes", "asymptotic"), strict=True))
_TESTS = ("frequentist", "hybrid", "asymptotic")
_GOALS = {"exclusion": '"exclusion"', "3_sigma": 3, "5_sigma": 5}
_EXACT_LIMIT = Quantity("frequentist.observed", lambda a: repeated.exact_limit(a).value)
_MEDIAN_Z = Quantity("plan.significance()", planned.median_significance)

QUANTITIES: dict[str, Quantity] = {
    # The limits of any model.
    **{method: _in_events(method) for method in METHODS},
    **{f"{k}_mu": Quantity(f"{x}.observed{{per_signal}}") for k, x in _OBJECTS.items()},
    "signal_events": Quantity("signal"),
    "mu_hat": Quantity("profile.mu_hat"),
    # The limits of a count. In a lesson, the Bayesian one is None if the posterior is improper.
    "hybrid_limit": _in_events("hybrid_cls"),
    "asymptotic_limit": _in_events("asymptotic_cls"),
    "bayesian_limit": Quantity("bayes.observed", lambda a: limits(a).get("bayesian")),
    "exact_limit": _EXACT_LIMIT,
    "frequentist_cls": _EXACT_LIMIT,
    "two_channel_cls": Quantity(
        "ll.hybrid_cls(two_channels, cl={cl}).observed", lambda a: two_channel_limits(a)[0].observed
    ),
    "two_channel_bayes": Quantity(
        "ll.bayesian(two_channels, cl={cl}).observed", lambda a: two_channel_limits(a)[1].observed
    ),
    # The fit, and the profile at s.
    "s_hat": Quantity("profile.mu_hat", lambda a: round(best_fit(a)[0], 9)),
    "b_hat": Quantity("profile.b_hat", lambda a: round(best_fit(a)[1], 9)),
    **{name: _at_cursor(name) for name in ("b_profiled", "ratio", "t", "t_tilde", "q_tilde")},
    "t_zero": Quantity("profile.t(0)", lambda a: round(profile(a).t(0), 9)),
    # With the background known to be b.
    "probability": Quantity(
        "data_model.probability({n}, s={s}, b={b})",
        lambda a: float(data_model.probability(a["n"], s=a["s"], b=a["b"])),
    ),
    "t_known": Quantity(
        "ll.profile(ll.counting(n={n}, b={b})).t({s})", lambda a: known_profile(a).t(a["s"])
    ),
    "clsb_limit": Quantity(
        "ll.hybrid_cls(ll.counting(n={n}, b=0), cl={cl}).observed - {b}",
        lambda a: mean_excluded(a) - a["b"],
    ),
    "asymptotic_coverage": _coverage("asymptotic_cls"),
    "hybrid_coverage": _coverage("hybrid_cls"),
    # Tail probabilities.
    "p_value": Quantity("hybrid_excess.p_value", lambda a: repeated.excess(a, "hybrid").p_value),
    "z": Quantity("hybrid_excess.z", lambda a: repeated.excess(a, "hybrid").z),
    "clsb": Quantity("hybrid.clsb({s})", lambda a: hybrid_cls(a).clsb(a["s"])),
    "clb": Quantity("hybrid.clb", lambda a: hybrid_cls(a).clb),
    "cls": Quantity("hybrid.cls({s})", lambda a: hybrid_cls(a).cls(a["s"])),
    "tail": Quantity("bayes.tail({s})", lambda a: bayesian(a).tail(a["s"])),
    **{f"cls_{x}": Quantity(f"{x}.cls({{s}})") for x in _TESTS},
    **{f"z_{x}": Quantity(f"{x}_excess.z") for x in _TESTS},
    **{f"p_{x}": Quantity(f"{x}_excess.p_value") for x in _TESTS},
    # Intervals.
    "feldman_cousins_lower": Quantity("unified.lower"),
    "feldman_cousins_upper": Quantity("unified.upper"),
    "credible_interval_lower": Quantity("bayes.interval[0]"),
    "credible_interval_upper": Quantity("bayes.interval[1]"),
    "likelihood_interval_lower": Quantity("profile.interval({cl})[0]"),
    "likelihood_interval_upper": Quantity("profile.interval({cl})[1]"),
    # Before there are data.
    "median_limit": Quantity("plan.limit(cl={cl})"),
    "median_significance": _MEDIAN_Z,
    "planned_z": _MEDIAN_Z,
    "ceiling_z": Quantity("sensitivity.significance_ceiling(plan)", planned.ceiling),
    "z_more_data": Quantity("plan.significance(exposure=4)", lambda a: _upgraded(a, 4.0)),
    "z_more_control": Quantity(
        "replace(plan, tau=4 * {tau}).significance()", lambda a: _upgraded(a, tau=4 * a["tau"])
    ),
    "z_less_systematic": Quantity(
        "replace(plan, sigma_b={sigma_b} / 2).significance()",
        lambda a: _upgraded(a, sigma_b=a["sigma_b"] / 2),
    ),
    **{
        f"{x}_{of}_{name}": Quantity(
            f'sensitivity.{of}_needed(plan, {goal}, "{x}", cl={{cl}}).value'
        )
        for x, of, (name, goal) in product(_TESTS[1:], ("signal", "exposure"), _GOALS.items())
    },
}


def quantity(analysis: Analysis, name: str) -> Any:
    """The value of a quantity that a lesson can quote."""
    if (value := QUANTITIES[name].value) is None:
        raise ll.InputError(f"a lesson cannot quote {name}")
    return analysis.get(value)
