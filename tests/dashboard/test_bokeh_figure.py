"""What the browser is sent for a plot, against what HoloViews renders from nothing."""

import base64
import json
from dataclasses import replace

import holoviews as hv
import numpy as np
import pytest
from bokeh.document import Document
from bokeh.io.doc import curdoc, set_curdoc

from limitlab_dashboard.components import bokeh_figure
from limitlab_dashboard.plots import layers
from limitlab_dashboard.plots.axes import Axis
from limitlab_dashboard.plots.catalogue import PLOTS
from limitlab_dashboard.plots.figure import Figure
from limitlab_dashboard.plots.ghosts import pin, with_ghosts
from limitlab_dashboard.plots.layers import Band, Labels, Line, Map, Points, Tags
from limitlab_dashboard.plots.palette import PALETTES
from limitlab_dashboard.results.work import Work
from tests.dashboard.helpers import KNOWN, analysis_at

X, Y = np.array([1.0, 2, 4]), np.array([0.5, 4, 2])
LAYERS = [
    Line(X, Y),
    Band(X, Y, base=Y / 3),
    Points(X, Y),
    Labels(X, Y, texts=["a", "b", "c"]),
    Tags(X, Y, texts=["a", "b", "c"]),
    Map([1.0, 2, 3], [2.0, 4], z=[[1.0, 2, 3], [4, 5, 6]]),
]
EMPTY = [Line([], []), Band([], []), Points([], []), Labels([], [], texts=[])]
GLYPHS = {
    Line: "Line",
    Band: "Patch",
    Points: "Scatter",
    Labels: "Text",
    Tags: "Text",
    Map: "Image",
}
EACH_LAYER = pytest.mark.parametrize("layer", LAYERS, ids=lambda layer: type(layer).__name__)
LINEAR, LOG = Axis("", 0, 10), Axis("", 0.1, 10, log=True)


@pytest.fixture(scope="module")
def states():
    """They share their work, so that each slow result is computed once."""
    work = Work()
    usual = analysis_at(f"n=7&b=3.2&{KNOWN}&model=two-channels", work)
    options = "clsb=true&clb=true&band=false&vary=hypothesis&toys=10&coverage_of=intervals"
    options += "&map_of=significance&map_over=b-sigma_b&presenter=true&model=two-channels"
    logarithmic = analysis_at(f"n=1&m=2&b=1&s=2&sigma_b=0&cl=0.999&{options}", work)
    far = analysis_at(f"n=1e6&b=1e6&s=3e3&{KNOWN}&map_method=asymptotic&model=two-channels", work)
    return usual, logarithmic, far, logarithmic.changed(n=4.0, pins=pin(logarithmic.values))


@pytest.fixture
def unrendered(monkeypatch):
    """No figure has been rendered yet."""
    monkeypatch.setattr(bokeh_figure, "_rendered", {})


def sent(figure):
    """Each layer's columns as the browser reads them, or None if it is hidden."""
    frame = json.loads(bokeh_figure.frame(figure))
    numbers = np.frombuffer(base64.b64decode(frame["numbers"]), "<f4")

    def column(start, *shape):
        return numbers[start : start + np.prod(shape)].reshape(shape)

    return frame, [
        layer
        and {name: column(*at) for name, at in layer["arrays"].items()} | layer.get("texts", {})
        for layer in frame["layers"]
    ]


def check(figure):
    (frame, columns), fresh = sent(figure), bokeh_figure.rendered(figure, "light", 1.0)
    for name, span in ("x", fresh.x_range), ("y", fresh.y_range):
        assert frame[name]["ends"] == [span.start, span.end]
        assert frame[name].get("log", False) == (
            type(getattr(fresh, f"{name}_scale")).__name__ == "LogScale"
        )
    for layer, ours, renderer in zip(figure.layers, columns, fresh.renderers, strict=True):
        glyph, theirs = renderer.glyph, renderer.data_source.data
        assert type(glyph).__name__ == GLYPHS[type(layer)]
        if not isinstance(layer, Map):
            part = {Line: "line", Band: "fill", Points: "fill"}.get(type(layer), "text")
            assert getattr(glyph, f"{part}_color") == PALETTES["light"][layer.colour]
        assert (ours is not None) == layer.shown
        if ours is None:
            continue
        assert set(ours) == set(theirs)
        for name, column in ours.items():
            wanted = theirs[name][0] if name == "image" else theirs[name]
            kind = str if name == "text" else np.float32
            np.testing.assert_array_equal(column, np.asarray(wanted, kind), name)


def without_identities(blank):
    def strip(entry):
        if entry.get("shape") == [0]:  # Bokeh keeps an empty array in place of an equal list
            return []
        return {k: x for k, x in entry.items() if k not in ("id", "root_id")}

    return json.loads(blank, object_hook=strip)


@EACH_LAYER
def test_columns_are_those_of_a_fresh_holoviews_render(layer):
    """In double precision, before the frame rounds them."""
    figure = Figure(LINEAR, LINEAR, [layer])
    (renderer,) = bokeh_figure.rendered(figure, "light", 1.0).renderers
    fresh = renderer.data_source.data
    ours = bokeh_figure.columns(layer.element(LINEAR.drawn, LINEAR.drawn), figure)
    assert set(fresh) == set(ours)
    for name, column in ours.items():
        np.testing.assert_array_equal(fresh[name][0] if name == "image" else fresh[name], column)


@pytest.mark.parametrize("axis", [LINEAR, LOG], ids=["linear", "log"])
def test_hidden_and_empty_layers_keep_their_places(axis):
    hidden = [layer.when(False) for layer in LAYERS]
    check(Figure(axis, axis, [*EMPTY, *hidden, *LAYERS, *EMPTY]))


@pytest.mark.parametrize("name", PLOTS)
def test_every_plot_s_frame_is_that_of_a_fresh_holoviews_render(name, states):
    for analysis in states:
        check(with_ghosts(analysis, PLOTS[name]))


@pytest.mark.parametrize("name", PLOTS)
def test_a_blank_figure_holds_nothing_of_its_first_visitor(name, states, unrendered):
    def another(layer):
        other = {"x": [2.0, 3], "y": [5.0, 7], "label": "other", "name": "other", "shown": True}
        if isinstance(layer, Map):
            other |= {"z": [[1.0, 2], [3, 4]], "limits": (0.5, 8.0)}
        other |= {"texts": ["p", "q"]} if isinstance(layer, Labels) else {}
        return replace(layer, **other, **({"base": 1.0} if isinstance(layer, Band) else {}))

    first = with_ghosts(states[0], PLOTS[name])
    axes = (Axis("other", 1.5, 9, log=axis.log) for axis in (first.x, first.y))
    second = Figure(*axes, [another(layer) for layer in first.layers])
    shared = bokeh_figure.blank(first, "light", 1.0)
    assert bokeh_figure.blank(second, "light", 1.0) is shared
    bokeh_figure._rendered.clear()
    own = bokeh_figure.blank(second, "light", 1.0)
    assert without_identities(shared) == without_identities(own)


@pytest.mark.parametrize("name", PLOTS)
def test_cheap_elements_are_those_of_the_constructor(name, states, monkeypatch):
    def elements():
        return [layer.element(figure.x.drawn, figure.y.drawn) for layer in figure.layers]

    figure = with_ghosts(states[-1], PLOTS[name])
    cheap, frame = elements(), bokeh_figure.frame(figure)
    monkeypatch.setattr(layers, "_prototype", lambda *_: None)
    for ours, theirs in zip(cheap, elements(), strict=True):
        assert (type(ours), ours.interface) == (type(theirs), theirs.interface)
        assert (ours.kdims, ours.vdims, ours.shape) == (theirs.kdims, theirs.vdims, theirs.shape)
        assert vars(ours).keys() == vars(theirs).keys()
        for dimension in theirs.dimensions():
            np.testing.assert_array_equal(*(x.dimension_values(dimension) for x in (ours, theirs)))
    assert bokeh_figure.frame(figure) == frame
    check(figure)


@EACH_LAYER
def test_the_shortcut_is_in_use_and_its_elements_share_no_options(layer, monkeypatch):
    layer.element(LINEAR.drawn, LINEAR.drawn)
    monkeypatch.setattr(layers, "_new_element", None)
    first, second = (layer.element(LINEAR.drawn, LINEAR.drawn) for _ in range(2))
    first.opts(backend="bokeh", title="first")
    assert "title" not in hv.Store.lookup_options("bokeh", second, "plot").kwargs


def test_a_figure_is_rendered_although_the_current_document_was_destroyed(unrendered):
    """A visitor who has left can leave their document as Bokeh's current one."""
    gone, usual = Document(), curdoc()
    gone.on_change(session := lambda event: None)
    gone.destroy(session)
    set_curdoc(gone)
    try:
        blank = bokeh_figure.blank(Figure(LINEAR, LINEAR, LAYERS), "dark", 1.0)
    finally:
        set_curdoc(usual)
    assert blank.count('"GlyphRenderer"') == len(LAYERS)
