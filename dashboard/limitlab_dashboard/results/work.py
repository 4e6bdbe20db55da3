"""One visitor's calculations: remembered while they are in use, and dropped when they are stale."""

import asyncio
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeVar, cast

from limitlab import LimitLabError
from limitlab_dashboard.results import pool

T = TypeVar("T")
Call = tuple[Callable[..., Any], tuple[Hashable, ...]]

_AT_ONCE = 2  # tasks of one visitor, so that nobody can fill the pool
_BRIEF_AT_ONCE = 1  # besides those, so that a table need not wait minutes for a limit
_REMEMBERED = 64  # slow results that are not in use: enough to return to any view at once


class Pending(Exception):
    """A slow result has no value yet."""


class Outcome(NamedTuple):
    """What a call returned, or raised."""

    value: Any = None
    error: BaseException | None = None

    @classmethod
    def of(cls, function: Callable[..., Any], *args: Any) -> "Outcome":
        try:
            return cls(function(*args))
        except (LimitLabError, Pending) as error:
            return cls(error=error.with_traceback(None))

    def result(self) -> Any:
        if self.error:
            raise self.error.with_traceback(None)
        return self.value


class Work:
    """Calls pure functions, and remembers each outcome by the function and its arguments.

    The page is drawn in rounds. `later` notes what a round lacks, and `end_round` cancels what it
    no longer asked for. Unless the work is in the `background`, `later` computes at once.
    """

    def __init__(self, *, background: bool = False) -> None:
        self.background = background
        self.waits = 0  # how often a result has had to do without slow work
        self._quick: dict[Hashable, Outcome] = {}
        self._quick_before: dict[Hashable, Outcome] = {}
        self._slow: dict[Call, Outcome] = {}
        self._asked: dict[Call, bool] = {}  # whether each is brief
        self._wanted: dict[Call, bool] = {}
        self._running: dict[Call, asyncio.Future[Any]] = {}

    def now(self, function: Callable[..., T], *args: Hashable) -> T:
        """``function(*args)``, computed here unless this round or the last one has it."""
        return self.keep((function, args), lambda: function(*args))

    def keep(self, key: Hashable, make: Callable[[], T]) -> T:
        """What this round or the last one made under this key, or else ``make()``."""
        if (outcome := self._quick.get(key)) is None:
            outcome = self._quick[key] = self._quick_before.get(key) or Outcome.of(make)
        return cast(T, outcome.result())

    def later(self, function: Callable[..., T], *args: Hashable, brief: bool = False) -> T:
        """``function(*args)`` from a worker process, or `Pending` until it has answered.

        A `brief` call takes seconds at most, and does not wait for those that may take longer.
        """
        if not self.background:
            return self.now(function, *args)
        call = function, args
        self._asked[call] = brief
        if call not in self._slow:
            self.waits += 1
            raise Pending
        outcome = self._slow[call] = self._slow.pop(call)  # now the most recently used
        return cast(T, outcome.result())

    def forget(self, function: Callable[..., Any], *args: Hashable) -> None:
        """Let go of a call that will not be made again, such as one that holds a whole file."""
        self._slow.pop((function, args), None)
        self._asked.pop((function, args), None)

    def forget_all(self) -> None:
        """Let go of every slow result."""
        self._slow.clear()

    @property
    def unfinished(self) -> bool:
        """Whether the last round lacked anything."""
        return bool(self._wanted)

    def end_round(self) -> None:
        """Drop whatever this round did not ask for. What it asked for first goes first."""
        self._quick_before, self._quick = self._quick, {}
        self._wanted = {call: x for call, x in self._asked.items() if call not in self._slow}
        for call in list(self._slow)[: -len(self._asked) - _REMEMBERED]:
            del self._slow[call]
        self._asked = {}
        for call in self._running.keys() - set(self._due()):
            self._running.pop(call).cancel()

    def _due(self) -> list[Call]:
        """The calls that should be running."""
        long = [call for call, brief in self._wanted.items() if not brief]
        brief = [call for call, brief in self._wanted.items() if brief]
        return brief[:_BRIEF_AT_ONCE] + long[:_AT_ONCE]

    def cancel(self) -> None:
        """End all the slow work, until another round asks for it."""
        self._asked = {}
        self.end_round()

    async def advance(self, timeout: float) -> bool:
        """Start what the last round lacked. Return whether any of it arrived within `timeout`."""
        for call in self._due():
            if call not in self._running:
                self._running[call] = asyncio.create_task(pool.call(call[0], *call[1]))
        if self._running:
            futures = self._running.values()
            await asyncio.wait(futures, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
        arrived = [call for call, future in self._running.items() if future.done()]
        for call in arrived:
            future = self._running.pop(call)
            error = future.exception()
            self._slow[call] = Outcome(error=error) if error else Outcome(future.result())
            del self._wanted[call]
        return bool(arrived)
