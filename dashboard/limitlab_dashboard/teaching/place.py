"""Where in the course a visitor is."""

from typing import NamedTuple

from limitlab_dashboard.state.parameters import Values
from limitlab_dashboard.teaching.catalogue import CONTENTS, LESSONS, Lesson, Step


class Place(NamedTuple):
    """A lesson, and the number of one of its steps, from 1."""

    lesson: Lesson
    number: int

    @classmethod
    def at(cls, lesson: str, step: float) -> "Place | None":
        """The nearest step that exists, or None on the contents page."""
        if lesson == CONTENTS:
            return None
        return cls(LESSONS[lesson], min(int(step), len(LESSONS[lesson].steps)))

    @property
    def step(self) -> Step:
        return self.lesson.steps[self.number - 1]

    @property
    def is_last(self) -> bool:
        return self.number == len(self.lesson.steps)


def place_of(values: Values) -> Place | None:
    """The step on the page, if there is one."""
    return Place.at(values["lesson"], values["step"]) if values["view"] == "lessons" else None


# Every page in order, with the contents at both ends.
PAGES = (
    None,
    *(Place(lesson, i + 1) for lesson in LESSONS.values() for i in range(len(lesson.steps))),
    None,
)
