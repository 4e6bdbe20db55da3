"""Pseudo-experiments of any model, fitted all at once, with a weight under any hypothesis.

Toys are drawn from a mixture of hypotheses and reweighted. So one sample serves the background and
the signal alike, and one drawn partly at the best fit reaches tails that plain toys never would.
"""

from collections.abc import Sequence

import numpy as np
from scipy import special

from limitlab.errors import NoAnswerError
from limitlab.frequentist.counts import window
from limitlab.frequentist.hypotheses import Hypothesis
from limitlab.frequentist.interface import Statistic, one_sided
from limitlab.likelihood.likelihood import Data, Likelihood
from limitlab.likelihood.problem import TOLERANCE, Fit
from limitlab.likelihood.ratio import Ratio
from limitlab.model.constraints import Normal
from limitlab.numerics import poisson
from limitlab.numerics.arrays import Array, Mask

# Where every measurement is a count, up to this many outcomes are listed in place of toys.
# Fewer are if each needs a fit of nuisance parameters.
MAX_LISTED, MAX_FITTED = 30_000, 5000
# Outcomes this many e-folds less likely than the likeliest are left out.
LISTED_DEPTH = 18.0
# Random toys are fitted less closely. That leaves an error near 3·10⁻⁵ in each statistic.
TOY_TOLERANCE = 1e-3
# Large values that agree to this share are tied.
TIE = 1e-8


def _means(likelihood: Likelihood, hypothesis: Hypothesis) -> Array:
    """The expected count in each channel, and then in each Poisson constraint."""
    signal, background = likelihood.totals(hypothesis.theta, likelihood.data)
    auxiliary = (likelihood.data.weights * hypothesis.theta)[0, likelihood.is_poisson]
    return np.asarray(np.append(hypothesis.mu * signal + background, auxiliary).clip(0))


def _log_likelihood(likelihood: Likelihood, hypothesis: Hypothesis, data: Data) -> Array:
    means = _means(likelihood, hypothesis)[: len(likelihood.counts)]
    deviance = poisson.deviance(data.counts, means).sum(axis=1)
    return np.asarray(-(deviance + likelihood.penalty(hypothesis.theta, data)) / 2)


def _data(likelihood: Likelihood, counts: Array, centres: Array) -> Data:
    channels, counted = len(likelihood.counts), likelihood.is_poisson
    centres[:, counted] = counts[:, channels:] / likelihood.data.weights[:, counted]
    return likelihood.data._replace(counts=counts[:, :channels], centres=centres)


def draw(likelihood: Likelihood, hypotheses: Sequence[Hypothesis], each: int, seed: int) -> Data:
    """`each` toys from every hypothesis, with the auxiliary measurements redrawn."""
    random, model = np.random.default_rng(seed), likelihood.model
    theta = np.repeat(np.vstack([h.theta for h in hypotheses]), each, axis=0)
    noise = random.standard_normal(theta.shape)
    if model.correlations:
        noise = noise @ np.linalg.cholesky(model.correlation_matrix()).T
    centres = np.repeat(likelihood.data.centres, len(theta), axis=0)
    for k, nuisance in enumerate(model.nuisances):
        if isinstance(constraint := nuisance.constraint, Normal):
            shift = noise[:, k] * constraint.sigma
            if down := constraint.sigma_down:
                above = random.random(len(theta)) < down / (down + constraint.sigma)
                shift = np.abs(noise[:, k]) * np.where(above, down, -constraint.sigma)
            centres[:, k] = theta[:, k] + shift
    means = np.repeat([_means(likelihood, h) for h in hypotheses], each, axis=0)
    if means.max() > 2e18:
        raise NoAnswerError("toys cannot be drawn for over 10¹⁸ events: narrow the widths")
    return _data(likelihood, random.poisson(means).astype(float), centres)


def listed(likelihood: Likelihood, hypotheses: Sequence[Hypothesis]) -> "Sample | None":
    """Every outcome that is likely under any hypothesis, if all are counts and not too many."""
    if likelihood.is_normal.any():
        return None
    low, high = window(np.array([_means(likelihood, h) for h in hypotheses]), LISTED_DEPTH)
    low, sizes = low.min(axis=0), high.max(axis=0) - low.min(axis=0) + 1
    if len(sizes) > 30 or np.log(sizes).sum() > np.log(10 * MAX_LISTED):
        return None
    counts = low + np.indices(sizes.astype(int).tolist()).reshape(len(sizes), -1).T
    logs = [poisson.log_pmf(counts, _means(likelihood, h)).sum(axis=1) for h in hypotheses]
    counts = counts[np.max(logs, axis=0) > -LISTED_DEPTH - 4]
    if len(counts) > (MAX_FITTED if len(likelihood.mode) else MAX_LISTED):
        return None
    data = _data(likelihood, counts, np.repeat(likelihood.data.centres, len(counts), axis=0))
    return Sample(likelihood, data, poisson.log_peak(counts).sum(axis=1), random=False)


def mixture(likelihood: Likelihood, hypotheses: Sequence[Hypothesis], toys: int) -> "Sample":
    """About `toys` toys, shared equally among the hypotheses. The seed is fixed."""
    each = -(-toys // len(hypotheses))
    data = draw(likelihood, hypotheses, each, seed=toys)
    logs = [_log_likelihood(likelihood, h, data) for h in hypotheses]
    return Sample(likelihood, data, -np.logaddexp.reduce(logs) - np.log(each), random=True)


def signed(ratio: Ratio, mu: float, fits: Fit | None = None) -> Array:
    """t̃(μ) with the sign of μ̂ − μ, for each row of data, from its `fits` at μ if made."""
    if not mu:
        return ratio.q_zero
    t = ratio.t_tilde(fits or ratio.all_at(mu), ratio.rows)
    return np.copysign(t, ratio.physical.mu - mu)


class Sample:
    """Outcomes, each with the weight exp(`offset` − deviance/2) under a hypothesis."""

    def __init__(self, likelihood: Likelihood, data: Data, offset: Array, *, random: bool) -> None:
        self.ratio = Ratio(likelihood, data, TOY_TOLERANCE if random else TOLERANCE)
        self.offset, self.random = offset, random
        self._last: dict[float, Array] = {}

    def values(self, statistic: Statistic, mu: float) -> Array:
        """The statistic of every outcome."""
        if statistic == "q_zero":
            return self.ratio.q_zero
        if (found := self._last.get(mu)) is None:
            self._last = {mu: (found := signed(self.ratio, mu))}
        return one_sided(statistic, found)

    def log_weights(self, hypothesis: Hypothesis) -> Array:
        """Each outcome's share of the probability."""
        log = self.offset + _log_likelihood(self.ratio.likelihood, hypothesis, self.ratio.data)
        return np.asarray(log - special.logsumexp(log))

    def tail(
        self, values: Array, threshold: float, log_weights: Array, over: Array | None = None
    ) -> tuple[float, float]:
        """ln of the weight at or above a threshold, and its relative error.

        With `over`, it is divided by the same under those weights. A fit's error is far below
        its tolerance, so values that agree within a tenth of that are tied.
        """
        inside = values >= threshold * (1 - TIE) - self.ratio.tolerance / 10
        if inside.all():
            return 0.0, 0.0
        log, pulls = _share(inside, log_weights)
        if over is not None:
            log_below, pulls_below = _share(inside, over)
            log, pulls = log - max(log_below, -1e300), pulls - pulls_below
        return min(log, 0.0), self.random * float(np.linalg.norm(pulls))


def _share(inside: Mask, log_weights: Array) -> tuple[float, Array]:
    """ln of the weight inside, and how far each toy pulls on it."""
    if (top := log_weights.max(initial=-np.inf, where=inside)) == -np.inf:
        return -np.inf, np.zeros_like(log_weights)
    scaled = np.exp(np.minimum(log_weights - top, 0.0)) * inside
    return float(top + np.log(total := scaled.sum())), scaled / total - np.exp(log_weights)
