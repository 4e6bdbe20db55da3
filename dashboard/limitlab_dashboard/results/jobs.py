"""Slow work, done in stages away from the event loop."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Generic, TypeVar

T = TypeVar("T")

_WORKER = "limitlab-stage"
_EXECUTOR = ThreadPoolExecutor(max_workers=2, thread_name_prefix=_WORKER)
_LONG_EXECUTOR = ThreadPoolExecutor(max_workers=1, thread_name_prefix=_WORKER)


def in_worker() -> bool:
    """Whether this code runs in the executor."""
    return threading.current_thread().name.startswith(_WORKER)


@dataclass(frozen=True, eq=False)
class Stage(Generic[T]):
    """The best value so far, or None, and the share of the work that is done.

    If the next step may be `long`, it queues apart, where it holds up no short one.
    """

    value: T | None
    progress: float
    long: bool = False


class Job(Generic[T]):
    """Steps through a generator of stages. The first stage is computed at once.

    Each step queues anew, so that visitors take turns and a cancelled job stops at its next stage.
    """

    def __init__(self, stages: Iterator[Stage[T]]) -> None:
        self._stages = stages
        self._started = False
        self.stage = next(stages)
        self.error: Exception | None = None
        self.cancelled = False

    @property
    def done(self) -> bool:
        return self.stage.progress >= 1

    def start(self) -> None:
        """Go on in the executor."""
        if not self._started:
            self._started = True
            self._queue()

    def finish(self) -> None:
        """Go on to the end, here and now."""
        while not self.done:
            self._step()

    def _queue(self) -> None:
        (_LONG_EXECUTOR if self.stage.long else _EXECUTOR).submit(self._run)

    def _run(self) -> None:
        if not (self.cancelled or self.done):
            self._step()
            self._queue()

    def _step(self) -> None:
        try:
            self.stage = next(self._stages, Stage(self.stage.value, 1.0))
        except Exception as error:  # raised again for whoever reads the result
            self.error = error
            self.stage = Stage(None, 1.0)
