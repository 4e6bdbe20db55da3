"""What the page's buttons do. An element with ``data-action="NAME"`` sends its value to one."""

import json
from collections.abc import Callable
from typing import Protocol

from limitlab import data_model
from limitlab.model.constraints import MAX_COUNT
from limitlab_dashboard.export.files import PlotFile
from limitlab_dashboard.plots.ghosts import pin
from limitlab_dashboard.results.analysis import Analysis
from limitlab_dashboard.results.limits import counting_arguments
from limitlab_dashboard.results.repeated import THROWS
from limitlab_dashboard.state.document import TOO_LARGE
from limitlab_dashboard.state.experiment import theme_of, values_of
from limitlab_dashboard.state.parameters import read
from limitlab_dashboard.teaching.place import PAGES, Place, place_of
from limitlab_dashboard.teaching.presets import PRESETS
from limitlab_dashboard.teaching.setting import opening
from limitlab_dashboard.views.editor import Editor
from limitlab_dashboard.views.export import Export
from limitlab_dashboard.views.tables import Tables
from limitlab_dashboard.views.visit import Visit


class Page(Protocol):
    """The parts of the page that buttons work."""

    experiment: Visit
    editor: Editor
    export: Export

    @property
    def tables(self) -> Tables: ...


Action = Callable[[Page, str], object]


def _draw(page: Page, _: str) -> None:
    visit = page.experiment
    n, m = data_model.draw(s=visit.s, b=visit.b, tau=visit.tau)
    counts = {"n": n, "m": m} if visit.background == "control" else {"n": n}
    visit.param.update(**{name: float(min(count, MAX_COUNT)) for name, count in counts.items()})


def _throw(page: Page, _: str) -> None:
    visit = page.experiment
    visit.toys = float(next((total for total in THROWS if total > visit.toys), THROWS[-1]))


def _switch_theme(page: Page, _: str) -> None:
    page.experiment.theme = "light" if theme_of(values_of(page.experiment)) == "dark" else "dark"


def _preset(page: Page, name: str) -> None:
    """Load an experiment. A view that has its own gives way to Explore."""
    if page.experiment.view in ("lessons", "model"):
        page.experiment.param.update(view="explore", enlarged="none")
    page.experiment.param.update(**PRESETS[name].values)


def _enlarge(page: Page, name: str) -> None:
    """Give the page to one plot, or return from it."""
    visit = page.experiment
    visit.enlarged = "none" if visit.enlarged == name else read(Visit.param["enlarged"], name)


def _go(page: Page, where: str) -> None:
    """Open "LESSON/STEP"."""
    lesson, _, step = where.partition("/")
    place = Place.at(read(Visit.param["lesson"], lesson), read(Visit.param["step"], step))
    page.experiment.go_to(place)


def _turn(page: Page, way: str) -> None:
    """Go one page back for "-1", else one on."""
    index = PAGES.index(place_of(values_of(page.experiment)))
    page.experiment.go_to(PAGES[max(index - 1, 0) if way == "-1" else index + 1])


def _restart(page: Page, _: str) -> None:
    """Put the step's controls back."""
    if place := place_of(values_of(page.experiment)):
        page.experiment.param.update(**opening(place))


def _from_explore(page: Page, _: str) -> None:
    """Start a model from the single count. With no signal there, μ counts events."""
    arguments = counting_arguments(Analysis(values_of(page.experiment)))
    page.editor.ask("count", json.dumps(arguments | {"s": page.experiment.s or 1.0}))


def _refuse_file(page: Page, name: str) -> None:
    """The browser has held back a file that is too large."""
    page.editor.problem = f"{name[:100]}: {TOO_LARGE}."


def _switch_nuisance(page: Page, message: str) -> None:
    """`message` is a position with + for on or - for off, or "all" to switch all on."""
    visit = page.experiment
    if message == "all":
        visit.off = frozenset()
    else:
        position = {int(message[1:])}
        visit.off = visit.off - position if message[0] == "+" else visit.off | position


def _change(change: str) -> Action:
    return lambda page, text: page.editor.ask(change, text)


ACTIONS: dict[str, Action] = {
    "draw": _draw,
    "reset": lambda page, _: page.experiment.reset(),
    "throw": _throw,
    "clear_toys": lambda page, _: page.experiment.param.update(toys=0.0),
    "theme": _switch_theme,
    "preset": _preset,
    "pin": lambda page, _: page.experiment.param.update(pins=pin(values_of(page.experiment))),
    "unpin": lambda page, _: page.experiment.param.update(pins=()),
    "enlarge": _enlarge,
    "go": _go,
    "turn": _turn,
    "restart": _restart,
    "export": lambda page, word: setattr(page.export, "is_open", word != "close"),
    "save_plot": lambda page, name: page.export.files.append(
        PlotFile(name, values_of(page.experiment))
    ),
    **{f"model_{x}": _change(x) for x in ("open", "example", "new", "restore", "rename", "edit")},
    "model_first_part": lambda page, text: page.editor.take_part(text, first=True),
    "model_part": lambda page, text: page.editor.take_part(text),
    "model_last_part": lambda page, text: page.editor.take_part(text, last=True),
    "model_download": _change("save"),
    "model_from_explore": _from_explore,
    "model_refuse": _refuse_file,
    "model_switch": _switch_nuisance,
    "model_undo": lambda page, _: page.editor.undo(),
    "model_redo": lambda page, _: page.editor.redo(),
    "model_page": lambda page, way: setattr(page.tables, "page", page.tables.page + int(way)),
}
