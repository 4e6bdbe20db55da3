"""The fitter: the nuisance parameters that maximise the likelihood at each μ."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from limitlab.errors import NoAnswerError
from limitlab.likelihood import closed_form
from limitlab.likelihood.likelihood import Data, Likelihood
from limitlab.likelihood.newton import IMPOSSIBLE, Newton
from limitlab.likelihood.newton_step import MAX_DENSE
from limitlab.likelihood.starts import Starts
from limitlab.model.responses import Power
from limitlab.numerics import poisson
from limitlab.numerics.arrays import Array, Index, Mask

# Points are fitted in batches of about this many matrix entries, which bounds the memory.
BATCH_ENTRIES = 1_000_000


class Fit(NamedTuple):
    """One row per μ. `slope` is d(deviance)/dμ.

    `signal` (at μ = 1), `background` and y = n/mean have one column per channel.
    """

    theta: Array
    deviance: Array
    slope: Array
    signal: Array
    background: Array
    y: Array

    def rows(self, index: Index | Mask | slice) -> "Fit":
        """Some of the fits."""
        return Fit(*(array[index] for array in self))


def fit(
    likelihood: Likelihood, mu: Array, data: Data | None = None, start: Array | Fit | None = None
) -> Fit:
    """Profile the likelihood at each μ. `data` and `start` have one row, or one per μ.

    The deviance is infinite where no parameters keep every expected count from going negative.
    """
    data = data or likelihood.data
    size = len(likelihood.mode)
    mode = likelihood.peak(data) + np.zeros((len(mu), 1))
    if not size or not len(mu):
        return _evaluate(likelihood, mu, data, mode)
    if _has_closed_form(likelihood):
        return _control_region_fit(likelihood, mu, data)
    if (hopeless := _negative_without_background(likelihood, mu, data)).any():
        found = fit(likelihood, np.where(hopeless, 0.0, mu), data, start)
        return found._replace(deviance=np.where(hopeless, np.inf, found.deviance))

    # A control region that saw nothing starts off zero, where its yield would have no leverage.
    if (empty := likelihood.is_poisson & (mode == 0)).any():
        mode = np.where(empty, np.minimum(likelihood.spread(data), likelihood.high), mode)
    theta, y = (start.theta, start.y) if isinstance(start, Fit) else (start, 1.0)
    theta = mode if theta is None else theta + np.zeros_like(mode)
    y = np.minimum(y, 1e6) + np.zeros((len(mu), len(likelihood.counts)))
    batch = max(BATCH_ENTRIES // (size * (min(size, MAX_DENSE) + len(likelihood.counts))), 1)
    parts = [
        _search(likelihood, mu[part], data.rows(part), mode[part], theta[part], y[part])
        for part in (slice(i, i + batch) for i in range(0, len(mu), batch))
    ]
    return parts[0] if len(parts) == 1 else Fit(*map(np.concatenate, zip(*parts, strict=True)))


def hessian(likelihood: Likelihood, mu: Array, theta: Array, data: Data | None = None) -> Array:
    """The second derivatives of −ln L, half the deviance, as (point, parameter, parameter)."""
    data, columns = data or likelihood.data, likelihood.columns
    expansion = columns.expand(theta, data.rates, np.where(columns.is_signal, mu[:, None], 1.0))
    mean = np.maximum(columns.to_channels(expansion.value), 1e-100)
    jacobian, y = columns.jacobian(expansion), data.counts / mean
    prior = likelihood.constraint_derivatives(theta, data)[1]
    if prior.ndim == 2:
        prior = prior[:, :, None] * np.eye(theta.shape[1])
    counting = (jacobian * (y / mean)[:, :, None]).transpose(0, 2, 1) @ jacobian
    return np.asarray(prior + columns.curvature(expansion, 1 - y) + counting)


@lru_cache(maxsize=4)
def _tools(likelihood: Likelihood) -> tuple[Newton, Starts]:
    return Newton(likelihood), Starts(likelihood)


def _search(
    likelihood: Likelihood, mu: Array, data: Data, mode: Array, theta: Array, y: Array
) -> Fit:
    """The lowest of the minima reached from the first start and from any other worth trying."""
    newton, starts = _tools(likelihood)

    def descend(mu: Array, data: Data, theta: Array, y: Array) -> Fit:
        theta, y, converged = newton.minimise(mu, data, theta, y)
        found = _evaluate(likelihood, mu, data, theta, y)
        found.deviance[~converged] = np.nan
        return found

    best, every = descend(mu, data, theta, y), np.arange(len(mu))
    again = starts.others(mu, data, mode, best.theta, best.y, best.deviance)
    doubtful = np.isnan(best.deviance)
    if not again and not doubtful.any():
        return best
    for rows, _ in again:
        doubtful[rows] = True
    doubtful &= (theta != mode).any(axis=1)
    rows, others = map(np.concatenate, zip(*again, (every[doubtful], mode[doubtful]), strict=True))
    if len(rows):
        found = descend(mu[rows], data.rows(rows), others, np.ones_like(y[rows]))
        tried = Fit(*map(np.concatenate, zip(best, found, strict=True)))
        owner = np.concatenate([every, rows])
        order = np.lexsort((tried.deviance, owner))
        best = tried.rows(order[np.searchsorted(owner[order], every)])
    if (failed := np.isnan(best.deviance)).any():
        raise NoAnswerError(
            f"the fit found no minimum at mu = {mu[failed][0]:g}: check that the counts suit the "
            "rates, and give a range to any free parameter that the data do not determine"
        )
    return best


def _evaluate(
    likelihood: Likelihood, mu: Array, data: Data, theta: Array, y: Array | None = None
) -> Fit:
    signal, background = likelihood.totals(theta, data)
    mean = mu[:, None] * signal + background
    terms = poisson.deviance(data.counts, mean)
    if y is None:
        y = data.counts / np.maximum(mean, 1e-150)
    else:
        # A mean held at zero misses it by a rounding error, which its multiplier y corrects for.
        at_zero = (data.counts == 0) & ((y < IMPOSSIBLE) | (mean > -1e-50))
        terms = np.where(
            at_zero,
            2 * (1 - y) * mean,
            np.where((y < IMPOSSIBLE) | (mu >= 0)[:, None], terms, np.inf),
        )
    deviance = terms.sum(axis=1) + likelihood.penalty(theta, data)
    return Fit(theta, deviance, 2 * ((1 - y) * signal).sum(axis=1), signal, background, y)


def _negative_without_background(likelihood: Likelihood, mu: Array, data: Data) -> Mask:
    if mu.min() >= 0:
        return mu < 0
    columns = likelihood.columns
    signal = columns.to_channels(data.rates * columns.is_signal)
    background = columns.to_channels(data.rates * ~columns.is_signal)
    return np.asarray((mu < 0) & ((signal > 0) & (background == 0)).any(axis=1))


@lru_cache(maxsize=4)
def _has_closed_form(likelihood: Likelihood) -> bool:
    """Whether one channel's whole background is one unbounded, counted parameter."""
    if len(likelihood.mode) != 1 or len(likelihood.counts) != 1 or not likelihood.is_poisson[0]:
        return False
    model = likelihood.model
    backgrounds = [(0, j, Power()) for j, (_, p) in enumerate(model.columns) if not p.signal]
    unbounded = likelihood.low[0] == 0 and likelihood.high[0] == np.inf
    return bool(unbounded and list(model.links) == backgrounds)


def _control_region_fit(likelihood: Likelihood, mu: Array, data: Data) -> Fit:
    signal, unit = likelihood.totals(np.ones((1, 1)), data)
    signal = signal + np.zeros((len(mu), 1))
    if unit.min() < 1e-250:
        return _evaluate(likelihood, mu, data, data.centres + np.zeros_like(signal))
    n, m, tau, s = (
        data.counts,
        data.centres * data.weights,
        data.weights / unit,
        mu[:, None] * signal,
    )
    b, mean = closed_form.b_profiled(n, m, tau, s)
    deviance = poisson.deviance(n, mean) + poisson.deviance(m, tau * b)
    # Where the mean is held at zero, the control region's term sets the slope.
    y = np.where(
        mean > 0, n / np.maximum(mean, 1e-150), (s < 0) * (1 + tau - m / np.maximum(b, 1e-150))
    )
    return Fit(b / unit, deviance[:, 0], (2 * (1 - y) * signal)[:, 0], signal, b, y)
