"""The plots and the explorer in Jupyter.

Keywords are the names in the dashboard's address, such as ``n=5, sigma_b=0.3``. What is left out
takes its opening value.
"""

from dataclasses import replace
from difflib import get_close_matches
from typing import Any

import holoviews as hv
import numpy as np

from limitlab import InputError, Model
from limitlab_dashboard.export.words import plain
from limitlab_dashboard.live.page import Explorer
from limitlab_dashboard.plots.figure import Figure
from limitlab_dashboard.plots.layers import Band, Layer, Map
from limitlab_dashboard.results.lab import Lab
from limitlab_dashboard.serve import opening_values
from limitlab_dashboard.state.fields import Values
from limitlab_dashboard.state.table import DEFAULTS, FIELDS
from limitlab_dashboard.views import PLOTS, VIEWS

__all__ = ["explorer", "plot", "plots"]


def _unknown(what: str, name: str, known: list[str]) -> InputError:
    near = get_close_matches(name, known, 1)
    remedy = f"did you mean {near[0]}?" if near else f"choose from {', '.join(known)}"
    return InputError(f"there is no {what} called {name!r}: {remedy}")


def _values(model: Model | None, given: Values) -> dict[str, Any]:
    values = {} if model is None else dict(opening_values(model))
    if {"m", "tau"} & set(given):  # as in `counting`
        values["background"] = "control"
    elif model is None and "b" in given:
        values["background"] = "estimate"
    known = [name for name, field in FIELDS.items() if field.shared]
    for name, value in given.items():
        if name not in known:
            raise _unknown("parameter", name, known)
        try:
            values[name] = FIELDS[name].read(str(value))
        except InputError as error:
            raise InputError(f"{name}={value!r} cannot be used. {error}") from None
    return values


def _element(layer: Layer, figure: Figure) -> Any:
    if figure.y.log and isinstance(layer, Band):  # Bokeh drops an area that touches zero
        ends = (figure.y.near(np.asarray(end, dtype=float)) for end in (layer.y, layer.base))
        layer = replace(layer, y=next(ends), base=next(ends))
    options = layer.options(layer.look, "light")
    if isinstance(layer, Map):
        options |= {"clim": layer.limits, "colorbar": True, "clabel": plain(layer.label)}
    element = layer.element().opts(backend="bokeh", **options)
    # HoloViews links the axes of plots whose dimensions have the same names.
    named = element.redim(x=plain(figure.x.label), y=plain(figure.y.label))
    return named.relabel(plain(layer.label))


def plots() -> dict[str, str]:
    """The title of each plot, by the name that :func:`plot` takes."""
    return {name: plain(found.title) for name, found in PLOTS.items()}


def plot(name: str, model: Model | None = None, /, **parameters: Any) -> Any:
    """One of the dashboard's plots as a HoloViews overlay, styled for Bokeh.

    >>> curves = plot("cls_curve", n=0, b=3, sigma_b=0)
    >>> s, cls = curves.Curve.Hybrid.array().T
    >>> np.allclose(cls, np.exp(-s))
    True
    """
    if name not in PLOTS:
        raise _unknown("plot", name, list(PLOTS))
    lab = Lab({**DEFAULTS, **_values(model, parameters)})
    figure = lab.get(PLOTS[name].draw)
    if model and lab["view"] == "model" and "model" not in lab.fields_behind(PLOTS[name].draw):
        general = ", ".join(found.name for found in VIEWS["model"].plots)
        raise InputError(f"{name} shows a single count. For this model, choose from {general}")
    x, y = figure.x, figure.y
    return hv.Overlay([_element(layer, figure) for layer in figure.layers if layer.shown]).opts(
        backend="bokeh",
        title=plain(PLOTS[name].title + f" ({figure.note})" * bool(figure.note)),
        xlim=(x.low, x.high),
        ylim=(y.low, y.high),
        logx=x.log,
        logy=y.log,
        frame_width=440,
        frame_height=300,
        legend_position="right",
    )


def explorer(model: Model | None = None, /, *, height: int = 800, **parameters: Any) -> Explorer:
    """The dashboard, live in a cell that is `height` pixels high."""
    return Explorer(_values(model, parameters), height=height, sizing_mode="stretch_width")
