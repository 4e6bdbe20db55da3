"""The tables of counts and yields, which have a row for each bin, and for each process in it."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from limitlab.errors import InputError
from limitlab.formats.tables.cells import name_in, number_in, one_of, write_number
from limitlab.formats.tables.table import Cells, Column, Row, Table, less, locate
from limitlab.model.counting import counting
from limitlab.model.layout import Layout
from limitlab.model.model import Model
from limitlab.model.parts import Channel, Effect, Nuisance, Process, check_names
from limitlab.model.values import Values, value_at
from limitlab.numerics.arrays import Array


def new_model() -> Model:
    """The smallest model to start editing from."""
    return counting(n=3, s=1, b=3)


class Counts(Table):
    """The bins. A new row is a channel of one bin, with the processes and rates of the last."""

    columns = Column("channel"), Column("observed", number=True)

    def __len__(self) -> int:
        return self.model.layout.first_bin[-1]

    def __getitem__(self, row: int) -> Cells:
        c, i = locate(self.model.layout.first_bin, row)
        channel = self.model.channels[c]
        return channel.bin_name(i), write_number(value_at(channel.n, i))

    def _put(self, rows: Sequence[Row]) -> Model:
        model, channels = self.model, list(self.model.channels)
        counts: dict[int, Array] = {}
        names: dict[int, str] = {}
        added = []
        for row, (name, count) in rows:
            name, n = name_in(name, "channel"), number_in(count, "count")
            if row is None:
                added.append((name, n))
                continue
            c, i = locate(model.layout.first_bin, row)
            if c not in counts:
                counts[c] = _editable(channels[c].n)
            counts[c][i] = n
            if names.setdefault(c, new := _channel_name(channels[c], i, name)) != new:
                raise InputError(
                    f"the bins of a channel share its name, but {channels[c].name!r} is given "
                    f"both {names[c]!r} and {new!r}"
                )
        places: dict[str | None, str] = {}
        for c, old in ((c, model.channels[c]) for c in counts):
            channels[c] = Channel(names[c], counts[c], old.processes)
            if old.name != names[c]:
                places |= {old.bin_name(i): channels[c].bin_name(i) for i in range(old.bins)}
                places[old.name] = names[c]
        last = [replace(p, rate=value_at(p.rate, -1)) for p in channels[-1].processes]
        channels += [Channel(name, n, last) for name, n in added]
        nuisances = _pinned(model) if added else model.nuisances
        if places:
            nuisances = _each_effect(
                nuisances, lambda e: replace(e, channel=places.get(e.channel, e.channel))
            )
        return Model(channels, nuisances, model.correlations)

    def remove(self, row: int) -> Model:
        model, (c, i) = self.model, locate(self.model.layout.first_bin, row)
        channels, old = list(model.channels), model.channels[c]
        if old.bins == 1:
            return _with_fewer(model, less(channels, c))
        processes = [replace(p, rate=np.delete(p.rate, i)) for p in old.processes]
        channels[c] = Channel(old.name, np.delete(old.n, i), processes)

        def follow(effect: Effect) -> Effect | None:
            """The later bins move up by one."""
            if model.layout.channels_of(effect)[0] is not old:
                return effect
            j = None if effect.channel is None else model.layout.places[effect.channel][1]
            if j is None:
                return replace(effect, response=effect.response.without_bin(i))
            return None if j == i else replace(effect, channel=channels[c].bin_name(j - (j > i)))

        return Model(channels, _each_effect(model.nuisances, follow), model.correlations)


class Yields(Table):
    """Each process in each bin.

    A new name for a process holds in every channel. Its kind, and whether it is there at all, hold
    in every bin of its channel.
    """

    columns = (
        Column("channel", fixed=True),
        Column("process"),
        Column("kind", options=("background", "signal")),
        Column("rate", number=True),
    )

    def __len__(self) -> int:
        return self.model.layout.first_column[-1]

    def _place(self, row: int) -> tuple[int, int, int]:
        """The indices of a row's channel, and of its bin and its process there."""
        c, column = locate(self.model.layout.first_column, row)
        return c, *divmod(column, len(self.model.channels[c].processes))

    def __getitem__(self, row: int) -> Cells:
        c, i, position = self._place(row)
        channel = self.model.channels[c]
        process = channel.processes[position]
        kind = "signal" if process.signal else "background"
        return channel.bin_name(i), process.name, kind, write_number(value_at(process.rate, i))

    def _put(self, rows: Sequence[Row]) -> Model:
        model, names = self.model, self._new_names(rows)
        edited = self._processes(rows, names)
        channels = []
        for c, channel in enumerate(model.channels):
            renamed = [replace(p, name=names.get(p.name, p.name)) for p in channel.processes]
            processes = {p.name: p for p in renamed} | edited.get(c, {})
            channels.append(replace(channel, processes=list(processes.values())))
        nuisances = _pinned(model) if any(row is None for row, _ in rows) else model.nuisances
        if names:
            nuisances = _each_effect(
                nuisances, lambda e: replace(e, process=names.get(e.process, e.process))
            )
        return Model(channels, nuisances, model.correlations)

    def _processes(
        self, rows: Sequence[Row], names: Mapping[str, str]
    ) -> dict[int, dict[str, Process]]:
        """The processes that these rows change or add, by their channel's index and their name."""
        model, places = self.model, self.model.layout.places
        rates: dict[tuple[int, str], Array] = {}
        signal: dict[tuple[int, str], bool] = {}
        added: dict[str, list[str]] = {}
        for row, (place, name, kind, rate) in rows:
            c, i = places[one_of(place, "channel", places)]
            channel, key = model.channels[c], (c, name_in(name, "process"))
            is_signal = one_of(kind, "kind", self.columns[2].options) == "signal"
            if row is None:  # A new process has no events in the bins that get no row.
                old = Process(name, np.zeros(channel.bins))
                if place not in added:
                    added[place] = [names.get(p.name, p.name) for p in channel.processes]
                added[place].append(name)
            else:
                old = channel.processes[self._place(row)[2]]
            if key not in rates:
                rates[key] = _editable(old.rate)
            rates[key][slice(None) if i is None else i] = number_in(rate, "rate")
            if signal.setdefault(key, is_signal) != is_signal:
                raise InputError(f"{name!r} must be of one kind in all bins of {channel.name!r}")
        for place, present in added.items():
            check_names("process", present, f" in channel {place!r}")
        processes: dict[int, dict[str, Process]] = {}
        for (c, name), values in rates.items():
            processes.setdefault(c, {})[name] = Process(name, values, signal[c, name])
        return processes

    def _new_names(self, rows: Sequence[Row]) -> dict[str, str]:
        """The new name of each process that these rows rename."""
        names: dict[str, str] = {}
        for row, (_, new, *_) in rows:
            if row is not None and names.setdefault(old := self[row][1], new) != new:
                raise InputError(
                    f"a process has one name in every channel, but {old!r} is given "
                    f"both {names[old]!r} and {new!r}"
                )
        uses = Counter(names.get(old, old) for old in self.model.layout.homes)
        changed = {old: name_in(new, "process") for old, new in names.items() if new != old}
        for new in changed.values():
            if uses[new] > 1:
                raise InputError(f"there is already a process {new!r}: choose another name")
        return changed

    def remove(self, row: int) -> Model:
        channels, (c, _, position) = list(self.model.channels), self._place(row)
        channels[c] = replace(channels[c], processes=less(channels[c].processes, position))
        return _with_fewer(self.model, channels)


def _editable(values: Values) -> Array:
    return np.array(values, ndmin=1)


def _channel_name(channel: Channel, i: int, typed: str) -> str:
    """The name that a channel gets from what was typed for one of its bins."""
    if channel.bins == 1 or not (parts := re.fullmatch(r"(.*)\[(\d+)\]", typed, re.DOTALL)):
        return typed
    if parts[2] != str(i):
        raise InputError(f"bins are numbered in order, so this one's name must end in [{i}]")
    return parts[1]


def _each_effect(
    nuisances: Sequence[Nuisance], change: Callable[[Effect], Effect | None]
) -> list[Nuisance]:
    return [replace(k, effects=list(filter(None, map(change, k.effects)))) for k in nuisances]


def _pinned(model: Model) -> list[Nuisance]:
    """The nuisances, with sizes for each bin kept to their channel, so that others can be added."""

    def pin(effect: Effect) -> Effect:
        if effect.response.bins == 1:
            return effect
        return replace(effect, channel=model.layout.channels_of(effect)[0].name)

    return _each_effect(model.nuisances, pin)


def _with_fewer(model: Model, channels: Sequence[Channel]) -> Model:
    """The model with these channels, less the effects on processes that have gone."""
    has = Layout(channels).has
    nuisances = _each_effect(model.nuisances, lambda e: e if has(e.channel, e.process) else None)
    return Model(channels, nuisances, model.correlations)
