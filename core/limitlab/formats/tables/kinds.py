"""The five tables: what each shows of a model, and how its edited rows make a new one."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import TypeVar

from limitlab.errors import InputError
from limitlab.formats.tables.cells import (
    SIZE_CHARACTERS,
    WORDS,
    constraint_in,
    name_in,
    number_in,
    one_of,
    response_in,
    write_number,
    write_settings,
    write_size,
)
from limitlab.formats.tables.sideband import check_control_effect
from limitlab.formats.tables.table import Cells, Column, Edit, Row, Table
from limitlab.formats.toml_reader import CONSTRAINTS, RESPONSES
from limitlab.model.counting import counting
from limitlab.model.model import Channel, Effect, Model, Nuisance, Process

T = TypeVar("T")

_OPENING_SETTINGS = {"gamma": "width = 0.1", "control_region": "m = 10"}


def new_model() -> Model:
    """The smallest model to start editing from."""
    return counting(n=3, s=1, b=3)


class Counts(Table):
    """The channels. A new one starts with the processes and rates of the last."""

    columns = Column("channel"), Column("observed", number=True)

    def __len__(self) -> int:
        return len(self.model.channels)

    def __getitem__(self, row: int) -> Cells:
        channel = self.model.channels[row]
        return channel.name, write_number(channel.n)

    def _put(self, rows: Sequence[Row]) -> Model:
        model, channels = self.model, list(self.model.channels)
        for row, (name, count) in rows:
            processes = channels[-1 if row is None else row].processes
            _set(
                channels,
                row,
                Channel(name_in(name, "channel"), number_in(count, "count"), processes),
            )
        nuisances = model.nuisances
        if names := _new_names(model.channels, channels):
            nuisances = _each_effect(
                model, lambda e: replace(e, channel=names[e.channel]) if e.channel in names else e
            )
        return Model(channels, nuisances, model.correlations)

    def remove(self, row: int) -> Model:
        return _with_fewer(self.model, _less(self.model.channels, row))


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
        return self.model.channels[i].name, process.name, kind, write_number(process.rate)

    def _put(self, rows: Sequence[Row]) -> Model:
        model, names = self.model, self._new_names(rows)
        processes: dict[str, list[Process]] = {c.name: [] for c in model.channels}
        columns = [
            (model.channels[i].name, replace(p, name=names[p.name]) if p.name in names else p)
            for i, p in model.columns
        ]
        for row, (channel, name, kind, rate) in rows:
            one_of(channel, "channel", processes)
            signal = one_of(kind, "kind", self.columns[2].options) == "signal"
            process = Process(name_in(name, "process"), number_in(rate, "rate"), signal)
            _set(columns, row, (channel, process))
        for channel, process in columns:
            processes[channel].append(process)
        nuisances = model.nuisances
        if names:
            nuisances = _each_effect(
                model, lambda e: replace(e, process=names[e.process]) if e.process in names else e
            )
        channels = [replace(c, processes=processes[c.name]) for c in model.channels]
        return Model(channels, nuisances, model.correlations)

    def _new_names(self, rows: Sequence[Row]) -> dict[str, str]:
        """The new name of each process that these rows rename."""
        names: dict[str, str] = {}
        for row, (_, new, *_) in rows:
            if row is not None and names.setdefault(old := self[row][1], new) != new:
                raise InputError(
                    f"a process has one name in every channel, but {old!r} is given "
                    f"both {names[old]!r} and {new!r}"
                )
        uses = Counter(names.get(old, old) for old in {p.name for _, p in self.model.columns})
        changed = {old: name_in(new, "process") for old, new in names.items() if new != old}
        for new in changed.values():
            if uses[new] > 1:
                raise InputError(f"there is already a process {new!r}: choose another name")
        return changed

    def remove(self, row: int) -> Model:
        channels, (i, old) = list(self.model.channels), self.model.columns[row]
        channels[i] = replace(channels[i], processes=[p for p in channels[i].processes if p != old])
        return _with_fewer(self.model, channels)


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
        return nuisance.name, WORDS[type(nuisance.constraint)], write_settings(nuisance.constraint)

    def _cells_after(self, edit: Edit) -> list[str]:
        name, word, settings = super()._cells_after(edit)
        # The old settings do not suit another kind of constraint.
        if (edit.row is None or word != self[edit.row][1]) and not edit.typed.get(2, "").strip():
            settings = _OPENING_SETTINGS.get(word, "")
        return [name, word, settings]

    def _put(self, rows: Sequence[Row]) -> Model:
        model, nuisances = self.model, list(self.model.nuisances)
        for row, (name, word, settings) in rows:
            old = Nuisance(name, ()) if row is None else model.nuisances[row]
            new = Nuisance(name_in(name, "nuisance"), old.effects, constraint_in(word, settings))
            if type(new.constraint) is not type(old.constraint):
                for effect in new.effects:
                    check_control_effect(new.constraint, effect.response)
            _set(nuisances, row, new)
        names = _new_names(model.nuisances, nuisances)
        pairs = [(names.get(a, a), names.get(b, b), rho) for a, b, rho in model.correlations]
        return Model(model.channels, nuisances, pairs)

    def remove(self, row: int) -> Model:
        model, name = self.model, self.model.nuisances[row].name
        pairs = [pair for pair in model.correlations if name not in pair[:2]]
        return Model(model.channels, _less(model.nuisances, row), pairs)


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
        effect = nuisance.effects[i]
        word, size = WORDS[type(effect.response)], write_size(effect.response)
        return nuisance.name, effect.channel or "", effect.process, word, size

    def _find(self, wanted: str) -> list[int]:
        # There can be far too many rows to write out. Each name is searched once, and sizes are
        # written only if the text could be part of one.
        model = self.model
        names = {c.name for c in model.channels} | {p.name for _, p in model.columns}
        names = {name for name in names if wanted in name.casefold()}
        kinds = {kind for kind, word in WORDS.items() if wanted in word}
        numeric = SIZE_CHARACTERS.issuperset(wanted)
        found: list[int] = []
        for start, nuisance in zip(self._starts, model.nuisances, strict=False):
            named = wanted in nuisance.name.casefold()
            found += [
                row
                for row, e in enumerate(nuisance.effects, start)
                if named
                or e.channel in names
                or e.process in names
                or type(e.response) in kinds
                or (numeric and wanted in write_size(e.response))
            ]
        return found

    def _put(self, rows: Sequence[Row]) -> Model:
        model = self.model
        channels, nuisances = (
            {c.name: c for c in model.channels},
            {k.name: k for k in model.nuisances},
        )
        edited: dict[str, list[Effect]] = {}
        for row, (name, channel, process, word, size) in rows:
            nuisance = nuisances[one_of(name, "nuisance", nuisances)]
            where = one_of(channel, "channel", channels) if channel else None
            effect = Effect(name_in(process, "process"), response_in(word, size), where)
            i = None if row is None else self._place(row)[1]
            # A file may have given a control region another response, such as power −1 in ABCD.
            if i is None or effect.response != nuisance.effects[i].response:
                check_control_effect(nuisance.constraint, effect.response)
            if name not in edited:
                edited[name] = list(nuisance.effects)
            _set(edited[name], i, effect)
        return self._with(edited)

    def remove(self, row: int) -> Model:
        k, i = self._place(row)
        nuisance = self.model.nuisances[k]
        return self._with({nuisance.name: _less(nuisance.effects, i)})

    def _with(self, effects: Mapping[str, Sequence[Effect]]) -> Model:
        """The model with other effects for some nuisances, by name."""
        nuisances = [
            replace(k, effects=effects[k.name]) if k.name in effects else k
            for k in self.model.nuisances
        ]
        return replace(self.model, nuisances=nuisances)


class Correlations(Table):
    """The pairs of normal parameters that are correlated."""

    columns = Column("nuisance"), Column("with"), Column("coefficient", number=True)

    def __len__(self) -> int:
        return len(self.model.correlations)

    def __getitem__(self, row: int) -> Cells:
        a, b, rho = self.model.correlations[row]
        return a, b, write_number(rho)

    def _put(self, rows: Sequence[Row]) -> Model:
        pairs, names = list(self.model.correlations), {k.name: k for k in self.model.nuisances}
        for row, (a, b, rho) in rows:
            pair = one_of(a, "nuisance", names), one_of(b, "nuisance", names)
            _set(pairs, row, (*pair, number_in(rho, "coefficient")))
        return replace(self.model, correlations=pairs)

    def remove(self, row: int) -> Model:
        return replace(self.model, correlations=_less(self.model.correlations, row))


TABLES: Mapping[str, type[Table]] = {
    kind.__name__.lower(): kind for kind in (Counts, Yields, Nuisances, Effects, Correlations)
}


def _set(items: list[T], index: int | None, new: T) -> None:
    """Put `new` in place of one of `items`, or for None, at the end."""
    if index is None:
        items.append(new)
    else:
        items[index] = new


def _less(items: Sequence[T], index: int) -> list[T]:
    return [*items[:index], *items[index + 1 :]]


def _new_names(
    before: Sequence[Channel | Nuisance], after: Sequence[Channel | Nuisance]
) -> dict[str, str]:
    return {a.name: b.name for a, b in zip(before, after, strict=False) if a.name != b.name}


def _each_effect(model: Model, change: Callable[[Effect], Effect | None]) -> list[Nuisance]:
    return [replace(k, effects=list(filter(None, map(change, k.effects)))) for k in model.nuisances]


def _with_fewer(model: Model, channels: Sequence[Channel]) -> Model:
    """The model with these channels, less the effects on processes that have gone."""
    places = {(where, p.name) for c in channels for p in c.processes for where in (c.name, None)}
    nuisances = _each_effect(model, lambda e: e if (e.channel, e.process) in places else None)
    return Model(channels, nuisances, model.correlations)
