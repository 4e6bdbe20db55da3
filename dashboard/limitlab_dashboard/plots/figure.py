"""A plot: a name, its words, and a pure function from the lab to a figure."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from limitlab_dashboard.plots.axes import Axis
from limitlab_dashboard.plots.layers import Layer
from limitlab_dashboard.results.lab import Lab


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
    names the fields whose controls belong on the plot. All the words are rich text.
    """

    name: str
    title: str
    draw: Callable[[Lab], Figure]
    equations: Sequence[str]
    help: str
    options: Sequence[str] = ()


def plot(
    title: str, *equations: str, help: str, options: Sequence[str] = ()
) -> Callable[[Callable[[Lab], Figure]], Plot]:
    """Make a :class:`Plot` of a function, under the function's name."""
    return lambda draw: Plot(draw.__name__, title, draw, equations, help, options)
