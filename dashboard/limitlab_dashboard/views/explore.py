"""Explore: both ways of treating the nuisances, side by side."""

from limitlab_dashboard.components.layout import Layout, Text
from limitlab_dashboard.views import summary
from limitlab_dashboard.views.rows import plots, row, rows
from limitlab_dashboard.views.visit import Visit


def view(visit: Visit) -> Layout:
    return rows(
        "explore",
        (Text(summary.limit_bars), Text(summary.explanation)),
        row(
            r"**Profile the nuisances:** $\tilde{t}_s$ → asymptotic CLs",
            plots(visit, "data_and_likelihood", "likelihood_ratio", "statistic"),
            Text(summary.fit_values),
        ),
        row(
            "**Average over them:** the count $N$ → hybrid CLs and Bayes",
            plots(visit, "count_distribution", "cls_curve", "posterior"),
            Text(summary.verdict),
        ),
    )
