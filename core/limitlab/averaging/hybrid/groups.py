"""The yields of the statistic's groups, as functions of the scores."""

from collections.abc import Callable

import numpy as np

from limitlab.averaging.hybrid.statistic import Statistic
from limitlab.averaging.space import BATCH_ENTRIES, HUGE, Sample, Space
from limitlab.numerics.arrays import Array

# What a point costs, in multiplications: one for each effect, and this many for each parameter,
# basis function and column. Found by trial.
PARAMETER_COST, FUNCTION_COST, COLUMN_COST = 60, 25, 5
# The most multiplications in one sample.
MAX_WORK = 1.5e9
# A model is *costly* if a point takes more than COSTLY. Curves need many more values of μ than a
# limit does, so they count it as costly sooner, and take the coarse statistic above MANY_GROUPS.
COSTLY, COSTLY_FOR_CURVES, MANY_GROUPS = 100_000, 20_000, 300


class GroupYields:
    """`signal` and `background` are the nominal yields, and `counts` the data, by group.

    `affordable` is the most points that one sample may have, in all replicates together.
    """

    def __init__(self, space: Space, for_curves: bool = False) -> None:
        self.space, self.dimensions = space, space.dimensions
        self.statistic = Statistic(space.signal, space.background)
        self.for_curves = for_curves
        self.is_coarse = for_curves and self.statistic.n_groups > MANY_GROUPS
        if self.is_coarse:
            self.statistic = Statistic(space.signal, space.background, coarse=True)
        model = space.likelihood.model
        cost = model.effect_count + PARAMETER_COST * space.dimensions
        cost += FUNCTION_COST * space.functions + COLUMN_COST * len(model.arrays.rates)
        self.affordable = MAX_WORK / cost
        self.is_costly = self.dimensions > 0 and cost > (
            COSTLY_FOR_CURVES if for_curves else COSTLY
        )
        self.signal, self.background, self.counts = map(
            self.statistic.grouped, (space.signal, space.background, space.counts)
        )

    def sample(self, scores: Array, log_density: Array | None = None) -> Sample:
        """The yields at points drawn with `log_density`, by default that of the scores."""
        log_weight, signal, background = self.space.sample(scores, log_density)
        return Sample(
            log_weight, self.statistic.grouped(signal), self.statistic.grouped(background)
        )

    @np.errstate(over="ignore", invalid="ignore", divide="ignore")
    def with_gradient(self, scores: Array) -> tuple[Sample, Callable[[Array, Array], Array]]:
        """The yields, and a function for the gradient at each point of a sum of them.

        That takes each group's factor on the signal, and on the background.
        """
        space, statistic = self.space, self.statistic
        columns, priors = space.likelihood.columns, space.priors
        theta, log_weight = priors.parameters(scores)
        starts = range(0, len(scores), space.batch)
        rates = space.likelihood.data.rates
        parts = [columns.with_gradient(theta[i : i + space.batch], rates) for i in starts]
        sides = np.concatenate([columns.to_sides(values) for values, _ in parts])

        @np.errstate(over="ignore", invalid="ignore", divide="ignore")
        def gradient(on_signal: Array, on_background: Array) -> Array:
            factors = np.zeros((2, len(space.counts)))
            factors[:, statistic.channels] = np.array([on_signal, on_background])[
                :, statistic.group
            ]
            # A signal or background that has gone below zero is held there.
            by_column = (factors.ravel() * (sides > 0)).take(columns.side, axis=1)
            slopes = np.concatenate(
                [
                    part[1](by_column[i : i + space.batch])
                    for i, part in zip(starts, parts, strict=True)
                ]
            )[:, None]
            step = max(BATCH_ENTRIES // (self.dimensions * (len(priors.linked) + 1)), 1)
            batches = (slice(i, i + step) for i in range(0, len(scores), step))
            result = np.concatenate([priors.chain(scores[k], slopes[k])[:, 0] for k in batches])
            return np.where(np.isfinite(result), result, 0.0)

        both = np.fmin(np.maximum(sides, 0), HUGE).reshape(len(scores), 2, -1).swapaxes(0, 1)
        return Sample(log_weight, *statistic.grouped(both)), gradient
