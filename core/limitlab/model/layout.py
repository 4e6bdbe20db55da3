"""How a model's bins and columns are numbered, and which of them a name refers to.

Bins are numbered through all the channels in turn. A *column* is one process in one bin, and
columns are numbered bin by bin. A *place* is the name of a channel or of a bin, or None for all.
"""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from limitlab.caching import cached_property
from limitlab.errors import InputError
from limitlab.model.parts import Channel, Effect, Nuisance
from limitlab.numerics.arrays import Index


class Layout:
    """The numbering of these channels.

    Attributes
    ----------
    first_bin, first_column
        Where each channel's begin. A last entry gives the totals.
    homes
        For each process, its position in each channel that has it, by the channel's index.
    """

    def __init__(self, channels: Sequence[Channel]) -> None:
        self.channels = channels
        sizes = [channel.bins for channel in channels]
        self.first_bin = [0, *accumulate(sizes)]
        self.first_column = [0]
        self.homes: dict[str, dict[int, int]] = {}
        for c, channel in enumerate(channels):
            self.first_column.append(self.first_column[-1] + sizes[c] * len(channel.processes))
            for position, process in enumerate(channel.processes):
                self.homes.setdefault(process.name, {})[c] = position
        self._columns: dict[tuple[str | None, str], Index] = {}

    @cached_property
    def places(self) -> dict[str, tuple[int, int | None]]:
        """For each name, the channel's index and the bin's in it, or None for a whole channel."""
        places: dict[str, tuple[int, int | None]] = {
            channel.name: (c, None) for c, channel in enumerate(self.channels)
        }
        for c, channel in enumerate(self.channels):
            for i in range(channel.bins if channel.bins > 1 else 0):
                if (name := channel.bin_name(i)) in places:
                    raise InputError(f"the bin name {name!r} is used twice: rename a channel")
                places[name] = c, i
        return places

    def has(self, place: str | None, process: str) -> bool:
        """Whether the process occurs there."""
        homes = self.homes.get(process, {})
        if place is None:
            return bool(homes)
        return place in self.places and self.places[place][0] in homes

    def channels_of(self, effect: Effect) -> list[Channel]:
        """The channels in which an effect acts, on all their bins or on one."""
        if effect.channel is None:
            return [self.channels[c] for c in self.homes[effect.process]]
        return [self.channels[self.places[effect.channel][0]]]

    def columns(self, place: str | None, process: str) -> Index:
        """The columns of a process that occurs there."""
        if (found := self._columns.get((place, process))) is None:
            if place is None:
                ranges = [self._range(c, process) for c in self.homes[process]]
                found = np.array([j for some in ranges for j in some], dtype=np.intp)
            else:
                c, i = self.places[place]
                some = self._range(c, process)
                found = np.array(some if i is None else [some[i]], dtype=np.intp)
            self._columns[place, process] = found
        return found

    def _range(self, c: int, process: str) -> range:
        first, end = self.first_column[c : c + 2]
        return range(first + self.homes[process][c], end, len(self.channels[c].processes))

    def count(self, effect: Effect) -> int:
        """On how many columns an effect acts."""
        if effect.channel is None:
            return len(self.columns(None, effect.process))
        c, i = self.places[effect.channel]
        return self.channels[c].bins if i is None else 1

    def check(self, nuisance: Nuisance) -> None:
        """Refuse effects that do not fit these channels, or that overlap."""
        used: dict[tuple[str, type], list[str | None]] = {}
        for effect in nuisance.effects:
            if not self.has(effect.channel, effect.process):
                where = "the model" if effect.channel is None else f"channel {effect.channel!r}"
                raise InputError(
                    f"nuisance {nuisance.name!r} acts on {effect.process!r}, "
                    f"but {where} has no such process"
                )
            if effect.response.bins > 1:
                self._check_sizes(nuisance.name, effect)
            used.setdefault((effect.process, type(effect.response)), []).append(effect.channel)
        for (process, _), places in used.items():
            if len(places) > 1 and self._overlap(places):
                raise InputError(
                    f"nuisance {nuisance.name!r} acts twice on {process!r}: "
                    "give one effect for all channels, or one for each"
                )

    def _check_sizes(self, name: str, effect: Effect) -> None:
        start = f"nuisance {name!r} has {effect.response.bins:,} sizes for {effect.process!r}"
        if len(self.channels_of(effect)) > 1:
            raise InputError(f"{start}, which is in several channels: say which they are for")
        if (bins := self.count(effect)) != effect.response.bins:
            raise InputError(f"{start}: give one, or one for each bin, of which it has {bins:,}")

    def _overlap(self, places: list[str | None]) -> bool:
        named = {self.places[place] for place in places if place is not None}
        return len(named) < len(places) or any(
            i is not None and (c, None) in named for c, i in named
        )
