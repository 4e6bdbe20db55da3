"""Any model at another exposure, with the data that background alone would give."""

from dataclasses import replace

import numpy as np

from limitlab.errors import InputError, check_positive
from limitlab.likelihood.likelihood import likelihood_of
from limitlab.likelihood.ratio import Ratio
from limitlab.model.constraints import ControlRegion, Free, Gamma, Normal, Uniform
from limitlab.model.model import Model, check_model
from limitlab.model.parts import Nuisance
from limitlab.model.rescaling import with_rates, with_scaled_shifts
from limitlab.model.responses import Linear, Power, Response, Shift
from limitlab.model.values import Values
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
    if isinstance(response, Power):
        return response
    if isinstance(response, Shift):
        return response.times(factor)

    def side(ratio: Values) -> Values:
        if isinstance(response, Linear):
            return 1 + (ratio - 1) * factor
        # A ratio below 1 is narrowed as its inverse is.
        inverse = 1 / ratio
        narrowed = 1 + (np.maximum(ratio, inverse) - 1) * factor
        return np.asarray(np.where(ratio >= 1, narrowed, 1 / narrowed))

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


def _scaled(model: Model, exposure: float, control_grows: bool, widths_shrink: bool) -> Model:
    arrays, first_bin = model.arrays, model.layout.first_bin
    has_signal = np.bincount(arrays.bin, arrays.rates * arrays.is_signal, len(arrays.counts)) > 0
    growth = np.where(has_signal | control_grows, exposure, 1.0)
    counts, factors = _expected_background(model) * growth, growth[arrays.bin]
    channels = [
        replace(channel, n=counts[first_bin[c] : first_bin[c + 1]])
        for c, channel in enumerate(with_rates(model, arrays.rates * factors))
    ]
    nuisances = []
    for k in with_scaled_shifts(model, model.nuisances, factors):
        if control_grows and isinstance(control := k.constraint, ControlRegion):
            grown = replace(control, m=control.m * exposure, tau=control.tau * exposure)
            k = replace(k, constraint=grown)
        nuisances.append(_shrunk(k, exposure**-0.5) if widths_shrink else k)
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
        Whether control regions gain exposure too. Bins without signal count among them.
    widths_shrink
        Whether the widths of normal and gamma constraints go as 1/√exposure.

    >>> from limitlab import counting
    >>> at_exposure(counting(n=3, s=5, m=8, tau=2), 10).channels[0].n
    40.0
    """
    model, exposure = check_model(model), check_positive("exposure", exposure)
    try:
        with np.errstate(over="ignore"):  # The model refuses a number that overflowed.
            return _scaled(model, exposure, control_grows, widths_shrink)
    except InputError as error:
        raise InputError(f"at {exposure:g} times the exposure, {error}") from None
