"""The values of μ at which the marginal likelihood is taken, chosen from its modes."""

import math
from typing import Self

import numpy as np

from limitlab.averaging.bayes.importance import MarginalLikelihood
from limitlab.averaging.bayes.modes import Modes
from limitlab.numerics.arrays import Array

MAX_NODES = 120
# The first nodes, in standard errors from a rough fit.
FIRST_NODES = np.array([-8, -6, -4.5, -3, -2, -1, 0, 1, 2, 3, 4.5, 6, 8, 12])
# Nodes reach to where the density in ln μ has fallen by e^DEPTH, or to FAR times the limit.
DEPTH, FAR = 26.0, 1e12
# At the top, neighbours are at most this far apart, in standard deviations and in y. Each unit by
# which ln(density) has fallen adds the second number. Found by trial.
SIGMAS_APART, Y_APART = (1.5, 0.1), (0.6, 0.25)


class Nodes:
    """The `modes` at rising values of μ, whose places are y = ln(μ + `offset`).

    `logs` is a rough ln(density) in y, from each node's highest mode.
    """

    def __init__(self, marginal: MarginalLikelihood, offset: float, modes: list[Modes]) -> None:
        self.marginal, self.offset, self.modes = marginal, offset, modes
        self.y = np.log([each.mu + offset for each in modes])
        self.logs = self.y + [each.logs[0] for each in modes]

    def __len__(self) -> int:
        return len(self.modes)

    def adding(self, y: Array) -> Self:
        """These nodes and more at `y`, whose modes are sought from those of both neighbours."""
        above = np.searchsorted(self.y, y)
        neighbours = np.clip([above - 1, above], 0, len(self) - 1).T
        starts = np.array([each.scores[0] for each in self.modes])[neighbours]
        found = self.marginal.modes(np.exp(y) - self.offset, starts)
        modes = sorted(self.modes + found, key=lambda each: each.mu)
        return type(self)(self.marginal, self.offset, modes)


def covering(marginal: MarginalLikelihood) -> Nodes:
    """Nodes that cover the posterior, about a standard deviation apart at its top."""
    nodes, end = _first_nodes(marginal), math.log(FAR * marginal.space.scale)
    while len(nodes) < MAX_NODES:
        y, depth, top = nodes.y, nodes.logs.max() - nodes.logs, nodes.logs.argmax()
        fallen = np.minimum(depth[1:], depth[:-1])
        sigmas = np.abs(np.diff(np.sqrt(2 * depth)))
        wide = sigmas > SIGMAS_APART[0] + SIGMAS_APART[1] * fallen
        wide |= np.diff(y) > Y_APART[0] + Y_APART[1] * fallen
        # The true top may lie on either side of the highest node.
        wide[max(top - 1, 0) : top + 1] = wide[max(top - 1, 0) : top + 1].any()
        new = ((y[1:] + y[:-1]) / 2)[wide & (fallen < DEPTH) & (np.diff(y) > 1e-9)]
        if depth[-1] < DEPTH and y[-1] < end - 1e-6:
            # Far out the density is a power of μ, a straight line here, so steps can grow.
            step = 0.5 + depth[-1] / 5 * (y[-1] - y[top] > 3)
            new = np.append(new, min(y[-1] + step, end))
        if not len(new):
            break
        nodes = nodes.adding(new)
    kept = np.flatnonzero(nodes.logs > nodes.logs.max() - DEPTH)
    return Nodes(marginal, nodes.offset, nodes.modes[max(kept[0] - 1, 0) : kept[-1] + 2])


def _first_nodes(marginal: MarginalLikelihood) -> Nodes:
    space = marginal.space
    best, width = space.guess
    # ln(likelihood) is singular at the μ ≤ 0 where a bin's mean vanishes, and y puts that at −∞.
    # If it is at μ = 0 itself, the nodes start just above, where the density is still negligible.
    seen = (space.counts > 0) & (space.signal > 0)
    nearest = (space.background[seen] / space.signal[seen]).min(initial=np.inf)
    offset = float(np.clip(nearest, 1e-7 * width, best + 4 * width))
    mu = best + width * FIRST_NODES
    mu = np.append(offset if nearest == 0 else 0.0, mu[mu > width / 3])
    modes = marginal.modes(mu, np.zeros((len(mu), 1, space.dimensions)))
    # Wide priors can give a second mode, which a neighbour may have found.
    index = np.arange(len(mu))
    neighbours = np.clip([index, index - 1, index + 1], 0, len(mu) - 1).T
    starts = np.array([each.scores[0] for each in modes])[neighbours]
    return Nodes(marginal, offset, marginal.modes(mu, starts))
