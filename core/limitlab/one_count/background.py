"""The count's distribution once the background is averaged over its prior."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from limitlab.model.counting import Shape
from limitlab.numerics import poisson
from limitlab.numerics.arrays import Array, Index
from limitlab.one_count.average import average, ladder
from limitlab.one_count.overlap import DEPTH, log_overlap, tension
from limitlab.one_count.peaks import (
    Factor,
    LogGamma,
    PoissonPeak,
    Product,
    factor_prior,
    mean_window,
)
from limitlab.one_count.piecewise import tabulate

# How deep a product's density is tabulated unless data far from the prior ask for more.
USUAL_DEPTH = 80.0


def quantile_level(sigmas: Array, counts: Array | float) -> Array:
    """Φ(sigma), less a hair: at τ = 1, P(N ≤ m) is exactly ½, and rounding must not decide."""
    return np.asarray(special.ndtr(sigmas) - 1e-9 / (1 + np.sqrt(counts)))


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
            return cls(np.maximum(b, 1e-200 * (b > 0))[:, None], factor if b.all() else None)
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
        return self.scale * np.exp(low), self.scale * np.exp(np.minimum(high, 200))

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
            means = np.hstack([*mean_window(n[rows] + 1, ladder(DEPTH)), n[rows] + 1])
            return np.asarray(np.log(means / self.scale[rows]))

        if self.prior is None:
            return [np.exp(log[:, 0]) for log in logs(np.zeros_like(n), np.arange(len(n)))]
        return average(self.prior, logs, edges, n[:, 0], DEPTH)

    def count_quantile(self, sigmas: Array) -> Array:
        """For each row, the least count whose distribution function reaches Φ(sigma)."""
        low, high = self.window(np.column_stack([0 * sigmas, sigmas**2 / 2]))
        middle = (low[:, 0] + high[:, 0]) / 2
        reach = np.hypot(
            np.where(sigmas < 0, low[:, 1], high[:, 1]) - middle, sigmas * np.sqrt(middle)
        )
        n = np.maximum(np.round(middle + np.sign(sigmas) * reach), 0)
        below, above = np.full_like(n, -1.0), np.full_like(n, np.inf)
        target, rows = quantile_level(sigmas, middle), np.arange(len(n))
        while len(rows):
            here, goal = n[rows], target[rows]
            total, single = self.take(rows)._at_most(here)
            reached, before = total >= goal, total - single >= goal
            above[rows] = np.where(reached, here - before, above[rows])
            below[rows] = np.where(before, below[rows], here - reached)
            z = special.ndtri(np.clip(total - single / 2, 1e-9, 1 - 1e-9))
            step = (sigmas[rows] - z) * np.exp(-z * z / 2) / (2.5066 * single + 1e-300)
            guess = np.round(here + np.minimum(step, here + 10))
            guess = np.where(guess == here, here + np.sign(step), guess)
            inside = (guess > below[rows]) & (guess <= above[rows]) & (guess != here)
            halfway = np.minimum(np.ceil((below[rows] + above[rows]) / 2), 2 * here + 10)
            n[rows] = np.where(inside, guess, halfway)
            rows = rows[above[rows] - below[rows] > 1.5 + 1e-14 * below[rows]]
        return np.asarray(above)

    def log_p_value(self, n: Array) -> Array:
        """ln P(N ≥ n) without a signal, however small, for a flat array n > 0."""
        n = n[:, None]
        if self.prior is None:
            return poisson.log_sf(n - 1, self.scale)[:, 0]
        excess = n > self.scale * np.exp(self.prior.centre)
        drop = np.where(excess, self.tension(n) * 1.01 + np.log1p(n), 0.0) + DEPTH + 6
        prior = self.reaching(np.full_like(drop, USUAL_DEPTH), drop).prior
        assert prior is not None

        def log(u: Array, rows: Index) -> Array:
            tail = poisson.log_sf(n[rows, 0] - 1, self.scale[rows, 0] * np.exp(u))
            return prior.take(rows).log(u[:, None])[:, 0] + tail

        low, high = prior.window(drop)
        rise = np.log(np.maximum(np.hstack(mean_window(n, drop)) / self.scale, 1e-300))
        low = np.maximum(low, rise[:, :1])
        cuts = np.hstack([low + (high - low) * np.linspace(0, 1, 5), np.clip(rise, low, high)])
        panels = tabulate(log, np.sort(cuts, axis=1), DEPTH, 1e-12 * (np.sqrt(n) + drop)[:, 0])
        first = np.searchsorted(panels.row, np.arange(len(n)))
        return np.asarray(np.minimum(panels.log_tails()[first, 0] + panels.peak, 0.0))
