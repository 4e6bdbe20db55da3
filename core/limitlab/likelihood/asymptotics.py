"""The large-sample formulae for q̃ (Cowan, Cranmer, Gross and Vitells, arXiv:1007.1727, §3.7).

`q` is the observed statistic and `q_asimov` its value on the background-only Asimov data.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from limitlab.likelihood.path import Path, crossing, root_and_slope
from limitlab.likelihood.problem import TINY
from limitlab.likelihood.ratio import Ratio
from limitlab.numerics.arrays import Array, Index, first_row

# CLs is differentiated numerically, over this share of the distance from μ̂.
NUDGE = 1e-6


def standard_scores(q: Array, q_asimov: Array) -> tuple[Array, Array]:
    """The x with CL = 1 − Φ(x), for signal plus background and for background alone (eq. 65)."""
    root, asimov = np.sqrt(q), np.maximum(np.sqrt(q_asimov), 1e-100)
    with_signal = np.where(root <= asimov, root, (q + q_asimov) / (2 * asimov))
    return with_signal, with_signal - asimov


def log_cls(q: Array, q_asimov: Array) -> Array:
    """ln CLs. After a deficit the two tails' Gaussian factors are divided by hand."""
    x_sb, x_b = standard_scores(q, q_asimov)
    scaled = special.erfcx(x_sb / np.sqrt(2)) / special.erfcx(np.maximum(x_b, 0) / np.sqrt(2))
    direct = special.log_ndtr(-x_sb) - special.log_ndtr(-x_b)
    return np.asarray(np.where(x_b > 0, np.log(scaled) - q / 2, direct))


def expected_cls(q_asimov: Array, sigmas: ArrayLike) -> Array:
    """CLs for data that lie `sigmas` above the background-only median."""
    return np.asarray(special.ndtr(sigmas - np.sqrt(q_asimov)) / special.ndtr(sigmas))


def limits(ratio: Ratio, alpha: float, sigmas: Array | None = None) -> Array:
    """The limit for each row of data; infinity where CLs never falls to α.

    With `sigmas`, the first row's expected limits follow. Fitting them along costs little.
    """
    size, asimov = len(ratio.rows), ratio.asimov
    z = np.zeros(0) if sigmas is None else _asimov_roots(sigmas, alpha)
    # Each search has a row of the path, and an observed limit has an Asimov one too, at the end.
    path = Path((ratio, ratio.rows), (asimov, np.concatenate([first_row(z), ratio.rows])))
    floor, target = np.concatenate([ratio.physical.mu, 0 * z]), -special.ndtri(alpha)
    levels = np.concatenate([np.zeros(size), z])

    def gap(mu: Array, some: Index) -> tuple[Array, Array]:
        seen, end = some.searchsorted(size), len(some)
        both = np.concatenate([some, some[:seen] + len(floor)])
        q, q_slope = path(np.concatenate([mu, mu[:seen]]), both)
        value, slope = root_and_slope(q[:end], q_slope[:end])
        value -= levels[some]
        if not seen:
            return value, slope
        nudge = (mu[:seen] - floor[some[:seen]]) * np.array([[0.0], [NUDGE]])
        near = (np.abs(q[part] + nudge * q_slope[part]) for part in (slice(seen), slice(end, None)))
        # As a normal score, CLs is nearly linear in μ.
        here, beyond = -special.ndtri_exp(np.minimum(log_cls(*near), -TINY))
        value[:seen], slope[:seen] = here - target, (beyond - here) / (nudge[1] + TINY)
        return value, slope

    # The guess is the median's distance from μ̂, or after a deficit the μ with q̃ = −2 ln α.
    slope = np.maximum(ratio.physical.slope, 0)
    reach = 1 / (1 / (-special.ndtri(alpha / 2) * ratio.resolution) + slope / (-4 * np.log(alpha)))
    guess = floor + np.concatenate([reach, z * ratio.resolution[0]])
    return path.solve(gap, guess, floor, ratio.large[np.concatenate([ratio.rows, first_row(z)])])


def expected_limits(asimov: Ratio, rows: Index, sigmas: Array, alpha: float) -> Array:
    """The limit at each of `sigmas` for its row of background-only Asimov data, or infinity."""
    return crossing(asimov, rows, _asimov_roots(sigmas, alpha))


def _asimov_roots(sigmas: Array, alpha: float) -> Array:
    """The √q̃ on Asimov data at which `expected_cls` is α."""
    return np.asarray(sigmas - special.ndtri(alpha * special.ndtr(sigmas)))
