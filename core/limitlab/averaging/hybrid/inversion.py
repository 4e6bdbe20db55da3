"""The saddlepoint's bias, measured by inverting the characteristic function at a few points.

For T = Σ weight × count, and any u > 0,

    P(T ≤ t) = (1/π) ∫₀^∞ Re[ E[exp((u − iy)·(t − T))] / (u − iy) ] dy.

With u at the saddlepoint the integrand hardly oscillates, and the midpoint rule converges quickly.
T takes discrete values, so the integrand never dies out. A normal window ends it, which blurs
the threshold; a second, wider blur shows how much that matters.
"""

import math

import numpy as np

from limitlab.averaging.hybrid.saddlepoint import saddlepoint
from limitlab.averaging.hybrid.statistic import Tail
from limitlab.numerics import poisson
from limitlab.numerics.arrays import Array
from limitlab.numerics.estimate import Estimate

# The inversion is done at one point in POINTS_PER_SAMPLE of a replicate, within these bounds.
POINTS_PER_SAMPLE, MIN_SAMPLES, MAX_SAMPLES = 8, 8, 128
# The frequencies grow eightfold from the first number until the blur leaves less than MAX_DOUBT
# of the tail in doubt, or their arrays would hold more than MAX_ENTRIES numbers.
FREQUENCIES, MAX_DOUBT, MAX_ENTRIES = 1024, 2e-3, 2_000_000
# The midpoint rule makes T periodic. This is the period in standard deviations, and what wraps
# around is damped by exp(−SPAN).
SPAN = 16.0
# The window falls to exp(−WINDOW_DEPTH) at the last frequency. WIDER scales the second blur.
WINDOW_DEPTH, WIDER = 8.0, 4.0
# Frequencies at which the integrand is below exp(−DEAD) at every point are skipped.
DEAD = 20.0
# Where the saddlepoint is far off, these keep the ratios positive and finite.
LEAST_RATIO, MAX_LOG_RATIO, MAX_LOG_OUTCOME = 1e-3, 300.0, 3.0


def correction(tail: Tail, means: Array, log_share: Array, log_tail: Array, size: int) -> Estimate:
    """The true average tail over the saddlepoint's `log_tail`, which `log_share` weights."""
    # Systematic resampling, in the order of the expected sum, on which the bias mostly depends.
    samples = min(max(size // POINTS_PER_SAMPLE, MIN_SAMPLES), MAX_SAMPLES)
    order = np.argsort(means @ tail.weights)
    total = np.exp(log_share - log_share.max())[order].cumsum()
    chosen = order[np.searchsorted(total, (np.arange(samples) + 0.5) / samples * total[-1])]
    frequencies = FREQUENCIES
    while True:
        ratios, doubt, outcome = _ratios(tail, means[chosen], log_tail[chosen], frequencies)
        frequencies *= 8
        if doubt < MAX_DOUBT or frequencies * (samples + len(tail.weights)) > MAX_ENTRIES:
            break
    noise = np.sqrt(np.mean(np.diff(ratios) ** 2) / samples)
    # CLs jumps by about one outcome, which must lie within three times the error.
    return Estimate(float(ratios.mean()), math.hypot(noise, doubt, outcome / 3))


def _ratios(
    tail: Tail, means: Array, log_tail: Array, frequencies: int
) -> tuple[Array, float, float]:
    """Each point's true tail over `log_tail`, the share in doubt, and the observed outcome's."""
    w, t = tail.weights, tail.threshold
    u, tilted = saddlepoint(w, t, means)
    period = SPAN * (np.sqrt(tilted @ w**2).max() + w.max() / 2)
    u = np.copysign(np.maximum(np.abs(u), SPAN / period), u)[:, None]
    tilted = means * np.exp(-u * w)
    log_scale = (means * np.expm1(-u * w)).sum(axis=1) + u[:, 0] * t
    # The integral is the tail on the side that u leans to, which may be the other one.
    other = (u[:, 0] > 0) == tail.upper
    scale = np.where(other, -1, 1) * np.exp(np.minimum(log_scale - log_tail, MAX_LOG_RATIO))

    y = (np.arange(frequencies) + 0.5) * (2 * np.pi / period)
    half = np.outer(w, y / 2)
    log_size = -2 * tilted @ np.sin(half) ** 2
    live = log_size.max(axis=0) > -DEAD
    phase = tilted @ np.sin(2 * half[:, live]) - t * y[live]
    waves = np.exp(log_size[:, live] + 1j * phase) * (2 / period * scale[:, None])
    blur = math.sqrt(2 * WINDOW_DEPTH) / y[-1]
    windows = np.exp(-((y[live, None] * blur * [1, WIDER]) ** 2) / 2)
    fine, blurred = ((waves / (u - 1j * y[live])).real @ windows).T * np.sign(u[:, 0])
    ratios = fine + other * np.exp(-log_tail * other)

    # Blurring puts only half of the observed outcome in the tail.
    counts = tail.counts[: len(w)]
    log_outcome = poisson.log_pmf(counts.round(), means).sum(axis=1) - log_tail
    outcome = np.exp(np.minimum(log_outcome, MAX_LOG_OUTCOME))
    ratios += outcome / 2 * (not (counts % 1).any())
    # Nearly equal weights bunch other outcomes at the threshold, on sides that the blur hides.
    density = np.abs(waves.real @ windows).mean(axis=0)
    bunched = max((density[0] - density[1]) * math.sqrt(2 * np.pi) * blur - outcome.mean(), 0)
    # At large counts, the bunches themselves may be less than 2π blurs apart, and so unseen.
    spacing = (tilted @ w**2 / (tilted @ w)).mean()
    if spacing < 2 * np.pi * blur:
        comb = np.exp(-2 * tilted @ np.sin(np.pi * w / spacing) ** 2).mean()
        bunched += comb * spacing * density[1]
    # Up to half of a bunch is on the wrong side, and the error is taken as half of each bound.
    doubt = (abs((fine - blurred).mean()) + bunched / 2) / 2
    return np.maximum(ratios, LEAST_RATIO), float(doubt), float(outcome.mean())
