"""What the importers fill in, column by column, before it becomes a model."""

import math
from collections import Counter
from dataclasses import dataclass, field

from limitlab.errors import InputError
from limitlab.model.constraints import Constraint, Free, Uniform
from limitlab.model.model import Channel, Effect, Model, Nuisance, Process
from limitlab.model.responses import Response, Shift


@dataclass(eq=False, slots=True)
class Column:
    """One process in one channel. `scale` collects the factors of fixed parameters."""

    channel: str
    process: str
    signal: bool
    rate: float = 0.0
    scale: float = 1.0


Link = tuple[Column, Response]


@dataclass
class Draft:
    """The counts by channel, the columns, and each nuisance's constraint and links by name."""

    counts: dict[str, float] = field(default_factory=dict)
    columns: list[Column] = field(default_factory=list)
    nuisances: dict[str, tuple[Constraint, list[Link]]] = field(default_factory=dict)

    def add(self, name: str, constraint: Constraint, links: list[Link]) -> None:
        """Add a nuisance parameter."""
        if name in self.nuisances:
            raise InputError(f"the nuisance name {name!r} is used twice: rename one")
        self.nuisances[name] = constraint, links

    def model(self) -> Model:
        """The model, signals first, without the parameters that can move no yield."""
        processes: dict[str, list[Process]] = {name: [] for name in self.counts}
        for c in sorted(self.columns, key=lambda column: not column.signal):
            processes[c.channel].append(Process(c.process, c.rate * c.scale, c.signal))
        shifted = {
            column
            for _, links in self.nuisances.values()
            for column, response in links
            if type(response) is Shift
        }
        occurrences = Counter(column.process for column in self.columns)
        return Model(
            [Channel(name, n, processes[name]) for name, n in self.counts.items()],
            [
                Nuisance(name, _effects(links, occurrences), constraint)
                for name, (constraint, links) in self.nuisances.items()
                if any(c.scale and (c.rate or c in shifted) for c, _ in links)
            ],
        )


def flat_factor(start: float, bounds: tuple[float, float] | None) -> Constraint:
    """The constraint of a factor that only the data measure. It stays at or above 0."""
    low, high = bounds or (0.0, math.inf)
    if low <= 0 and high == math.inf:
        return Free(start)
    low = max(low, 0.0)
    return Uniform(low, high, min(max(start, low), high))


def _effects(links: list[Link], occurrences: Counter[str]) -> list[Effect]:
    """One effect for a process that responds alike in all its channels, else one per channel."""
    groups: dict[type, dict[str, list[Link]]] = {}
    for column, response in links:
        if type(response) is Shift and column.scale != 1:
            down = None if response.down is None else response.down * column.scale
            response = Shift(response.up * column.scale, down)
        by_process = groups.setdefault(type(response), {})
        by_process.setdefault(column.process, []).append((column, response))
    effects = []
    for by_process in groups.values():
        by_channel: dict[str, list[Effect]] = {}
        for process, group in by_process.items():
            first = group[0][1]
            if len(group) == occurrences[process] and all(
                r is first or r == first for _, r in group
            ):
                effects.append(Effect(process, first))
                continue
            for c, response in group:
                by_channel.setdefault(c.channel, []).append(Effect(process, response, c.channel))
        effects += [effect for some in by_channel.values() for effect in some]
    return effects
