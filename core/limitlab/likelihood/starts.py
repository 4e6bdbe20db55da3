"""Where else a fit should start, when wide widths may give it a second minimum.

A mismatch between data and prediction can be put down to chance, or to one yield that is far from
its estimate. Each such yield gives a start in which it absorbs the whole mismatch.
"""

import numpy as np

from limitlab.arrays import Array, Index
from limitlab.likelihood.interpolation import log_ratios
from limitlab.likelihood.likelihood import Data, Likelihood
from limitlab.model.responses import Exponential, Linear, Polynomial, Power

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
                movers.append((k, j, 1.0, 1.0, 1 / (1 - response.up), 1.0))
        movers += [(k, j, rise, fall, 0.0, 0.0) for j, (_, k, rise, fall) in widest.items()]
        table = np.array(movers).reshape(-1, 6).T
        self.k, self.j = table[:2].astype(np.intp)
        self.rise, self.fall, self.zero = table[2:5]
        self.is_factor = table[5] > 0
        # Only a factor that reaches zero at finite cost can give two minima after a deficit.
        self.can_vanish = bool((self.is_factor & ~likelihood.is_poisson[self.k]).any())

    def others(self, mu: Array, data: Data, mode: Array, to_beat: Array) -> tuple[Index, Array]:
        """Points worth another fit, given their deviance so far, and the start for each."""
        likelihood, columns, k = self.likelihood, self.likelihood.columns, self.k
        spread = likelihood.spread(data)
        value = columns.value(mode, data.rates) * np.where(columns.is_signal, mu[:, None], 1.0)
        channel = columns.channel[self.j]
        gap = (data.counts - columns.to_channels(value))[:, channel]
        others, value = columns.to_channels(np.abs(value))[:, channel], value[:, self.j]
        centre, spread = mode[:, k], spread[:, k]

        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            factor = np.maximum(1 + gap / value, 1e-3)
            grows = factor > 1
            least = np.maximum(np.minimum(others, np.abs(gap)) / (4 * np.abs(value)), 2.0)
            least = np.where(grows, np.log(least), np.log(0.5))
            height = np.where(self.is_factor, np.abs(centre - self.zero), np.inf)
            width = np.where(likelihood.is_poisson[k], 2.0, 1.0) * spread / height
            variance = self.variance[self.j] * (spread / likelihood.scale[k]) ** 2
            cost = least**2 / (2 * (variance + 2 * width**2))
            cost = np.where(data.weights[:, k] == 0, 0.0, cost)
        worth = np.where(grows, factor > 2, self.can_vanish & (factor < 0.5))
        worth &= (cost < to_beat[:, None]) & (value != 0)
        if len(k) > MAX_STARTS:
            rank = np.argsort(np.argsort(np.where(worth, cost, np.inf), axis=1), axis=1)
            worth &= rank < MAX_STARTS
        rows, mover = np.nonzero(worth)

        starts = mode[rows]
        wanted, centre, zero = factor[rows, mover], centre[rows, mover], self.zero[mover]
        move = np.log(np.minimum(wanted, 1e60)) / np.where(
            wanted > 1, self.rise[mover], self.fall[mover]
        )
        scaled = zero + (centre - zero) * np.exp(
            np.where(self.is_factor[mover], np.clip(move, -200, 200), 0.0)
        )
        starts[np.arange(len(rows)), k[mover]] = np.where(
            self.is_factor[mover], scaled, centre + move
        )
        return rows, np.clip(starts, likelihood.low, likelihood.high)

    def mirrored(self, theta: Array) -> list[Array]:
        """Starts on the other side of each two-sided parameter."""
        starts = []
        for k in sorted(self.two_sided)[: 2 * MAX_STARTS]:
            start = theta.copy()
            start[:, k] = np.where(theta[:, k] > 0, -1, 1) * np.maximum(np.abs(theta[:, k]), 0.5)
            starts.append(np.clip(start, self.likelihood.low, self.likelihood.high))
        return starts
