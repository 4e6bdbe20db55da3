import asyncio

import numpy as np
import pytest

from limitlab import NoAnswerError
from limitlab_dashboard.plots.axes import Axis
from limitlab_dashboard.plots.catalogue import PLOTS
from limitlab_dashboard.plots.layers import Map
from limitlab_dashboard.plots.palette import PALETTES
from limitlab_dashboard.plots.signal_axis import physical_axis, whole_axis
from limitlab_dashboard.results.limits import limits, profile
from tests.dashboard.helpers import KNOWN, Page, analysis_at, layers

SHOWN = [
    *("data_and_likelihood", "likelihood_ratio", "statistic"),
    *("count_distribution", "cls_curve", "posterior"),
    *("both_tails", "tail_difference", "signal_prior"),
]
EXTREMES = [
    "",
    "n=0&m=0&s=0&b=0",
    "n=0&b=0&s=0&sigma_b=0&background=estimate",
    "n=0&b=800&sigma_b=0&background=estimate",
    "n=1e9&b=0&s=0&background=estimate",
    "n=1e9&m=1e9&b=1e9&sigma_b=0",
    "n=1e9",
    "n=1e12&b=1e12&s=1e12&sigma_b=0&background=estimate&cl=0.9999999",
    "m=1e9&tau=0.01",
    "sigma_s=1&sigma_b=1",
    "sigma_s=1&sigma_b=1&constraint=gamma&tau=1000&cl=0.5",
    "sigma_s=1&sigma_b=1&constraint=normal&n=50&background=estimate",
    "n=2.5&m=0.5&sigma_s=1e-6&sigma_b=5",
]


def test_single_precision_resolves_a_narrow_range_far_from_zero():
    axis = Axis("s", 1e12 - 2e6, 1e12 + 3e6)
    ticks = axis.ticks(np.linspace(axis.low, axis.high, 1001)).astype(np.float32)
    np.testing.assert_allclose(ticks, np.linspace(-2, 3, 1001), atol=1e-6)
    assert axis.title == "s − 1,000,000,000,000 (×10⁶)"


@pytest.mark.parametrize("query", EXTREMES)
def test_extreme_values_give_plots_with_the_answer_on_them(query, caplog):
    analysis = analysis_at(query, clsb=True, vary="hypothesis")
    assert "hybrid_cls" in limits(analysis)
    assert all(limit in physical_axis(analysis) for limit in limits(analysis).values())
    assert profile(analysis).mu_hat in whole_axis(analysis)
    for plot in map(PLOTS.get, SHOWN):
        try:
            figure = plot.draw(analysis)
        except NoAnswerError:
            assert "bayesian" not in limits(analysis) or plot.name == "data_and_likelihood"
            continue
        for axis in figure.x, figure.y:
            assert -np.inf < axis.low < axis.high < np.inf
        for layer in figure.layers:
            if layer.shown and not isinstance(layer, Map):
                assert not np.isnan(layer.y).all()

    async def visit():
        for view in "explore", "equivalence":
            Page(f"{query}&clsb=true&view={view}")

    asyncio.run(visit())
    assert not caplog.records


def test_likelihood_curves_end_where_the_expected_count_would_be_negative():
    curves = layers("likelihood_ratio", analysis_at(f"n=0&b=3&{KNOWN}"))
    for label in "$b$ known", "$λ(s)$":
        s, ratio = curves[label].x, curves[label].y
        np.testing.assert_allclose(ratio, np.where(s < -3, np.nan, np.exp(-(s + 3))))


@pytest.mark.parametrize("theme", PALETTES)
def test_curves_have_the_contrast_that_wcag_asks_of_graphics(theme):
    def luminance(role):
        rgb = np.array(list(bytes.fromhex(PALETTES[theme][role][1:]))) / 255
        linear = np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
        return linear @ [0.2126, 0.7152, 0.0722] + 0.05

    for role in (
        "data",
        "background",
        "signal",
        "profile",
        "cls",
        "bayes",
        "axis",
        "pin1",
        "pin2",
        "pin3",
    ):
        low, high = sorted([luminance(role), luminance("paper")])
        assert high / low >= (4.5 if role in ("cls", "bayes", "axis") else 3)
