import asyncio

import numpy as np
import pytest

from limitlab import LimitLabError, NoAnswerError
from limitlab.sensitivity import Plan
from limitlab_dashboard.components.bokeh_figure import frame
from limitlab_dashboard.plots import reach
from limitlab_dashboard.plots.catalogue import PLOTS
from limitlab_dashboard.plots.reach_map import sensitivity_map
from limitlab_dashboard.results import planned
from limitlab_dashboard.state.experiment import Experiment
from limitlab_dashboard.views.sensitivity import median_results, needs, outlook, planned_experiment
from tests.dashboard.helpers import PATIENCE, analysis_at, in_background

SHOWN = [
    *(f"{x}_by_exposure" for x in ("hybrid_limit", "asymptotic_limit", "significance")),
    *("significance_by_background", "sensitivity_map"),
]


@pytest.mark.parametrize("plane", Experiment.param.map_over.objects)
@pytest.mark.parametrize("quantity", Experiment.param.map_of.objects)
def test_a_maps_cell_is_the_result_of_the_experiment_there(quantity, plane):
    figure = sensitivity_map.draw(analysis_at(map_of=quantity, map_over=plane))
    cells = figure.layers[0]
    there = {figure.x.parameter: cells.x[41], figure.y.parameter: cells.y[17]}
    plan = Plan(**{"s": 5, "b": 8, "tau": 1, "sigma_b": 0.1} | there)
    result = {"limit": plan.limit, "significance": plan.significance, "ratio": plan.limit_ratio}
    assert cells.z.shape == (60, 60)
    assert cells.z[17, 41] == pytest.approx(result[quantity](), rel=1e-6)


def test_the_goals_contour_lies_where_the_limit_is_one():
    goal = sensitivity_map.draw(analysis_at(map_method="asymptotic")).layers[2]
    s, b = (values[np.isfinite(values)] for values in (goal.x, goal.y))
    assert len(s) >= 60
    assert Plan(s, b, tau=1, sigma_b=0.1).limit(1, "asymptotic") == pytest.approx(1, rel=2e-3)


def test_the_hybrid_median_keeps_its_steps():
    median = reach.hybrid_limit_by_exposure.draw(analysis_at()).layers[-1]
    assert (np.diff(median.y) > 0).sum() > 10


def test_a_map_starts_coarse_and_is_kept_while_its_marker_moves():
    work = in_background()
    analysis = analysis_at(sigma_b=0.123, work=work)
    assert planned.surface(analysis).z.shape == (10, 10)
    work.end_round()
    assert asyncio.run(work.advance(PATIENCE))
    finished = planned.surface(analysis.changed())
    np.testing.assert_array_equal(finished.z, planned.surface(analysis_at(sigma_b=0.123)).z)
    work.end_round()
    assert planned.surface(analysis.changed(s=9.0, b=2.0)) is finished


@pytest.mark.parametrize(
    ("values", "refused"),
    [
        ({"b": 0.0}, 0),
        ({"b": 0.0, "background": "estimate"}, 1),
        ({"s": 0.0}, 4),
        ({"b": 1e9}, 0),
        ({"sigma_s": 1.0, "sigma_b": 1.0}, 0),
        ({"sigma_s": 0.7, "constraint": "normal", "background": "estimate"}, 1),
    ],
)
def test_extreme_plans_give_a_plot_or_a_reason(values, refused):
    analysis, reasons = analysis_at(**values), []
    for plot in map(PLOTS.get, SHOWN):
        try:
            figure = plot.draw(analysis)
        except LimitLabError as error:
            reasons.append(str(error))
        else:
            last = figure.layers[-2 if "significance" in plot.name else -1]
            assert any(x in figure.x and y in figure.y for x, y in zip(last.x, last.y, strict=True))
    assert len(reasons) == refused
    parts = planned_experiment, needs, outlook, median_results
    assert not any("nan" in part(analysis) for part in parts)


@pytest.mark.parametrize("plot", [reach.hybrid_limit_by_exposure, sensitivity_map])
def test_a_limit_beyond_single_precision_gives_a_reason(plot):
    analysis = analysis_at("b=1e4&background=estimate&map_over=b-sigma_b&map_method=asymptotic")
    frame(plot.draw(analysis.changed(s=1e-20)))  # which would warn of an overflow
    with pytest.raises(NoAnswerError, match="Raise s"):
        plot.draw(analysis.changed(s=1e-30))
