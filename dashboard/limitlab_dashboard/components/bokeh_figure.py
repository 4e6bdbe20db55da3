"""A figure for the browser: rendered once through HoloViews, then updated in place.

A Bokeh figure depends only on the looks of its layers, so one rendering serves every visitor.
After it, only the ranges and the elements' columns are sent, in single precision.
"""

import json
from base64 import b64encode
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any

import holoviews as hv
import numpy as np
from bokeh.document import Document
from bokeh.embed import json_item
from bokeh.io.doc import patch_curdoc

from limitlab_dashboard.plots.axes import Axis
from limitlab_dashboard.plots.figure import Figure
from limitlab_dashboard.plots.layers import Layer, Line, Map
from limitlab_dashboard.plots.overlay import as_image, image_bounds, overlay, styled
from limitlab_dashboard.plots.palette import PALETTES
from limitlab_dashboard.text import rich

_MOST_KEPT = 512  # renderings, of about 15 kB each
_rendered: dict[Hashable, str] = {}


@contextmanager
def _own_document() -> Iterator[None]:
    """HoloViews and Bokeh both read the current document, which may be a departed visitor's."""
    own = Document()  # Bokeh keeps only a weak reference
    patch = patch_curdoc(own)
    patch.__enter__()
    try:
        yield
    finally:
        patch.__exit__(None, None, None)  # if told of an error, it would not undo itself


def rendered(figure: Figure, theme: str, zoom: float) -> Any:
    """The Bokeh figure that HoloViews makes, with one renderer for each layer."""
    elements = []
    for layer in figure.layers:
        element = layer.element(figure.x.drawn, figure.y.drawn)
        element = as_image(element, figure) if isinstance(layer, Map) else element
        elements.append(styled(element, layer, theme, zoom, apply_ranges=False))
    whole = overlay(elements, figure, show_legend=False, xlim=figure.x.ends, ylim=figure.y.ends)
    with _own_document():
        return hv.render(whole, backend="bokeh")


def blank(figure: Figure, theme: str, zoom: float) -> str:
    """That figure as JSON, without the data of whoever asked for it first."""
    key = *(layer.look for layer in figure.layers), figure.x.log, figure.y.log, theme, zoom
    if key not in _rendered:
        drawn = rendered(figure, theme, zoom)
        _dress(drawn, PALETTES[theme], zoom)
        _empty(drawn)
        if len(_rendered) >= _MOST_KEPT:
            del _rendered[next(iter(_rendered))]
        with _own_document():
            _rendered[key] = json.dumps(json_item(drawn))
    return _rendered[key]


def _dress(figure: Any, palette: dict[str, str], zoom: float) -> None:
    # Titles, legends and hover are the page's own HTML, which costs far less to update than
    # Bokeh's. Canvas paints in half the time of WebGL, and fixed borders spare it new layouts.
    figure.update(title=None, toolbar_location=None, tools=[], output_backend="canvas")
    figure.update(sizing_mode="stretch_both", width=None, height=None, lod_threshold=None)
    borders = {"left": 44, "right": 14, "top": 8, "bottom": 24}
    figure.update(**{f"min_border_{side}": round(zoom * x) for side, x in borders.items()})
    figure.update(background_fill_color=None, border_fill_color=None, outline_line_color=None)
    figure.grid.grid_line_color = palette["grid"]
    for axis in figure.axis:
        axis.update(
            axis_label=None,
            axis_line_color=palette["axis"],
            major_tick_line_color=palette["axis"],
            major_tick_in=0,
            major_tick_out=4,
            minor_tick_line_color=None,
            major_label_text_color=palette["axis"],
            major_label_text_font_size=f"{12 * zoom:.0f}px",
        )
        axis.ticker.update(desired_num_ticks=5, num_minor_ticks=0)
        if hasattr(axis.formatter, "min_exponent"):  # 0.1, 1 and 10 read better than their powers
            axis.formatter.min_exponent = 4
    for renderer in figure.renderers:
        renderer.update(selection_glyph=None, nonselection_glyph=None, muted_glyph=None)


def _empty(figure: Any) -> None:
    for span in figure.x_range, figure.y_range:
        span.update(start=1, end=10, reset_start=None, reset_end=None)
    for renderer in figure.renderers:
        source = renderer.data_source
        if "image" in source.data:  # one cell stays, from which the script takes the array's type
            source.data = dict.fromkeys(source.data, (1,)) | {"image": [np.ones((1, 1), "f4")]}
            renderer.glyph.color_mapper.update(low=1, high=10)
        else:
            source.data = dict.fromkeys(source.data, ())


def columns(element: Any, figure: Figure) -> dict[str, Any]:
    """The data source that HoloViews would make of an element, found in a hundredth of the time."""
    data = element.data
    if isinstance(element, hv.Area):
        outline = np.concatenate([data["y2"], data["y"][::-1]])
        return {"x": np.concatenate([data["x"], data["x"][::-1]]), "y": outline}
    if isinstance(element, hv.QuadMesh):
        left, bottom, right, top = image_bounds(element, figure)
        place = {"x": left, "y": bottom, "dw": right - left, "dh": top - bottom}
        return {name: np.array([value]) for name, value in place.items()} | {"image": data["z"]}
    return dict(data)


def frame(figure: Figure) -> str:
    """What the blank figure lacks, as JSON. A column is [start, *shape] within `numbers`."""
    starts: dict[bytes, int] = {}  # equal columns, such as a shared grid, are sent once
    size, layers = 0, []
    for layer in figure.layers:
        entry: dict[str, Any] | None = None
        if layer.shown:
            entry = {"hover": _hover(layer), "arrays": {}, "texts": {}}
            if isinstance(layer, Map):
                entry["limits"] = layer.limits
            element = layer.element(figure.x.drawn, figure.y.drawn)
            for name, column in columns(element, figure).items():
                if name == "text":
                    entry["texts"][name] = column.tolist()
                    continue
                if (raw := column.astype("<f4").tobytes()) not in starts:
                    starts[raw], size = size, size + column.size
                entry["arrays"][name] = [starts[raw], *column.shape]
        layers.append(entry and _without_empty(entry))
    numbers = b64encode(b"".join(starts)).decode()
    whole = {"x": _axis(figure.x), "y": _axis(figure.y), "layers": layers, "numbers": numbers}
    return json.dumps(whole, ensure_ascii=False, separators=(",", ":"))


def _axis(axis: Axis) -> dict[str, Any]:
    unusual = {"offset": axis.offset, "exponent": axis.exponent, "parameter": axis.parameter}
    unusual |= {"whole": axis.whole, "log": axis.log}
    return {"ends": axis.ends, "label": rich(axis.label)} | _without_empty(unusual)


def _without_empty(entry: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in entry.items() if value}


def _hover(layer: Layer) -> str | None:
    readable = isinstance(layer, Map) or (isinstance(layer, Line) and layer.hover)
    return rich(layer.label) if readable and layer.label else None
