"""The saddlepoint's bias, measured by inverting the characteristic function at a few points."""

import numpy as np

from limitlab.arrays import Array
from limitlab.likelihood import poisson
from limitlab.marginal.interface import Estimate
from limitlab.marginal.sobol.event import Event

SAMPLES = 16
# The period, in standard deviations. What wraps around is damped by exp(−SPAN).
SPAN = 16.0


def correction(
    event: Event, means: Array, log_share: Array, log_tail: Array, frequencies: int
) -> Estimate:
    """The true average tail over the saddlepoint's `log_tail`, which `log_share` weights."""
    order = np.argsort(means @ event.weights)
    total = np.exp(log_share - log_share.max())[order].cumsum()
    chosen = order[np.searchsorted(total, (np.arange(SAMPLES) + 0.5) / SAMPLES * total[-1])]
    ratios, doubt = _ratios(event, means[chosen], log_tail[chosen], frequencies)
    noise = np.sqrt(np.mean(np.diff(ratios) ** 2) / SAMPLES)
    return Estimate(float(ratios.mean()), float(np.hypot(noise, doubt)))


def _ratios(event: Event, means: Array, log_tail: Array, frequencies: int) -> tuple[Array, float]:
    """Each point's true tail over `log_tail`, and the share that the resolution leaves in doubt."""
    w, t = event.weights, event.threshold
    tilt, tilted = event.saddle(means)
    period = SPAN * (np.sqrt(tilted @ w**2).max() + w.max() / 2)
    tilt = np.copysign(np.maximum(np.abs(tilt), SPAN / period), tilt)[:, None]
    tilted = means * np.exp(-tilt * w)
    log_scale = (means * np.expm1(-tilt * w)).sum(axis=1) + tilt[:, 0] * t
    # The integral is the tail on the side that the tilt leans to, which may be the other one.
    other = (tilt[:, 0] > 0) == event.upper
    scale = np.where(other, -1, 1) * np.exp(np.minimum(log_scale - log_tail, 300))

    y = (np.arange(frequencies) + 0.5) * (2 * np.pi / period)
    half = np.outer(w, y / 2)
    log_size = -2 * tilted @ np.sin(half) ** 2
    live = log_size.max(axis=0) > -20
    phase = tilted @ np.sin(2 * half[:, live]) - t * y[live]
    terms = np.exp(log_size[:, live] + 1j * phase) / (tilt - 1j * y[live])
    windows = np.exp(-8 * (y[live, None] / y[-1] * [1, 4]) ** 2)
    fine, blurred = terms.real.dot(windows).T * (2 / period) * np.sign(tilt[:, 0]) * scale
    ratios = fine + other * np.exp(-log_tail * other)

    # Blurring puts only half of the observed outcome in the tail.
    counts = event.counts[: len(w)]
    atom = np.exp(poisson.log_pmf(counts.round(), means).sum(axis=1) - log_tail)
    ratios += atom / 2 * (not (counts % 1).any())
    # Nearly equal weights make a comb of outcomes, which large counts leave too fine to resolve.
    spacing = (tilted @ w**2 / (tilted @ w)).mean()
    comb = np.exp(-2 * tilted @ np.sin(np.pi * w / spacing) ** 2) * (
        np.abs(tilt[:, 0]) + 1 / period
    )
    unresolved = comb.mean() * spacing / 4 * (spacing * y[-1] < 8 * np.pi)
    return np.maximum(ratios, 1e-3), float(
        abs((fine - blurred).mean()) / 2 + atom.mean() / 3 + unresolved
    )
