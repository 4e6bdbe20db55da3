"""The pane that shows a plot, and updates it in place."""

from typing import Any, ClassVar

import param

from limitlab.plain_text import read_number
from limitlab_dashboard.components import bokeh_figure
from limitlab_dashboard.components.component import Component, loader
from limitlab_dashboard.components.live import Live
from limitlab_dashboard.components.widgets import Control, host_theme, widget
from limitlab_dashboard.plots.catalogue import PLOTS, named
from limitlab_dashboard.plots.figure import Figure, Plot
from limitlab_dashboard.plots.ghosts import with_ghosts
from limitlab_dashboard.plots.layers import Map
from limitlab_dashboard.results.analysis import Analysis
from limitlab_dashboard.state.experiment import Experiment, theme_of

_SIZE = {"width": 440, "height": 340}  # in someone else's app
_PRESENTER_ZOOM = 1.4


class LivePlot(Component):
    """A card with a plot's title, options, figure and legend. A click on it moves the experiment.

    `figure` is the last that was drawn, or None.
    """

    blank = param.String(allow_refs=False, doc="The Bokeh figure without its data.")
    frame = param.String(allow_refs=False, doc="Its ranges and columns.")
    zoom = param.Number(1.0, doc="The least scale of its lines, markers and ticks.")

    _esm = loader("plot")
    _texts = ("html", "blank", "frame")
    _rename: ClassVar[Any] = {"zoom": None}

    def __init__(
        self, plot: Plot, experiment: Experiment, back: Control | None = None, **params: Any
    ) -> None:
        """An enlarged plot has a button that leads `back`, beside that control."""
        classes = ["card", "plot", f"plot-{plot.name}", *params.pop("css_classes", ())]
        super().__init__(css_classes=classes, **params)
        self.plot, self.experiment, self._back = plot, experiment, back
        self.figure: Figure | None = None
        self._options = [widget(experiment, name) for name in plot.options]

    def refresh(self, analysis: Analysis) -> None:
        figure, problem, finished = analysis.attempt(self._draw)
        self.figure = figure
        theme = theme_of(analysis.values) if self.nested else host_theme(self.experiment)
        legend = [
            (layer.label, layer.look, layer.limits if isinstance(layer, Map) else None)
            for layer in (figure.layers if figure else ())
            if layer.label and layer.shown
        ]
        self.fill(
            "plot.html",
            plot=self.plot,
            options=self._options,
            back=self._back,
            titles=(figure.x.title, figure.y.title) if figure else None,
            legend=legend,
            note=figure.note if figure else "",
            problem=problem,
            finished=finished,
        )
        self.set_changed(theme=theme)
        if figure:
            zoom = max(self.zoom, _PRESENTER_ZOOM * analysis["presenter"])
            blank = bokeh_figure.blank(figure, theme, zoom)
            self.set_changed(blank=blank, frame=bokeh_figure.frame(figure))

    def _draw(self, analysis: Analysis) -> Figure:
        return with_ghosts(analysis, self.plot)

    def handle(self, kind: str, name: str, text: str) -> None:
        point(self.experiment, name, text)


def point(experiment: Experiment, name: str, text: str) -> None:
    """Set a parameter to the allowed value nearest to a point that was picked on a plot."""
    setattr(experiment, name, float(experiment.param[name].crop_to_bounds(read_number(text))))


def live_plot(name: str, experiment: Experiment, **params: Any) -> LivePlot:
    """One of the dashboard's plots, which follows an experiment.

    Other keywords go to the pane, such as ``sizing_mode="stretch_width"``.

    >>> experiment = Experiment(n=0, b=3, sigma_b=0)
    >>> pane = live_plot("cls_curve", experiment)
    >>> experiment.cl = 0.9
    >>> [round(layer.x[0], 3) for layer in pane.figure.layers if layer.name == "hybrid limit"]
    [2.303]
    """
    live, stretched = Live.of(experiment), params.get("sizing_mode") or ""
    fixed: dict[str, Any] = {
        k: x for k, x in _SIZE.items() if k not in stretched and "both" not in stretched
    }
    pane = LivePlot(named("plot", name, PLOTS), experiment, **fixed | params)
    live.show(pane)
    return pane
