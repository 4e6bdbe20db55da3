"""The lessons as their files give them, in the order of the files' names."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from limitlab_dashboard.assets import asset

CONTENTS = "contents"


@dataclass(frozen=True)
class Answer:
    """A prediction on offer, and what the last step says to whoever made it."""

    text: str
    reply: str
    right: bool = False


@dataclass(frozen=True, eq=False)
class Step:
    """One page. Its `text` and `readouts` are templates, and `set` changes the experiment."""

    title: str
    text: str
    task: str = ""
    controls: Sequence[str] = ()
    plots: Sequence[str] = ()
    readouts: Mapping[str, str] = field(default_factory=dict)
    set: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Lesson:
    """The first step asks the `question`, and the last one answers it.

    `experiment` gives what differs from the opening one. Each parameter in `follow` is kept equal
    to an expression of the others.
    """

    name: str
    number: int
    title: str
    summary: str
    question: str
    answers: Mapping[str, Answer]
    experiment: Mapping[str, Any]
    steps: Sequence[Step]
    follow: Mapping[str, str] = field(default_factory=dict)


def read_lesson(number: int, path: Path) -> Lesson:
    """The lesson in a file called NN-name.toml."""
    table = tomllib.loads(path.read_text("utf-8"))
    table["answers"] = {letter: Answer(**x) for letter, x in table["answers"].items()}
    table["steps"] = [Step(**x) for x in table["steps"]]
    return Lesson(path.stem.partition("-")[2], number, **table)


_FILES = enumerate(sorted(asset("lessons").glob("*.toml")), 1)
LESSONS = {lesson.name: lesson for lesson in (read_lesson(*numbered) for numbered in _FILES)}
