"""Where else a fit should start, when wide widths may give it a second minimum.

A mismatch between data and prediction can be put down to chance, or to one yield that is far from
its estimate. Each such yield gives a start in which it absorbs the whole mismatch.
"""

import numpy as np

from limitlab.likelihood.likelihood import Data, Likelihood
from limitlab.likelihood.yields import summing
from limitlab.model.interpolation import log_ratios
from limitlab.model.responses import Exponential, Linear, Polynomial, Power
from limitlab.numerics.arrays import Array, Index

MAX_STARTS = 4


class Starts:
    """The parameters that can move a yield far: each linear one, and each column's widest other."""

    def __init__(self, likelihood: Likelihood) -> None:
        self.likelihood = likelihood
        widest: dict[int, tuple[float, int, float, float]] = {}
        movers: list[tuple[int, int, float, float, float, float]] = []
        self.variance = np.zeros(len(likelihood.columns.rates))
        # A parameter whose two sides move a yield the same way has a minimum on each.
        self.two_sided: set[int] = set()
        for k, j, response in likelihood.model.links:
            if isinstance(response, Exponential | Polynomial):
                up, down = (float(side[0]) for side in log_ratios([response]))
                width = max(abs(up), abs(down)) * likelihood.scale[k]
                self.variance[j] += width**2
                if up * down > 0:
                    self.two_sided.add(k)
                if width > widest.get(j, (0.0,))[0]:
                    rise, fall = (up, -down) if up > down else (-down, up)
                    widest[j] = width, k, rise or fall, fall or rise
            elif isinstance(response, Power) and response.exponent:
                movers.append((k, j, response.exponent, response.exponent, 0.0, 1.0))
            elif isinstance(response, Linear) and response.up != 1:
                movers.append((k, j, 1.0, 1.0, 1 / (1 - float(response.up)), 1.0))
        movers += [(k, j, rise, fall, 0.0, 0.0) for j, (_, k, rise, fall) in widest.items()]
        table = np.array(movers).reshape(-1, 6).T
        self.k, self.j = table[:2].astype(np.intp)
        self.rise, self.fall, self.zero = table[2:5]
        self.is_factor, self.to_columns = table[5] > 0, summing(self.j, len(self.variance))
        # Yields that are each linear in one parameter make the fit convex.
        shared = np.bincount(likelihood.columns.column, minlength=len(self.variance))[self.j] > 1
        self.convex = bool((self.is_factor & (self.rise == 1) & ~shared).all())
        # Only a factor that reaches zero at finite cost can give two minima after a deficit.
        vanishing = self.is_factor & ~likelihood.is_poisson[self.k] & shared
        self.fragile = np.isin(self.j, self.j[vanishing])

    def others(
        self, mu: Array, data: Data, mode: Array, theta: Array, y: Array, deviance: Array
    ) -> list[tuple[Index, Array]]:
        """Groups of points that deserve another fit after reaching `theta`, with their starts."""
        likelihood = self.likelihood
        # Where no channel wants more events, a fit that is convex in the logarithms is the best.
        certain = self.convex or not (self.fragile.any() or mu.min() < 0 or y.max() > 1 + 1e-6)
        settled = certain and not np.isnan(deviance).any()
        groups = [] if settled else self._absorbing(mu, data, mode, theta, deviance)
        if self.two_sided:
            groups += self._mirrored(mu, data, np.nan_to_num(theta), y)
        return [(rows, np.clip(start, likelihood.low, likelihood.high)) for rows, start in groups]

    @np.errstate(all="ignore")
    def _mirrored(self, mu: Array, data: Data, theta: Array, y: Array) -> list[tuple[Index, Array]]:
        """Starts on the far side of a two-sided parameter, where the data pull it that way too."""
        columns, k = self.likelihood.columns, np.array(sorted(self.two_sided))
        side, far = np.where(theta[:, k] > 0, -1.0, 1.0), theta.copy()
        far[:, k] = side * np.maximum(np.abs(theta[:, k]), 0.5)
        strength = np.where(columns.is_signal, mu[:, None], 1.0)
        slopes = columns.jacobian(columns.expand(far, data.rates, strength))[:, :, k]
        pull = side * np.vecmat(y - 1, slopes)
        worth = pull > np.maximum(0.1, 0.4 * np.abs(theta[:, k]))
        rows, which = np.nonzero(worth & (np.argsort(-pull * worth).argsort() < MAX_STARTS))
        starts = theta[rows]
        starts[np.arange(len(rows)), k[which]] = far[rows, k[which]]
        return [(rows, starts)] if len(rows) else []

    @np.errstate(all="ignore")
    def _absorbing(
        self, mu: Array, data: Data, mode: Array, theta: Array, to_beat: Array
    ) -> list[tuple[Index, Array]]:
        likelihood, columns, k = self.likelihood, self.likelihood.columns, self.k
        value = columns.value(mode, data.rates) * np.where(columns.is_signal, mu[:, None], 1.0)
        channel, failed = columns.channel[self.j], np.isnan(to_beat)[:, None]
        mean = columns.to_channels(value)
        gap, own = (data.counts - mean)[:, channel], value[:, self.j]
        factor = np.maximum(1 + gap / own, np.where(likelihood.is_poisson[k], 0.1, 1e-3))
        # The Poisson term is convex in the logarithm of a yield that has no other beside it.
        alone = (own > 0) & (columns.to_channels(np.maximum(value, 0))[:, channel] <= own) & ~failed
        worth = ((factor > 2) & ~alone | self.fragile & (factor < 0.5)) & (own != 0)
        if not worth.any():
            return []

        # A second minimum lies at least this far off in ln(yield).
        size = np.minimum(columns.to_channels(np.abs(value))[:, channel], np.abs(gap))
        least = np.log(np.where((factor > 1) & (own > 0), np.maximum(size / (4 * own), 2.0), 2.0))
        centre, spread = mode[:, k], likelihood.spread(data)[:, k]
        relative = np.where(self.is_factor, 2 * spread / np.abs(centre - self.zero), 0.0)
        shares = (
            np.where(self.is_factor, 0, self.variance[self.j]) * (spread / likelihood.scale[k]) ** 2
        )
        shares = np.minimum(np.where(data.weights[:, k] == 0, np.inf, shares + relative**2), 1e30)
        variance = self.to_columns(shares)[:, self.j]
        # The constraints must not price that out, and the data must be able to pull that hard.
        cost, rest = least**2 / (2 * variance), np.maximum(mean[:, channel] - own, 0)
        hardest = (np.sqrt(data.counts[:, channel]) - np.sqrt(rest)) ** 2
        reachable = (factor < 1) | (2 * hardest * variance > least) | (mu < 0)[:, None]
        worth &= failed | (reachable & (cost < to_beat[:, None]))
        if len(k) > MAX_STARTS:
            worth &= np.where(worth, cost, np.inf).argsort(axis=1).argsort(axis=1) < MAX_STARTS
        rows, mover = np.nonzero(worth)

        starts, centre, zero = mode[rows], centre[rows, mover], self.zero[mover]
        # Two yields may have to vanish at once, so a shrinking one leaves the rest as they were.
        for i in np.flatnonzero(np.bincount(mover[factor[rows, mover] < 1], minlength=1)):
            chosen = np.flatnonzero((mover == i) & (factor[rows, mover] < 1) & ~failed[rows, 0])
            rest = np.setdiff1d(
                np.arange(mode.shape[1]), columns.parameter[columns.column == self.j[i]]
            )
            starts[chosen[:, None], rest] = theta[rows[chosen, None], rest]
        move = np.log(np.minimum(factor[rows, mover], 1e60))
        move /= np.where(move > 0, self.rise[mover], self.fall[mover])
        scaled = zero + (centre - zero) * np.exp(np.clip(move, -200, 200))
        starts[np.arange(len(rows)), k[mover]] = np.where(
            self.is_factor[mover], scaled, centre + move
        )
        return [(rows, starts)] if len(rows) else []
