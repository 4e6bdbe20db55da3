"""Explore: both ways of treating the nuisances, side by side."""

from limitlab_dashboard.assets import render
from limitlab_dashboard.plots import averaged, data_model, profiled
from limitlab_dashboard.views import summary
from limitlab_dashboard.views.view import View

VIEW = View(
    "Explore",
    layout=lambda lab: render("explore.html"),
    plots=(
        data_model.data_and_likelihood,
        profiled.likelihood_ratio,
        profiled.statistic,
        averaged.count_distribution,
        averaged.cls_curve,
        averaged.posterior,
    ),
    parts=(
        summary.experiment,
        summary.limit_bars,
        summary.explanation,
        summary.fit_values,
        summary.verdict,
    ),
)
