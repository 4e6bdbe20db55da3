"""The large-sample formulae for q̃ (Cowan, Cranmer, Gross and Vitells, arXiv:1007.1727, §3.7).

`q` is the observed statistic and `q_asimov` its value on the background-only Asimov data.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from limitlab.likelihood.ratio import Path, Ratio, crossing
from limitlab.numerics.arrays import Array, Index
from limitlab.numerics.roots import solve_increasing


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


def observed_limits(ratio: Ratio, alpha: float) -> Array:
    """The limit for each row of data; infinity where CLs never falls to α."""
    path = Path(ratio.rows, ratio, ratio.asimov)
    floor, target = ratio.physical[0], -special.ndtri(alpha)

    def gap(mu: Array, rows: Index) -> tuple[Array, Array]:
        (q, q_slope), (q_asimov, asimov_slope) = path(mu, rows)
        nudge = 1e-6 * (mu - floor[rows]) * np.array([[0.0], [1.0]])
        log = log_cls(np.abs(q + nudge * q_slope), np.abs(q_asimov + nudge * asimov_slope))
        # As a normal score, CLs is nearly linear in μ.
        here, beyond = -special.ndtri_exp(np.minimum(log, -1e-300))
        return here - target, (beyond - here) / np.maximum(nudge[1], 1e-300)

    signal = ratio.physical[1].signal.sum(axis=1)
    slope = np.where(floor > 0, 0.0, np.maximum(ratio.null.slope, 0)) + 1e-30 * signal
    guess = 1 / (1 / ((target + 0.4) * ratio.resolution) + slope / (-4 * np.log(alpha)))
    return solve_increasing(gap, floor + guess, floor, tolerance=2e-5, far=ratio.far, within=1e-3)


def expected_limits(asimov: Ratio, rows: Index, sigmas: Array, alpha: float) -> Array:
    """The limit at each of `sigmas` for its row of background-only Asimov data, or infinity."""
    return crossing(asimov, rows, sigmas - special.ndtri(alpha * special.ndtr(sigmas)))
