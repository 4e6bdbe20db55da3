import numpy as np
import pytest

from limitlab import LimitLabError
from limitlab.sensitivity import Plan
from limitlab_dashboard.plots import reach
from limitlab_dashboard.plots.reach_map import sensitivity_map
from limitlab_dashboard.results import planned
from limitlab_dashboard.results.lab import Lab
from limitlab_dashboard.state.table import DEFAULTS, FIELDS
from limitlab_dashboard.views.sensitivity import VIEW


@pytest.mark.parametrize("plane", FIELDS["map_over"].options)
@pytest.mark.parametrize("quantity", FIELDS["map_of"].options)
def test_a_maps_cell_is_the_result_of_the_experiment_there(quantity, plane):
    figure = sensitivity_map.draw(Lab(DEFAULTS | {"map_of": quantity, "map_over": plane}))
    cells = figure.layers[0]
    there = {figure.x.field: cells.x[41], figure.y.field: cells.y[17]}
    plan = Plan(**{"s": 5, "b": 8, "tau": 1, "sigma_b": 0.1} | there)
    result = {"limit": plan.limit, "significance": plan.significance, "ratio": plan.limit_ratio}
    assert cells.z.shape == (60, 60)
    assert cells.z[17, 41] == pytest.approx(result[quantity](), rel=1e-6)


def test_the_goals_contour_lies_where_the_limit_is_one():
    goal = sensitivity_map.draw(Lab(DEFAULTS | {"map_method": "asymptotic"})).layers[2]
    s, b = (values[np.isfinite(values)] for values in (goal.x, goal.y))
    assert len(s) >= 60
    assert Plan(s, b, tau=1, sigma_b=0.1).limit(1, "asymptotic") == pytest.approx(1, rel=2e-3)


def test_the_hybrid_median_keeps_its_steps():
    median = reach.hybrid_limit_by_exposure.draw(Lab(DEFAULTS)).layers[-1]
    assert (np.diff(median.y) > 0).sum() > 10


def test_a_map_starts_coarse_and_is_kept_while_its_marker_moves():
    values = DEFAULTS | {"sigma_b": 0.123}
    lab = Lab(values, live=True)
    assert planned.surface(lab).z.shape == (10, 10)
    finished = planned.surface(Lab(values))
    lab.values = values | {"s": 9.0, "b": 2.0}
    assert planned.surface(lab) is finished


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
    lab, reasons = Lab(DEFAULTS | values), []
    for plot in VIEW.plots:
        try:
            figure = plot.draw(lab)
        except LimitLabError as error:
            reasons.append(str(error))
        else:
            last = figure.layers[-2 if "significance" in plot.name else -1]
            assert any(x in figure.x and y in figure.y for x, y in zip(last.x, last.y, strict=True))
    assert len(reasons) == refused
    assert not any("nan" in part(lab) for part in VIEW.parts)
