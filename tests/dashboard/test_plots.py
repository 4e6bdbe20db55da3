import holoviews as hv
import numpy as np
import pytest

from limitlab import NoAnswerError
from limitlab_dashboard.live.session import Session
from limitlab_dashboard.plots.axes import Axis
from limitlab_dashboard.plots.layers import Band, Labels, Line, Map, Points
from limitlab_dashboard.plots.palette import PALETTES
from limitlab_dashboard.plots.profiled import likelihood_ratio
from limitlab_dashboard.plots.signal_axis import physical_axis, whole_axis
from limitlab_dashboard.results.experiment import limits, profile
from limitlab_dashboard.results.lab import Lab
from limitlab_dashboard.state.address import read_address
from limitlab_dashboard.state.table import DEFAULTS
from limitlab_dashboard.views import VIEWS

X, Y = np.array([1.0, 2, 3]), np.array([0.5, 4, 2])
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


@pytest.mark.parametrize(
    "layer",
    [
        Line(X, Y),
        Band(X, Y, base=Y / 3),
        Points(X, Y),
        Labels(X, Y, texts=["a", "b", "c"]),
        Map(X, [2.0, 4], z=[[1.0, 2, 3], [4, 5, 6]]),
    ],
    ids=lambda layer: type(layer).__name__,
)
def test_columns_are_those_of_a_fresh_holoviews_render(layer):
    (renderer,) = hv.render(layer.element(), backend="bokeh").renderers
    axis = Axis("", 0, 10)
    fresh, ours = renderer.data_source.data, layer.columns(axis, axis)
    assert set(fresh) == set(ours)
    for name, column in ours.items():
        np.testing.assert_array_equal(fresh[name][0] if name == "image" else fresh[name], column)


def test_single_precision_resolves_a_narrow_range_far_from_zero():
    axis = Axis("s", 1e12 - 2e6, 1e12 + 3e6)
    ticks = axis.ticks(np.linspace(axis.low, axis.high, 1001)).astype(np.float32)
    np.testing.assert_allclose(ticks, np.linspace(-2, 3, 1001), atol=1e-6)
    assert axis.title == "s − 1,000,000,000,000 (×10⁶)"


@pytest.mark.parametrize("query", EXTREMES)
def test_extreme_values_give_plots_with_the_answer_on_them(query, caplog):
    values = {**DEFAULTS, **read_address(query)[0], "clsb": True, "vary": "hypothesis"}
    lab = Lab(values)
    assert "hybrid_cls" in limits(lab)
    assert all(limit in physical_axis(lab) for limit in limits(lab).values())
    assert profile(lab).mu_hat in whole_axis(lab)
    for plot in *VIEWS["explore"].plots, *VIEWS["equivalence"].plots[:3]:
        try:
            figure = plot.draw(lab)
        except NoAnswerError:
            assert "bayesian" not in limits(lab) or plot.name == "data_and_likelihood"
            continue
        for axis in figure.x, figure.y:
            assert -np.inf < axis.low < axis.high < np.inf
        for layer in figure.layers:
            if layer.shown and not isinstance(layer, Map):
                assert not np.isnan(layer.y).all()
    for view in "explore", "equivalence":
        Session(values | {"view": view, "vary": "data"}).frame()
    assert not caplog.records


def test_likelihood_curves_end_where_the_expected_count_would_be_negative():
    lab = Lab({**DEFAULTS, "n": 0.0, "b": 3.0, "sigma_b": 0.0, "background": "estimate"})
    curves = {layer.label: layer for layer in likelihood_ratio.draw(lab).layers}
    for label in "$b$ known", "$λ(s)$":
        s, ratio = curves[label].x, curves[label].y
        np.testing.assert_allclose(ratio, np.where(s < -3, np.nan, np.exp(-(s + 3))))


@pytest.mark.parametrize("theme", PALETTES)
def test_curves_have_the_contrast_that_wcag_asks_of_graphics(theme):
    def luminance(role):
        rgb = np.array(list(bytes.fromhex(PALETTES[theme][role][1:]))) / 255
        linear = np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
        return linear @ [0.2126, 0.7152, 0.0722] + 0.05

    for role in "data", "background", "signal", "profile", "cls", "bayes", "axis":
        low, high = sorted([luminance(role), luminance("paper")])
        assert high / low >= (4.5 if role in ("cls", "bayes", "axis") else 3)
