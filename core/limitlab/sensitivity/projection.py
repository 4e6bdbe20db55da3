"""Any model at another exposure, with the data that background alone would give."""

from dataclasses import replace

import numpy as np

from limitlab.errors import InputError, check_positive
from limitlab.likelihood.likelihood import likelihood_of
from limitlab.likelihood.ratio import Ratio
from limitlab.model.constraints import ControlRegion, Free, Gamma, Normal, Uniform
from limitlab.model.model import Channel, Effect, Model, Nuisance, check_model
from limitlab.model.responses import Linear, Power, Response, Shift
from limitlab.numerics.arrays import Array


def _expected_background(model: Model) -> Array:
    likelihood = likelihood_of(model)
    theta = likelihood.mode[None]
    from_data = [
        isinstance(k.constraint, Free | Uniform)
        and any(isinstance(effect.response, Power) for effect in k.effects)
        for k in model.nuisances
    ]
    if any(from_data):
        theta = np.where(from_data, Ratio(likelihood).null.theta, theta)
    return np.asarray(likelihood.yields(theta)[1][0])


def _narrowed(response: Response, factor: float) -> Response:
    """The response with its relative size, or for a shift its size in events, times `factor`."""

    def side(value: float) -> float:
        if isinstance(response, Shift):
            return value * factor
        if isinstance(response, Linear) or value >= 1:
            return 1 + (value - 1) * factor
        return 1 / (1 + (1 / value - 1) * factor)

    if isinstance(response, Power):
        return response
    return type(response)(side(response.up), None if response.down is None else side(response.down))


def _shrunk(nuisance: Nuisance, factor: float) -> Nuisance:
    match constraint := nuisance.constraint:
        case Gamma(width):
            constraint = replace(constraint, width=width * factor)
        case Normal(0, 1, None) if not any(isinstance(e.response, Power) for e in nuisance.effects):
            effects = [replace(e, response=_narrowed(e.response, factor)) for e in nuisance.effects]
            return replace(nuisance, effects=effects)
        case Normal(_, sigma, down):
            constraint = replace(
                constraint, sigma=sigma * factor, sigma_down=down and down * factor
            )
    return replace(nuisance, constraint=constraint)


def _shifts_scaled(model: Model, effect: Effect, growth: dict[str, float]) -> list[Effect]:
    """A shift is in events, so it grows with each channel that it acts in."""
    if not isinstance(effect.response, Shift):
        return [effect]
    return [
        Effect(effect.process, _narrowed(effect.response, growth[channel.name]), channel.name)
        for channel in model.channels
        if effect.channel in (None, channel.name)
        and any(process.name == effect.process for process in channel.processes)
    ]


def _scaled(model: Model, exposure: float, control_grows: bool, widths_shrink: bool) -> Model:
    growth = {
        c.name: exposure if control_grows or any(p.signal and p.rate for p in c.processes) else 1.0
        for c in model.channels
    }
    channels = [
        Channel(
            c.name,
            float(expected) * growth[c.name],
            [replace(p, rate=p.rate * growth[c.name]) for p in c.processes],
        )
        for c, expected in zip(model.channels, _expected_background(model), strict=True)
    ]
    nuisances = []
    for k in model.nuisances:
        effects = [new for effect in k.effects for new in _shifts_scaled(model, effect, growth)]
        constraint = k.constraint
        if control_grows and isinstance(constraint, ControlRegion):
            constraint = replace(
                constraint, m=constraint.m * exposure, tau=constraint.tau * exposure
            )
        grown = Nuisance(k.name, effects, constraint)
        nuisances.append(_shrunk(grown, exposure**-0.5) if widths_shrink else grown)
    return Model(channels, nuisances, model.correlations)


def at_exposure(
    model: Model, exposure: float, *, control_grows: bool = True, widths_shrink: bool = False
) -> Model:
    """The model with every yield times `exposure`, and the expected background as its data.

    That background has each constrained parameter at its measured value. Free scale factors,
    which only data can set, come from the background-only fit to the model's own counts.

    Parameters
    ----------
    control_grows
        Whether control regions gain exposure too. Channels without signal count among them.
    widths_shrink
        Whether the widths of normal and gamma constraints go as 1/√exposure.

    >>> from limitlab import counting
    >>> at_exposure(counting(n=3, s=5, m=8, tau=2), 10).channels[0].n
    40.0
    """
    model, exposure = check_model(model), check_positive("exposure", exposure)
    try:
        return _scaled(model, exposure, control_grows, widths_shrink)
    except InputError as error:
        raise InputError(f"at {exposure:g} times the exposure, {error}") from None
