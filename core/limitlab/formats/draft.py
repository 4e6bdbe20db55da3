"""What the importers fill in, sample by sample, before it becomes a model."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from limitlab.errors import InputError
from limitlab.formats.checks import check_effects
from limitlab.model.constraints import Constraint, Free, Uniform
from limitlab.model.model import Model
from limitlab.model.parts import Channel, Effect, Nuisance, Process, indexed
from limitlab.model.responses import Response, Shift
from limitlab.model.values import Values, any_set, count_of, value_at
from limitlab.numerics.arrays import Mask


@dataclass(eq=False, slots=True)
class Sample:
    """One process in one channel. `scale` collects the factors of fixed parameters."""

    channel: str
    process: str
    signal: bool
    rate: Values = 0.0
    scale: Values = 1.0


class Bin(NamedTuple):
    """One bin of a sample that has several."""

    sample: Sample
    number: int


Link = tuple[Sample | Bin, Response]


@dataclass
class Draft:
    """The counts by channel, the samples, and each nuisance's constraint and links by name."""

    counts: dict[str, Values] = field(default_factory=dict)
    samples: list[Sample] = field(default_factory=list)
    nuisances: dict[str, tuple[Constraint, Sequence[Link]]] = field(default_factory=dict)
    _links: int = 0

    def add(self, name: str, constraint: Constraint, links: Sequence[Link]) -> None:
        """Add a nuisance parameter."""
        if name in self.nuisances:
            raise InputError(f"the nuisance name {name!r} is used twice: rename one")
        self._links += len(links)
        check_effects(self._links)
        self.nuisances[name] = constraint, links

    def model(self) -> Model:
        """The model, signals first, without the parameters that can move no yield."""
        processes: dict[str, list[Process]] = {name: [] for name in self.counts}
        for s in sorted(self.samples, key=lambda sample: not sample.signal):
            processes[s.channel].append(Process(s.process, s.rate * s.scale, s.signal))
        filled = self._filled()
        occurrences = Counter(sample.process for sample in self.samples)
        return Model(
            [Channel(name, n, processes[name]) for name, n in self.counts.items()],
            [
                Nuisance(name, _effects(links, occurrences), constraint)
                for name, (constraint, links) in self.nuisances.items()
                if any(
                    value_at(filled[on.sample], on.number)
                    if isinstance(on, Bin)
                    else any_set(filled[on])
                    for on, _ in links
                )
            ],
        )

    def _filled(self) -> dict[Sample, bool | Mask]:
        """Whether each sample can have any events, in each bin."""
        filled: dict[Sample, bool | Mask] = {sample: sample.rate != 0 for sample in self.samples}
        for _, links in self.nuisances.values():
            for on, response in links:
                if type(response) is Shift and type(on) is Sample:
                    filled[on] |= response.moves
        return {sample: where & (sample.scale != 0) for sample, where in filled.items()}


def flat_factor(start: float, bounds: tuple[float, float] | None) -> Constraint:
    """The constraint of a factor that only the data measure. It stays at or above 0."""
    low, high = bounds or (0.0, math.inf)
    if low <= 0 and high == math.inf:
        return Free(start)
    low = max(low, 0.0)
    return Uniform(low, high, min(max(start, low), high))


def _effects(links: Sequence[Link], occurrences: Counter[str]) -> list[Effect]:
    """One effect for a process that responds alike in all its channels, else one per channel."""
    groups: dict[type, dict[str, list[Link]]] = {}
    for on, response in links:
        sample = on.sample if isinstance(on, Bin) else on
        if type(response) is Shift and any_set(sample.scale != 1):
            response = response.times(sample.scale)
        by_process = groups.setdefault(type(response), {})
        by_process.setdefault(sample.process, []).append((on, response))
    effects = []
    for by_process in groups.values():
        by_place: dict[str, list[Effect]] = {}
        for process, group in by_process.items():
            on, first = group[0]
            everywhere = len(group) == occurrences[process] and isinstance(on, Sample)
            if everywhere and first.bins == 1 and all(r is first or r == first for _, r in group):
                effects.append(Effect(process, first))
                continue
            for on, response in group:
                place = _place(on)
                by_place.setdefault(place, []).append(Effect(process, response, place))
        effects += [effect for some in by_place.values() for effect in some]
    return effects


def _place(on: Sample | Bin) -> str:
    if isinstance(on, Sample):
        return on.channel
    return indexed(on.sample.channel, on.number, count_of(on.sample.rate))
