"""Nuisance parameters held at fixed values, as in a file's [held] table."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from limitlab.errors import InputError, check_number, unknown
from limitlab.model.arrays import column_arrays, effect_arrays
from limitlab.model.constraints import Constraint, ControlRegion
from limitlab.model.interpolation import respond
from limitlab.model.model import Model
from limitlab.model.rescaling import with_rates, with_scaled_shifts
from limitlab.model.responses import Shift


class Whole(NamedTuple):
    """A model with all its nuisances, and the values of those that are switched off."""

    model: Model
    held: dict[str, float]


def peaks(model: Model, names: Collection[str]) -> dict[str, float]:
    """Where the constraints of these nuisances peak: at the mean, 1, m/τ or the start.

    >>> from limitlab import counting
    >>> peaks(counting(n=3, m=8, tau=2), ["control"])
    {'control': 4.0}
    """
    return {name: _peak(model.nuisances[k].constraint) for name, k in _places(model, names).items()}


def hold(model: Model, values: Mapping[str, float]) -> Model:
    """The model with these nuisances fixed at these values, and folded into the rates.

    The others keep their widths and mutual correlations.

    >>> from limitlab import counting
    >>> hold(counting(n=3, m=8, tau=2), {"control": 5}) == counting(n=3, b=5)
    True
    """
    if not (values := check_held(model, values)):
        return model
    held = [nuisance for nuisance in model.nuisances if nuisance.name in values]
    theta = np.array(list(values.values()))
    shifted = column_arrays(model.layout)[1]
    factors = np.ones_like(shifted)
    with np.errstate(over="ignore", invalid="ignore"):  # Process refuses a rate that overflowed.
        for kind, (parameter, column, up, down) in effect_arrays(model.layout, held).items():
            change = respond(kind, up, down, theta[parameter])
            if (infinite := np.isinf(change)).any():
                value = theta[parameter[infinite.argmax()]]
                raise InputError(f"holding a nuisance at {value:g} makes a yield infinite")
            if kind is Shift:
                np.add.at(shifted, column, change)
            else:
                np.multiply.at(factors, column, change)
        rates = shifted * factors
    kept = [nuisance for nuisance in model.nuisances if nuisance.name not in values]
    return Model(
        with_rates(model, rates),
        with_scaled_shifts(model, kept, factors),
        [(a, b, rho) for a, b, rho in model.correlations if a not in values and b not in values],
    )


def check_held(model: Model, values: Mapping[str, float]) -> dict[str, float]:
    """Return `values` as floats in the model's order, if each is one that its nuisance can take."""
    if not isinstance(values, Mapping):
        raise InputError(f"give a value for each held nuisance by name, not {values!r:.40}")
    checked = {}
    for name, k in _places(model, values).items():
        what = f"the held value of {name!r}"
        checked[name] = check_number(what, values[name])
        if checked[name] != _peak(model.nuisances[k].constraint):
            check_number(what, checked[name], model.arrays.low[k], model.arrays.high[k])
    return checked


def _places(model: Model, names: Collection[str]) -> dict[str, int]:
    """The index of each of these nuisances, in the model's order."""
    known, wanted = {k.name: i for i, k in enumerate(model.nuisances)}, set(names)
    for name in wanted - known.keys():
        raise unknown("nuisance", name, known)
    return {name: k for name, k in known.items() if name in wanted}


def _peak(constraint: Constraint) -> float:
    best = constraint.nominal
    if isinstance(constraint, ControlRegion):
        best = constraint.m / constraint.tau
    return min(max(best, constraint.low), constraint.high)
