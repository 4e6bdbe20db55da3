"""Backgrounds that are measured in a sideband, and the edits that would get one wrong."""

import math

import numpy as np

from limitlab.errors import InputError
from limitlab.formats.tables.cells import number_in, one_of
from limitlab.model.arrays import column_arrays
from limitlab.model.constraints import Constraint, ControlRegion
from limitlab.model.model import Model
from limitlab.model.parts import Effect, Nuisance
from limitlab.model.rescaling import with_rates, with_scaled_shifts
from limitlab.model.responses import Power, Response
from limitlab.numerics.arrays import Index


def measure_in_sideband(model: Model, process: str, channel: str, m: str, tau: str) -> Model:
    """The model with a background measured by a sideband, `tau` times as large, that saw `m`.

    The arguments are text as it was typed, and an empty `channel` means all that have the process.
    As in `counting`, the new nuisance is the total yield, and the rates become shares of it.

    >>> from limitlab import counting
    >>> measure_in_sideband(counting(n=3, b=5), "background", "", "14", "1,1").nuisances[0].name
    'background sideband'
    """
    process, channel = process.strip(), channel.strip()
    measured = _background_columns(model, process, channel)
    control = ControlRegion(number_in(m, "count m"), number_in(tau, "ratio tau"))
    name = f"{process} sideband" + (f" in {channel}" if channel else "")
    _check_other_nuisances(model, name, process, measured)

    rates = column_arrays(model.layout)[1]
    factors, total = np.ones_like(rates), math.fsum(rates[measured])
    rates[measured] = rates[measured] / total if total else 1 / len(measured)
    # With no rate to be a fraction of, a shift keeps its size in events (unless m is below 1).
    factors[measured] = 1 / total if total else control.tau / max(control.m, 1)
    nuisances = {k.name: k for k in with_scaled_shifts(model, model.nuisances, factors)}
    nuisances[name] = Nuisance(name, [Effect(process, Power(), channel or None)], control)
    return Model(with_rates(model, rates), list(nuisances.values()), model.correlations)


def check_control_effect(constraint: Constraint, response: Response) -> None:
    """Refuse any effect of a control region but the plain factor θ.

    Its θ is a yield, so that an effect of size 1.1 with m = 14 would be the factor 1.1¹⁴: a valid
    model, whose limit is plausible and wrong.
    """
    if isinstance(constraint, ControlRegion) and response != Power():
        raise InputError(
            "a control_region nuisance is itself a yield, so its effects must be power 1: "
            "use “Measured in a sideband” in the table of yields"
        )


def _background_columns(model: Model, process: str, channel: str) -> Index:
    layout = model.layout
    place = one_of(channel, "channel", layout.places) if channel else None
    one_of(process, "process", [name for name in layout.homes if layout.has(place, name)])
    columns = layout.columns(place, process)
    if column_arrays(layout)[2][columns].any():
        raise InputError(f"{process!r} is a signal: a sideband can measure only a background")
    return columns


def _check_other_nuisances(model: Model, name: str, process: str, measured: Index) -> None:
    """Refuse a second measurement of a yield, and the replacement of an unrelated nuisance."""
    for other in model.nuisances:
        is_control = isinstance(other.constraint, ControlRegion)
        for effect in other.effects if is_control or other.name == name else ():
            inside = np.isin(model.layout.columns(effect.channel, effect.process), measured)
            if other.name == name and not (is_control and inside.all()):
                raise InputError(f"the nuisance {name!r} does something else: rename it first")
            if other.name != name and inside.any():
                raise InputError(
                    f"the control region {other.name!r} already scales {process!r}: "
                    "change its settings in the table of nuisances, or remove it"
                )
