"""The saddlepoint's bias, measured by inverting the characteristic function at a few points."""

import math

import numpy as np

from limitlab.averaging.event import Event
from limitlab.numerics import poisson
from limitlab.numerics.arrays import Array
from limitlab.numerics.estimate import Estimate

FREQUENCIES, MAX_ENTRIES = 1024, 2_000_000
# The period, in standard deviations. What wraps around is damped by exp(−SPAN).
SPAN = 16.0


def correction(
    event: Event, means: Array, log_share: Array, log_tail: Array, size: int
) -> Estimate:
    """The true average tail over the saddlepoint's `log_tail`, which `log_share` weights."""
    samples = min(max(size // 8, 8), 128)
    order = np.argsort(means @ event.weights)
    total = np.exp(log_share - log_share.max())[order].cumsum()
    chosen = order[np.searchsorted(total, (np.arange(samples) + 0.5) / samples * total[-1])]
    frequencies = FREQUENCIES
    while True:
        ratios, doubt, atom = _ratios(event, means[chosen], log_tail[chosen], frequencies)
        frequencies *= 8
        if doubt < 2e-3 or frequencies * (samples + len(event.weights)) > MAX_ENTRIES:
            break
    noise = np.sqrt(np.mean(np.diff(ratios) ** 2) / samples)
    # CLs jumps by about one outcome, so its last crossing is known no better than that.
    return Estimate(float(ratios.mean()), math.hypot(noise, doubt, atom / 3))


def _ratios(
    event: Event, means: Array, log_tail: Array, frequencies: int
) -> tuple[Array, float, float]:
    """Each point's true tail over `log_tail`, the share in doubt, and the observed outcome's."""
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
    waves = np.exp(log_size[:, live] + 1j * phase) * (2 / period * scale[:, None])
    windows = np.exp(-8 * (y[live, None] / y[-1] * [1, 4]) ** 2)
    fine, blurred = ((waves / (tilt - 1j * y[live])).real @ windows).T * np.sign(tilt[:, 0])
    ratios = fine + other * np.exp(-log_tail * other)

    # Blurring puts only half of the observed outcome in the tail.
    counts = event.counts[: len(w)]
    atom = np.exp(np.minimum(poisson.log_pmf(counts.round(), means).sum(axis=1) - log_tail, 3))
    ratios += atom / 2 * (not (counts % 1).any())
    # Nearly equal weights bunch other outcomes at the threshold, on sides that the blur hides.
    density = np.abs(waves.real @ windows).mean(axis=0)
    bunched = max((density[0] - density[1]) * np.sqrt(32 * np.pi) / y[-1] - atom.mean(), 0)
    # At large counts, the bunches themselves may be too close together to be seen.
    spacing = (tilted @ w**2 / (tilted @ w)).mean()
    if spacing * y[-1] < 8 * np.pi:
        comb = np.exp(-2 * tilted @ np.sin(np.pi * w / spacing) ** 2).mean()
        bunched += comb * spacing * density[1]
    doubt = abs((fine - blurred).mean()) / 2 + bunched / 4
    return np.maximum(ratios, 1e-3), float(doubt), float(atom.mean())
