"""The profile likelihood ratio of one data set, or of many side by side."""

from functools import cached_property

import numpy as np

from limitlab.arrays import Array, Index
from limitlab.errors import NoAnswerError
from limitlab.likelihood.fit import Fit, fit
from limitlab.likelihood.likelihood import Data, Likelihood
from limitlab.roots import solve_increasing


class Ratio:
    """t and t̃ for each row of `data`. In every method, `rows` says which row each μ belongs to."""

    def __init__(self, likelihood: Likelihood, data: Data | None = None) -> None:
        self.likelihood, self.data = likelihood, data or likelihood.data
        self.rows = np.arange(max(map(len, self.data)))

    def at(self, mu: Array, rows: Index, start: Array | None = None) -> Fit:
        """The fits at fixed μ."""
        return fit(self.likelihood, mu, self.data.rows(rows), start)

    @cached_property
    def null(self) -> Fit:
        """The fit at μ = 0."""
        return self.at(np.zeros(len(self.rows)), self.rows)

    @cached_property
    def asimov(self) -> "Ratio":
        """The same for the data expected from the background-only fit, constraints included."""
        counts = np.maximum(self.null.background, 0)
        return Ratio(self.likelihood, self.data._replace(counts=counts, centres=self.null.theta))

    @cached_property
    def _mode(self) -> tuple[Array, Array, Array]:
        """The parameters that the constraints favour, with the signal and background there."""
        theta = np.clip(self.data.centres, self.likelihood.low, self.likelihood.high)
        theta = theta + np.zeros((len(self.rows), 1))
        return theta, *self.likelihood.yields(theta, self.data)

    @cached_property
    def resolution(self) -> Array:
        """A rough standard deviation of μ̂, which starts the searches."""
        likelihood, columns = self.likelihood, self.likelihood.columns
        theta, signal, background = self._mode
        variance = 1 + np.maximum(self.data.counts, background)
        if theta.size:
            slopes = columns.jacobian(
                columns.expand(theta, self.data.rates, ~columns.is_signal * 1.0)
            )
            variance += ((slopes * likelihood.spread(self.data)[:, None]) ** 2).sum(axis=2)
        return np.asarray((np.maximum(signal, 1e-30) ** 2 / variance).sum(axis=1) ** -0.5)

    @cached_property
    def _saturated(self) -> tuple[Array, Fit] | None:
        """In one channel μ̂ makes up the difference, and leaves every constraint at its peak."""
        theta, signal, background = self._mode
        if signal.shape[1] > 1 or (
            self.likelihood.precision is not None and (theta != self.data.centres).any()
        ):
            return None
        mu = ((self.data.counts - background) / np.maximum(signal, 1e-100))[:, 0]
        penalty = self.likelihood.penalty(theta, self.data)
        return mu, Fit(theta, penalty, np.zeros_like(mu), signal, background)

    @cached_property
    def physical(self) -> tuple[Array, Fit]:
        """max(μ̂, 0) and the fit there."""
        if self._saturated is None:
            mu = self._descend(1.0, self.rows[self.null.slope < 0])
            return mu, self.at(mu, self.rows, self.null.theta) if mu.any() else self.null
        mu, best = self._saturated
        if (mu >= 0).all():
            return mu, best
        merged = (np.where(mu < 0, a.T, b.T).T for a, b in zip(self.null, best, strict=True))
        return np.maximum(mu, 0), Fit(*merged)

    @cached_property
    def best(self) -> tuple[Array, Fit]:
        """μ̂, of either sign, and the fit there."""
        if self._saturated is not None:
            return self._saturated
        mu = self.physical[0] + self._descend(-1.0, self.rows[self.null.slope > 0])
        return mu, self.at(mu, self.rows, self.null.theta)

    def _descend(self, side: float, rows: Index) -> Array:
        """Follow the profile downhill from μ = 0 on one side, until its slope changes sign."""
        theta, lowest = self.null.theta[rows], self.null.deviance[rows]
        found = np.zeros(len(self.rows))

        def slope(size: Array, some: Index) -> tuple[Array, Array]:
            pair = np.tile(some, 2)
            fits = self.at(
                side * np.concatenate([size, size * (1 + 1e-6)]), rows[pair], theta[pair]
            )
            here, beyond = np.where(np.isinf(fits.deviance), 1e300, side * fits.slope).reshape(
                2, -1
            )
            # The minimum may be on the edge of what is allowed, where a mean reaches zero.
            better = np.flatnonzero(fits.deviance[: len(some)] < lowest[some])
            theta[some[better]], lowest[some[better]] = fits.theta[better], fits.deviance[better]
            found[rows[some[better]]] = size[better]
            return here, np.where(beyond < 1e300, beyond - here, 0.0) / (1e-6 * size)

        if len(rows):
            roots = solve_increasing(slope, self.resolution[rows], tolerance=1e-5)
            if np.isinf(roots).any():
                raise NoAnswerError(
                    "the likelihood has no maximum in mu: constrain the signal's free parameters"
                )
            allowed = self.at(side * roots, rows, theta).deviance <= lowest + 1e-9
            found[rows[allowed]] = roots[allowed]
        return side * found

    def t(self, fits: Fit, rows: Index) -> Array:
        """−2 ln λ of fits at fixed μ."""
        return np.maximum(fits.deviance - self.best[1].deviance[rows], 0.0)

    def t_tilde(self, mu: Array, fits: Fit, rows: Index) -> Array:
        """−2 ln λ̃ of the fits at `mu`."""
        base = self.physical[1].deviance[rows]
        t = fits.deviance - base
        # After a huge deficit the difference of two huge deviances loses digits. The slope does not.
        if (lossy := (base > 1e4) & (t < 1e-4 * base) & (mu > 0)).any():
            nodes, weights = np.polynomial.legendre.leggauss(6)
            start = self.physical[0][rows[lossy], None]
            half = (mu[lossy, None] - start) / 2
            slopes = self.at((start + half * (1 + nodes)).ravel(), np.repeat(rows[lossy], 6)).slope
            integral = (half * slopes.reshape(-1, 6)) @ weights
            agrees = np.abs(integral - t[lossy]) < 1e-13 * base[lossy] + 1e-9
            t[lossy] = np.where(agrees, integral, t[lossy])
        return np.where(mu == self.physical[0][rows], 0.0, np.maximum(t, 0.0))

    @cached_property
    def q_zero(self) -> Array:
        """The discovery statistic: t(0) after an excess, else 0."""
        mu, best = self.physical
        return np.where(mu > 0, np.maximum(self.null.deviance - best.deviance, 0.0), 0.0)


class Path:
    """t̃ and its slope along a search in μ, each fit starting from the row's last one."""

    def __init__(self, ratio: Ratio, rows: Index) -> None:
        self.ratio, self.rows = ratio, rows
        self.theta = ratio.physical[1].theta[rows]

    def __call__(self, mu: Array, some: Index) -> tuple[Array, Array]:
        fits = self.ratio.at(mu, self.rows[some], self.theta[some])
        self.theta[some] = fits.theta
        return self.ratio.t_tilde(mu, fits, self.rows[some]), fits.slope


def crossing(ratio: Ratio, rows: Index, z: Array) -> Array:
    """The μ above max(μ̂, 0) at which t̃ = z²; infinity if t̃ levels off before that."""
    path, floor = Path(ratio, rows), ratio.physical[0][rows]

    def gap(mu: Array, some: Index) -> tuple[Array, Array]:
        t, slope = path(mu, some)
        root = np.sqrt(t)
        return root - z[some], slope / np.maximum(2 * root, 1e-300)

    return solve_increasing(gap, floor + z * ratio.resolution[rows], floor)
