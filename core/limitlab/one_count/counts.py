"""The distribution of the count N itself, averaged over both priors."""

import numpy as np

from limitlab.numerics import poisson
from limitlab.numerics.arrays import Array, first_row
from limitlab.one_count.background import Background, quantile_level
from limitlab.one_count.peaks import DEPTH, mean_window
from limitlab.one_count.priors import Factor
from limitlab.one_count.tail import Tail

# Up to here, convolving the signal's and the background's counts is the quicker way.
MAX_CONVOLVED = 600
# Up to here, summing the counts' probabilities is quicker than a search for each quantile.
MAX_SUMMED = 200
# A normal density has dropped by this at 2.8σ, which leaves 0.5% outside.
LIKELY_DROP = 4.0


def _given_signal(background: Background, counts: Array, x: Array | float) -> Array:
    """ln P(N = count) with exactly x signal events."""
    rows = first_row(counts)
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

    rows, first = np.arange(len(counts)), first_row(counts)
    tail = Tail(background.take(first), counts, DEPTH)
    return tail.density(np.full(len(counts), x), rows, signal.take(first))


def quantiles(background: Background, sigmas: Array) -> Array:
    """`Background.count_quantile` for one experiment, by a plain sum where the counts are low."""
    if (most := likely_range(background, None, 0.0)[1]) <= MAX_SUMMED:
        total = np.exp(_given_signal(background, np.arange(most + 1), 0.0)).cumsum()
        if (found := total.searchsorted(quantile_level(sigmas))).max() <= most:
            return np.asarray(found, dtype=float)
    return background.take(first_row(sigmas)).count_quantile(sigmas)


def likely_range(background: Background, signal: Factor | None, x: float) -> tuple[float, float]:
    """Counts between which about 99.5% of that distribution lies."""
    drop = np.array([[0.0, LIKELY_DROP]])
    b = np.vstack(background.window(drop))
    s = x * (np.exp(np.vstack(signal.window(drop))) if signal else np.ones((2, 2)))
    middle = (b + s)[:, 0].mean()
    counts = np.concatenate(mean_window(np.array([middle]), LIKELY_DROP))
    reach = np.sqrt(np.diff(b)[:, 0] ** 2 + np.diff(s)[:, 0] ** 2 + (counts - middle) ** 2)
    return float(max(np.floor(middle - reach[0]), 0)), float(np.ceil(middle + reach[1]))
