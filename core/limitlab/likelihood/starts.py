"""Where else a fit should start, if the minimum that it has found may not be the lowest.

The Poisson terms are convex in the means. So a minimum θ̂ is the global one if it also minimises

    𝓛(θ) = −ln constraints(θ) + Σ (1 − ŷ)·mean(θ),

the Lagrangian with each bin's y = n/mean held at its value there (Boyd and Vandenberghe, Convex
Optimization, §5.5). 𝓛 is nearly a sum over the parameters, which makes it cheap to search for the
two things that can take it lower. Most fits show neither, and need no other start.
"""

import numpy as np

from limitlab.caching import cached_property
from limitlab.likelihood.likelihood import Data, Likelihood
from limitlab.likelihood.problem import TINY, Fit
from limitlab.model.responses import Exponential, Linear, Polynomial, Power
from limitlab.numerics.arrays import Array, Index, Mask
from limitlab.numerics.linear import LinearMap, multiplying

# The most starts of each kind for one fit in one round.
MAX_STARTS = 6
# Where 𝓛 is sampled: finely within ±1, where responses bend, and sparsely beyond.
GRID = np.array([-6, -4, -2.8, -2, -1.4, -1, -0.6, -0.3, 0, 0.3, 0.6, 1, 1.4, 2, 2.8, 4, 6])
# A start this close to the minimum would fall back into it.
NEAR = 0.25
# 𝓛 is taken to first order in ln(yield), so only this share of a constraint's rise is counted on.
MARGIN = 0.75
# A yield must change by this factor to have a minimum of its own.
FAR = 2.0
# A yield that is to vanish starts at this share of its estimate.
NEARLY_NONE = 1e-3


class Corners:
    """Starts across the corner of a response whose two sides differ.

    If the data ask for more events and both sides give more, there is a minimum on each side.
    """

    def __init__(self, likelihood: Likelihood) -> None:
        self.likelihood, basis = likelihood, likelihood.columns.basis
        self.parameters = k = basis.uneven
        self.grid = np.clip(GRID, likelihood.low[k, None], likelihood.high[k, None])
        theta = np.repeat(likelihood.mode[None], len(GRID), axis=0)
        theta[:, k] = self.grid.T
        functions = np.isin(basis.parameter, k).nonzero()[0]
        owner, table = k.searchsorted(basis.parameter[functions]), next(basis(theta))[:, functions]
        places = owner * len(GRID) + np.arange(len(GRID))[:, None]
        rows, shape = np.tile(functions, len(GRID)), (len(basis.parameter), self.grid.size)
        self._on_grid = multiplying(rows, places.ravel(), table.ravel(), shape)
        self._summed = multiplying(functions, owner, np.ones(len(owner)), (shape[0], len(k)))

    def starts(self, data: Data, fits: Fit) -> tuple[Index, Array]:
        """The rows that deserve another fit, and a start for each."""
        likelihood, columns, k = self.likelihood, self.likelihood.columns, self.parameters
        phi = next(columns.basis(fits.theta))
        value, factor = columns.parts(fits.theta, phi, data.rates, 0.0)
        weights = (1 - fits.y)[:, columns.arrays.bin] * columns.strength(fits.mu)
        pulls = columns.by_function(weights * value, weights * factor)
        _, slope, curvature = likelihood.constraints(fits.theta, data)

        distance = self.grid - fits.theta[:, k, None]
        rise = self._on_grid(pulls).reshape(distance.shape) - self._summed(pulls * phi)[..., None]
        rise += distance * (slope[:, k, None] + MARGIN / 2 * curvature[:, k, None] * distance)
        if not (lower := (rise < 0) & (np.abs(distance) > NEAR)).any():
            return np.zeros(0, dtype=np.intp), fits.theta[:0]
        # The lowest point of 𝓛 on each side of each parameter.
        sides = np.where(
            np.stack([distance < 0, distance > 0], axis=2) & lower[:, :, None], rise[:, :, None], 0
        )
        places, depth = sides.argmin(axis=3), sides.min(axis=3)
        rows, which = _lowest(depth.reshape(len(depth), -1), 0.0)
        starts = fits.theta[rows]
        moved = self.grid[which // 2, places.reshape(len(depth), -1)[rows, which]]
        starts[np.arange(len(rows)), k[which // 2]] = moved
        return rows, starts


class WideYields:
    """Starts in which one uncertain yield absorbs all of its bin's excess or deficit.

    A log-normal yield grows faster than its constraint's cost, so two of them can compete for an
    excess. Two factors that can each reach zero compete for a deficit.
    """

    def __init__(self, likelihood: Likelihood) -> None:
        self.likelihood = likelihood

    def starts(self, data: Data, fits: Fit) -> tuple[Index, Array]:
        """The rows that deserve another fit, and a start for each."""
        likelihood, columns, bins = (
            self.likelihood,
            self.likelihood.columns,
            self.likelihood.arrays.bin,
        )
        mode, strength = likelihood.start(data) + 0 * fits.theta, columns.strength(fits.mu)
        theta = np.concatenate([mode, fits.theta])
        rates = data.rates if len(data.rates) == 1 else np.concatenate([data.rates] * 2)
        value, factor = columns.parts(theta, next(columns.basis(theta)), rates, 0.0)
        before, after = value.reshape(2, len(mode), -1) * strength
        pulled = np.log(factor[len(mode) :] / factor[: len(mode)] + TINY)

        # Growing by u more e-folds changes 𝓛 by [u²/2 − pulled·(eᵘ − 1 − u)] / variance. A yield
        # can usefully grow until it fills its bin, or its constraints cost the whole deviance.
        variance = self._variance(data, mode)
        full = np.maximum(data.counts, columns.to_bins(np.maximum(after, 0)))[:, bins]
        u = np.fmin(np.log(full / np.abs(after)), np.sqrt(variance * fits.deviance[:, None]))
        u = np.maximum(u, 0.1)
        grows = (pulled * (np.expm1(u) - u) > MARGIN * u * u / 2) & (after != 0) & (variance > 0)
        grows |= (after == 0) & (before > 0) & (fits.y[:, bins] > 1)
        doubtful = grows.any(axis=1) | ~np.isfinite(fits.deviance)
        k, j, rise, fall, zero, vanishes = self._movers
        shrinks = vanishes & (pulled[:, j] < -np.log(FAR))
        if not (doubtful := doubtful | shrinks.any(axis=1)).any():
            return np.zeros(0, dtype=np.intp), fits.theta[:0]

        wanted = 1 + (data.counts - columns.to_bins(before))[:, bins[j]] / before[:, j]
        worth = doubtful[:, None] & (wanted > FAR) & np.isfinite(wanted) | shrinks
        e_folds = np.log(np.where(shrinks, np.clip(wanted, NEARLY_NONE, 1 / FAR), wanted))
        cost = np.where(worth, e_folds**2 / (variance[:, j] + 1e-30), np.inf)
        rows, mover = _lowest(cost, np.inf)
        e_folds, each = e_folds[rows, mover], np.arange(len(rows))
        move = e_folds / np.where(e_folds > 0, rise[mover], fall[mover])
        centre = mode[rows, k[mover]]
        # Two yields may have to vanish at once, so a shrinking one leaves the rest as they are.
        starts, kept = mode[rows], fits.theta[rows]
        scaled = zero[mover] + (centre - zero[mover]) * np.exp(move)
        starts[each, k[mover]] = kept[each, k[mover]] = np.where(
            np.isnan(zero[mover]), centre + move, scaled
        )
        rows = np.concatenate([rows, rows[e_folds < 0], doubtful.nonzero()[0]])
        return rows, np.clip(
            np.concatenate([starts, kept[e_folds < 0], mode[doubtful]]),
            likelihood.low,
            likelihood.high,
        )

    def _variance(self, data: Data, mode: Array) -> Array:
        """The variance that the constraints allow in ln(yield), by column."""
        spread = self.likelihood.spread(data)
        is_factor, to_columns = self._sizes
        relative = (data.weights > 0) * spread / np.maximum(np.abs(mode), spread)
        return to_columns(np.where(is_factor, relative, spread) ** 2)

    @cached_property
    def _effects(self) -> tuple[Index, Index, Array, Array, Array]:
        """Each factor's parameter and column, the e-folds for a unit move up and down, and zero."""
        parts = [np.zeros((5, 0))]
        for kind, (k, j, up, down) in self.likelihood.arrays.effects.items():
            if kind is Power:
                parts.append(np.array([k, j, up, up, 0 * up]))
            elif kind is Linear:
                parts.append(np.array([k, j, up**0, up**0, 1 / (1 - up)]))
            elif kind in (Exponential, Polynomial):
                above = np.log(up)
                below = np.where(np.isnan(down), above, -np.log(down))
                grows_up = above > -below
                rise, fall = np.where(grows_up, above, below), np.where(grows_up, below, above)
                parts.append(np.array([k, j, rise, fall, up * np.nan]))
        k, j, rise, fall, zero = np.concatenate(parts, axis=1)
        return k.astype(np.intp), j.astype(np.intp), rise, fall, zero

    @cached_property
    def _sizes(self) -> tuple[Mask, LinearMap]:
        k, j, rise, fall, zero = self._effects
        is_factor = np.zeros(len(self.likelihood.mode), dtype=bool)
        is_factor[k[zero == 0]] = True
        size = np.where(np.abs(zero) > 0, 1 / zero, np.maximum(np.abs(rise), np.abs(fall)))
        return is_factor, multiplying(
            k, j, size**2, (len(is_factor), len(self.likelihood.arrays.rates))
        )

    @cached_property
    def _movers(self) -> tuple[Index, Index, Array, Array, Array, Mask]:
        k, j, rise, fall, zero = self._effects
        is_factor = ~np.isnan(zero)
        width = np.where(is_factor, 0, np.abs(rise) * self.likelihood.scale[k])
        widest = np.zeros(len(self.likelihood.arrays.rates))
        np.maximum.at(widest, j, width)
        keep = (is_factor & np.isfinite(zero) | (width == widest[j]) & (width > 0)) & (rise != 0)
        vanishes = is_factor & self.likelihood.is_normal[k] & (np.bincount(j)[j] > 1)
        vanishes = np.isin(j, j[vanishes])
        return k[keep], j[keep], rise[keep], fall[keep], zero[keep], vanishes[keep]


def _lowest(scores: Array, bar: float) -> tuple[Index, Index]:
    """The rows and columns of up to `MAX_STARTS` lowest scores in each row that are below `bar`."""
    columns = scores.argsort(axis=1, kind="stable")[:, :MAX_STARTS]
    rows, rank = (np.take_along_axis(scores, columns, axis=1) < bar).nonzero()
    return rows, columns[rows, rank]
