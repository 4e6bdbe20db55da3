"""The values of an experiment at one moment, and everything computed from them."""

import logging
from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, Generic, NamedTuple, TypeVar, cast

from limitlab import LimitLabError
from limitlab_dashboard.results.work import Outcome, Pending, Work
from limitlab_dashboard.state.parameters import Values
from limitlab_dashboard.text import sentence

T = TypeVar("T")

FAULT = "This failed because of a fault in Limit Lab. The server's log has more."
_log = logging.getLogger(__name__)


class Attempt(NamedTuple, Generic[T]):
    """A result so far, or why there is none. It is not `finished` while slow work can change it."""

    value: T | None
    problem: str
    finished: bool


class Analysis:
    """What every plot and sentence is a function of, for a single count or a general model.

    ``analysis["n"]`` is a value. Without a `work` in the background, every result is whole.
    """

    def __init__(self, values: Values, work: Work | None = None) -> None:
        self.values = values
        self.work = work or Work()
        self.read: set[str] = set()  # the names of the values that were used, for captions
        self._results: dict[Callable[[Analysis], Any], tuple[Outcome, bool]] = {}

    def __getitem__(self, name: str) -> Any:
        self.read.add(name)
        return self.values[name]

    @property
    def general(self) -> bool:
        """Whether it is of the general model, and not of the single count."""
        return bool(self.values["view"] == "model")

    def changed(self, **values: Any) -> "Analysis":
        """A new analysis with other values, which shares this one's work."""
        return Analysis({**self.values, **values}, self.work)

    def get(self, compute: Callable[["Analysis"], T]) -> T:
        """``compute(self)``, computed once."""
        if compute in self._results:
            outcome, waited = self._results[compute]
            self.work.waits += waited
        else:
            before = self.work.waits
            outcome = Outcome.of(compute, self)
            self._results[compute] = outcome, self.work.waits > before
        return cast(T, outcome.result())

    def attempt(self, compute: Callable[["Analysis"], T]) -> Attempt[T]:
        """As `get`, but it never raises, so that one failure leaves the rest of a page up."""
        before = self.work.waits
        try:
            return Attempt(self.get(compute), "", self.work.waits == before)
        except Pending:
            return Attempt(None, "", False)
        except LimitLabError as error:
            return Attempt(None, sentence(str(error)), True)
        except Exception:
            _log.exception("%s failed for %s", compute, self.values)
            return Attempt(None, FAULT, True)

    def now(self, function: Callable[..., T], *args: Hashable) -> T:
        """A quick call, which is not repeated while its arguments stay the same."""
        return self.work.now(function, *args)

    def later(self, function: Callable[..., T], *args: Hashable) -> T:
        """A slow call, made in a worker. This raises `Pending` until it is done."""
        return self.work.later(function, *args)

    def briefly(self, function: Callable[..., T], *args: Hashable, quick: bool) -> T:
        """As `compute`, for a call of seconds at most, which need not wait for longer ones."""
        return self.now(function, *args) if quick else self.work.later(function, *args, brief=True)

    def when_ready(self, function: Callable[..., T], *args: Hashable) -> T | None:
        """As `later`, but None until it is done."""
        try:
            return self.later(function, *args)
        except Pending:
            return None

    def compute(self, function: Callable[..., T], *args: Hashable, quick: bool) -> T:
        """`now` for a call that is known to be `quick`, else `later`."""
        return (self.now if quick else self.later)(function, *args)


def result(compute: Callable[[Analysis], T]) -> Callable[[Analysis], T]:
    """Make a function of an analysis keep its value, or its error, as a cached property does."""
    return wraps(compute)(lambda analysis: analysis.get(compute))


def answer(compute: Callable[..., T], *args: Any, **keywords: Any) -> T | LimitLabError | None:
    """The value, or the reason that there is none, or None while it is awaited."""
    try:
        return compute(*args, **keywords)
    except Pending:
        return None
    except LimitLabError as error:
        return error
