"""Equivalence: why hybrid CLs and the Bayesian limit are the same number, and when they are not."""

from limitlab_dashboard.assets import render
from limitlab_dashboard.components.layout import Layout, Text
from limitlab_dashboard.components.widgets import widget
from limitlab_dashboard.results.analysis import Analysis
from limitlab_dashboard.views import summary
from limitlab_dashboard.views.rows import card, plots, row, rows
from limitlab_dashboard.views.visit import Visit


def two_equations(analysis: Analysis) -> str:
    """The two tail probabilities, with the weight that parts them if the prior leaves one."""
    weighted, known = analysis["flat_in"] == "mu", analysis["sigma_s"] == 0
    return render("equations.html", weighted=weighted, known=known)


def view(visit: Visit) -> Layout:
    equations = card("The two equations", Text(two_equations), widget(visit, "flat_in"))
    return rows(
        "equivalence",
        (Text(summary.limit_bars), Text(summary.explanation)),
        row(
            "**Two meanings, one curve:** a frequency ratio and a degree of belief",
            [*plots(visit, "both_tails", "tail_difference"), equations],
            Text(summary.verdict),
        ),
        row(
            "**What parts them:** the signal's uncertainty, never the background's alone",
            plots(visit, "signal_prior", "ratio_by_signal_width", "ratio_by_background_width"),
        ),
    )
