"""The profile likelihood ratio of one data set, or of many side by side."""

import numpy as np

from limitlab.caching import cached_property
from limitlab.errors import NoAnswerError
from limitlab.likelihood.fit import Fit, fit
from limitlab.likelihood.likelihood import Data, Likelihood
from limitlab.numerics.arrays import Array, Index
from limitlab.numerics.roots import solve_increasing

# Why `crossing` can be infinite, for the errors of the methods that need it finite.
LEVELS_OFF = (
    "the likelihood levels off as μ grows, since the signal's yield can shrink to zero or a free "
    "parameter can absorb it. Narrow that uncertainty, or use a log-normal or gamma constraint"
)


class Ratio:
    """t and t̃ for each row of `data`. In every method, `rows` says which row each μ belongs to."""

    def __init__(self, likelihood: Likelihood, data: Data | None = None) -> None:
        self.likelihood, self.data = likelihood, data or likelihood.data
        self.rows = np.arange(max(map(len, self.data)))

    def at(self, mu: Array, rows: Index, start: Array | Fit | None = None) -> Fit:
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
        asimov = Ratio(self.likelihood, self.data._replace(counts=counts, centres=self.null.theta))
        # By construction the same parameters, with no signal, fit those data perfectly.
        zero = np.zeros(len(self.rows))
        asimov.null = self.null._replace(deviance=zero, slope=zero, y=np.ones_like(counts))
        asimov.physical = zero, asimov.null
        return asimov

    @cached_property
    def _mode(self) -> tuple[Array, Array, Array]:
        """The parameters that the constraints favour, with the signal and background there."""
        theta = self.likelihood.peak(self.data) + np.zeros((len(self.rows), 1))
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
    def far(self) -> Array:
        """A μ whose signal dwarfs all the data and the background."""
        _, signal, background = self._mode
        events = 1 + (self.data.counts + background).sum(axis=1)
        return np.asarray(100 * events / np.maximum(signal.sum(axis=1), 1e-30))

    @cached_property
    def _saturated(self) -> tuple[Array, Fit] | None:
        """In one channel μ̂ makes up the difference, and leaves every constraint at its peak."""
        theta, signal, background = self._mode
        if signal.shape[1] > 1 or (
            self.likelihood.precision is not None and (theta != self.data.centres).any()
        ):
            return None
        mu = ((self.data.counts - background) / np.maximum(signal, 1e-100))[:, 0]
        penalty, y = self.likelihood.penalty(theta, self.data), np.ones_like(signal)
        return mu, Fit(theta, penalty, np.zeros_like(mu), signal, background, y)

    @cached_property
    def physical(self) -> tuple[Array, Fit]:
        """max(μ̂, 0) and the fit there."""
        if self._saturated is None:
            mu = self._descend(1.0, self.rows[self.null.slope < 0])
            return mu, self.at(mu, self.rows, self.null) if mu.any() else self.null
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
        return mu, self.at(mu, self.rows, self.null)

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
                    "the likelihood has no maximum in mu: constrain the signal's normalisation"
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
        # After a huge deficit, a difference of deviances loses digits. The slope does not.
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
    """t̃ and its slope along a search in μ, for one or more ratios of the same likelihood.

    They are fitted together, and each fit starts from the row's last one.
    """

    def __init__(self, rows: Index, *ratios: Ratio) -> None:
        self.rows, self.ratios = rows, ratios
        fields = zip(*(ratio.data.rows(rows) for ratio in ratios), strict=True)
        each_row = np.zeros((len(rows), 1))
        self.data = Data(*(np.concatenate([a + each_row for a in field]) for field in fields))
        firsts = (ratio.physical[1].rows(rows) for ratio in ratios)
        self.last = Fit(*map(np.concatenate, zip(*firsts, strict=True)))

    def __call__(self, mu: Array, some: Index) -> list[tuple[Array, Array]]:
        count, size = len(self.ratios), len(some)
        places = np.concatenate([some + i * len(self.rows) for i in range(count)])
        given = np.concatenate([mu] * count), self.data.rows(places), self.last.rows(places)
        fits = fit(self.ratios[0].likelihood, *given)
        self.last.theta[places], self.last.y[places] = fits.theta, fits.y
        parts = (fits.rows(slice(i * size, (i + 1) * size)) for i in range(count))
        found = []
        for ratio, part in zip(self.ratios, parts, strict=True):
            t = ratio.t_tilde(mu, part, self.rows[some])
            # Where a free parameter absorbs the signal, t̃ is flat and its slope is only noise.
            found.append((t, np.where(t > 1e-12, part.slope, 0.0)))
        return found


def crossing(ratio: Ratio, rows: Index, z: Array) -> Array:
    """The μ above max(μ̂, 0) at which t̃ = z²; infinity if t̃ levels off before that."""
    path, floor = Path(rows, ratio), ratio.physical[0][rows]

    def gap(mu: Array, some: Index) -> tuple[Array, Array]:
        [(t, slope)] = path(mu, some)
        root = np.sqrt(t)
        return root - z[some], slope / np.maximum(2 * root, 1e-300)

    return solve_increasing(
        gap, floor + z * ratio.resolution[rows], floor, far=ratio.far[rows], within=1e-3
    )
