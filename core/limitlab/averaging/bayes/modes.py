"""The modes of prior × likelihood among the scores, at fixed values of μ.

The fitter's best θ will not do as a centre for importance sampling: the density of the scores has
its maximum elsewhere, and never at the end of a range.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from limitlab.averaging.space import Space
from limitlab.model.arrays import ModelArrays
from limitlab.model.responses import Power, Shift
from limitlab.numerics.arrays import Array, Index

# ln of the integrand, from one μ and one row of scores for each point.
LogIntegrand = Callable[[Array, Array], Array]

# A same-sided parameter can give two modes once its effect is half a standard error of the counts.
VISIBLE = 0.5
# The search grows as 2 to the number of such parameters, and is made for no more than this.
MAX_SAME_SIDED = 2
# They are started this far out, with every combination of signs. They then move by at
# most CREEP, plus a third of their distance from zero, so that no step leaps to the other side.
RESTART_SCORE, CREEP = 1.5, 0.1
# Two modes are one if they are nearer than SAME_MODE, unless the integrand falls by DIP between.
SAME_MODE, DIP = 0.5, 0.1
# A mode is dropped if its logarithm is this far below the highest.
NEGLIGIBLE = 12.0
# The search ends when a step gains less than this in ln(integrand): a centre need not be exact.
ENOUGH_GAIN, MAX_STEPS = 2e-3, 60
# The lengths tried for each step, as multiples of Gauss and Newton's.
STEP_LENGTHS = np.array([1, 2, 1 / 2, 1 / 8, 1 / 64, 1 / 1024])
# No step goes further than this beyond the largest score, so that no yield overflows.
TRUST_RADIUS = 3.0
# Where the data are this many times as precise as a prior, steps are bent along the valley.
NARROW_VALLEY = 10.0


@dataclass(frozen=True, eq=False)
class Modes:
    """The modes at `mu`: their `scores`, one row each from the highest down, and ln integrand."""

    mu: float
    scores: Array
    logs: Array


def same_sided(arrays: ModelArrays) -> Index:
    """The parameters that move a yield one way on both sides, by enough for the data to see."""
    sizes = np.zeros(len(arrays.constraints))
    for kind, (k, column, up, down) in arrays.effects.items():
        if kind is Power:
            continue
        if kind is not Shift:
            up, down = (up - 1) * arrays.rates[column], (down - 1) * arrays.rates[column]
        squares = np.maximum(up**2, down**2) / (arrays.counts[arrays.bin[column]] + 1)
        sizes += np.bincount(k, np.where(up * down > 0, squares, 0.0), len(sizes))
    return np.flatnonzero(sizes > VISIBLE**2)


def find_modes(space: Space, log_integrand: LogIntegrand, mu: Array, starts: Array) -> list[Modes]:
    """The modes at each μ, from its `starts`, which are by μ, start and parameter."""
    turning = same_sided(space.likelihood.model.arrays)
    if 0 < len(turning) <= MAX_SAME_SIDED:
        signs = np.array(list(itertools.product((-1, 1), repeat=len(turning))))
        restarts = starts[:, :1].repeat(len(signs), axis=1)
        restarts[:, :, turning] = signs * np.maximum(np.abs(restarts[:, :, turning]), RESTART_SCORE)
        starts = np.concatenate([starts, restarts], axis=1)
    each_mu = mu.repeat(starts.shape[1])
    scores, logs = _maximise(
        space, log_integrand, each_mu, starts.reshape(len(each_mu), -1), turning
    )

    def distinct(at: float, scores: Array, logs: Array) -> Modes:
        kept = [int(logs.argmax())]
        for i in np.argsort(-logs)[1 : (logs > logs.max() - NEGLIGIBLE).sum()].tolist():
            apart = np.linalg.norm(scores[kept] - scores[i], axis=1) > SAME_MODE
            if len(turning):
                between = log_integrand(np.array([at]), (scores[kept] + scores[i]) / 2)
                apart |= between < logs[i] - DIP
            if apart.all():
                kept.append(i)
        return Modes(at, scores[kept], logs[kept])

    return list(map(distinct, mu.tolist(), scores.reshape(starts.shape), logs.reshape(len(mu), -1)))


def _maximise(
    space: Space, log_integrand: LogIntegrand, mu: Array, starts: Array, turning: Index
) -> tuple[Array, Array]:
    """The Gauss–Newton method with a line search, for all starts at once."""
    counts, scores, logs = space.counts, starts.copy(), log_integrand(mu, starts)
    active = np.arange(len(mu) if space.dimensions else 0)
    for _ in range(MAX_STEPS):
        if not len(active):
            break
        now, each_mu = scores[active], mu[active].repeat(len(STEP_LENGTHS))
        means, slopes = space.slopes(now, mu[active])
        gradient = space.priors.pull(now) + np.vecmat(means - counts, slopes)
        # Each bin weighs as the logarithmic mean of its count and its expectation, which takes a
        # power law to its count in one step. Half an event keeps the logarithm finite.
        gap = np.log((counts + 0.5) / (means + 0.5))
        root = np.sqrt((means + 0.5 * (counts > 0)) * special.exprel(gap))
        rows = slopes * root[:, :, None]
        step = -_solve(rows, gradient[:, None])[:, 0]
        radius = TRUST_RADIUS + np.abs(now).max(axis=1, keepdims=True) + np.zeros_like(now)
        radius[:, turning] = CREEP + np.abs(now[:, turning]) / 3
        step /= np.maximum((np.abs(step) / radius).max(axis=1, keepdims=True), 1)
        trials = now[:, None] + STEP_LENGTHS[:, None] * step[:, None]
        if np.abs(rows).max() > NARROW_VALLEY:
            # The second-order correction: undo what the means did beyond their linear change.
            reached = space.sample(trials.reshape(-1, now.shape[1])).means(each_mu[:, None])
            change = np.log(reached.reshape(len(now), -1, len(counts)) / means[:, None])
            bend = change - (trials - now[:, None]) @ slopes.mT
            trials -= np.clip(_solve(rows, (bend * root[:, None]) @ rows), -1, 1)
        tried = log_integrand(each_mu, trials.reshape(-1, now.shape[1])).reshape(len(now), -1)
        gain = tried.max(axis=1) - logs[active]
        scores[active[gain > 0]] = trials[np.arange(len(now)), tried.argmax(axis=1)][gain > 0]
        logs[active] += np.maximum(gain, 0)
        active = active[gain > ENOUGH_GAIN]
    return scores, logs


def _solve(rows: Array, gradients: Array) -> Array:
    """(1 + rowsᵀ·rows)⁻¹ · each gradient of each point.

    With fewer bins than parameters, Woodbury's identity leaves only a matrix over the bins.
    """
    bins, size = rows.shape[1:]
    # The 1 is raised to the rounding error of the rows, so that the matrix stays regular.
    ridge = 1 + 1e-14 * np.einsum("pck,pck->p", rows, rows)[:, None, None]
    # The identity loses digits at high counts, so small matrices are solved as they are.
    if size <= bins or size < 20:
        return np.linalg.solve(ridge * np.eye(size) + rows.mT @ rows, gradients.mT).mT
    inner = np.linalg.solve(ridge * np.eye(bins) + rows @ rows.mT, rows @ gradients.mT)
    return np.asarray((gradients - inner.mT @ rows) / ridge)
