"""What each nuisance parameter does to a limit, and what parts the methods' limits."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from limitlab.arrays import Array
from limitlab.errors import InputError, LimitLabError
from limitlab.formats.checks import unknown
from limitlab.likelihood.likelihood import likelihood_of
from limitlab.likelihood.yields import CURVES
from limitlab.methods.asymptotic import asymptotic_cls
from limitlab.methods.result import Limit
from limitlab.model.constraints import Constraint, ControlRegion
from limitlab.model.model import Effect, Model, Nuisance
from limitlab.model.responses import Power, Response, Shift


def without(model: Model, names: Collection[str]) -> Model:
    """The model with these nuisance parameters held where their constraints peak.

    That is the mean, 1, m/τ or the start. The others keep their widths and mutual correlations.

    >>> from limitlab import counting
    >>> without(counting(n=3, m=8, tau=2), ["control"]) == counting(n=3, b=4)
    True
    """
    known = {nuisance.name: k for k, nuisance in enumerate(model.nuisances)}
    for name in set(names) - known.keys():
        raise unknown("nuisance", name, known)
    if not names:
        return model
    held = {known[name]: _peak(model.nuisances[known[name]].constraint) for name in names}
    factors, shifted = np.ones(len(model.columns)), np.array([p.rate for _, p in model.columns])
    for k, j, response in model.links:
        if k in held and isinstance(response, Shift):
            shifted[j] += _curve(response, held[k])
        elif k in held:
            factors[j] *= _factor(response, held[k])
    rates = iter((shifted * factors).tolist())
    channels = [
        replace(c, processes=[replace(p, rate=next(rates)) for p in c.processes])
        for c in model.channels
    ]
    scaled: dict[str, dict[str, float]] = {}
    for (i, process), factor in zip(model.columns, factors.tolist(), strict=True):
        scaled.setdefault(process.name, {})[model.channels[i].name] = factor
    kept = [nuisance for k, nuisance in enumerate(model.nuisances) if k not in held]
    if (factors != 1).any():
        kept = [_with_scaled_shifts(nuisance, scaled) for nuisance in kept]
    pairs = [pair for pair in model.correlations if not {known[x] for x in pair[:2]} & held.keys()]
    return Model(channels, kept, pairs)


def _peak(constraint: Constraint) -> float:
    best = constraint.nominal
    if isinstance(constraint, ControlRegion):
        best = constraint.m / constraint.tau
    return min(max(best, constraint.low), constraint.high)


def _curve(response: Response, theta: float) -> float:
    if theta == 0:
        return 0.0
    value, _, _ = CURVES[type(response)]([response])(np.array([theta]))
    return float(value[0])


def _factor(response: Response, theta: float) -> float:
    try:
        if isinstance(response, Power):
            return float(max(theta, 0.0) ** response.exponent)
        return float(np.e ** _curve(response, theta))
    except (ZeroDivisionError, OverflowError):
        raise InputError(f"holding a nuisance at {theta:g} makes a yield infinite") from None


def _with_scaled_shifts(nuisance: Nuisance, scaled: Mapping[str, Mapping[str, float]]) -> Nuisance:
    """A shift is added before the factors, so it takes on those that were folded into its rate."""
    effects = []
    for effect in nuisance.effects:
        if not isinstance(shift := effect.response, Shift):
            effects.append(effect)
            continue
        factors = scaled[effect.process]
        for channel in factors if effect.channel is None else [effect.channel]:
            down = None if shift.down is None else shift.down * factors[channel]
            effects.append(
                Effect(effect.process, Shift(shift.up * factors[channel], down), channel)
            )
    return replace(nuisance, effects=effects)


def nominal_yields(model: Model) -> tuple[Array, Array]:
    """The signal at μ = 1 and the background in each channel, where the constraints peak."""
    likelihood = likelihood_of(model)
    signal, background = likelihood.yields(likelihood.mode[None])
    return signal[0], background[0]


def impacts(
    model: Model,
    cl: float = 0.95,
    *,
    method: Callable[[Model, float], Limit] = asymptotic_cls,
    skip: Collection[str] = (),
) -> Iterator[tuple[str, float]]:
    """Each nuisance's name, and the relative change in the limit when it alone is switched off.

    Each costs one limit, so those likely to matter most come first, and those named in `skip`
    are left out. The change is NaN where the model has no limit without the nuisance.

    >>> from limitlab import counting
    >>> [(k, round(x, 3)) for k, x in impacts(counting(n=9, b=9, sigma_s=0.02, sigma_b=0.3))]
    [('sigma_b', -0.118), ('sigma_s', -0.001)]
    """
    limit = method(model, cl).observed
    for k in np.argsort(-_leverage(model, limit), kind="stable"):
        if (name := model.nuisances[k].name) in skip:
            continue
        try:
            yield name, method(without(model, [name]), cl).observed / limit - 1
        except LimitLabError:
            yield name, np.nan


def _leverage(model: Model, mu: float) -> Array:
    """How far one standard deviation of each parameter moves the fitted μ, up to a factor."""
    if not model.nuisances:
        return np.zeros(0)
    likelihood = likelihood_of(model)
    columns, (signal, background) = likelihood.columns, nominal_yields(model)
    strength = np.where(columns.is_signal, mu, 1.0)
    slopes = columns.expand(likelihood.mode[None], likelihood.data.rates, strength).first[0]
    weights = signal / np.maximum(mu * signal + background, 1e-30)
    pulls = np.bincount(
        columns.parameter, slopes * weights[columns.slot_channel], len(model.nuisances)
    )
    return np.asarray(np.abs(pulls) * likelihood.scale)


class Causes(NamedTuple):
    """What can part hybrid CLs from the Bayesian limit. With none of these they are equal.

    Attributes
    ----------
    uncertain_signal
        A nuisance changes the total signal. A prior flat in the yield undoes this one.
    unequal_purity
        s/b differs between the channels with signal, at least for some values of the nuisances.
    control_channels
        Channels without signal measure a nuisance, and the hybrid statistic ignores them.
    """

    uncertain_signal: bool
    unequal_purity: bool
    control_channels: bool


def causes(model: Model) -> Causes:
    """Find them from the yields at a few generic values of the nuisances.

    >>> from limitlab import counting
    >>> causes(counting(n=3, b=2, sigma_s=0.1))
    Causes(uncertain_signal=True, unequal_purity=False, control_channels=False)
    """
    likelihood = likelihood_of(model)
    steps = np.random.default_rng(0).uniform(0.1, 0.5, (2, len(model.nuisances)))
    moved = likelihood.mode + np.concatenate([steps, -steps]) * likelihood.scale
    signal, background = likelihood.yields(moved.clip(likelihood.low, likelihood.high))

    def differ(a: Array, b: Array) -> bool:
        return not np.allclose(a, b, rtol=1e-10, atol=0)

    live = signal.any(axis=0)
    s, b, others = signal[:, live], background[:, live], background[:, ~live]
    total = s.sum(axis=1, keepdims=True)
    return Causes(
        differ(total, total[0]),
        differ(s * b.sum(axis=1, keepdims=True), b * total),
        differ(others, others[0]),
    )
