"""What a view declares."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from limitlab_dashboard.plots.figure import Plot
from limitlab_dashboard.results.lab import Lab

EXPERIMENT = ("n", "background", "m", "tau", "s", "b", "sigma_s", "sigma_b", "constraint")


@dataclass(frozen=True, eq=False)
class View:
    """One word of the header, and the page behind it.

    Attributes
    ----------
    layout
        Gives the view's HTML, which can leave room for any view's plots, parts and controls.
    plots, parts
        What this view adds to those. A part gives live HTML, and goes by its function's name.
    controls
        Gives the names of the fields in the side bar.
    intro, actions
        The part at the top of the side bar, if any, and the buttons at its foot.
    headings
        The side bar's heading for each field that this view moves from its usual one.
    """

    title: str
    layout: Callable[[Lab], str]
    plots: Sequence[Plot] = ()
    parts: Sequence[Callable[[Lab], str]] = ()
    controls: Callable[[Lab], Sequence[str]] = lambda lab: (*EXPERIMENT, "cl", "flat_in")
    intro: str | None = "experiment"
    actions: Sequence[str] = ("draw", "reset")
    headings: Mapping[str, str] = field(default_factory=dict)

    @property
    def name(self) -> str:
        """Its name in the address."""
        return self.title.lower()
