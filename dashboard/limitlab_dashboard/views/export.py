"""The Export dialog, and the files that its buttons ask for."""

from collections.abc import Callable
from typing import Any

from limitlab_dashboard.components.component import Component
from limitlab_dashboard.components.layout import Layout
from limitlab_dashboard.components.live_plot import LivePlot
from limitlab_dashboard.export.files import KINDS, PlotFile, attachment
from limitlab_dashboard.export.script import script
from limitlab_dashboard.results.analysis import Analysis
from limitlab_dashboard.teaching.place import place_of
from limitlab_dashboard.teaching.words import names_in


class Export(Layout):
    """Lists the plots and numbers of the view that it `describes`, while it is open."""

    def __init__(self, tell: Callable[[str, Any], None]) -> None:
        super().__init__()
        self._tell = tell
        self.describes: Component | None = None
        self.is_open = False
        self.files: list[PlotFile] = []
        self._report = ""

    def arrange(self, analysis: Analysis) -> None:
        self._deliver(analysis)
        if not (self.is_open and self.describes):
            self._report = ""
            return self.fill("notices.html", messages=[])
        shown, place = list(self.describes.family()), place_of(analysis.values)
        quoted = (
            names_in(" ".join([place.step.text, *place.step.readouts.values()])) if place else ()
        )
        return self.fill(
            "export.html",
            plots=[(x.plot, x.figure is not None) for x in shown if isinstance(x, LivePlot)],
            kinds=KINDS,
            script=script(analysis, "".join(x.html for x in shown), quoted),
            report=f"Preparing {self.files[0].name}…" if self.files else self._report,
        )

    def _deliver(self, analysis: Analysis) -> None:
        while self.files:
            file = self.files[0]
            content, problem, finished = analysis.attempt(file.content)
            if not finished:
                return
            if content is not None:
                self._tell("download", attachment(file.name, content))
            self._report = problem or f"Saved {file.name}"
            del self.files[0]
