"""A layout with the page's look, and a pane of live text."""

from collections.abc import Callable
from typing import Any

from limitlab_dashboard.assets import render
from limitlab_dashboard.components.component import Component
from limitlab_dashboard.results.analysis import Analysis


class Layout(Component):
    """Panel objects, arranged by a Jinja template in whose context they stand."""

    def __init__(self, template: str = "", classes: str = "", /, **context: Any) -> None:
        super().__init__(css_classes=classes.split())
        if template:
            self.fill(template, **context)

    def arrange(self, analysis: Analysis) -> None:
        """Fill the layout anew, if what it holds depends on the state."""

    def refresh(self, analysis: Analysis) -> None:
        self.arrange(analysis)
        super().refresh(analysis)


class Text(Component):
    """The HTML that a function writes of an analysis, or the reason that it cannot."""

    def __init__(self, write: Callable[[Analysis], str], *classes: str) -> None:
        super().__init__(css_classes=[f"part-{write.__name__}", *classes])
        self._write = write

    def refresh(self, analysis: Analysis) -> None:
        html, problem, _ = analysis.attempt(self._write)
        if html is None:
            html = render("notices.html", messages=[problem or "Working…"])
        self.set_changed(html=str(html))
