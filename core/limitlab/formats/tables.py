"""A model as five tables of text, in which rows can be changed, added and removed.

Every edit gives a new model, or raises `InputError`. Whatever refers to a row follows it: a new
name spreads to the effects and correlations, and those of a removed row go with it.
"""

import dataclasses
import re
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, chain
from typing import ClassVar, NamedTuple, TypeVar

from limitlab.errors import InputError
from limitlab.formats.checks import as_name, unknown
from limitlab.formats.toml_reader import CONSTRAINTS, RESPONSES
from limitlab.model.constraints import Constraint
from limitlab.model.model import Channel, Effect, Model, Nuisance, Process
from limitlab.model.responses import Power, Response

T = TypeVar("T")
Cells = Sequence[str]

_WORDS = {kind: word for word, kind in (*CONSTRAINTS.items(), *RESPONSES.items())}
_OPENING_SETTINGS = {"gamma": "width = 0.1", "control_region": "m = 10"}
_SETTING = re.compile(r"\s*+(\w++)\s*+=\s*+([^\s;]+?)[,;]?(?:\s++|$|(?<=[,;])(?=[A-Za-z]))")


class Column(NamedTuple):
    """A column holds a name, a `number` or one of `options`. A `fixed` one is set only once."""

    name: str
    number: bool = False
    options: tuple[str, ...] = ()
    fixed: bool = False


class Table(ABC):
    """One table of one model. Rows are numbered from 0."""

    columns: ClassVar[tuple[Column, ...]]

    def __init__(self, model: Model) -> None:
        self.model = model

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __getitem__(self, row: int) -> Cells: ...

    @abstractmethod
    def _put(self, row: int | None, cells: Cells) -> Model:
        """The model with this row replaced, or for None, added."""

    @abstractmethod
    def remove(self, row: int) -> Model:
        """The model without a row."""

    def add(self, cells: Cells) -> Model:
        """The model with another row."""
        return self._put(None, [cell.strip() for cell in cells])

    def change(self, row: int, column: int, text: str) -> Model:
        """The model with other text in one cell."""
        if self.columns[column].fixed:
            raise InputError(f"a row's {self.columns[column].name} is fixed: add another row")
        return self._put(row, _spliced(self[row], column, text.strip()))

    def find(self, text: str) -> Sequence[int]:
        """The rows whose first two cells hold `text`, in any letter case."""
        rows, wanted = range(len(self)), text.casefold()
        return [i for i in rows if wanted in "\n".join(self[i][:2]).casefold()] if text else rows


class Counts(Table):
    """The channels. A new one starts with the processes and rates of the last."""

    columns = Column("channel"), Column("observed", number=True)

    def __len__(self) -> int:
        return len(self.model.channels)

    def __getitem__(self, row: int) -> Cells:
        channel = self.model.channels[row]
        return channel.name, _written(channel.n)

    def _put(self, row: int | None, cells: Cells) -> Model:
        model, old = self.model, self.model.channels[-1 if row is None else row]
        new = Channel(_name(cells[0], "channel"), _number(cells[1], "count"), old.processes)
        nuisances = model.nuisances
        if row is not None and new.name != old.name:
            nuisances = _each_effect(
                model, lambda e: replace(e, channel=new.name) if e.channel == old.name else e
            )
        return Model(_spliced(model.channels, row, new), nuisances, model.correlations)

    def remove(self, row: int) -> Model:
        return _with_fewer(self.model, _spliced(self.model.channels, row))


class Yields(Table):
    """Each process in each channel. A new name for a process holds in every channel."""

    columns = (
        Column("channel", fixed=True),
        Column("process"),
        Column("kind", options=("background", "signal")),
        Column("rate", number=True),
    )

    def __len__(self) -> int:
        return len(self.model.columns)

    def __getitem__(self, row: int) -> Cells:
        i, process = self.model.columns[row]
        kind = "signal" if process.signal else "background"
        return self.model.channels[i].name, process.name, kind, _written(process.rate)

    def _put(self, row: int | None, cells: Cells) -> Model:
        model = self.model
        i = _position("channel", cells[0], [c.name for c in model.channels])
        signal = _position("kind", cells[2], self.columns[2].options) == 1
        new = Process(_name(cells[1], "process"), _number(cells[3], "rate"), signal)
        old, processes = None if row is None else model.columns[row][1], model.channels[i].processes
        if old and old.name != new.name:
            return self._renamed(old.name, new.name)
        changed = _spliced(processes, processes.index(old) if old else None, new)
        channel = replace(model.channels[i], processes=changed)
        return replace(model, channels=_spliced(model.channels, i, channel))

    def _renamed(self, old: str, new: str) -> Model:
        if any(process.name == new for _, process in self.model.columns):
            raise InputError(f"there is already a process {new!r}: choose another name")
        channels = [
            replace(
                c, processes=[replace(p, name=new) if p.name == old else p for p in c.processes]
            )
            for c in self.model.channels
        ]
        nuisances = _each_effect(
            self.model, lambda e: replace(e, process=new) if e.process == old else e
        )
        return Model(channels, nuisances, self.model.correlations)

    def remove(self, row: int) -> Model:
        channels, (i, old) = self.model.channels, self.model.columns[row]
        left = replace(channels[i], processes=[p for p in channels[i].processes if p != old])
        return _with_fewer(self.model, _spliced(channels, i, left))


class Nuisances(Table):
    """The parameters. Settings are the keys of their constraints, as in ``m = 8, tau = 2``."""

    columns = (
        Column("nuisance"),
        Column("constraint", options=tuple(CONSTRAINTS)),
        Column("settings"),
    )

    def __len__(self) -> int:
        return len(self.model.nuisances)

    def __getitem__(self, row: int) -> Cells:
        nuisance = self.model.nuisances[row]
        settings = [
            f"{field.name} = {_written(value)}"
            for field in dataclasses.fields(nuisance.constraint)
            if (value := getattr(nuisance.constraint, field.name)) != field.default
            or field.name in ("mean", "sigma", "tau")
            or (value is not None and value and abs(value) == 1)
        ]
        return nuisance.name, _WORDS[type(nuisance.constraint)], ", ".join(settings)

    def _put(self, row: int | None, cells: Cells) -> Model:
        model, (name, word, settings) = self.model, cells
        if (row is None and not settings) or (row is not None and word != self[row][1]):
            settings = _OPENING_SETTINGS.get(word, "")
        old = Nuisance(name, ()) if row is None else model.nuisances[row]
        new = Nuisance(_name(name, "nuisance"), old.effects, _constraint(word, settings))
        pairs = [
            (name if a == old.name else a, name if b == old.name else b, rho)
            for a, b, rho in model.correlations
        ]
        return Model(model.channels, _spliced(model.nuisances, row, new), pairs)

    def remove(self, row: int) -> Model:
        model, name = self.model, self.model.nuisances[row].name
        pairs = [pair for pair in model.correlations if name not in pair[:2]]
        return Model(model.channels, _spliced(model.nuisances, row), pairs)


class Effects(Table):
    """What each nuisance does. With no channel, it acts in all. A size is up, or down/up."""

    columns = (
        Column("nuisance", fixed=True),
        Column("channel"),
        Column("process"),
        Column("response", options=tuple(RESPONSES)),
        Column("size", number=True),
    )

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._starts = [0, *accumulate(len(nuisance.effects) for nuisance in model.nuisances)]

    def __len__(self) -> int:
        return self._starts[-1]

    def _place(self, row: int) -> tuple[int, int]:
        k = bisect_right(self._starts, row) - 1
        return k, row - self._starts[k]

    def __getitem__(self, row: int) -> Cells:
        k, i = self._place(row)
        nuisance = self.model.nuisances[k]
        effect, response = nuisance.effects[i], nuisance.effects[i].response
        sizes = [response.exponent] if isinstance(response, Power) else [response.down, response.up]
        size = "/".join(_written(x) for x in sizes if x is not None)
        return nuisance.name, effect.channel or "", effect.process, _WORDS[type(response)], size

    def find(self, text: str) -> Sequence[int]:
        """The rows of the nuisances whose names hold `text`."""
        found = (
            range(*self._starts[k : k + 2])
            for k, nuisance in enumerate(self.model.nuisances)
            if text.casefold() in nuisance.name.casefold()
        )
        return list(chain.from_iterable(found)) if text else range(len(self))

    def _put(self, row: int | None, cells: Cells) -> Model:
        k = _position("nuisance", cells[0], [nuisance.name for nuisance in self.model.nuisances])
        if cells[1]:
            _position("channel", cells[1], [channel.name for channel in self.model.channels])
        effect = Effect(_name(cells[2], "process"), _response(*cells[3:]), cells[1] or None)
        return self._with(k, None if row is None else self._place(row)[1], effect)

    def remove(self, row: int) -> Model:
        return self._with(*self._place(row))

    def _with(self, k: int, i: int | None, *effect: Effect) -> Model:
        old = self.model.nuisances[k]
        new = replace(old, effects=_spliced(old.effects, i, *effect))
        return replace(self.model, nuisances=_spliced(self.model.nuisances, k, new))


class Correlations(Table):
    """The pairs of normal parameters that are correlated."""

    columns = Column("nuisance"), Column("with"), Column("coefficient", number=True)

    def __len__(self) -> int:
        return len(self.model.correlations)

    def __getitem__(self, row: int) -> Cells:
        a, b, rho = self.model.correlations[row]
        return a, b, _written(rho)

    def _put(self, row: int | None, cells: Cells) -> Model:
        for name in cells[:2]:
            _position("nuisance", name, [nuisance.name for nuisance in self.model.nuisances])
        pair = cells[0], cells[1], _number(cells[2], "coefficient")
        return replace(self.model, correlations=_spliced(self.model.correlations, row, pair))

    def remove(self, row: int) -> Model:
        return replace(self.model, correlations=_spliced(self.model.correlations, row))


TABLES: Mapping[str, type[Table]] = {
    kind.__name__.lower(): kind for kind in (Counts, Yields, Nuisances, Effects, Correlations)
}


def _spliced(items: Sequence[T], index: int | None, *new: T) -> list[T]:
    """`items` with `new` in place of one of them, or for None, at the end."""
    return [*items, *new] if index is None else [*items[:index], *new, *items[index + 1 :]]


def _each_effect(model: Model, change: Callable[[Effect], Effect | None]) -> list[Nuisance]:
    return [replace(k, effects=list(filter(None, map(change, k.effects)))) for k in model.nuisances]


def _with_fewer(model: Model, channels: Sequence[Channel]) -> Model:
    """The model with these channels, less the effects on processes that have gone."""
    places = {(where, p.name) for c in channels for p in c.processes for where in (c.name, None)}
    nuisances = _each_effect(model, lambda e: e if (e.channel, e.process) in places else None)
    return Model(channels, nuisances, model.correlations)


def _written(number: float) -> str:
    return repr(number).removesuffix(".0")


def _name(text: str, what: str) -> str:
    if not text:
        raise InputError(f"the {what} needs a name")
    return as_name(text, f"the {what}")


def _number(text: str, what: str) -> float:
    try:
        return float(text.replace("−", "-")) + 0.0
    except ValueError:
        hint = ": use a point for decimals, and no commas" if "," in text else ""
        raise InputError(f"the {what} must be a number, not {text!r:.40}{hint}") from None


def _position(kind: str, name: str, names: Iterable[str]) -> int:
    if name not in (known := list(names)):
        raise unknown(kind, name, known)
    return known.index(name)


def _chosen(kind: str, word: str, choices: Mapping[str, T]) -> T:
    _position(kind, word, choices)
    return choices[word]


def _constraint(word: str, settings: str) -> Constraint:
    kind = _chosen("constraint", word, CONSTRAINTS)
    fields = {field.name: field.default for field in dataclasses.fields(kind) if field.init}
    if len(settings) > 500 or _SETTING.sub("", settings):
        raise InputError(f"write the settings as NAME = NUMBER, with names from {_list(fields)}")
    values: dict[str, float] = {}
    for key, text in _SETTING.findall(settings.lower()):
        _position("setting", key, fields)
        if key in values:
            raise InputError(f"the setting {key!r} is given twice")
        values[key] = _number(text, f"setting {key}")
    if missing := [k for k, x in fields.items() if x is dataclasses.MISSING and k not in values]:
        raise InputError(f"this constraint needs the setting {_list(missing)}")
    return kind(**values)


def _list(names: Collection[str]) -> str:
    return ", ".join(names)


def _response(word: str, size: str) -> Response:
    kind = _chosen("response", word, RESPONSES)
    sizes = [_number(part, "size") for part in size.split("/")]
    if len(sizes) > (1 if kind is Power else 2):
        raise InputError("a size is one number or, except for a power, down/up")
    return kind(*reversed(sizes))
