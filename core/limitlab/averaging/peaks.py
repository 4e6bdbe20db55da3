"""Where prior × likelihood peaks among the scores, at each μ.

The fitter's best θ will not do here: the density of the scores peaks elsewhere, and never at the
end of a range.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from limitlab.averaging.space import Space
from limitlab.model.responses import Power, Shift
from limitlab.numerics.arrays import Array

# ln of the integrand, from one μ and one row of scores for each point.
Heights = Callable[[Array, Array], Array]
MAX_TURNING, MAX_MODES = 4, 4
_FRACTIONS = np.array([1, 2, 1 / 2, 1 / 8, 1 / 64, 1 / 1024])


@dataclass(frozen=True, eq=False)
class Peak:
    """The `modes` at `mu`, one row each from the highest down, and ln of the integrand there."""

    mu: float
    modes: Array
    heights: Array


class Climber:
    """Finds peaks. A parameter that moves a yield the same way on both sides may give two."""

    def __init__(self, space: Space, heights: Heights) -> None:
        self.space, self.heights = space, heights
        self.turning = _turning(space)

    def peaks(self, mu: Array, scores: Array) -> list[Peak]:
        """The peak at each μ, climbing from that row of `scores`."""
        scores, heights = self._climb(mu, scores)
        modes, tops = scores[:, None], heights[:, None]
        for k in self.turning:
            starts = np.repeat(scores, 2, axis=0)
            starts[:, k] = np.outer(np.maximum(np.abs(scores[:, k]), 1.5), [-1, 1]).ravel()
            found, heights = self._climb(mu.repeat(2), starts)
            modes = np.concatenate([modes, found.reshape(len(mu), 2, -1)], axis=1)
            tops = np.concatenate([tops, heights.reshape(-1, 2)], axis=1)
            scores = modes[np.arange(len(mu)), tops.argmax(axis=1)]
        return list(map(_distinct, mu.tolist(), modes, tops))

    def _climb(self, mu: Array, scores: Array) -> tuple[Array, Array]:
        """Gauss–Newton steps, each of the best among a few lengths."""
        space, counts = self.space, self.space.counts
        scores, height = scores.copy(), self.heights(mu, scores)
        active = np.arange(len(mu) if space.dimensions else 0)
        for _ in range(60):
            if not len(active):
                break
            at, now = mu[active], scores[active]
            means, slopes = space.slopes(now, at)
            gradient = space.priors.pull(now) + np.vecmat(means - counts, slopes)
            # The logarithmic mean of count and mean takes a power law to its count in one step.
            gap = np.log((counts + 0.5) / (means + 0.5))
            root = np.sqrt((means + 0.5 * (counts > 0)) * special.exprel(gap))
            rows = slopes * root[:, :, None]
            step = -_solve(rows, gradient[:, None])[:, 0]
            step /= np.maximum(np.abs(step).max(axis=1) / (3 + np.abs(now).max(axis=1)), 1)[:, None]
            trials = now[:, None] + _FRACTIONS[:, None] * step[:, None]
            flat, each = trials.reshape(-1, now.shape[1]), at.repeat(len(_FRACTIONS))
            if np.abs(rows).max() > 10:
                # A straight step leaves a thin curved valley at once, so bend it back.
                reached = space.cloud(flat).means(each[:, None]).reshape(len(at), -1, len(counts))
                bend = np.log(reached / means[:, None]) - (trials - now[:, None]) @ slopes.mT
                trials -= np.clip(_solve(rows, (bend * root[:, None]) @ rows), -1, 1)
            heights = self.heights(each, trials.reshape(flat.shape))
            heights = heights.reshape(len(at), -1)
            every, best = np.arange(len(at)), heights.argmax(axis=1)
            gain = heights[every, best] - height[active]
            scores[active[gain > 0]] = trials[every, best][gain > 0]
            height[active] += np.maximum(gain, 0)
            active = active[gain > 2e-3]
        return scores, height


def _turning(space: Space) -> list[int]:
    """The parameters that move a yield one way on both sides, by enough for the data to see."""
    columns, sizes = space.likelihood.model.columns, np.zeros(space.dimensions)
    for k, j, response in space.likelihood.model.links:
        if isinstance(response, Power) or response.down is None:
            continue
        channel, process = columns[j]
        up, down = response.up, response.down
        if not isinstance(response, Shift):
            up, down = (up - 1) * process.rate, (down - 1) * process.rate
        if up * down > 0:
            sizes[k] += max(up**2, down**2) / (space.counts[channel] + 1)
    return [k for k in np.argsort(-sizes)[:MAX_TURNING].tolist() if sizes[k] > 0.25]


def _distinct(mu: float, modes: Array, heights: Array) -> Peak:
    kept: list[int] = []
    for i in np.argsort(-heights).tolist():
        apart = (np.linalg.norm(modes[kept] - modes[i], axis=1) > 0.5).all()
        if apart and heights[i] >= heights.max() - 10:
            kept.append(i)
    return Peak(mu, modes[kept[:MAX_MODES]], heights[kept[:MAX_MODES]])


def _solve(rows: Array, gradients: Array) -> Array:
    """(1 + rowsᵀ·rows)⁻¹ · each gradient of each point, through the smaller of the two matrices."""
    channels, size = rows.shape[1:]
    # The ridge keeps the matrix regular when the rows dwarf the 1.
    ridge = 1 + 1e-14 * np.einsum("pck,pck->p", rows, rows)[:, None, None]
    if size <= channels or size < 20:
        return np.linalg.solve(ridge * np.eye(size) + rows.mT @ rows, gradients.mT).mT
    inner = np.linalg.solve(ridge * np.eye(channels) + rows @ rows.mT, rows @ gradients.mT)
    return np.asarray((gradients - inner.mT @ rows) / ridge)
