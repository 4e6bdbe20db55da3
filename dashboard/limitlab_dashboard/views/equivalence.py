"""Equivalence: why hybrid CLs and the Bayesian limit are the same number, and when they are not."""

from limitlab_dashboard.assets import render
from limitlab_dashboard.plots import equivalence
from limitlab_dashboard.results.lab import Lab
from limitlab_dashboard.views.view import EXPERIMENT, View


def two_equations(lab: Lab) -> str:
    """The two tail probabilities, with the weight that parts them if the prior leaves one."""
    return render("equations.html", weighted=lab["flat_in"] == "mu", known=lab["sigma_s"] == 0)


VIEW = View(
    "Equivalence",
    layout=lambda lab: render("equivalence.html"),
    plots=(
        equivalence.both_tails,
        equivalence.tail_difference,
        equivalence.signal_prior,
        equivalence.ratio_by_signal_width,
        equivalence.ratio_by_background_width,
    ),
    parts=(two_equations,),
    controls=lambda lab: (*EXPERIMENT, "cl"),
)
