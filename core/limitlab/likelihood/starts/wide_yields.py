"""Other starts for a fit, in which one uncertain yield makes up for its bin's excess or deficit.

A log-normal yield grows faster than its constraint's cost. So one that is too small to matter at a
minimum can have another minimum far above, and two can compete for one excess. Two factors that
can each reach zero compete for a deficit.
"""

from collections.abc import Iterator

import numpy as np

from limitlab.caching import cached_property
from limitlab.likelihood.starts.factors import Factors
from limitlab.likelihood.starts.minimum import MAX_LINES, TRUST, Minimum, Starts, lowest_few
from limitlab.model.arrays import EffectArrays
from limitlab.model.responses import Shift
from limitlab.numerics.arrays import Array, Index
from limitlab.numerics.linear import summing

# The most rivals that are tried for one fit.
MAX_RIVALS = 4
# Beyond one e-fold, a log-normal yield gains more from each further one than it costs.
LEAST_E_FOLDS = 1.0
# The points on the line along which a yield grows, as shares of the way.
ALONG = np.linspace(0, 1, 14)
# A yield has rivals once the fit has changed it by this factor.
FAR = 2.0
# A yield that is to vanish starts no lower than this share of its estimate.
NEARLY_NONE = 1e-3
# These four were found by trial, on published likelihoods and the families in tests/.
# A parameter takes part in a yield's growth if it has this share of the variance of ln(yield).
TAKES_PART = 0.1
# Above this variance, a yield can make use of a shift that turns it round. It is shifted so many
# standard deviations beyond zero.
VERY_WIDE, BEYOND_ZERO = 1.0, 0.7
# Above this deviance a bin, the constraints are so far from log-normal that every line is tried.
POOR_FIT = 30.0


class WideYields:
    """The search around some minima. `mode` has each constrained parameter at its peak."""

    def __init__(self, factors: Factors, minimum: Minimum) -> None:
        self.factors, self.minimum, self.fits = factors, minimum, minimum.fits
        self.likelihood, self.data = factors.likelihood, minimum.problem.data
        self.columns, self.bin = self.likelihood.columns, self.likelihood.arrays.bin
        self.mode = np.where(
            self.data.weights > 0, self.likelihood.start(self.data), self.fits.theta
        )
        self.widths = factors.widths(self.data, self.mode) + np.zeros(self.mode.shape)
        self.variance = factors.variance(self.widths)

    def starts(self) -> Iterator[Starts]:
        """The rows that deserve another fit, with a start for each."""
        yield from self._grown()
        phi = next(self.columns.basis(self.mode))
        value, factor = self.columns.parts(self.mode, phi, self.data.rates, 0.0)
        ratio = self.minimum.factor / factor
        if not (ratio.max() < FAR and ratio.min() > 1 / FAR and self.fits.deviance.max() < np.inf):
            yield from self._rivals_for_excess(value * self.minimum.strength, ratio)
            yield from self._rivals_for_deficit(value * self.minimum.strength, ratio)

    @cached_property
    def _gross(self) -> Array:
        """The yields in each column's bin, added without their signs."""
        return self.columns.to_bins(np.abs(self.minimum.value)).take(self.bin, axis=1)

    def _grown(self) -> Iterator[Starts]:
        """Starts in which a small yield has grown to make up for what its bin still misses."""
        minimum, variance = self.minimum, self.variance
        turned = _Turned(minimum, variance)
        # A yield can usefully grow until it fills its bin, or its constraints cost the deviance.
        filling = np.log(np.maximum(self.data.counts[:, self.bin], self._gross) / turned.size)
        u = np.minimum(filling, np.sqrt(variance * self.fits.deviance[:, None]))
        gain = np.abs(minimum.weights) * turned.size * (np.expm1(u) - u)
        rise = np.where(u > LEAST_E_FOLDS, TRUST * (turned.cost + u * u / (2 * variance)) - gain, 0)
        if not (rise < 0).any():
            return
        rows, j = lowest_few(rise, 0.0, MAX_LINES)
        e_folds = np.minimum(filling, u + 1)[rows, j, None] * ALONG
        direction = self.factors.direction(j, self.widths[rows])
        move = direction[:, None] * e_folds[..., None]
        probes = self.factors.moved(turned.theta(rows, j)[:, None], move)
        held = direction**2 * variance[rows, j, None] > TAKES_PART * self.widths[rows] ** 2
        yield minimum.along(rows, probes, e_folds, held)
        poor = self.fits.deviance[rows] > POOR_FIT * len(self.likelihood.counts)
        yield rows[poor], probes[poor, -1]

    def _absorbing(self, before: Array) -> Array:
        """The factor by which each yield alone would take its bin from the `mode` to the count."""
        gap = self.data.counts - self.columns.to_bins(before)
        return np.asarray(1 + gap[:, self.bin] / before)

    def _rivals_for_excess(self, before: Array, ratio: Array) -> Iterator[Starts]:
        """Starts in which another yield takes over from one that has grown to fill its bin."""
        minimum, deviance = self.minimum, self.fits.deviance[:, None]
        has_grown = (ratio > FAR) & (np.abs(minimum.value) > self._gross / 2)
        # A factor at zero hides what the yield's other factors could do.
        is_hidden = (minimum.value == 0) & (before > 0) & (minimum.weights < 0)
        doubtful = (has_grown | is_hidden) & (self.variance > 0) | ~np.isfinite(deviance)
        e_folds = np.log(self._absorbing(before))
        cost = e_folds * e_folds / self.variance
        is_rival = (self.columns.to_bins(1.0 * doubtful) > 0)[:, self.bin] & ~has_grown
        is_rival &= (e_folds > 0) & ~(TRUST * cost > deviance)
        rows, j = lowest_few(np.where(is_rival, cost, np.inf), np.inf, MAX_RIVALS)
        move = self.factors.direction(j, self.widths[rows]) * e_folds[rows, j, None]
        yield rows, self.factors.moved(self.mode[rows], move)
        yield (rows := doubtful.any(axis=1).nonzero()[0]), self.mode[rows]

    def _rivals_for_deficit(self, before: Array, ratio: Array) -> Iterator[Starts]:
        """Starts in which each factor in turn removes a yield that the fit has shrunk."""
        fits, factors = self.fits, self.factors
        (effects,) = (~np.isnan(factors.zero[factors.parameter]) & (factors.growth > 0)).nonzero()
        k, j = factors.parameter[effects], factors.column[effects]
        # A normal constraint has a bounded cost, which lets its factor vanish. That gives a second
        # minimum if the factor has done so, or could for less than the others now pay.
        halving = ((1 - 1 / FAR) / np.expm1(self.widths[:, k])) ** 2
        paid = np.minimum(2 * np.log(ratio) ** 2 / self.variance, 4 * self.minimum.weights * before)
        could = (ratio[:, j] < 1 / FAR) & (halving < np.minimum(paid[:, j], fits.deviance[:, None]))
        has = (fits.theta - factors.zero)[:, k] / (self.mode - factors.zero)[:, k] < 1 / FAR
        is_shared = np.bincount(factors.column)[j] > 1
        rows, which = ((could | has) & self.likelihood.is_normal[k] & is_shared).nonzero()
        doubtful = np.zeros(ratio.shape, dtype=bool)
        doubtful[rows, j[which]] = True
        rows, which = lowest_few(np.where(doubtful[:, j], halving, np.inf), np.inf, MAX_RIVALS)
        share = np.clip(self._absorbing(before)[rows, j[which]], NEARLY_NONE, 1 / FAR)
        is_moved = k[which, None] == np.arange(self.mode.shape[1])
        alone = factors.moved(self.mode[rows], is_moved * np.log(share)[:, None])
        yield rows, alone
        # Two yields may have to vanish at once, so one start leaves the rest as they were fitted.
        yield rows, np.where(is_moved, alone, fits.theta[rows])
        yield (rows := np.flatnonzero(doubtful.any(axis=1))), self.mode[rows]


class _Turned:
    """Each yield's `size` with the sign that its bin wants, once any shifts have given it that.

    `cost` is what those shifts add to −ln L. A size that stays negative is of no use.
    """

    def __init__(self, minimum: Minimum, variance: Array) -> None:
        likelihood, wanted = minimum.problem.likelihood, -np.sign(minimum.weights)
        self._theta, self.size = minimum.fits.theta, minimum.value * wanted
        self.cost: Array | float = 0.0
        self._shifts: tuple[Index, Index, Array] | None = None
        shifts = likelihood.arrays.effects.get(Shift)
        if not shifts or not (wide := variance.max(axis=0)[shifts.column] > VERY_WIDE).any():
            return
        k, j, up, down = EffectArrays._make(field[wide] for field in shifts)
        spread = likelihood.spread(minimum.problem.data)[:, k]
        scale = (wanted * minimum.strength * minimum.factor)[:, j] * spread
        above, below = scale * up, scale * np.where(np.isnan(down), -up, down)
        slopes = np.where(above > below, 1, -1) * np.maximum(np.maximum(above, below), 0)
        reach = np.sqrt(summing(j, self.size.shape[1])(slopes * slopes))
        sigmas = np.maximum(-self.size, 0) / reach + BEYOND_ZERO
        sigmas = np.where((self.size < reach) & (reach > 0), sigmas, 0)
        self._shifts = k, j, np.nan_to_num(spread * slopes * (sigmas / reach)[:, j])
        self.size, self.cost = self.size + sigmas * reach, sigmas * sigmas / 2

    def theta(self, rows: Index, columns: Index) -> Array:
        """The parameters of these fits, each with the shifts of one column set."""
        theta = self._theta[rows]
        if self._shifts:
            k, j, values = self._shifts
            line, effect = ((j == columns[:, None]) & (values[rows] != 0)).nonzero()
            theta[line, k[effect]] = values[rows[line], effect]
        return theta
