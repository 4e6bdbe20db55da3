"""A plot: a name, its words, and a pure function from an analysis to a figure."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from limitlab import InputError
from limitlab_dashboard.plots.axes import Axis
from limitlab_dashboard.plots.layers import Layer
from limitlab_dashboard.results.analysis import Analysis

# What a plot shows: the single count, the general model, or whichever the analysis is of.
Subject = Literal["count", "model", "either"]


@dataclass(frozen=True, eq=False)
class Figure:
    """Layers on two axes, the first at the back. A `note` explains what is missing from it."""

    x: Axis
    y: Axis
    layers: Sequence[Layer]
    note: str = ""


@dataclass(frozen=True, eq=False)
class Plot:
    """A figure that any view can show by name.

    If `draw` raises one of the core's errors, its message stands in the figure's place. `options`
    names the parameters whose controls belong on the plot. All the words are rich text.
    """

    name: str
    title: str
    function: Callable[[Analysis], Figure]
    equations: Sequence[str]
    help: str
    options: Sequence[str] = ()
    subject: Subject = "count"

    def analysed(self, analysis: Analysis) -> Analysis:
        """The analysis of what this plot shows."""
        if self.subject == "count" and analysis.general:
            raise InputError(
                f"{self.name} shows a single count. For this model, choose from statistic, "
                "likelihood_ratio, cls_curve, posterior, model_yields and model_projection"
            )
        if self.subject == "model" and not analysis.general:
            return analysis.changed(view="model")
        return analysis

    def draw(self, analysis: Analysis) -> Figure:
        return self.analysed(analysis).get(self.function)

    def of_model(
        self, name: str, *equations: str, help: str, options: Sequence[str] = ()
    ) -> "Plot":
        """The same plot, always of the general model, and with the words that suit one."""
        return replace(
            self, name=name, equations=equations, help=help, options=options, subject="model"
        )


def plot(
    title: str, *equations: str, help: str, options: Sequence[str] = (), subject: Subject = "count"
) -> Callable[[Callable[[Analysis], Figure]], Plot]:
    """Make a :class:`Plot` of a function, under the function's name."""
    return lambda draw: Plot(draw.__name__, title, draw, equations, help, options, subject)
