"""The baseline for ``paint``: Explore's six plots as ordinary DynamicMaps, for ``panel serve``.

It shares the plots' functions and their results, so it computes nothing twice. It paints on canvas,
which is quicker here than HoloViews' default, and it has no text to update.
"""

from functools import partial
from typing import Any

import holoviews as hv
import panel as pn

from limitlab_dashboard.plots.figure import Plot
from limitlab_dashboard.results.lab import Lab
from limitlab_dashboard.state.table import DEFAULTS
from limitlab_dashboard.text import rich
from limitlab_dashboard.views import VIEWS

hv.extension("bokeh")
hv.renderer("bokeh").webgl = False

lab = Lab(DEFAULTS)
slider = pn.widgets.IntSlider(label="n", start=0, end=50, width=270, value=int(DEFAULTS["n"]))


def overlay(plot: Plot, n: int) -> Any:
    lab.values = {**DEFAULTS, "n": float(n)}
    figure = plot.draw(lab)
    elements = [
        layer.element()
        .relabel(rich(layer.label).striptags())
        .opts(visible=layer.shown, **layer.options(layer.look, "light"))
        for layer in figure.layers
    ]
    x, y = figure.x, figure.y
    ranged = hv.Overlay(elements).redim.range(x=(x.low, x.high), y=(y.low, y.high))
    return ranged.opts(width=360, height=310, framewise=True, toolbar=None)


maps = [
    hv.DynamicMap(partial(overlay, plot), streams={"n": slider.param.value})
    for plot in VIEWS["explore"].plots
]
panes = [pn.pane.HoloViews(dynamic, linked_axes=False) for dynamic in maps]
pn.Row(slider, pn.GridBox(*panes, ncols=3)).servable()
