"""The file of a plot: its figure, or its data."""

from base64 import b64encode
from dataclasses import dataclass
from functools import partial

from limitlab import InputError
from limitlab_dashboard.export.table import as_csv
from limitlab_dashboard.export.words import caption
from limitlab_dashboard.plots.catalogue import PLOTS
from limitlab_dashboard.plots.figure import Figure
from limitlab_dashboard.plots.ghosts import with_ghosts
from limitlab_dashboard.results.analysis import Analysis
from limitlab_dashboard.results.work import Pending
from limitlab_dashboard.state.parameters import Values

KINDS = ("svg", "pdf", "png", "csv")


def attachment(name: str, content: bytes) -> dict[str, str]:
    """The message that makes the browser save a file.

    >>> attachment("model.toml", b"n = 3")
    {'name': 'model.toml', 'base64': 'biA9IDM='}
    """
    return {"name": name, "base64": b64encode(content).decode()}


def _printed(figure: Figure, phrases: tuple[str, ...], kind: str) -> bytes:
    from limitlab_dashboard.export.figure_file import printed  # the server itself needs no pyplot

    return printed(figure, phrases, kind)


@dataclass(eq=False)
class PlotFile:
    """A file called PLOT.KIND, for the `values` of the moment at which it was asked for."""

    name: str
    values: Values
    _drawn: tuple[Figure, tuple[str, ...]] | None = None

    def content(self, present: Analysis) -> bytes:
        """The file. This raises `Pending` until the plot is refined in full, and printed."""
        stem, _, kind = self.name.partition(".")
        if stem not in PLOTS or kind not in KINDS:
            raise InputError(f"there is no file called {self.name[:40]!r} to export")
        plot, analysis = PLOTS[stem], present.changed(**self.values)
        if self._drawn is None:
            figure, problem, finished = analysis.attempt(partial(with_ghosts, plot=plot))
            if not finished:
                raise Pending
            if figure is None:
                raise InputError(problem)
            self._drawn = figure, tuple(caption(plot, analysis))
        if kind == "csv":
            return as_csv(self._drawn[0])
        return analysis.later(_printed, *self._drawn, kind)
