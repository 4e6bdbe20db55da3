"""A model's numbers as arrays. A *column* is one process in one bin."""

import math
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from limitlab.errors import InputError
from limitlab.model.constraints import Constraint, ControlRegion, Gamma
from limitlab.model.interpolation import linear_range
from limitlab.model.layout import Layout
from limitlab.model.parts import Nuisance
from limitlab.model.responses import Linear, Power, Response, Shift
from limitlab.model.values import Values
from limitlab.numerics.arrays import Array, Index, Mask


class EffectArrays(NamedTuple):
    """The effects of one kind of response, with one entry for each column that they act on.

    `down` is NaN for a symmetric response. For a `Power`, `up` is the exponent.
    """

    parameter: Index
    column: Index
    up: Array
    down: Array


class ModelArrays(NamedTuple):
    """`counts` is by bin; `rates`, `is_signal` and `bin` are by column; the rest is by parameter.

    Columns are in the order of their bins. `effects` holds only the kinds of response in use.
    """

    counts: Array
    rates: Array
    is_signal: Mask
    bin: Index
    effects: dict[type, EffectArrays]
    constraints: tuple[Constraint, ...]
    low: Array
    high: Array


def model_arrays(layout: Layout, nuisances: Sequence[Nuisance]) -> ModelArrays:
    """The arrays of a model with these channels and nuisances."""
    effects = effect_arrays(layout, nuisances)
    constraints = {nuisance.name: nuisance.constraint for nuisance in nuisances}
    return ModelArrays(
        *column_arrays(layout),
        effects,
        tuple(constraints.values()),
        *parameter_ranges(constraints, effects),
    )


def column_arrays(layout: Layout) -> tuple[Array, Array, Mask, Index]:
    """The count in each bin, and each column's rate, whether it is signal, and its bin."""
    counts, columns = np.empty(layout.first_bin[-1]), layout.first_column[-1]
    rates, is_signal, bins = np.empty(columns), np.empty(columns, bool), np.empty(columns, np.intp)
    for c, channel in enumerate(layout.channels):
        first_bin, end_bin = layout.first_bin[c : c + 2]
        first, end = layout.first_column[c : c + 2]
        counts[first_bin:end_bin], own_bins = channel.n, np.arange(first_bin, end_bin)
        for position, process in enumerate(channel.processes):
            where = slice(first + position, end, len(channel.processes))
            rates[where], is_signal[where], bins[where] = process.rate, process.signal, own_bins
    return counts, rates, is_signal, bins


def sides(response: Response) -> tuple[Values, Values]:
    """A response's `up` and `down`, as `EffectArrays` holds them."""
    if isinstance(response, Power):
        return response.exponent, math.nan
    return response.up, math.nan if response.down is None else response.down


def effect_arrays(layout: Layout, nuisances: Sequence[Nuisance]) -> dict[type, EffectArrays]:
    """The effects of these nuisances, by their kind of response."""
    rows: dict[type, list[tuple[int, Index, Values, Values]]] = {}
    for k, nuisance in enumerate(nuisances):
        for effect in nuisance.effects:
            columns = layout.columns(effect.channel, effect.process)
            rows.setdefault(type(effect.response), []).append((k, columns, *sides(effect.response)))
    effects = {}
    for kind, found in rows.items():
        parameters, places, ups, downs = zip(*found, strict=True)
        sizes = [len(columns) for columns in places]
        effects[kind] = EffectArrays(
            np.array(parameters, np.intp).repeat(sizes),
            np.concatenate(places),
            _spread(ups, sizes),
            _spread(downs, sizes),
        )
    # A histogram of shifts often leaves most of its bins alone.
    if (shifts := effects.get(Shift)) and not shifts.up.all():
        moves = (shifts.up != 0) | (np.abs(shifts.down) > 0)
        effects[Shift] = EffectArrays._make(field[moves] for field in shifts)
        if not moves.any():
            del effects[Shift]
    return effects


def _spread(values: Sequence[Values], sizes: Sequence[int]) -> Array:
    """The values end to end, with each single number repeated to its size."""
    spread = np.array([x if type(x) is float else 0.0 for x in values]).repeat(sizes)
    for x, end in zip(values, accumulate(sizes), strict=True):
        if isinstance(x, np.ndarray):
            spread[end - len(x) : end] = x
    return spread


def parameter_ranges(
    constraints: Mapping[str, Constraint], effects: Mapping[type, EffectArrays]
) -> tuple[Array, Array]:
    """Each parameter's own range, cut to where none of its factors is negative."""
    low = np.array([c.low for c in constraints.values()], dtype=float)
    high = np.array([c.high for c in constraints.values()], dtype=float)
    positive = np.array([isinstance(c, Gamma | ControlRegion) for c in constraints.values()], bool)
    if powers := effects.get(Power):
        positive[powers.parameter] = True
    low[positive] = np.maximum(low[positive], 0)
    if linear := effects.get(Linear):
        # An effect on many bins repeats its size, and each size need be tried only once.
        rows = np.column_stack([linear.parameter, linear.up, linear.down])
        new = np.append(True, (np.diff(rows.view(np.int64), axis=0) != 0).any(axis=1))
        for k, up, down in zip(linear.parameter[new], *rows[new, 1:].T, strict=True):
            ends = linear_range(up, down)
            low[k], high[k] = max(low[k], ends[0]), min(high[k], ends[1])
    if (empty := low >= high).any():
        raise InputError(
            f"nuisance {list(constraints)[empty.argmax()]!r} makes a yield negative "
            "over its whole range: widen the range"
        )
    return low, high
