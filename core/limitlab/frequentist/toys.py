"""The ensemble of any model, from a sample of pseudo-experiments."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from scipy import special

from limitlab.caching import cached_property
from limitlab.errors import NoAnswerError
from limitlab.frequentist import sample as samples
from limitlab.frequentist.hypotheses import Hypothesis, fitted_of
from limitlab.frequentist.interface import Computed, Statistic, Tails, one_sided
from limitlab.frequentist.sample import Sample
from limitlab.frequentist.search import SAFE_DROP, outermost
from limitlab.frequentist.sums import quantile
from limitlab.likelihood.path import LEVELS_OFF, crossing
from limitlab.likelihood.ratio import Ratio
from limitlab.model.model import Model
from limitlab.numerics.arrays import Array, first_row
from limitlab.numerics.estimate import Estimate

# Takes a sample, the tested μ and the true ones; gives the logs of a p-value or of CLs.
Test = Callable[[Sample, float, Sequence[float]], Tails]
_SCAN = np.linspace(0, 1, 11)
# The pilot has this many times fewer toys, but no fewer than these.
PILOT, LEAST_PILOT = 16, 300
# The full sample is first tested this many of the pilot's errors to either side of its result.
BRACKET = 2.0
# ln(p/α) counts as no lower than this, so that a tail without toys leaves a finite chord.
LEAST_MARGIN = -30.0
# Between two tested signals, ln p is taken to bend by this share of its fall. The bracket is
# narrowed, at most so many times, until that is small beside the toys' noise.
BEND, MAX_NARROWING = 0.1, 20
# A bracket wider than this share of its distance from the best fit may bend more, and is halved.
WIDE = 0.2
_NO_LIMIT = f"no frequentist limit exists: {LEVELS_OFF}"


def _gather(tails: Iterable[tuple[float, float]]) -> Tails:
    return Tails(*np.array(list(tails)).T)


class Toys:
    """Samples hold `toys` toys: by default 20,000, and fewer for models that are slow to fit.

    Few enough counts are listed in full instead. `tests_signals` is false if only μ = 0 is tested.
    """

    def __init__(self, model: Model, toys: int | None, *, tests_signals: bool = True) -> None:
        self.tests_signals = tests_signals
        self._fitted = fitted_of(model)
        self.ratio, self.hypothesis = self._fitted.ratio, self._fitted.hypothesis
        self.likelihood = self.ratio.likelihood
        size, channels = len(model.nuisances), len(model.bins)
        self.toys = toys or int(np.clip(1e6 / ((size + 2) * (size + channels)), 1000, 20_000))
        self._last: dict[float, Sample] = {}

    def _around(self, signals: Sequence[float], sigmas: float | None = None) -> list[Hypothesis]:
        """Hypotheses to draw from: these signals, none, and one at the tail's edge."""
        if sigmas is None:
            edge = self.ratio.best
        else:
            asimov = self.ratio.asimov
            edge = asimov.at(sigmas * asimov.resolution, asimov.rows)
            edge = self.ratio.null if np.isinf(edge.deviance[0]) else edge
        return [Hypothesis(float(edge.mu[0]), edge.theta), *map(self.hypothesis, (0.0, *signals))]

    @cached_property
    def _list(self) -> tuple[Sample | None, float]:
        """All outcomes up to a signal far beyond any usual limit, and that signal."""
        if self.likelihood.is_normal.any():
            return None, 0.0
        if not self.tests_signals:
            return samples.listed(self.likelihood, self._around([])), 0.0
        top = max(self._path(self.ratio, 4.0)[-1], self._path(self.ratio.asimov, 5.5)[-1])
        if top == np.inf:
            return None, 0.0
        return samples.listed(self.likelihood, self._around((top * _SCAN[2::2]).tolist())), top

    @property
    def computed_by(self) -> Computed:
        return "exact sum" if self._list[0] else "toys"

    def _sample(self, mu: float) -> Sample:
        if (whole := self._list[0]) and mu <= self._list[1]:
            return whole
        if (found := self._last.get(mu)) is None:
            around = self._around([mu, mu] if mu else [])
            found = samples.listed(self.likelihood, around) if whole else None
            found = found or samples.mixture(self.likelihood, around, self.toys)
            self._last = {mu: found}
        return found

    def observed(self, statistic: Statistic, mu: float) -> float:
        tested = 0.0 if statistic == "q_zero" else mu
        return float(
            one_sided(statistic, samples.signed(self.ratio, tested, self._fitted.at(tested)))[0]
        )

    def _weights(self, sample: Sample, mu: float) -> Array:
        return sample.log_weights(self.hypothesis(mu))

    def tails(self, statistic: Statistic, mu: float, values: Array, *, signal: bool) -> Tails:
        sample = self._sample(mu)
        found, weights = sample.values(statistic, mu), self._weights(sample, mu * signal)
        return _gather(sample.tail(found, value, weights) for value in values)

    def _at_data(self, statistic: Statistic, mu: float, *true: float) -> tuple[float, float]:
        if not (value := self.observed(statistic, mu)):
            return 0.0, 0.0
        sample = self._sample(mu)
        weights = (self._weights(sample, x) for x in true)
        return sample.tail(sample.values(statistic, mu), value, *weights)

    def p_values(self, statistic: Statistic, mu: Array, *, signal: bool) -> Tails:
        return _gather(self._at_data(statistic, x, x * signal) for x in mu.tolist())

    def cls(self, mu: Array) -> Tails:
        return _gather(self._at_data("q_tilde", x, x, 0.0) for x in mu.tolist())

    def cls_limit(self, alpha: float, sigmas: float | None = None) -> Estimate:
        def test(sample: Sample, mu: float, true: Sequence[float]) -> Tails:
            q, without = sample.values("q_tilde", mu), self._weights(sample, 0.0)
            if sigmas is None:
                value = self.observed("q_tilde", mu)
            else:
                value = quantile(q[None], np.exp(without), special.ndtr(sigmas))[0]
            return _gather(sample.tail(q, value, self._weights(sample, x), without) for x in true)

        z = np.sqrt(2 * (SAFE_DROP - np.log(alpha))) + max(sigmas or 0, 0)
        path = self._path(self.ratio if sigmas is None else self.ratio.asimov, z)
        return self._end(test, path, alpha, sigmas)

    def interval_end(self, alpha: float, side: int) -> Estimate:
        def test(sample: Sample, mu: float, true: Sequence[float]) -> Tails:
            t, value = sample.values("t_tilde", mu), self.observed("t_tilde", mu)
            return _gather(sample.tail(t, value, self._weights(sample, x)) for x in true)

        z = np.sqrt(2 * (SAFE_DROP - np.log(alpha)))
        if side > 0:
            return self._end(test, self._path(self.ratio, z), alpha)
        if self._at_data("t_tilde", 0.0, 0.0)[0] > np.log(alpha):
            return Estimate(0.0, 0.0)
        # Points at even steps of √t̃, from a grid that resolves both μ̂ and 0.
        mu = self.ratio.physical.mu * special.expit(np.linspace(16, -16, 129))
        rows = first_row(mu)
        root = np.maximum.accumulate(self.ratio.t_tilde(self.ratio.at(mu, rows), rows) ** 0.5)
        path = np.interp(_SCAN * min(z, root[-1]), root, mu)
        return self._end(test, np.append(path[:-1], path[-1] * (z < root[-1])), alpha)

    @staticmethod
    def _path(ratio: Ratio, z: float) -> Array:
        """Signals above the best fit at even steps of √t̃ up to `z`.

        If t̃ levels off before that, finer steps lead up to where it does, and the last is infinite.
        """
        rows = np.zeros(len(_SCAN) - 1, dtype=np.intp)
        found = crossing(ratio, rows, z * _SCAN[1:])
        if (reached := np.isfinite(found).sum()) < len(rows):
            closer = crossing(ratio, rows, z * (reached + _SCAN[1:]) / len(rows))
            found = np.concatenate([found[:reached], closer[np.isfinite(closer)], [np.inf]])
        return np.concatenate([ratio.physical.mu, found])

    def _end(self, test: Test, path: Array, alpha: float, sigmas: float | None = None) -> Estimate:
        """The last accepted signal on a path that leads away from the best fit."""
        level = np.log(alpha)
        if self._list[0] and path[-1] < np.inf:

            def margin(tested: Array, true: Array) -> Array:
                pairs = zip(tested.tolist(), true.tolist(), strict=True)
                return np.array([test(self._sample(mu), mu, row).log - level for mu, row in pairs])

            return outermost(margin, path[0], path[-1], 1e-5 * abs(path[-1] - path[0]))

        if len(path := path[np.isfinite(path)]) < 2:
            raise NoAnswerError(_NO_LIMIT)
        # A small pilot sample finds the crossing roughly. The full one is then drawn right there,
        # and needs fitting at only two signals.
        around = self._around(path[2::2].tolist(), sigmas)
        pilot = samples.mixture(self.likelihood, around, max(self.toys // PILOT, LEAST_PILOT))
        place = len(path) - 1
        at = cache(partial(_margin, test, pilot, level))
        while place and at(path[place]).log <= 0:
            place -= 1
        rough = _crossing(at, path, min(place, len(path) - 2))
        if not rough.error:
            return rough
        side = np.sign(path[-1] - path[0])
        near = rough.value + side * BRACKET * rough.error * np.array([-1, 1])
        near = np.clip(near, path.min(), path.max())
        before, after = path[side * (path - near[0]) < 0], path[side * (path - near[1]) > 0]
        sample = samples.mixture(self.likelihood, self._around(near.tolist(), sigmas), self.toys)
        path = np.concatenate([before, near, after])
        return _crossing(partial(_margin, test, sample, level), path, len(before))


class _Margin(NamedTuple):
    """ln(p/α) at a signal, and its error."""

    mu: float
    log: float
    error: float


def _margin(test: Test, sample: Sample, level: float, mu: float) -> _Margin:
    log, error = test(sample, mu, [mu])
    return _Margin(mu, max(log[0] - level, LEAST_MARGIN), error[0])


def _crossing(at: Callable[[float], _Margin], path: Array, place: int) -> Estimate:
    """Where a noisy margin falls to zero, by false position, near the path's cell at `place`."""
    inner, outer = at(path[place]), at(path[place + 1])
    while inner.log <= 0 and place:
        place -= 1
        inner, outer = at(path[place]), inner
    while outer.log > 0:
        if (place := place + 1) == len(path) - 1:
            if not outer.mu:
                return Estimate(0.0, 0.0)
            raise NoAnswerError(_NO_LIMIT)
        inner, outer = outer, at(path[place + 1])

    run = np.inf
    for _ in range(MAX_NARROWING):
        width, fall = abs(outer.mu - inner.mu), inner.log - outer.log
        share = inner.log / fall
        root, noise = (a + share * (b - a) for a, b in zip(inner[::2], outer[::2], strict=True))
        # A bracket that is hardly deeper than the noise says little about the slope.
        run = width / fall if run == np.inf or fall > 2 * BRACKET * noise else run
        # The chord's own error vanishes at each end, and is taken as a parabola between.
        bend = share * (1 - share) * fall * BEND
        is_wide = width > WIDE * abs(root - path[0])
        if not is_wide and bend < noise / 2:
            break
        middle = at((inner.mu + outer.mu) / 2 if is_wide else root)
        inner, outer = (middle, outer) if middle.log > 0 else (inner, middle)
    return Estimate(float(root), float(run * np.hypot(noise, bend)))
