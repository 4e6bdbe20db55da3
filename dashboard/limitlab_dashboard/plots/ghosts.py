"""Thin copies of earlier curves. What is pinned is the experiment, so every plot can draw it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from limitlab.numerics.arrays import Array
from limitlab_dashboard.plots.axes import Axis
from limitlab_dashboard.plots.figure import Figure, Plot
from limitlab_dashboard.plots.layers import Band, Labels, Layer, Line, Points
from limitlab_dashboard.results.analysis import Analysis, answer
from limitlab_dashboard.state.document import Document
from limitlab_dashboard.state.experiment import DEFAULTS, SETTINGS, Experiment
from limitlab_dashboard.state.parameters import Values, phrase
from limitlab_dashboard.text import literal

MAX_PINS = 3  # as many as the palette has colours for
_THINNER = 0.6


def with_ghosts(analysis: Analysis, plot: Plot) -> Figure:
    """A plot's figure, with each pinned experiment's curves behind its own, and room for them."""
    figure, options = plot.draw(analysis), {x: analysis[x] for x in ("view", *plot.options)}
    pinned = {}
    for pin, values in enumerate(analysis["pins"], 1):
        earlier = answer(plot.draw, analysis.changed(**{**values, **options}))
        if isinstance(earlier, Figure) and _frame(earlier) == _frame(figure):
            pinned[pin] = earlier
    if not pinned:
        return figure
    x = _spanning(figure.x, [earlier.x for earlier in pinned.values()])
    y = _spanning(figure.y, [earlier.y for earlier in pinned.values()])
    layers = [_stretched(layer, figure, x, y) for layer in figure.layers]
    first = next((i for i, own in enumerate(layers) if isinstance(own, Line | Points)), len(layers))
    layers[first:first] = [
        ghost for pin, earlier in pinned.items() for ghost in _ghosts(earlier, pin, x, y)
    ]
    return Figure(x, y, layers, figure.note)


def _frame(figure: Figure) -> tuple[object, ...]:
    return figure.x.label, figure.y.label


def _spanning(own: Axis, others: Sequence[Axis]) -> Axis:
    axes = [own, *(axis for axis in others if axis.log == own.log)]
    return replace(own, low=min(axis.low for axis in axes), high=max(axis.high for axis in axes))


def _stretched(layer: Layer, figure: Figure, x: Axis, y: Axis) -> Layer:
    """A rule, a shaded region or a label that reached an axis's end, moved to its new end."""
    if not isinstance(layer, Line | Band | Labels) or np.size(layer.x) not in (1, 2):
        return layer
    moved: dict[str, Any] = {}
    for name, old, new in ("x", figure.x, x), ("y", figure.y, y):
        values = np.asarray(getattr(layer, name), dtype=float)
        is_position = isinstance(layer, Line) and values[0] == values[-1]
        ends = [values == old.low, values == old.high]
        moved[name] = values if is_position else np.select(ends, [new.low, new.high], values)
    return replace(layer, **moved)


def _is_result(layer: Layer) -> bool:
    """Whatever the legend names. Curves that are there only for reference would crowd the plot."""
    is_reference = (layer.colour, layer.style) == ("background", "dashed")
    return isinstance(layer, Line | Points) and bool(layer.label) and not is_reference


def _ghosts(earlier: Figure, pin: int, x: Axis, y: Axis) -> list[Layer]:
    """The results in the pin's own colour, with its number beside the boldest of them."""
    colour, results = f"pin{pin}", [layer for layer in earlier.layers if _is_result(layer)]
    ghosts = [
        replace(
            _stretched(layer, earlier, x, y),
            colour=colour,
            size=max(_THINNER * layer.size, 1.2),
            label="",
            name=f"{layer.name or layer.label}, pin {pin}",
        )
        for layer in results
    ]
    if not (drawn := [layer for layer in results if layer.shown and np.size(layer.x)]):
        return ghosts
    boldest = max(drawn, key=lambda layer: (np.size(layer.x) > 2, layer.size))
    across, up = np.asarray(boldest.x, dtype=float), np.asarray(boldest.y, dtype=float)
    # Each number has its own height, so that those of close curves stay apart, and is clear of
    # the right edge.
    miss = np.abs(_share(up, y) - 0.05 - 0.2 * pin) + (_share(across, x) > 0.93)
    i = np.nan_to_num(miss, nan=np.inf).argmin()
    number = Labels(across[[i]], up[[i]], texts=[f" {pin}"], colour=colour, style="left", size=13)
    return [*ghosts, number]


def _share(values: Array, axis: Axis) -> Array:
    """How far along an axis values lie."""
    if axis.log:
        return np.asarray(np.log(axis.near(values) / axis.low) / np.log(axis.high / axis.low))
    return (axis.near(values) - axis.low) / (axis.high - axis.low)


def describe_pin(pinned: Values, now: Values) -> list[str]:
    """A pinned experiment in phrases: its counts and widths, and whatever else has changed."""
    if now["view"] == "model":
        model: Document = pinned["model"]
        off = [f"{len(pinned['off'])} switched off"] * bool(pinned["off"])
        always, phrases = set(), [f"“{literal(model.title)}”", *off]
        names: Sequence[str] = ("cl", "flat_in")
    else:
        control = pinned["background"] == "control"
        always, phrases = {"n", "b", "sigma_s", "sigma_b", *("m", "tau") * control}, []
        hidden = {"background", *("m", "tau") * (not control)}
        names = [name for name in SETTINGS if name not in hidden]
    return phrases + [
        phrase(Experiment.param[name], pinned[name])
        for name in names
        if name in always or pinned[name] != now[name]
    ]


def pin(values: Values) -> tuple[Values, ...]:
    """The pins with the present experiment added. The oldest makes room."""
    kept = {name: values[name] for name in DEFAULTS if name in (*SETTINGS, "model", "off", "toys")}
    return (*values["pins"], kept)[-MAX_PINS:]
