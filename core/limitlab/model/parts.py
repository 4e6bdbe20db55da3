"""What a model is made of: channels with their processes, and nuisances with their effects."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from numpy.typing import ArrayLike

from limitlab.errors import InputError
from limitlab.model.constraints import MAX_COUNT, Constraint, Normal, set_fields
from limitlab.model.responses import Response
from limitlab.model.values import ByValue, Values, check_values, count_of


def check_names(kind: str, names: Sequence[str], where: str = "") -> None:
    """Refuse a name that is empty or is used twice."""
    for name in names:
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"a {kind}{where} needs a name, not {name!r}")
    if len(set(names)) < len(names):
        name, count = next(item for item in Counter(names).items() if item[1] > 1)
        raise InputError(f"the {kind} name {name!r} is used {count} times{where}: rename one")


def tuple_of(name: str, items: Iterable[object], kind: type) -> tuple[object, ...]:
    """Return `items` as a tuple, if each is of this kind."""
    result = tuple(items) if isinstance(items, Iterable) else (None,)
    if not all(isinstance(item, kind) for item in result):
        raise InputError(f"{name} must be a list of {kind.__name__} objects")
    return result


def indexed(name: str, i: int, count: int) -> str:
    """The name of one of `count` bins, or of one of their parameters.

    >>> indexed("SR", 3, 10), indexed("SR", 0, 1)
    ('SR[3]', 'SR')
    """
    return name if count == 1 else f"{name}[{i}]"


@dataclass(frozen=True, eq=False, init=False)
class Process(ByValue):
    """One source of events. Its yield is `rate` times its responses, and times μ for a signal.

    In a channel of several bins, `rate` has a number for each.
    """

    name: str
    rate: Values
    signal: bool

    def __init__(self, name: str, rate: ArrayLike, signal: bool = False) -> None:
        checked = check_values(f"the rate of {name!r}", rate, 0, MAX_COUNT)
        set_fields(self, name=name, rate=checked, signal=signal)


@dataclass(frozen=True, eq=False, init=False)
class Channel(ByValue):
    """A region that saw `n` events, with the processes that feed it.

    With a list for `n` it is a histogram, whose bins are called ``name[0]``, ``name[1]``, ….
    """

    name: str
    n: Values
    processes: Sequence[Process]

    def __init__(self, name: str, n: ArrayLike, processes: Sequence[Process]) -> None:
        counts = check_values(f"n in channel {name!r}", n, 0, MAX_COUNT)
        set_fields(self, name=name, n=counts, processes=tuple_of("processes", processes, Process))
        check_names("process", [p.name for p in self.processes], f" in channel {name!r}")
        for process in self.processes:
            if count_of(process.rate) != self.bins:
                raise InputError(
                    f"{process.name!r} in channel {name!r} needs as many rates as there are "
                    f"counts, {self.bins:,}, but has {count_of(process.rate):,}"
                )

    @property
    def bins(self) -> int:
        """How many bins it has."""
        return count_of(self.n)

    def bin_name(self, i: int) -> str:
        """The name of one bin. An only bin has the channel's."""
        return indexed(self.name, i, self.bins)


@dataclass(frozen=True)
class Effect:
    """The response of one process, in one channel or bin or, by default, wherever it occurs."""

    process: str
    response: Response
    channel: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.response, Response):
            raise InputError(f"{self.response!r} is not a response such as Exponential(1.1)")


@dataclass(frozen=True)
class Nuisance:
    """One parameter, what it does to the yields, and what is known of it."""

    name: str
    effects: Sequence[Effect]
    constraint: Constraint = field(default_factory=Normal)

    def __post_init__(self) -> None:
        set_fields(self, effects=tuple_of("effects", self.effects, Effect))
        if not isinstance(self.constraint, Constraint):
            raise InputError(f"{self.constraint!r} is not a constraint such as Normal()")
