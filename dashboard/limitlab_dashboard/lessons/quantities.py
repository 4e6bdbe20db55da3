"""The numbers that a lesson can quote by name, besides the fields."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import limitlab as ll
from limitlab import data_model
from limitlab.methods.significance import Significance
from limitlab_dashboard.plots.teaching import mean_excluded
from limitlab_dashboard.plots.two_channels import two_channel_limits
from limitlab_dashboard.results import planned, repeated
from limitlab_dashboard.results.experiment import (
    bayesian,
    hybrid_cls,
    known_profile,
    limits,
    model,
    profile,
)
from limitlab_dashboard.results.lab import Lab, Pending, result


@result
def _excess(lab: Lab) -> Significance:
    return ll.significance(model(lab), "hybrid")


def _exact_limit(lab: Lab) -> float:
    found = repeated.exact_limit(lab).get("limit", Pending())
    if isinstance(found, Exception):
        raise found
    return found.value


def _coverage(method: str) -> Callable[[Lab], float]:
    return lambda lab: float(ll.coverage(lab["b"], cl=lab["cl"]).probability(method, lab["s"]))


def _upgraded(lab: Lab, exposure: float = 1.0, **changes: Any) -> float:
    return float(replace(planned.plan(lab), **changes).significance(exposure))


QUANTITIES: dict[str, Callable[[Lab], Any]] = {
    # With the background known to be b.
    "probability": lambda lab: float(data_model.probability(lab["n"], s=lab["s"], b=lab["b"])),
    "t_known": lambda lab: known_profile(lab).t(lab["s"]),
    "clsb_limit": lambda lab: mean_excluded(lab) - lab["b"],
    "asymptotic_coverage": _coverage("asymptotic_cls"),
    "hybrid_coverage": _coverage("hybrid_cls"),
    # The fit, and the profile at s.
    "s_hat": lambda lab: round(profile(lab).mu_hat, 9),
    "b_hat": lambda lab: round(profile(lab).b_hat, 9),
    "b_profiled": lambda lab: round(profile(lab).b_profiled(lab["s"]), 9),
    "ratio": lambda lab: profile(lab).ratio(lab["s"]),
    "t": lambda lab: round(profile(lab).t(lab["s"]), 9),
    "t_zero": lambda lab: round(profile(lab).t(0), 9),
    "t_tilde": lambda lab: round(profile(lab).t_tilde(lab["s"]), 9),
    "q_tilde": lambda lab: round(profile(lab).q_tilde(lab["s"]), 9),
    # Tail probabilities.
    "p_value": lambda lab: _excess(lab).p_value,
    "z": lambda lab: _excess(lab).z,
    "clsb": lambda lab: hybrid_cls(lab).clsb(lab["s"]),
    "clb": lambda lab: hybrid_cls(lab).clb,
    "cls": lambda lab: hybrid_cls(lab).cls(lab["s"]),
    "tail": lambda lab: bayesian(lab).tail(lab["s"]),
    # Limits. The Bayesian one is None where the posterior is improper.
    "hybrid_limit": lambda lab: hybrid_cls(lab).observed,
    "bayesian_limit": lambda lab: limits(lab).get("bayesian"),
    "asymptotic_limit": lambda lab: ll.asymptotic_cls(model(lab), lab["cl"]).observed,
    "exact_limit": _exact_limit,
    "two_channel_cls": lambda lab: two_channel_limits(lab)[0].observed,
    "two_channel_bayes": lambda lab: two_channel_limits(lab)[1].observed,
    # Median significances before there are data.
    "planned_z": planned.median_significance,
    "ceiling_z": planned.ceiling,
    "z_more_data": lambda lab: _upgraded(lab, 4.0),
    "z_more_control": lambda lab: _upgraded(lab, tau=4 * lab["tau"]),
    "z_less_systematic": lambda lab: _upgraded(lab, sigma_b=lab["sigma_b"] / 2),
}
