"""What buttons do."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from limitlab import data_model
from limitlab.model.constraints import MAX_COUNT
from limitlab_dashboard.plots.palette import theme
from limitlab_dashboard.results.repeated import THROWS
from limitlab_dashboard.state.table import DEFAULTS, FIELDS

if TYPE_CHECKING:
    from limitlab_dashboard.live.session import Session


@dataclass(frozen=True)
class Action:
    """Something that any element with ``data-action="NAME"`` sets off.

    `run` gets the session and the element's value. Without one, a script does the work. Its button
    is in the `header`, with an `icon` (an SVG path, 24 units square), or in the side bar of each
    view that lists it.
    """

    name: str
    label: str
    help: str
    run: Callable[["Session", str], None] | None = None
    header: bool = False
    icon: str = ""


def _draw(session: "Session", _: str) -> None:
    lab = session.lab
    n, m = data_model.draw(s=lab["s"], b=lab["b"], tau=lab["tau"])
    counts = {"n": n, "m": m} if lab["background"] == "control" else {"n": n}
    session.update(**{name: float(min(count, MAX_COUNT)) for name, count in counts.items()})


def _reset(session: "Session", _: str) -> None:
    kept = ("view", "theme")
    session.update(**{k: x for k, x in DEFAULTS.items() if FIELDS[k].shared and k not in kept})


def _throw(session: "Session", _: str) -> None:
    session.update(toys=float(next((x for x in THROWS if x > session.lab["toys"]), THROWS[-1])))


def _switch_theme(session: "Session", _: str) -> None:
    session.update(theme="light" if theme(session.lab) == "dark" else "dark")


_TABLE = (
    Action("draw", "Draw pseudo-data", "Draw new counts at random from the hypothesis", _draw),
    Action("throw", "Throw toys", "Draw ten times as many pseudo-experiments", _throw),
    Action("reset", "Reset", "Return to the opening experiment", _reset),
    Action(
        "link",
        "Copy link",
        "Copy an address that reopens this page as it is",
        header=True,
        icon="M10 14a4 4 0 0 0 6 0l4-4a4 4 0 0 0-6-6l-1 1"
        "M14 10a4 4 0 0 0-6 0l-4 4a4 4 0 0 0 6 6l1-1",
    ),
    Action(
        "theme",
        "Theme",
        "Switch between light and dark",
        _switch_theme,
        header=True,
        icon="M20 14.5A8.5 8.5 0 0 1 9.5 4 8.5 8.5 0 1 0 20 14.5z",
    ),
)

ACTIONS = {action.name: action for action in _TABLE}
