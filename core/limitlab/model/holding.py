"""Nuisance parameters held at fixed values, as in a file's [held] table."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from limitlab.errors import InputError, check_number, unknown
from limitlab.model.arrays import sides
from limitlab.model.constraints import Constraint, ControlRegion
from limitlab.model.interpolation import respond
from limitlab.model.model import Model
from limitlab.model.rescaling import with_rates, with_scaled_shifts
from limitlab.model.responses import Response, Shift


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
    held = {k: values[name] for name, k in _places(model, values).items()}
    factors, shifted = np.ones(len(model.columns)), np.array([p.rate for _, p in model.columns])
    with np.errstate(over="ignore", invalid="ignore"):  # Process refuses a rate that overflowed.
        for k, j, response in model.links:
            if k in held and isinstance(response, Shift):
                shifted[j] += _response(response, held[k])
            elif k in held:
                factors[j] *= _response(response, held[k])
        rates = shifted * factors
    kept = [nuisance for nuisance in model.nuisances if nuisance.name not in values]
    return Model(
        with_rates(model, rates.tolist()),
        with_scaled_shifts(model, kept, factors.tolist()),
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


def _response(response: Response, theta: float) -> float:
    up, down = np.array(sides(response))[:, None]
    if np.isinf(value := respond(type(response), up, down, np.array([theta]))[0]):
        raise InputError(f"holding a nuisance at {theta:g} makes a yield infinite")
    return float(value)
