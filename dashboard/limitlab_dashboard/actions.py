"""What buttons do."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from limitlab import data_model
from limitlab.model.constraints import MAX_COUNT
from limitlab_dashboard.export import dialog
from limitlab_dashboard.lecture import buttons
from limitlab_dashboard.lessons import buttons as course
from limitlab_dashboard.live import model_buttons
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
    kept = ("view", "model", "off", "theme", "presenter", "enlarged", "controls")
    session.update(**{k: x for k, x in DEFAULTS.items() if FIELDS[k].shared and k not in kept})


def _throw(session: "Session", _: str) -> None:
    session.update(toys=float(next((x for x in THROWS if x > session.lab["toys"]), THROWS[-1])))


def _switch_theme(session: "Session", _: str) -> None:
    session.update(theme="light" if theme(session.lab) == "dark" else "dark")


_TABLE = (
    Action("draw", "Draw pseudo-data", "Draw new counts at random from the hypothesis", _draw),
    Action("throw", "Throw toys", "Draw ten times as many pseudo-experiments", _throw),
    Action("preset", "Presets", "Load a ready-made experiment", buttons.choose_preset),
    Action("pin", "Pin", "Keep the present curves as ghosts", buttons.pin_curves),
    Action("repin", "Pin again", "Bring a pin back after reconnecting", buttons.pin_address),
    Action("unpin", "Clear", "Take the ghosts away", buttons.clear_pins),
    Action("enlarge", "Enlarge", "Give the page to one plot", buttons.enlarge),
    Action("model_open", "Open file", "Open a model's file", model_buttons.open_file),
    Action("model_refuse", "Refuse", "Say that a file is too large", model_buttons.refuse_file),
    Action("model_example", "Example", "Open an example", model_buttons.open_example),
    Action("model_from_explore", "From Explore", "Open its model", model_buttons.open_experiment),
    Action("model_restore", "Restore", "Reopen the tab's model", model_buttons.restore),
    Action("model_table", "Table", "Show one of the model's tables", model_buttons.show_table),
    Action("model_edit", "Edit", "Change, add or remove a row", model_buttons.edit_table),
    Action("model_switch", "Switch", "Turn a nuisance on or off", model_buttons.switch_nuisance),
    Action("model_undo", "Undo", "Take back the last change", model_buttons.undo),
    Action("model_download", "Download TOML", "Save the model", model_buttons.download),
    Action("go", "Open", "Open a step of a lesson", course.go_to),
    Action("turn", "Turn", "Go to the next step or the one before", course.turn),
    Action("restart", "Reset", "Put the step's controls back", course.restart),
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
        "export",
        "Export",
        "Save the plots and their data, or copy the Python for these numbers",
        dialog.offer,
        header=True,
        icon="M12 4v11M7.5 10.5 12 15l4.5-4.5M5 19.5h14",
    ),
    Action("save_plot", "Save", "Save a plot, or its data", dialog.save),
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
