"""Faint copies of earlier curves. What is pinned is the experiment, so every plot can draw it."""

from dataclasses import replace
from typing import Any

from limitlab import LimitLabError
from limitlab_dashboard.plots.figure import Figure, Plot
from limitlab_dashboard.plots.layers import Layer, Line, Points
from limitlab_dashboard.results.lab import Lab, Pending
from limitlab_dashboard.state.fields import Choice, Field, Number
from limitlab_dashboard.state.table import FIELDS
from limitlab_dashboard.text import number

MAX_PINS = 3
_FAINT = 0.35


def pin(lab: Lab) -> Lab:
    """A lab that keeps the present values."""
    return Lab({**lab.values, "pins": ()}, live=True)


def with_ghosts(lab: Lab, plot: Plot, figure: Figure) -> Figure:
    """The figure, with the curves of each pinned experiment behind its own."""
    ghosts: list[Layer] = []
    names = []
    for i, pinned in enumerate(lab["pins"], 1):
        if earlier := _redrawn(lab, pinned, plot, figure):
            ghosts += [_faded(layer, i) for layer in earlier.layers if _is_result(layer)]
            names.append(_differences(lab, pinned, plot))
    if not ghosts:
        return figure
    layers = list(figure.layers)
    first = next((i for i, x in enumerate(layers) if isinstance(x, Line | Points)), len(layers))
    named = "; ".join(dict.fromkeys(filter(None, names)))
    notes = figure.note, f"pinned: {named}" if named else "pinned"
    layers[first:first] = ghosts
    return replace(figure, layers=layers, note=" · ".join(filter(None, notes)))


def _redrawn(lab: Lab, pinned: Lab, plot: Plot, figure: Figure) -> Figure | None:
    """The pinned experiment under the plot's present options, if it has the same axes."""
    pinned.values = {**pinned.values, **{name: lab[name] for name in ("view", *plot.options)}}
    try:
        earlier = pinned.get(plot.draw)
    except (LimitLabError, Pending):
        return None
    alike = (earlier.x.label, earlier.y.label) == (figure.x.label, figure.y.label)
    return earlier if alike else None


def _is_result(layer: Layer) -> bool:
    """Curves, and markers and rules that have a name. Cursors and guides are left out."""
    if isinstance(layer, Line):
        return layer.hover or bool(layer.label)
    return isinstance(layer, Points) and bool(layer.label)


def _faded(layer: Layer, pin: int) -> Layer:
    name = f"{layer.name or layer.label}, pin {pin}"
    return replace(layer, label="", name=name, alpha=_FAINT * layer.alpha)


def _differences(lab: Lab, pinned: Lab, plot: Plot) -> str:
    """The pinned values that this plot depends on, where they are not the present ones."""
    behind = pinned.fields_behind(plot.draw)
    changed = [
        words
        for name, field in FIELDS.items()
        if name in behind and behind[name] != lab[name] and (words := _words(field, behind[name]))
    ]
    return ", ".join(changed[:2] + ["…"] * (len(changed) > 2))


def _words(field: Field, value: Any) -> str:
    if isinstance(field, Number):
        shown = f"{number(100 * value, 7)}%" if field.percent else number(value, 6)
        return f"{field.symbol} = {shown}" if field.symbol else f"{field.label.lower()} {shown}"
    return field.options[value] if isinstance(field, Choice) else ""
