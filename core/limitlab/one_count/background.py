"""The count's distribution once the background is averaged over its prior."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from limitlab.errors import InputError
from limitlab.model.counting import Shape
from limitlab.numerics import poisson
from limitlab.numerics.arrays import Array, Index
from limitlab.numerics.chebyshev import tabulate
from limitlab.numerics.roots import solve_increasing
from limitlab.one_count.average import average, panel_drops
from limitlab.one_count.peaks import DEPTH, TINY, PoissonPeak, mean_window, tension
from limitlab.one_count.priors import Factor, LogGamma, factor_prior
from limitlab.one_count.product import Product
from limitlab.one_count.trapezoid import log_overlap

# How deep a product's density is tabulated unless data far from the prior ask for more.
USUAL_DEPTH = 80.0
# A background above 0 is at least LEAST_BACKGROUND, and its factor at most exp(MAX_LOG_FACTOR), so
# that counts can be divided and multiplied by them.
LEAST_BACKGROUND, MAX_LOG_FACTOR = 1e-200, 200.0
# More than the quadrature's error in a probability, and too little to change a limit.
HAIR = 1e-9
# Quantiles further out than this lie beyond the `DEPTH` of the quadrature.
MAX_SIGMAS = 6
# The tension only estimates how far out a p-value's integrand peaks. Its window is deeper by this
# share of that, and by these e-folds.
TENSION_MARGIN, DEPTH_MARGIN = 0.01, 6.0
# The first panels of that integrand, and its rounding error for each e-fold or √count.
PANELS, ROUNDING = 4, 1e-12


def quantile_level(sigmas: Array) -> Array:
    """Φ(sigma), less a hair: at τ = 1, P(N ≤ m) is exactly ½, and rounding must not decide."""
    if np.abs(sigmas).max() > MAX_SIGMAS:
        raise InputError(
            f"sigmas must be between -{MAX_SIGMAS} and {MAX_SIGMAS} for hybrid results"
        )
    return np.asarray(special.ndtr(sigmas) - 2 * HAIR * special.ndtr(-np.abs(sigmas)))


@dataclass(frozen=True)
class Background:
    """Backgrounds `scale`·f, one per row, where f follows `prior` or is 1. `scale` is a column."""

    scale: Array
    prior: Factor | Product | None

    @classmethod
    def of(cls, b: Array, m: Array | None, tau: Array, sigma: Array, shape: Shape) -> Self:
        """From flat arrays. Either no `sigma`·b is zero, or all are."""
        factor = factor_prior(shape, sigma[:, None]) if sigma.all() else None
        if m is None:
            scale = np.maximum(b, LEAST_BACKGROUND * (b > 0))[:, None]
            return cls(scale, factor if b.all() else None)
        control = LogGamma.of(np.zeros((len(m), 1)), m[:, None] + 1)
        scale = ((m + 1) / tau)[:, None]
        if factor is None:
            return cls(scale, control)
        usual = np.full_like(scale, USUAL_DEPTH)
        return cls(scale, Product(control, factor).tabulated(usual, usual))

    def take(self, rows: Index) -> "Background":
        """Some of the rows."""
        return Background(self.scale[rows], self.prior and self.prior.take(rows))

    def reaching(self, below: Array, above: Array) -> "Background":
        """The same, with a density that can be read down to these drops on its two sides."""
        if isinstance(self.prior, Product) and max(below.max(), above.max()) > USUAL_DEPTH:
            return Background(self.scale, self.prior.tabulated(below, above))
        return self

    def window(self, drop: Array) -> tuple[Array, Array]:
        """The backgrounds whose prior density is within `drop` e-folds of its peak."""
        if self.prior is None:
            return self.scale + 0 * drop, self.scale + 0 * drop
        low, high = self.prior.window(drop)
        return self.scale * np.exp(low), self.scale * np.exp(np.minimum(high, MAX_LOG_FACTOR))

    def tension(self, n: Array) -> Array:
        """How many e-folds the count `n`, a column, costs without a signal, at most."""
        if self.prior is None:
            return np.zeros_like(n)
        return tension(self.prior, PoissonPeak(n, np.zeros_like(n), self.scale))

    def log_likelihood(self, n: Array, x: Array) -> Array:
        """ln E[Poisson(n | x + b)] − ln Poisson(n | n) for each row, from columns n and x."""
        if self.prior is None:
            return -poisson.deviance(n, x + self.scale)[:, 0] / 2
        return log_overlap(self.prior, PoissonPeak(n, x, self.scale))

    def _at_most(self, n: Array) -> list[Array]:
        """P(N ≤ n) and P(N = n) without a signal."""
        n = n[:, None]

        def logs(u: Array, rows: Index) -> list[Array]:
            mean = self.scale[rows] * np.exp(u)
            return [poisson.log_cdf(n[rows], mean), poisson.log_pmf(n[rows], mean)]

        def edges(rows: Index) -> Array:
            means = np.hstack([*mean_window(n[rows] + 1, panel_drops(DEPTH)), n[rows] + 1])
            return np.asarray(np.log(means / self.scale[rows]))

        if self.prior is None:
            return [np.exp(log[:, 0]) for log in logs(np.zeros_like(n), np.arange(len(n)))]
        return average(self.prior, logs, edges, n[:, 0], DEPTH)

    def count_quantile(self, sigmas: Array) -> Array:
        """For each row, the least count whose distribution function reaches Φ(sigma)."""
        # The guess adds the prior's reach and the count's noise in quadrature.
        low, high = self.window(np.column_stack([0 * sigmas, sigmas**2 / 2]))
        middle = (low[:, 0] + high[:, 0]) / 2
        reach = np.hypot(
            np.where(sigmas < 0, low[:, 1], high[:, 1]) - middle, sigmas * np.sqrt(middle)
        )
        guess = np.maximum(np.round(middle + np.sign(sigmas) * reach), 0)
        levels = quantile_level(sigmas)

        # Each x stands for the count below it. The search ends at once when that is the quantile.
        def gap(x: Array, rows: Index) -> tuple[Array, Array]:
            n = np.floor(x)
            total, single = self.take(rows)._at_most(n)
            too_high, too_low = (total - single >= levels[rows]) & (n > 0), total < levels[rows]
            # Newton's step in the normal score of the probability, taken to another count's middle.
            z = special.ndtri(np.clip(total - single / 2, HAIR, 1 - HAIR))
            per_score = np.exp(-z * z / 2) / (np.sqrt(2 * np.pi) * single + TINY)
            step = np.maximum(np.round(np.abs(sigmas[rows] - z) * per_score), 1)
            miss = np.where(too_low, x - step, x + step) - (n + 0.5)
            return miss * (too_high | too_low), np.ones_like(x)

        return np.floor(solve_increasing(gap, guess + 0.5, tolerance=np.finfo(float).eps))

    def log_p_value(self, n: Array) -> Array:
        """ln P(N ≥ n) without a signal, however small, for a flat array n > 0."""
        n = n[:, None]
        if self.prior is None:
            return poisson.log_sf(n - 1, self.scale)[:, 0]
        excess = n > self.scale * np.exp(self.prior.centre)
        far = self.tension(n) * (1 + TENSION_MARGIN) + np.log1p(n)
        drop = np.where(excess, far, 0.0) + DEPTH + DEPTH_MARGIN
        prior = self.reaching(np.full_like(drop, USUAL_DEPTH), drop).prior
        assert prior is not None

        def log(u: Array, rows: Index) -> Array:
            tail = poisson.log_sf(n[rows, 0] - 1, self.scale[rows, 0] * np.exp(u))
            return prior.take(rows).log(u[:, None])[:, 0] + tail

        low, high = prior.window(drop)
        # The Poisson tail rises from 0 to 1 between these values of u.
        rise = np.log(np.maximum(np.hstack(mean_window(n, drop)) / self.scale, TINY))
        low = np.maximum(low, rise[:, :1])
        even = low + (high - low) * np.linspace(0, 1, PANELS + 1)
        cuts = np.sort(np.hstack([even, np.clip(rise, low, high)]), axis=1)
        panels = tabulate(log, cuts, DEPTH, ROUNDING * (np.sqrt(n) + drop)[:, 0])
        first = np.searchsorted(panels.row, np.arange(len(n)))
        return np.asarray(np.minimum(panels.log_tails()[first, 0] + panels.peak, 0.0))
