"""One visitor's values, and everything computed from them.

A *result* is a pure function of a :class:`Lab`. The lab notes which fields it reads, directly or
through other results, and keeps its value until one of them changes.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import wraps
from typing import Any, TypeVar, cast

from limitlab import LimitLabError
from limitlab_dashboard.results.jobs import Job, Stage, in_worker

T = TypeVar("T")


class Pending(Exception):
    """A slow result has no value yet."""


@dataclass
class _Memo:
    fields: dict[str, Any]
    stages: dict[Job[Any], Stage[Any]]
    value: Any = None
    error: Exception | None = None


class Lab:
    """The values by name, as ``lab["n"]``, and a memory of results.

    Unless it is `live`, slow results are worked out in full when they are read.
    """

    def __init__(self, values: Mapping[str, Any], *, live: bool = False) -> None:
        self.values = values
        self._live = live
        self._memos: dict[Callable[[Lab], Any], _Memo] = {}
        self._computing: list[_Memo] = []
        self._wanted: dict[Job[Any], Stage[Any]] = {}
        self._running: set[Job[Any]] = set()

    def __getitem__(self, name: str) -> Any:
        if in_worker():
            raise RuntimeError("a slow result must read the lab before its first yield")
        value = self.values[name]
        if self._computing:
            self._computing[-1].fields[name] = value
        return value

    def get(self, compute: Callable[["Lab"], T]) -> T:
        """`compute(self)`, or what it gave before if nothing that it read has changed."""
        memo = self._memos.get(compute)
        if memo is None or not self._holds(memo):
            memo = _Memo({}, {})
            self._computing.append(memo)
            try:
                memo.value = compute(self)
            except (LimitLabError, Pending) as error:
                memo.error = error
            finally:
                self._computing.pop()
            self._memos[compute] = memo
        self._depend(memo.fields, memo.stages)
        if memo.error:
            raise memo.error.with_traceback(None)
        return cast(T, memo.value)

    def progress(self, compute: Callable[["Lab"], object]) -> float:
        """How far along the slow work behind a result was when it was last read, from 0 to 1."""
        memo = self._memos.get(compute)
        return min((s.progress for s in memo.stages.values()), default=1.0) if memo else 1.0

    def fields_behind(self, compute: Callable[["Lab"], object]) -> Mapping[str, Any]:
        """The values that a result depends on."""
        self.get(compute)
        return self._memos[compute].fields

    @property
    def refining(self) -> bool:
        """Whether anything read in this frame awaits slow work."""
        return any(stage.progress < 1 for stage in self._wanted.values())

    def settle(self) -> bool:
        """End a frame: drop the slow work that it did not use, and say whether any is left.

        Work starts once a second frame wants it, so that a drag does not start any in vain.
        """
        wanted = {job for job, stage in self._wanted.items() if stage.progress < 1}
        for job in self._running - wanted:
            job.cancelled = not job.done
        for job in self._running & wanted:
            job.start()
        self._running, self._wanted = wanted, {}
        return bool(wanted)

    def latest(self, start: Callable[["Lab"], Job[T]]) -> T:
        """The newest value of the job that `start` makes."""
        if (job := self.get(start)).cancelled:
            del self._memos[start]
            job = self.get(start)
        if not self._live:
            job.finish()
        stage = job.stage
        self._depend({}, {job: stage})
        if job.error:
            raise job.error.with_traceback(None)
        if stage.value is None:
            raise Pending
        return stage.value

    def _holds(self, memo: _Memo) -> bool:
        return all(
            self.values[name] is value or self.values[name] == value
            for name, value in memo.fields.items()
        ) and all(job.stage is stage and not job.cancelled for job, stage in memo.stages.items())

    def _depend(self, fields: dict[str, Any], stages: dict[Job[Any], Stage[Any]]) -> None:
        self._wanted.update(stages)
        if self._computing:
            self._computing[-1].fields.update(fields)
            self._computing[-1].stages.update(stages)


def result(compute: Callable[[Lab], T]) -> Callable[[Lab], T]:
    """Make a function of the lab remember its value, or its error."""
    return wraps(compute)(lambda lab: lab.get(compute))


def slow(stages: Callable[[Lab], Iterator[Stage[T]]]) -> Callable[[Lab], T]:
    """Make a result of a generator that yields ever better stages.

    Up to its first yield it runs within the frame, and only there may it read the lab: yield
    something coarse, or ``Stage(None, 0)``. The rest runs in an executor, and is dropped at the
    next yield when the page no longer needs it.
    """

    def start(lab: Lab) -> Job[T]:
        return Job(stages(lab))

    return wraps(stages)(lambda lab: lab.latest(start))
