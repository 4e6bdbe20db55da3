"""The plots and the explorer in Jupyter.

Keywords are the names in the dashboard's address, such as ``n=5, sigma_b=0.3``. What is left out
takes its opening value.
"""

from typing import Any

import numpy as np
import panel as pn

from limitlab import InputError, Model
from limitlab_dashboard.export.words import plain
from limitlab_dashboard.plots.catalogue import PLOTS, named
from limitlab_dashboard.plots.figure import Figure
from limitlab_dashboard.plots.layers import Band, Layer, Map
from limitlab_dashboard.plots.overlay import as_image, overlay, styled
from limitlab_dashboard.results.analysis import Analysis
from limitlab_dashboard.state.address import linked
from limitlab_dashboard.state.experiment import implied, values_of
from limitlab_dashboard.state.parameters import Values, read
from limitlab_dashboard.views.explorer import Explorer
from limitlab_dashboard.views.visit import Visit

__all__ = ["explorer", "plot", "plots"]


def _values(model: Model | None, given: Values) -> dict[str, Any]:
    values: dict[str, Any] = {} if model is None else {"model": model}
    for name, value in given.items():
        parameter = named("parameter", name, linked(Visit))
        try:
            values[name] = read(parameter, str(value))
        except InputError as error:
            raise InputError(f"{name}={value!r} cannot be used: {error}") from None
    return implied(values)


def _exact(values: Any) -> Any:
    return np.asarray(values, dtype=float)


def _element(layer: Layer, figure: Figure) -> Any:
    floored = figure.y.log and isinstance(layer, Band)  # Bokeh drops an area that touches zero
    element = layer.element(_exact, figure.y.near if floored else _exact)
    options: dict[str, Any] = {}
    if isinstance(layer, Map):
        options = {"colorbar": True, "clabel": plain(layer.label)}
        element = element if figure.x.log or figure.y.log else as_image(element, figure)
    # HoloViews links the axes of plots whose dimensions have the same names.
    element = element.redim(x=plain(figure.x.label), y=plain(figure.y.label))
    return styled(element.relabel(plain(layer.label)), layer, "light", **options)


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
    found = named("plot", name, PLOTS)
    figure = found.draw(Analysis(values_of(Visit(**_values(model, parameters)))))
    return overlay(
        [_element(layer, figure) for layer in figure.layers if layer.shown],
        figure,
        title=plain(found.title + f" ({figure.note})" * bool(figure.note)),
        xlim=(figure.x.low, figure.x.high),
        ylim=(figure.y.low, figure.y.high),
        frame_width=440,
        frame_height=300,
        legend_position="right",
    )


def explorer(model: Model | None = None, /, *, height: int = 800, **parameters: Any) -> Explorer:
    """The dashboard, live in a cell that is `height` pixels high.

    Its `experiment` holds the values of its controls, and setting one moves them.
    """
    start = _values(model, parameters)
    pn.extension("tabulator", inline=True)
    return Explorer(start, height=height, sizing_mode="stretch_width")
