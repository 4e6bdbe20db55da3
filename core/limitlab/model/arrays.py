"""A model's numbers as arrays. A *column* is one process in one bin."""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from limitlab.errors import InputError
from limitlab.model.constraints import Constraint, ControlRegion, Gamma
from limitlab.model.interpolation import linear_range
from limitlab.model.responses import Linear, Power, Response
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


def sides(response: Response) -> tuple[float, float]:
    """A response's `up` and `down`, as `EffectArrays` holds them."""
    if isinstance(response, Power):
        return response.exponent, math.nan
    return response.up, math.nan if response.down is None else response.down


def effect_arrays(links: Iterable[tuple[int, int, Response]]) -> dict[type, EffectArrays]:
    """Effects given as (parameter, column, response), by their kind of response."""
    rows: dict[type, list[tuple[float, ...]]] = {}
    for k, j, response in links:
        rows.setdefault(type(response), []).append((k, j, *sides(response)))
    tables = {kind: np.array(found).T for kind, found in rows.items()}
    return {
        kind: EffectArrays(k.astype(np.intp), j.astype(np.intp), up, down)
        for kind, (k, j, up, down) in tables.items()
    }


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
        for k, up, down in zip(linear.parameter, linear.up, linear.down, strict=True):
            ends = linear_range(up, down)
            low[k], high[k] = max(low[k], ends[0]), min(high[k], ends[1])
    if (empty := low >= high).any():
        raise InputError(
            f"nuisance {list(constraints)[empty.argmax()]!r} makes a yield negative "
            "over its whole range: widen the range"
        )
    return low, high
