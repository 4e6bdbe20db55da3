"""The yields of the statistic's groups, as functions of the scores."""

import numpy as np

from limitlab.averaging.hybrid.statistic import Statistic
from limitlab.averaging.space import BATCH_ENTRIES, Sample, Space
from limitlab.numerics.arrays import Array


class GroupYields:
    """`signal` and `background` are the nominal yields, and `counts` the data, by group."""

    def __init__(self, space: Space) -> None:
        self.space, self.dimensions = space, space.dimensions
        self.statistic = Statistic(space.signal, space.background)
        self.signal, self.background, self.counts = map(
            self.statistic.grouped, (space.signal, space.background, space.counts)
        )

    def sample(self, scores: Array, log_density: Array | None = None) -> Sample:
        """The yields at points drawn with `log_density`, by default that of the scores."""
        log_weight, signal, background = self.space.sample(scores, log_density)
        return Sample(
            log_weight, self.statistic.grouped(signal), self.statistic.grouped(background)
        )

    def gradient(self, scores: Array, on_signal: Array, on_background: Array) -> Array:
        """The gradient at each point of a sum of the yields, with these factors by group."""
        space, statistic = self.space, self.statistic
        factors = np.zeros((2, len(space.counts)))
        factors[:, statistic.channels] = np.array([on_signal, on_background])[:, statistic.group]
        step = max(BATCH_ENTRIES // (self.dimensions * (len(space.priors.linked) + 1)), 1)
        parts = [self._gradient(scores[i : i + step], factors) for i in range(0, len(scores), step)]
        return np.nan_to_num(np.concatenate(parts), posinf=0.0, neginf=0.0)

    @np.errstate(over="ignore", invalid="ignore", divide="ignore")
    def _gradient(self, scores: Array, factors: Array) -> Array:
        likelihood, priors = self.space.likelihood, self.space.priors
        columns, theta = likelihood.columns, priors.parameters(scores)[0]
        values, gradient = columns.with_gradient(theta, likelihood.data.rates)
        # A signal or background that a shift has taken below zero is held there.
        by_side = factors.ravel() * (columns.to_sides(values) > 0)
        return priors.chain(scores, gradient(by_side.take(columns.side, axis=1))[:, None])[:, 0]
