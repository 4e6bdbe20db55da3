"""Moving through the course."""

from typing import TYPE_CHECKING

from limitlab_dashboard.lessons.place import PAGES, Place, place_of
from limitlab_dashboard.lessons.setting import free, opening
from limitlab_dashboard.state.table import DEFAULTS, FIELDS

if TYPE_CHECKING:
    from limitlab_dashboard.live.session import Session


def _go(session: "Session", place: Place | None) -> None:
    """Within a lesson, a control stays where it was left unless the new step sets it."""
    before = place_of(session.lab.values)
    session.refusals.clear()
    left = opening(before) if before else ()
    values = {name: DEFAULTS[name] for name in ("lesson", "step", "guess", "enlarged", *left)}
    if place:
        values |= {**opening(place), "lesson": place.lesson.name, "step": float(place.number)}
    if place and before and before.lesson is place.lesson:
        kept = (free(before) & free(place)) - {*place.step.set, *before.step.set}
        values |= {name: session.lab[name] for name in ("guess", *kept)}
    session.update(**values)


def go_to(session: "Session", where: str) -> None:
    """Open "LESSON/STEP"."""
    lesson, _, step = where.partition("/")
    _go(session, Place.at(FIELDS["lesson"].read(lesson), FIELDS["step"].read(step)))


def turn(session: "Session", way: str) -> None:
    """Go one page back for "-1", else one on."""
    index = PAGES.index(place_of(session.lab.values))
    _go(session, PAGES[max(index - 1, 0) if way == "-1" else index + 1])


def restart(session: "Session", _: str) -> None:
    """Put the step's controls back."""
    if place := place_of(session.lab.values):
        session.update(**opening(place))
