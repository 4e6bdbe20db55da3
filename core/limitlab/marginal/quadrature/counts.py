"""The distribution of the count N itself, averaged over both priors."""

import numpy as np

from limitlab.arrays import Array, Index
from limitlab.likelihood import poisson
from limitlab.marginal.quadrature.average import average, ladder
from limitlab.marginal.quadrature.background import Background
from limitlab.marginal.quadrature.overlap import DEPTH
from limitlab.marginal.quadrature.peaks import Factor, mean_window

# Up to here, convolving the signal's and the background's counts is the quicker way.
MAX_CONVOLVED = 600


def _given_signal(background: Background, counts: Array, x: Array | float) -> Array:
    rows = np.zeros(len(counts), dtype=np.intp)
    log = background.take(rows).log_likelihood(counts[:, None], (x + 0 * counts)[:, None])
    return log + poisson.log_peak(counts)


def probability(background: Background, signal: Factor | None, x: float, counts: Array) -> Array:
    """P(N = count) with x signal events, for one experiment."""
    if signal is None or x == 0:
        return np.exp(_given_signal(background, counts, x))
    if counts.max() <= MAX_CONVOLVED and (counts % 1 == 0).all():
        every = np.arange(counts.max() + 1)
        parts = background, Background(np.array([[x]]), signal)
        first, second = (np.exp(_given_signal(part, every, 0.0)) for part in parts)
        return np.asarray(np.convolve(first, second)[counts.astype(np.intp)])

    def logs(u: Array, rows: Index) -> list[Array]:
        each = np.repeat(counts[rows], u.shape[1])
        return [_given_signal(background, each, x * np.exp(u).ravel()).reshape(u.shape)]

    def edges(rows: Index) -> Array:
        (b_low, b_high), n = background.window(ladder(DEPTH)), counts[rows, None]
        low, high = mean_window(n, ladder(DEPTH))
        return np.log(np.maximum(np.hstack([low - b_high, high - b_low]) / x, 1e-300))

    return average(signal.take(np.zeros(len(counts), dtype=np.intp)), logs, edges, DEPTH)[0]


def likely_range(background: Background, signal: Factor | None, x: float) -> tuple[float, float]:
    """Counts between which about 99.5% of that distribution lies."""
    drop = np.array([[0.0, 4.0]])
    b = np.vstack(background.window(drop))
    s = x * (np.exp(np.vstack(signal.window(drop))) if signal else np.ones((2, 2)))
    middle = (b + s)[:, 0].mean()
    counts = np.concatenate(mean_window(np.array([middle]), 4.0))
    reach = np.sqrt(np.diff(b)[:, 0] ** 2 + np.diff(s)[:, 0] ** 2 + (counts - middle) ** 2)
    return float(max(np.floor(middle - reach[0]), 0)), float(np.ceil(middle + reach[1]))
