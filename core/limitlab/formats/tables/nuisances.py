"""The tables of nuisances, of their effects and of their correlations."""

from array import array
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import accumulate
from typing import Self

import numpy as np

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
    write_sizes,
)
from limitlab.formats.tables.sideband import check_control_effect
from limitlab.formats.tables.table import Cells, Column, Edit, Row, Table, less, locate, put
from limitlab.formats.toml_reader import CONSTRAINTS, RESPONSES
from limitlab.model.arrays import sides
from limitlab.model.model import Model
from limitlab.model.parts import Effect, Nuisance
from limitlab.model.responses import Power
from limitlab.numerics.arrays import Mask

_OPENING_SETTINGS = {"gamma": "width = 0.1", "control_region": "m = 10"}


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
            put(nuisances, row, new)
        names = {a.name: b.name for a, b in zip(model.nuisances, nuisances, strict=False)}
        pairs = [(names.get(a, a), names.get(b, b), rho) for a, b, rho in model.correlations]
        return Model(model.channels, nuisances, pairs)

    def remove(self, row: int) -> Model:
        model, name = self.model, self.model.nuisances[row].name
        pairs = [pair for pair in model.correlations if name not in pair[:2]]
        return Model(model.channels, less(model.nuisances, row), pairs)


class Effects(Table):
    """What each nuisance does. With no channel, it acts in all. A size is up, or down/up.

    An effect with a size for each bin has a row for each.
    """

    columns = (
        Column("nuisance", fixed=True),
        Column("channel"),
        Column("process"),
        Column("response", options=tuple(RESPONSES)),
        Column("size", number=True),
    )

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._effects = [(k, effect) for k in model.nuisances for effect in k.effects]
        self._starts = [0, *accumulate(effect.response.bins for _, effect in self._effects)]

    def __len__(self) -> int:
        return self._starts[-1]

    def _in_bin(self, effect: Effect, i: int) -> Effect:
        """The part of an effect that one of its rows shows."""
        if effect.response.bins == 1:
            return effect
        (channel,) = self.model.layout.channels_of(effect)
        return Effect(effect.process, effect.response.in_bin(i), channel.bin_name(i))

    def _at(self, row: int) -> tuple[Nuisance, Effect]:
        number, i = locate(self._starts, row)
        nuisance, effect = self._effects[number]
        return nuisance, self._in_bin(effect, i)

    def __getitem__(self, row: int) -> Cells:
        nuisance, effect = self._at(row)
        word, (size,) = WORDS[type(effect.response)], write_sizes(effect.response)
        return nuisance.name, effect.channel or "", effect.process, word, size

    def _suspects(self, before: Self) -> Iterable[int]:
        pairs = enumerate(zip(before._effects, self._effects, strict=False))
        same = next(
            (number for number, ((j, old), (k, new)) in pairs if (j.name, old) != (k.name, new)),
            len(before._effects),
        )
        return range(before._starts[same], len(before))

    def _find(self, wanted: str) -> Sequence[int]:
        # There can be far too many rows to write out. Each bin's name is searched once, and sizes
        # are written only if the text could be part of one.
        layout, numeric = self.model.layout, SIZE_CHARACTERS.issuperset(wanted)

        @cache
        def bins_of(name: str) -> Mask:
            channel = layout.channels[layout.places[name][0]]
            return np.array([wanted in channel.bin_name(i).casefold() for i in range(channel.bins)])

        found = np.zeros(len(self), dtype=bool)
        for start, (nuisance, effect) in zip(self._starts, self._effects, strict=False):
            bins = effect.response.bins
            names = (
                nuisance.name,
                effect.process,
                WORDS[type(effect.response)],
                effect.channel or "",
            )
            rows = found[start : start + bins]
            if any(wanted in name.casefold() for name in names):
                rows[:] = True
                continue
            if bins > 1:
                rows |= bins_of(layout.channels_of(effect)[0].name)
            if numeric:
                rows |= [wanted in size for size in write_sizes(effect.response)]
        return array("q", np.flatnonzero(found).astype(np.int64).tobytes())

    def _put(self, rows: Sequence[Row]) -> Model:
        places, nuisances = self.model.layout.places, {k.name: k for k in self.model.nuisances}
        changed: dict[int, Effect | None] = {}
        added: dict[str, list[Effect]] = {}
        for row, (name, channel, process, word, size) in rows:
            nuisance = nuisances[one_of(name, "nuisance", nuisances)]
            where = one_of(channel, "channel", places) if channel else None
            effect = Effect(name_in(process, "process"), response_in(word, size), where)
            # A file may have given a control region another response, such as power −1 in ABCD.
            if row is None or effect.response != self._at(row)[1].response:
                check_control_effect(nuisance.constraint, effect.response)
            if row is None:
                added.setdefault(name, []).append(effect)
            else:
                changed[row] = effect
        return self._with(changed, added)

    def remove(self, row: int) -> Model:
        return self._with({row: None}, {})

    def _with(
        self, changed: Mapping[int, Effect | None], added: Mapping[str, Sequence[Effect]]
    ) -> Model:
        """The model with some rows changed or removed, and with more effects for some nuisances."""
        touched = {locate(self._starts, row)[0] for row in changed}
        effects: dict[str, list[Effect]] = {k.name: [] for k in self.model.nuisances}
        for number, (nuisance, effect) in enumerate(self._effects):
            if number not in touched:
                effects[nuisance.name].append(effect)
                continue
            old = [self._in_bin(effect, i) for i in range(effect.response.bins)]
            new = [changed.get(row, part) for row, part in enumerate(old, self._starts[number])]
            effects[nuisance.name] += _joined(effect, old, list(filter(None, new)))
        nuisances = [
            replace(k, effects=[*effects[k.name], *added.get(k.name, ())])
            for k in self.model.nuisances
        ]
        return replace(self.model, nuisances=nuisances)


def _joined(whole: Effect, old: Sequence[Effect], new: list[Effect]) -> list[Effect]:
    """The edited rows of an effect: as one effect again, if only their sizes have changed."""

    def form(effect: Effect) -> tuple[object, ...]:
        symmetric = np.isnan(sides(effect.response)[1])
        return effect.process, effect.channel, type(effect.response), symmetric

    if isinstance(whole.response, Power) or list(map(form, old)) != list(map(form, new)):
        return new
    up, down = np.array([sides(effect.response) for effect in new]).T
    response = type(whole.response)(up, None if whole.response.down is None else down)
    return [replace(whole, response=response)]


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
            put(pairs, row, (*pair, number_in(rho, "coefficient")))
        return replace(self.model, correlations=pairs)

    def remove(self, row: int) -> Model:
        return replace(self.model, correlations=less(self.model.correlations, row))
