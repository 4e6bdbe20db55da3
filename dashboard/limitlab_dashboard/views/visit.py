"""One visitor's state: the experiment, and their place in the page."""

from typing import Any

import param

from limitlab.formats.tables import TABLES
from limitlab_dashboard.plots.catalogue import PLOTS
from limitlab_dashboard.state.address import linked, read_address, write_address
from limitlab_dashboard.state.experiment import COUNT, Experiment, values_of
from limitlab_dashboard.state.parameters import Quantity, Values
from limitlab_dashboard.teaching.catalogue import CONTENTS, LESSONS
from limitlab_dashboard.teaching.place import Place, place_of
from limitlab_dashboard.teaching.setting import free, held, opening

_LETTERS = sorted({letter for lesson in LESSONS.values() for letter in lesson.answers})
# Reset keeps these.
_SURROUNDINGS = ("view", "model", "off", "theme", "presenter", "enlarged", "controls")


class Visit(Experiment):
    """An experiment, with what only the whole page has."""

    lesson: param.Selector[str] = param.Selector(objects=[CONTENTS, *LESSONS])
    step = Quantity(1.0, bounds=(1, max(len(lesson.steps) for lesson in LESSONS.values())))
    guess: param.Selector[str] = param.Selector(objects=["none", *_LETTERS])
    enlarged: param.Selector[str] = param.Selector(objects=["none", *PLOTS])
    controls = param.Boolean(True, label="controls", doc="Show the controls beside the plot.")
    table: param.Selector[str] = param.Selector(objects=list(TABLES), default="yields")
    table_filter = param.String(label="Find rows", precedence=-1)
    beside: param.Selector[str] = param.Selector(
        objects={"yields and data": "yields", "exposure projection": "projection"},
        label="Plot beside the tables",
        doc="The yields against the data, or the limit to expect from more or less data.",
    )

    def __init__(self, **values: Any) -> None:
        super().__init__(**values)
        self._start = {name: getattr(self, name) for name in DEFAULTS}
        self.param.watch(self._hold_lesson, list(DEFAULTS))
        self._hold_lesson()

    def _hold_lesson(self, *_: Any) -> None:
        if self.view == "lessons":
            self.param.update(**held(values_of(self)))

    def open(self, query: str, **kept: Any) -> dict[str, str]:
        """Go to an address. Return why each bad value in it was not used."""
        values, refusals = read_address(Visit, query)
        place = place_of(self._start | values)
        self.param.update(**{**self._start, **(opening(place) if place else {}), **values, **kept})
        return refusals

    def reset(self) -> None:
        """Return to the opening experiment."""
        self.param.update(**{k: x for k, x in DEFAULTS.items() if k not in _SURROUNDINGS})

    def go_to(self, place: Place | None) -> None:
        """Open a step. Within a lesson, a control stays where it was unless a step sets it."""
        before = place_of(values_of(self))
        left = opening(before) if before else ()
        values = {name: DEFAULTS[name] for name in ("lesson", "step", "guess", "enlarged", *left)}
        if place:
            values |= {**opening(place), "lesson": place.lesson.name, "step": float(place.number)}
        if place and before and before.lesson is place.lesson:
            kept = (free(before) & free(place)) - {*place.step.set, *before.step.set}
            values |= {name: getattr(self, name) for name in ("guess", *kept)}
        self.param.update(**values)


# The opening value of everything that an address holds.
DEFAULTS: Values = {name: parameter.default for name, parameter in linked(Visit).items()}


def address(values: Values) -> str:
    """The query that reopens a state: the whole experiment, and whatever else was changed.

    A lesson's step brings its own experiment, so there it is only what the student changed.
    """
    if place := place_of(values):
        imposed = {name: x for name, x in held(values).items() if name not in free(place)}
        implied = {**DEFAULTS, **opening(place), **imposed}
        return write_address(values, implied, ("lesson", "step", "view"))
    always = {*COUNT, "cl", "flat_in", "view", *["model"] * (values["view"] == "model")}
    unused = ("m", "tau") if values["background"] == "estimate" else ()
    return write_address(values, DEFAULTS, always.difference(unused))
