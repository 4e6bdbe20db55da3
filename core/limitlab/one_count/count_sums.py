"""Expected hybrid results for many experiments, by summing over the count.

Up to some thousands of events, a table of P(N = k) is far cheaper than the quadrature, which each
function here leaves the remaining rows to by returning NaN for them.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from limitlab.numerics.arrays import Array, Index
from limitlab.numerics.roots import solve_increasing
from limitlab.one_count.background import quantile_level
from limitlab.one_count.batch import Batch
from limitlab.one_count.peaks import Factor, factor_prior

MAX_COUNTS = 20_000
# Counts times nodes at which the quadrature becomes the quicker: for a table that is made once,
# and for one that is made at each step of a search.
MAX_TERMS, MAX_SEARCHED_TERMS = 4e6, 4e5
_BLOCK = 32
_CHUNK = 100_000


class Mixture(NamedTuple):
    """Counts of mean `mean`·f: Poisson, or negative binomial with `shape`. f follows `prior`."""

    mean: Array
    shape: Array | None
    prior: Factor | None
    width: Array
    depth: float

    def nodes(self, sizes: Array) -> Array:
        """How many even steps in ln f give each row's first `sizes` probabilities to 10⁻¹⁰."""
        if self.prior is None:
            return np.ones_like(sizes)
        low, high = self.prior.window(np.array(self.depth))
        sharpness = sizes if self.shape is None else sizes * self.shape / (sizes + self.shape)
        step = 0.85 / np.sqrt(sharpness + np.log1p(self.width) ** -2 + 16)
        return np.asarray(np.ceil((high - low)[:, 0] / step) + 1)

    def tables(self, sizes: Array, rows: Index) -> Iterator[tuple[Index, Array]]:
        """P(N = k) from k = 0 to at least `sizes` − 1, for groups of `rows` of about one size."""
        nodes = self.nodes(sizes)
        kind = np.ceil(np.log(np.maximum(sizes[rows], 10))) * 100 + np.ceil(np.log2(nodes[rows]))
        for each in np.unique(kind):
            alike = rows[kind == each]
            size, count = int(sizes[alike].max()), int(nodes[alike].max())
            step = max(_CHUNK // (size + count * (min(size, _BLOCK) + size // _BLOCK)), 1)
            for start in range(0, len(alike), step):
                some = alike[start : start + step]
                yield some, self._table(some, size, count)

    def _table(self, rows: Index, size: int, nodes: int) -> Array:
        mean, weight = np.maximum(self.mean[rows, None], 1e-200), np.ones((1, 1))
        if self.prior is not None:
            prior = self.prior.take(rows)
            low, high = prior.window(np.array(self.depth))
            u = low + (high - low) * np.linspace(0, 1, nodes)
            mean, weight = mean * np.exp(u), np.exp(prior.log(u))
            weight /= weight.sum(axis=1, keepdims=True)
        block = min(size, _BLOCK)
        k = np.arange(-(-size // block) * block, dtype=float)
        # At each node, ln P(k) = common(k) + k·slope − offset.
        if self.shape is None:
            slope, offset, ratios = np.log(mean), mean, 1 / k[None, 1:]
        else:
            shape = self.shape[rows, None]
            growth = np.log1p(mean / shape)
            slope, offset = np.log(mean) - growth, shape * growth
            ratios = (1 + k[:-1] / shape) / k[1:]
        common = np.zeros((len(ratios), len(k) // block, block))
        np.cumsum(np.log(ratios), axis=1, out=common.reshape(len(ratios), -1)[:, 1:])
        # Only a block's first count needs an exponential at every node. A product gives the rest.
        # The bounds touch only terms below 10⁻⁴⁰, and keep out subnormal numbers, which are slow.
        first = common[:, :, :1] + k[::block, None] * slope[:, None] - offset[:, None]
        first = np.exp(np.maximum(first, -450))
        powers = np.exp(np.maximum(np.minimum(slope, 11)[:, :, None] * k[:block], -200))
        table = (first * weight[:, None]) @ powers * np.exp(common - common[:, :, :1])
        return np.asarray(table.reshape(len(rows), -1))


def _background(batch: Batch, depth: float) -> Mixture:
    prior = factor_prior(batch.constraint, batch.sigma_b[:, None]) if batch.sigma_b.any() else None
    shape = batch.b + 1 if batch.control else None
    mean = batch.b if shape is None else shape / batch.tau
    return Mixture(mean, shape, prior, batch.sigma_b, depth)


class Cumulative:
    """P(N ≤ k) without a signal, for k below `sizes`. A row that would cost too much has size 0."""

    def __init__(self, background: Mixture, sizes: Array) -> None:
        cheap = (sizes <= MAX_COUNTS) & (sizes * background.nodes(sizes) <= MAX_TERMS)
        self.sizes = np.where(cheap, sizes, 0).astype(np.intp)
        # Each row begins with a zero, for negative counts.
        self._starts = np.cumsum(self.sizes + 1) - self.sizes
        self._values = np.zeros((self.sizes + 1).sum())
        for rows, table in background.tables(sizes, np.flatnonzero(cheap)):
            k = np.arange(table.shape[1])
            kept = k < self.sizes[rows, None]
            self._values[(self._starts[rows, None] + k)[kept]] = table.cumsum(axis=1)[kept]

    def __call__(self, rows: Index, counts: Index) -> Array:
        return np.asarray(self._values[self._starts[rows] + np.maximum(counts, -1)])

    def quantile(self, rows: Index, level: Array) -> Array:
        """The least count that reaches `level`, or NaN if that is beyond the row's end."""
        below, above = np.full(len(rows), -1), self.sizes[rows]
        while (above - below > 1).any():
            middle = (below + above) // 2
            reached = self(rows, middle) >= level
            below, above = np.where(reached, below, middle), np.where(reached, middle, above)
        return np.where(above < self.sizes[rows], above, np.nan)


class Expected:
    """The background-only `counts` at a batch's `sigmas`, and the limits at α that they give."""

    def __init__(self, batch: Batch, alpha: float = 0.5) -> None:
        self._batch, self._alpha = batch, alpha
        self._depth = 20 - np.log(alpha) + float(np.abs(batch.sigmas).max()) ** 2 / 2
        kinds, self._kind_of = batch.distinct()
        background, z = _background(kinds, self._depth), max(float(batch.sigmas.max()), 0.0)
        high = background.mean
        if background.prior is not None:
            high = high * np.exp(background.prior.window(np.array(z * z / 2))[1][:, 0])
        variance = high if background.shape is None else high + high**2 / background.shape
        self._below = Cumulative(background, np.ceil(high + z * np.sqrt(variance) + z * z + 2))
        level = np.maximum(quantile_level(batch.sigmas, 0.0), 1e-300)
        self.counts = self._below.quantile(self._kind_of, level)

    def limits(self, signal: Factor | None) -> Array:
        """The limits in events, with `signal` as the prior of each row's factor on the signal."""
        batch, below, limits = self._batch, self._below, np.full(len(self.counts), np.nan)
        terms = Mixture(limits, None, signal, batch.sigma_s, self._depth).nodes(self.counts + 2)
        rows = np.flatnonzero(terms * (self.counts + 2) <= MAX_SEARCHED_TERMS)
        if not len(rows):
            return limits
        n, kind = self.counts[rows].astype(np.intp), self._kind_of[rows]
        signal, width, sigmas = (
            signal and signal.take(rows),
            batch.sigma_s[rows],
            batch.sigmas[rows],
        )
        most = np.exp(signal.window(np.array(self._depth))[1][:, 0]) if signal else np.ones(len(n))
        clb = below(kind, n)

        def gap(x: Array, some: Index) -> tuple[Array, Array]:
            counts = Mixture(x, None, signal and signal.take(some), width[some], self._depth)
            top = x * most[some]
            sizes = np.minimum(n[some] + 2, np.ceil(top + 8 * np.sqrt(top) + 20))
            tail, fall = np.empty((2, len(x)))
            for part, table in counts.tables(sizes, np.arange(len(x))):
                k, these = np.arange(table.shape[1]), some[part, None]
                rest = below(kind[these], n[these] - k)
                tail[part] = np.einsum("rk,rk->r", table, rest)
                fall[part] = (table[:, 1:] * (rest[:, :-1] - rest[:, 1:])) @ k[1:]
            tail = np.maximum(tail, 1e-300)
            return np.log(self._alpha * clb[some] / tail), fall / (x * tail)

        spread = np.exp(-(sigmas**2) / 2) / (2.5 * (clb - below(kind, n - 1)))
        z = sigmas - special.ndtri(self._alpha * special.ndtr(sigmas))
        guess = np.hypot(z * np.minimum(spread, n + 1), np.log(self._alpha))
        limits[rows] = solve_increasing(gap, guess, tolerance=3e-5)
        return limits


def log_p_values(batch: Batch) -> Array:
    """ln P(N ≥ n) without a signal, for whole counts whose p-value survives a subtraction."""
    kinds, kind_of = batch.distinct()
    wanted = (batch.n % 1 == 0) & (batch.n <= MAX_COUNTS)
    sizes = np.ones(len(kinds.n))
    np.maximum.at(sizes, kind_of[wanted], batch.n[wanted])
    below = Cumulative(_background(kinds, 36.0), sizes)
    wanted &= batch.n <= below.sizes[kind_of]
    p = 1 - below(kind_of, np.where(wanted, batch.n - 1, -1).astype(np.intp))
    return np.log(np.where(wanted & (p > 1e-8 * (batch.n + 10) ** 1.5), p, np.nan))
