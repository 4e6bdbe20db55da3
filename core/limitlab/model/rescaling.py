"""The parts of a model with other rates. Each array has a number for each column."""

from collections.abc import Sequence
from dataclasses import replace

from limitlab.model.layout import Layout
from limitlab.model.model import Model
from limitlab.model.parts import Channel, Effect, Nuisance
from limitlab.model.responses import Shift
from limitlab.numerics.arrays import Array


def with_rates(model: Model, rates: Array) -> list[Channel]:
    """The model's channels with these rates."""
    columns = model.layout.columns
    return [
        replace(c, processes=[replace(p, rate=rates[columns(c.name, p.name)]) for p in c.processes])
        for c in model.channels
    ]


def with_scaled_shifts(
    model: Model, nuisances: Sequence[Nuisance], factors: Array
) -> list[Nuisance]:
    """Some of the model's nuisances, after its rates were multiplied by `factors`.

    A shift is a number of events added to a rate, so it has to be multiplied with that rate.
    """
    if (factors == 1).all():
        return list(nuisances)
    return [
        replace(k, effects=[new for e in k.effects for new in _scaled(model.layout, e, factors)])
        if any(isinstance(effect.response, Shift) for effect in k.effects)
        else k
        for k in nuisances
    ]


def _scaled(layout: Layout, effect: Effect, factors: Array) -> list[Effect]:
    """An effect on every channel becomes one for each, if their factors differ."""
    if not isinstance(shift := effect.response, Shift):
        return [effect]
    own = factors[layout.columns(effect.channel, effect.process)]
    if (own == own[0]).all():
        return [effect if own[0] == 1 else replace(effect, response=shift.times(float(own[0])))]
    if effect.channel is not None:
        return [replace(effect, response=shift.times(own))]
    each = [replace(effect, channel=channel.name) for channel in layout.channels_of(effect)]
    return [new for one in each for new in _scaled(layout, one, factors)]
