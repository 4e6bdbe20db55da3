"""What each nuisance parameter does to a limit, and what parts the methods' limits."""

from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

import numpy as np

from limitlab.errors import LimitLabError
from limitlab.likelihood.likelihood import likelihood_of
from limitlab.methods.asymptotic import asymptotic_cls
from limitlab.methods.result import Limit
from limitlab.model.holding import hold, peaks
from limitlab.model.model import Model
from limitlab.numerics.arrays import Array

__all__ = [
    "Causes",
    "causes",
    "hold",
    "impacts",
    "nominal_yields",
    "peaks",
    "process_yields",
    "without",
]


def without(model: Model, names: Collection[str]) -> Model:
    """The model with these nuisance parameters held where their constraints peak.

    That is the mean, 1, m/τ or the start. The others keep their widths and mutual correlations.

    >>> from limitlab import counting
    >>> without(counting(n=3, m=8, tau=2), ["control"]) == counting(n=3, b=4)
    True
    """
    return hold(model, peaks(model, names))


def process_yields(model: Model) -> Array:
    """The yield of each of `model.columns` at μ = 1, where the constraints peak.

    >>> from limitlab import counting
    >>> process_yields(counting(n=3, s=2, m=8, tau=2))
    array([2., 4.])
    """
    likelihood = likelihood_of(model)
    return np.asarray(likelihood.columns.value(likelihood.mode[None], likelihood.data.rates)[0])


def nominal_yields(model: Model) -> tuple[Array, Array]:
    """The signal at μ = 1 and the background in each bin, where the constraints peak."""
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
    signal, background = nominal_yields(model)
    weights = signal / np.maximum(mu * signal + background, 1e-30)
    columns = likelihood.columns
    gradient = columns.with_gradient(likelihood.mode[None], likelihood.data.rates)[1]
    pulls = gradient(weights[model.arrays.bin] * columns.strength(np.array([mu])))[0]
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
