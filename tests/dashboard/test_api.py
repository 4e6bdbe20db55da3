"""The parts that go into someone else's Panel app."""

import asyncio
import math
import re

import panel as pn
import param
import pytest
from bokeh.document import Document

import limitlab as ll
from limitlab_dashboard import Experiment, live_plot, notebook, widget
from limitlab_dashboard.components.widgets import NumberInput
from limitlab_dashboard.export.script import readouts
from tests.dashboard.helpers import PATIENCE

TWO = ll.Model(
    [ll.channel(name, 3, {"signal": s}, {"other": 2}) for name, s in (("a", 1), ("b", 2))]
)


def hybrid_limit(pane):
    (marker,) = (layer for layer in pane.figure.layers if layer.name == "hybrid limit")
    return marker.x[0]


def slider(control):
    """Its ends, step and position, as the browser reads them."""
    tag = re.search(r'<input type="range"[^>]*>', control.html)[0]
    return [float(re.search(f' {x}="(.*?)"', tag)[1]) for x in ("min", "max", "step", "value")]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("n", x) for x in (math.nan, math.inf, -1, 1e13, "3", None)),
        *(("cl", 95), ("tau", 0), ("b", 1e-320), ("sigma_b", math.nan)),
        *(("constraint", "flat"), ("band", 2), ("model", "abcd")),
    ],
)
def test_a_bad_value_is_refused_by_name_and_changes_nothing(name, value):
    with pytest.raises(ValueError, match=rf"\b{name}\b"):
        Experiment(**{name: value})
    experiment = Experiment()
    with pytest.raises(ValueError, match=rf"\b{name}\b"):
        setattr(experiment, name, value)
    assert getattr(experiment, name) == getattr(Experiment(), name)


def test_an_unknown_name_is_refused():
    with pytest.raises(TypeError, match="sigmab"):
        Experiment(sigmab=0.1)
    with pytest.raises(ll.InputError, match="did you mean sigma_b"):
        widget(Experiment(), "sigmab")
    with pytest.raises(ll.InputError, match="did you mean posterior"):
        live_plot("posteror", Experiment())
    with pytest.raises(TypeError, match="expected an Experiment"):
        live_plot("posterior", TWO)


def test_keywords_choose_the_background_as_counting_does():
    given = {}, {"b": 3}, {"m": 3}, {"b": 3, "tau": 2}, {"b": 3, "background": "control"}
    found = [Experiment(**keywords).background for keywords in given]
    assert found == ["control", "estimate", "control", "control", "control"]


@pytest.mark.parametrize(
    ("model", "view", "unit"),
    [(ll.counting(n=5, s=2, b=3.2, sigma_b=0.3), "explore", 2), (TWO, "model", 1)],
    ids=["a count, in events", "two channels, in mu"],
)
def test_an_experiment_takes_a_model(model, view, unit):
    experiment = Experiment(model=model, cl=0.9)
    assert (experiment.model.model, experiment.view) == (model, view)
    limit = ll.hybrid_cls(model, 0.9).observed
    assert hybrid_limit(live_plot("cls_curve", experiment)) == pytest.approx(unit * limit)


def test_a_model_can_be_assigned_as_it_can_be_given():
    experiment = Experiment()
    pane = live_plot("cls_curve", experiment)
    experiment.model = TWO
    assert hybrid_limit(pane) == pytest.approx(ll.hybrid_cls(TWO).observed)


@pytest.mark.parametrize(
    ("name", "text", "typed", "assigned"),
    [
        ("n", "7", 7, 9),
        ("sigma_b", "2,5", 0.025, 0.3),
        ("constraint", "gamma", "gamma", "normal"),
        ("band", "false", False, True),
    ],
)
def test_a_widget_is_linked_both_ways(name, text, typed, assigned):
    experiment = Experiment()
    control, twin = widget(experiment, name), widget(experiment, name)
    control.handle("set", name, text)
    assert getattr(experiment, name) == twin.value == typed
    before = control.html
    setattr(experiment, name, assigned)
    assert control.value == twin.value == assigned
    assert before != control.html == twin.html


def test_a_widget_works_with_bind_and_from_param():
    experiment = Experiment(n=5)
    control = widget(experiment, "n")
    text = pn.pane.Str(pn.bind(lambda n: f"{n:g} seen", control))
    control.handle("slide", "n", "8")
    assert text.object == "8 seen"

    class Other(param.Parameterized):
        x = param.Number(2, bounds=(0, 10), label="Some length")

    other = Other()
    control = NumberInput.from_param(other.param.x)
    assert "Some length" in control.html
    control.handle("set", "x", "3,5")
    control.handle("set", "x", "11")
    assert (other.x, control.error) == (3.5, "Must be between 0 and 10.")
    other.x = 4
    assert (control.value, control.error) == (4, "")


def test_a_stock_slider_drives_a_live_plot_in_a_stock_layout():
    experiment = Experiment(n=0, b=3, sigma_b=0)
    stock = pn.widgets.FloatSlider.from_param(experiment.param.n)
    pane = live_plot("cls_curve", experiment)
    row = pn.Row(stock, pane)
    root = row.get_root(Document())
    assert (stock.start, stock.end) == (0, 50)
    assert hybrid_limit(pane) == pytest.approx(math.log(20))
    before = root.children[1].data.frame
    stock.value = 6
    assert hybrid_limit(pane) == pytest.approx(ll.hybrid_cls(ll.counting(n=6, b=3)).observed)
    assert before != root.children[1].data.frame == pane.frame
    pane.handle("point", "s", "2.5")
    assert experiment.s == 2.5
    row._cleanup(root)
    del pn.state._views[root.ref["id"]]


def test_within_a_loop_a_live_plot_fills_itself_when_its_work_is_done():
    async def use():
        pane = live_plot("cls_curve", Experiment(model=TWO, band=False))
        assert pane.figure is None
        async with asyncio.timeout(PATIENCE):
            while "<progress" in pane.html:
                await asyncio.sleep(0.01)
        return hybrid_limit(pane)

    assert asyncio.run(use()) == pytest.approx(ll.hybrid_cls(TWO).observed)


def test_a_notebook_s_explorer_and_its_experiment_move_each_other():
    explorer = notebook.explorer(n=5, b=3, sigma_b=0)
    experiment = explorer.experiment
    assert isinstance(experiment, Experiment)
    assert (experiment.n, experiment.background) == (5, "estimate")
    experiment.n = 0
    html = "".join(part.html for part in explorer.family())
    assert readouts(html)["hybrid_cls"] == "2.996"
    assert 'name="n" value="0"' in html
    explorer.handle("set", "b", "4")
    assert experiment.b == 4


def test_a_slider_stretches_to_hold_its_value_and_keeps_that_range_while_it_slides():
    experiment = Experiment(n=400)
    control = widget(experiment, "n")
    low, high, step, position = slider(control)
    assert low == 0 < position == 400 < high
    control.handle("slide", "n", str(position - step))
    assert experiment.n == 399
    for n in 399, 20, high, 0:
        control.handle("slide", "n", str(n))
        assert (experiment.n, slider(control)) == (n, [low, high, step, n])
    control.handle("set", "n", "20")
    assert slider(control) == [0, 50, 1, 20]
