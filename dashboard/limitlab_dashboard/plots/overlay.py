"""A figure as a HoloViews overlay that Bokeh can draw."""

from collections.abc import Sequence
from typing import Any

import holoviews as hv
import holoviews.plotting.bokeh
import numpy as np

from limitlab.numerics.arrays import Array
from limitlab_dashboard.plots.figure import Figure
from limitlab_dashboard.plots.layers import Layer, Map


def image_bounds(mesh: Any, figure: Figure) -> tuple[float, float, float, float]:
    """Left, bottom, right and top of a mesh whose cells are even along the figure's axes."""
    left, right = _edges(mesh.data["x"], figure.x.log)
    bottom, top = _edges(mesh.data["y"], figure.y.log)
    return left, bottom, right, top


def _edges(centres: Array, log: bool) -> list[float]:
    even = np.log(centres) if log else centres
    ends = even[[0, -1]] + (even[1] - even[0]) * np.array([-0.5, 0.5])
    return list((np.exp(ends) if log else ends).tolist())


def as_image(mesh: Any, figure: Figure) -> Any:
    """A mesh as an image, which Bokeh stretches between its bounds, quickly and without seams."""
    return hv.Image(mesh.data["z"][::-1], bounds=image_bounds(mesh, figure))


def styled(element: Any, layer: Layer, theme: str, zoom: float = 1.0, **more: Any) -> Any:
    """An element with its layer's look. `zoom` scales lines, markers and type."""
    options = layer.options(layer.look._replace(size=zoom * layer.size), theme)
    if isinstance(layer, Map):
        options["clim"] = layer.limits
    return element.opts(backend="bokeh", clone=True, **options, **more)


def overlay(elements: Sequence[Any], figure: Figure, **options: Any) -> Any:
    """Elements on the figure's scales."""
    return hv.Overlay(list(elements)).opts(
        backend="bokeh", logx=figure.x.log, logy=figure.y.log, **options
    )
