"""Searches along functions that jump: steps in a count, and saw-teeth in the signal."""

from collections.abc import Callable

import numpy as np

from limitlab.numerics.arrays import Array, Index, Mask
from limitlab.numerics.estimate import Estimate

# Takes tested signals, and three true signals for each; gives ln(p/α) for every pair.
Margin = Callable[[Array, Array], Array]
# Beyond where p has fallen this far below α, no tooth reaches α again.
SAFE_DROP = np.log(5.0)
_MAX_CELLS = 6
_FREE_ENTRIES = 600


def bisect(passes: Callable[[Array], Mask], low: Array, high: Array) -> Array:
    """The least count in [low, high] that passes a test which larger ones pass too; or high + 1."""
    # A small array costs the same with several trials in it, along a new first axis.
    bits = int(np.clip(np.log2(_FREE_ENTRIES / low.size + 1), 1, 6))
    failed, left = low - 1, int(np.max(high - low) + 1).bit_length()
    while left:
        left -= (now := min(bits, left))
        steps = np.arange(1, 2**now).reshape((-1,) + (1,) * low.ndim) * 2.0**left
        failed = failed + (~passes(failed + steps)).sum(axis=0) * 2.0**left
    return np.minimum(failed, high) + 1


def gallop(
    passes: Callable[[Array, Index], Mask], guess: Array, low: Array, high: Array, grain: Array
) -> Array:
    """As `bisect`, to within `grain`, for a costly test with a good guess at the answer."""
    failed, passed = low - 1, high + 1
    trial, step, rows = np.clip(guess, low, high), grain.copy(), np.arange(len(guess))
    while len(rows):
        good = passes(trial, rows)
        passed[rows[good]], failed[rows[~good]] = trial[good], trial[~good]
        middle = np.floor((failed[rows] + passed[rows]) / 2)
        trial = np.where(good, np.maximum(trial - step, middle), np.minimum(trial + step, middle))
        go = passed[rows] - failed[rows] > grain[rows]
        rows, trial, step = rows[go], trial[go], 2 * step[go]
    return passed


def outermost(margin: Margin, inside: float, outside: float, tolerance: float = 0.0) -> Estimate:
    """The accepted signal that is farthest from `inside`, on the way to `outside` or beyond.

    A tooth may rise above α between two points that are both below it. Pairing each point's tail
    with its neighbour's probabilities shows how high it could get, and so which cells to open.
    """

    def margins(grid: Array) -> Array:
        padded = np.pad(grid, ((0, 0), (1, 1)), mode="edge")
        true = np.stack([padded[:, :-2], grid, padded[:, 2:]], axis=-1)
        return margin(grid.ravel(), true.reshape(-1, 3)).reshape(true.shape)

    while True:
        grid = np.linspace(inside, max(outside, 0.0), 33)[None]
        found = margins(grid)
        if outside <= 0 or found[0, -1, 1] < -SAFE_DROP:
            break
        outside += outside - inside
    best, direction = inside, np.sign(outside - inside)
    tolerance = max(tolerance, 1e-9 * abs(outside - inside), 1e-14 * inside)
    while True:
        accepted = direction * grid[found[:, :, 1] > 0]
        best = direction * accepted.max(initial=direction * best)
        hopeful = np.maximum(found[:, :-1, 1:].max(axis=2), found[:, 1:, 0]) > 0
        hopeful &= direction * grid[:, :-1] >= direction * best
        starts, ends = grid[:, :-1][hopeful], grid[:, 1:][hopeful]
        if (width := abs(grid[0, 1] - grid[0, 0])) <= tolerance or not len(starts):
            return Estimate(abs(float(best)), float(width) if best else 0.0)
        if len(starts) > _MAX_CELLS:
            kept = np.r_[0, 1 - _MAX_CELLS : 0]
            starts, ends = starts[kept], ends[kept]
        grid = np.linspace(starts, ends, 9, axis=1)
        found = margins(grid)
