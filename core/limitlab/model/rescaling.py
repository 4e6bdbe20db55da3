"""The parts of a model with other rates. Each sequence of numbers follows `Model.columns`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from limitlab.model.model import Channel, Effect, Model, Nuisance
from limitlab.model.responses import Shift


def with_rates(model: Model, rates: Iterable[float]) -> list[Channel]:
    """The model's channels with these rates."""
    remaining = iter(rates)
    return [
        replace(c, processes=[replace(p, rate=next(remaining)) for p in c.processes])
        for c in model.channels
    ]


def with_scaled_shifts(
    model: Model, nuisances: Sequence[Nuisance], factors: Sequence[float]
) -> list[Nuisance]:
    """Some of the model's nuisances, after its rates were multiplied by `factors`.

    A shift is a number of events added to a rate, so it has to be multiplied with that rate.
    """
    if all(factor == 1 for factor in factors):
        return list(nuisances)
    by_process: dict[str, dict[str, float]] = {}
    for (i, process), factor in zip(model.columns, factors, strict=True):
        by_process.setdefault(process.name, {})[model.channels[i].name] = factor
    return [
        replace(k, effects=[new for e in k.effects for new in _scaled(e, by_process[e.process])])
        for k in nuisances
    ]


def _scaled(effect: Effect, by_channel: Mapping[str, float]) -> Iterator[Effect]:
    """An effect on every channel becomes one for each, if their factors differ."""
    if not isinstance(shift := effect.response, Shift):
        yield effect
        return
    factors: list[tuple[str | None, float]]
    if effect.channel is not None:
        factors = [(effect.channel, by_channel[effect.channel])]
    elif len(distinct := set(by_channel.values())) == 1:
        factors = [(None, distinct.pop())]
    else:
        factors = list(by_channel.items())
    for channel, factor in factors:
        down = None if shift.down is None else shift.down * factor
        yield Effect(effect.process, Shift(shift.up * factor, down), channel)
