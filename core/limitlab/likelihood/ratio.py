"""The profile likelihood ratio of one data set, or of many side by side."""

import numpy as np

from limitlab.caching import cached_property
from limitlab.likelihood.fit import fit, lacks_background
from limitlab.likelihood.likelihood import Data, Likelihood
from limitlab.likelihood.newton import ROUNDING
from limitlab.likelihood.problem import TINY, TOLERANCE, Fit, Problem, Strength
from limitlab.numerics.arrays import Array, Index, Mask

# A signal of fewer events than this counts as this many, which keeps the scales of μ finite.
LEAST_SIGNAL = 1e-30
# Beyond this deviance, rounding would take t̃ out of its stated accuracy of 10⁻⁹.
HUGE = 1e4
# Over this share of μ, the lowest minimum is taken to stay the lowest.
NEAR = 0.1
# Gauss–Legendre nodes for the integral of a slope that is then nearly constant.
SLOPE_NODES = 6


class Ratio:
    """t and t̃ for each row of `data`. In every method, `rows` says which row each μ belongs to."""

    def __init__(
        self, likelihood: Likelihood, data: Data | None = None, tolerance: float = TOLERANCE
    ) -> None:
        self.likelihood, self.data, self.tolerance = likelihood, data or likelihood.data, tolerance
        self.rows = np.arange(max(map(len, self.data)))
        self._last: Fit | None = None

    @cached_property
    def problem(self) -> Problem:
        """The fits of all rows at fixed μ."""
        return Problem(self.likelihood, self.data, None, self.tolerance)

    def at(self, mu: Array, rows: Index) -> Fit:
        """The fits at fixed μ."""
        return fit(self.problem.rows(rows), mu)

    def all_at(self, mu: float) -> Fit:
        """Every row's fit at one μ. Each starts from the last such fit, and so does `physical`."""
        last = self._last if mu else None
        is_near = last is not None and abs(mu - last.mu[0]) < NEAR * mu
        self._last = fit(self.problem, np.full(len(self.rows), mu), last, nearest=is_near)
        return self._last

    def totals(self, fits: Fit) -> tuple[Array, Array]:
        """The signal at μ = 1 and the background by bin, for fits to the one row or to each."""
        return self.likelihood.totals(fits.theta, self.data)

    @cached_property
    def null(self) -> Fit:
        """The fit at μ = 0."""
        return self.all_at(0.0)

    def expected_by(self, fits: Fit) -> "Ratio":
        """The ratio for the Asimov data of each row's fit: the measurements that it expects."""
        signal, background = self.totals(fits)
        # A mean that the fit holds at zero misses it by a rounding error.
        is_held = (self.data.counts == 0) & (fits.y > 0)
        counts = np.where(is_held, 0.0, np.maximum(fits.mu[:, None] * signal + background, 0))
        return Ratio(self.likelihood, self.data._replace(counts=counts, centres=fits.theta))

    @cached_property
    def asimov(self) -> "Ratio":
        """The same for the data expected from the background-only fit, constraints included."""
        asimov = self.expected_by(self.null)
        # By construction the same parameters, with no signal, fit those data perfectly.
        zero = np.zeros(len(self.rows))
        perfect = self.null._replace(deviance=zero, slope=zero, y=np.sign(asimov.data.counts))
        asimov.null = asimov.physical = perfect
        return asimov

    @cached_property
    def _mode(self) -> tuple[Array, Array, Array]:
        """The parameters that the constraints favour, with the signal and background there."""
        theta = self.likelihood.peak(self.data) + np.zeros((len(self.rows), 1))
        return theta, *self.likelihood.yields(theta, self.data)

    @cached_property
    def resolution(self) -> Array:
        """A rough standard deviation of μ̂, which starts the searches."""
        likelihood, (theta, signal, background) = self.likelihood, self._mode
        slopes = likelihood.expand(np.zeros(len(theta)), theta, self.data).jacobian
        weights = (1 + np.maximum(self.data.counts, background)) ** -0.5
        signal = np.maximum(signal, LEAST_SIGNAL)[:, None]
        widths = likelihood.spread(self.data)
        information = np.vecdot(signal, likelihood.blocks.weighted(slopes, widths, weights, signal))
        return np.asarray(information[:, 0] ** -0.5)

    @cached_property
    def large(self) -> Array:
        """A μ whose signal is as large as the data and the background together."""
        _, signal, background = self._mode
        events = 1 + (self.data.counts + background).sum(axis=1)
        return np.asarray(events / np.maximum(signal.sum(axis=1), LEAST_SIGNAL))

    @cached_property
    def _saturated(self) -> Fit | None:
        """In one bin μ̂ makes up the difference, and leaves every constraint at its peak."""
        if len(self.likelihood.counts) > 1:
            return None
        theta, signal, background = self._mode
        if len(self.likelihood.correlated) and (theta != self.data.centres).any():
            return None
        mu = ((self.data.counts - background) / (signal + TINY))[:, 0]
        penalty, y = self.likelihood.penalty(theta, self.data), (self.data.counts > 0) + 0 * signal
        return Fit(mu, theta, y, penalty, 0 * mu, 0 * theta)

    @cached_property
    def physical(self) -> Fit:
        """The best fit with μ ≥ 0."""
        best = self._saturated
        if best is None:
            return self._best_between(0.0, np.inf)
        return best if best.mu.min() >= 0 else _where(best.mu < 0, self.null, best)

    @cached_property
    def best(self) -> Fit:
        """The best fit, with μ of either sign."""
        if self._saturated is not None:
            return self._saturated
        best = self.physical
        if not (deficit := (best.mu == 0) & ~lacks_background(self.likelihood, self.data)).any():
            return best
        below = self._best_between(-np.inf, 0.0)
        return _where(deficit & (below.deviance < best.deviance), below, best)

    def _best_between(self, low: float, high: float) -> Fit:
        problem = self.problem.rows(slice(None), Strength(low, high, self.large))
        if low < 0:
            return fit(problem, np.zeros(len(self.rows)))
        start = self._last or self.null
        return fit(problem, start.mu, start)

    def t(self, fits: Fit, rows: Index) -> Array:
        """−2 ln λ of fits at fixed μ."""
        return np.maximum(fits.deviance - self.best.deviance[rows], 0.0)

    def t_tilde(self, fits: Fit, rows: Index) -> Array:
        """−2 ln λ̃ of fits at fixed μ ≥ 0."""
        base, mu_hat = self.physical.deviance[rows], self.physical.mu[rows]
        t = fits.deviance - base
        # After a huge deficit, a difference of deviances loses digits. The slope's integral does
        # not, and is taken wherever it agrees within that loss.
        if base.max() > HUGE and (lossy := (base > HUGE) & (t < base / HUGE) & (fits.mu > 0)).any():
            nodes, weights = np.polynomial.legendre.leggauss(SLOPE_NODES)
            half = (fits.mu - mu_hat)[lossy, None] / 2
            points = (mu_hat[lossy, None] + half * (1 + nodes)).ravel()
            slopes = self.at(points, rows[lossy].repeat(SLOPE_NODES)).slope
            integral = (half * slopes.reshape(-1, SLOPE_NODES)) @ weights
            agrees = np.abs(integral - t[lossy]) < ROUNDING * (base[lossy] + HUGE)
            t[lossy] = np.where(agrees, integral, t[lossy])
        return np.where(fits.mu == mu_hat, 0.0, np.maximum(t, 0.0))

    @cached_property
    def q_zero(self) -> Array:
        """The discovery statistic: t(0) after an excess, else 0."""
        best = self.physical
        return np.where(best.mu > 0, np.maximum(self.null.deviance - best.deviance, 0.0), 0.0)


def _where(mask: Mask, chosen: Fit, other: Fit) -> Fit:
    return Fit(*[np.where(mask, a.T, b.T).T for a, b in zip(chosen, other, strict=True)])
