"""The part of the state that only lessons use."""

from limitlab_dashboard.lessons.catalogue import CONTENTS, LESSONS
from limitlab_dashboard.lessons.place import place_of
from limitlab_dashboard.state.fields import Choice, Field, Number

_MAX_EVENTS = 30
_LETTERS = sorted({letter for lesson in LESSONS.values() for letter in lesson.answers})


def _channel(index: int, n: float, b: float, heading: str) -> tuple[Field, ...]:
    return tuple(
        Number(
            f"{letter}_{index}",
            default,
            symbol=f"${letter}_{index}$",
            label=f"{label} in channel {index}",
            help=f"{words} in channel {index}, where the signal adds ${'2' * (index - 1)}μ$.",
            colour=colour,
            group=lambda values: heading if place_of(values) else None,
            low=step % 1,
            high=_MAX_EVENTS,
            slider=(step % 1, 12, step),
        )
        for letter, default, label, words, colour, step in (
            ("n", n, "Count", "The events seen", "data", 1),
            ("b", b, "Background", "The background, known exactly,", "background", 0.25),
        )
    )


def lesson_fields(heading: str) -> tuple[Field, ...]:
    """The place in the course, and two channels whose controls stand under `heading`."""
    return (
        Choice("lesson", CONTENTS, options={name: name for name in (CONTENTS, *LESSONS)}),
        Number("step", 1.0, low=1, high=max(len(x.steps) for x in LESSONS.values())),
        Choice("guess", "none", options={letter: letter for letter in ("none", *_LETTERS)}),
        *_channel(1, 2.0, 0.5, heading),
        *_channel(2, 4.0, 6.0, heading),
    )
