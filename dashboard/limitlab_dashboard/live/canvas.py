"""Figures in the browser: rendered once through HoloViews, then updated in place.

A Bokeh figure depends only on the looks of its layers, so one rendering serves every visitor.
After it, a frame carries just the ranges and the columns that changed, in single precision.
"""

import hashlib
import json
import threading
from functools import lru_cache
from typing import Any, NamedTuple

import holoviews as hv
import holoviews.plotting.bokeh
import numpy as np
from bokeh.embed import json_item

from limitlab_dashboard.plots.axes import Axis
from limitlab_dashboard.plots.figure import Figure
from limitlab_dashboard.plots.layers import Layer, Line, Look, Map
from limitlab_dashboard.plots.palette import PALETTES
from limitlab_dashboard.text import rich

_HOLOVIEWS = threading.Lock()  # its table of options is shared by all threads


class Structure(NamedTuple):
    """What cannot change without building another Bokeh figure."""

    looks: tuple[Look, ...]
    log_x: bool
    log_y: bool
    theme: str
    zoom: float

    @classmethod
    def of(cls, figure: Figure, theme: str, zoom: float) -> "Structure":
        """`zoom` scales lines, markers and type."""
        looks = tuple(layer.look._replace(size=zoom * layer.size) for layer in figure.layers)
        return cls(looks, figure.x.log, figure.y.log, theme, zoom)


@lru_cache(maxsize=256)
def blank_figure(structure: Structure) -> tuple[str, str]:
    """A key for the structure, and its Bokeh figure as JSON, with one renderer for each layer."""
    with _HOLOVIEWS:
        return _render(structure)


def _render(structure: Structure) -> tuple[str, str]:
    elements = [
        look.kind.sample()
        .element()
        .opts(backend="bokeh", **look.kind.options(look, structure.theme))
        for look in structure.looks
    ]
    overlay = hv.Overlay(elements).opts(
        backend="bokeh", logx=structure.log_x, logy=structure.log_y, show_legend=False
    )
    figure = hv.render(overlay, backend="bokeh")
    _dress(figure, PALETTES[structure.theme], structure.zoom)
    key = hashlib.sha256(repr(structure).encode()).hexdigest()[:12]
    return key, json.dumps(json_item(figure))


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


class Packet:
    """The arrays of one frame, end to end. Equal ones, such as a shared grid, are sent once."""

    def __init__(self) -> None:
        self._starts: dict[bytes, int] = {}
        self._size = 0

    def add(self, raw: bytes) -> int:
        """Where these single-precision numbers start."""
        if raw not in self._starts:
            self._starts[raw] = self._size
            self._size += len(raw) // 4
        return self._starts[raw]

    def __bytes__(self) -> bytes:
        return b"".join(self._starts)


class Canvases:
    """What one browser holds of each plot, and so what it must be sent."""

    def __init__(self) -> None:
        self._structures: set[str] = set()
        self._shown: dict[str, tuple[Figure, str, float]] = {}
        self._held: dict[str, dict[object, object]] = {}

    def update(
        self, name: str, figure: Figure, theme: str, zoom: float, packet: Packet
    ) -> dict[str, Any] | None:
        """The changes that make the plot of this name show `figure`, if there are any."""
        if self._shown.get(name) == (figure, theme, zoom):
            return None
        key, blank = blank_figure(Structure.of(figure, theme, zoom))
        held = self._held.get(name, {})
        if held.get("key") != key:
            held = self._held[name] = {}
        change: dict[str, Any] = {}
        if key not in self._structures:
            self._structures.add(key)
            change["blank"] = blank

        def is_new(slot: object, value: object) -> bool:
            new, held[slot] = held.get(slot) != value, value
            return new

        whole = {
            "key": key,
            "x": _axis(figure.x),
            "y": _axis(figure.y),
            "hover": [_hover(layer) for layer in figure.layers],
        }
        change |= {slot: value for slot, value in whole.items() if is_new(slot, value)}
        layers: dict[int, dict[str, Any]] = {}
        for i, layer in enumerate(figure.layers):
            entry: dict[str, Any] = {}
            if is_new((i, "shown"), layer.shown):
                entry["shown"] = layer.shown
            if isinstance(layer, Map) and is_new((i, "limits"), layer.limits):
                entry["limits"] = layer.limits
            for column, data in layer.columns(figure.x, figure.y).items() if layer.shown else ():
                if isinstance(data, list):
                    if is_new((i, column), data):
                        entry.setdefault("texts", {})[column] = data
                elif is_new((i, column), (data.shape, raw := data.astype("<f4").tobytes())):
                    entry.setdefault("arrays", {})[column] = [packet.add(raw), *data.shape]
            if entry:
                layers[i] = entry
        self._shown[name] = figure, theme, zoom
        return change | {"layers": layers} if change or layers else None


def _axis(axis: Axis) -> dict[str, Any]:
    start, end = axis.ticks(np.array([axis.low, axis.high], dtype=float))
    return {
        "start": start,
        "end": end,
        "offset": axis.offset,
        "unit": 10.0**axis.exponent,
        "label": rich(axis.label),
        "field": axis.field,
        "whole": axis.whole,
    }


def _hover(layer: Layer) -> str | None:
    readable = isinstance(layer, Map) or (isinstance(layer, Line) and layer.hover)
    return rich(layer.label) if readable and layer.label and layer.shown else None
