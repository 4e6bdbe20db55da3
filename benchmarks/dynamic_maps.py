"""The baseline for ``paint``: Explore's six plots as ordinary DynamicMaps, for ``panel serve``.

It shares the plots' functions and their results, so it computes nothing twice. It paints on canvas,
which is quicker here than HoloViews' default, and it has no text to update.
"""

from functools import lru_cache, partial
from typing import Any

import holoviews as hv
import panel as pn

from limitlab_dashboard.plots.catalogue import PLOTS
from limitlab_dashboard.plots.figure import Plot
from limitlab_dashboard.plots.layers import Map
from limitlab_dashboard.plots.overlay import as_image
from limitlab_dashboard.results.analysis import Analysis
from limitlab_dashboard.results.work import Work
from limitlab_dashboard.state.experiment import DEFAULTS
from limitlab_dashboard.text import rich

EXPLORE = (
    *("data_and_likelihood", "likelihood_ratio", "statistic"),
    *("count_distribution", "cls_curve", "posterior"),
)

hv.extension("bokeh")
hv.renderer("bokeh").webgl = False

work = Work()
slider = pn.widgets.IntSlider(label="n", start=0, end=50, width=270, value=int(DEFAULTS["n"]))


@lru_cache(maxsize=1)
def analysis_at(n: int) -> Analysis:
    work.end_round()
    return Analysis({**DEFAULTS, "n": float(n)}, work)


def overlay(plot: Plot, n: int) -> Any:
    figure, elements = plot.draw(analysis_at(n)), []
    for layer in figure.layers:
        element = layer.element(figure.x.drawn, figure.y.drawn)
        element = as_image(element, figure) if isinstance(layer, Map) else element
        element = element.relabel(rich(layer.label).striptags())
        elements.append(element.opts(visible=layer.shown, **layer.options(layer.look, "light")))
    ranged = hv.Overlay(elements).redim.range(x=figure.x.ends, y=figure.y.ends)
    return ranged.opts(width=360, height=310, framewise=True, toolbar=None)


maps = [
    hv.DynamicMap(partial(overlay, PLOTS[name]), streams={"n": slider.param.value})
    for name in EXPLORE
]
panes = [pn.pane.HoloViews(dynamic, linked_axes=False) for dynamic in maps]
pn.Row(slider, pn.GridBox(*panes, ncols=3)).servable()
