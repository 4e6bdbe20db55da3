"""Expected hybrid results for many experiments, by summing over the count.

Up to some thousands of events, a table of P(N = k) is far cheaper than the quadrature, which each
function here leaves the remaining rows to by returning NaN for them. CL_s+b is then the convolution
Σ P(k signal events)·P(at most n − k background events).
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from limitlab.numerics.arrays import Array, Index
from limitlab.numerics.roots import solve_increasing
from limitlab.one_count.background import LEAST_BACKGROUND, quantile_level
from limitlab.one_count.batch import Batch
from limitlab.one_count.peaks import TINY
from limitlab.one_count.priors import Factor, factor_prior

# The longest table, beyond which rounding in its running sums would show.
MAX_COUNTS = 20_000
# Counts times nodes at which the quadrature becomes the quicker: for a table that is made once,
# and for one that is made at each step of a search.
MAX_TERMS, MAX_SEARCHED_TERMS = 4e6, 4e5
# Counts come in blocks of BLOCK, and rows in chunks of CHUNK numbers, which stay in the cache.
BLOCK, CHUNK = 32, 100_000
# The trapezoid rule's error is exp(−2π²/STEP²) for a step of STEP standard deviations. Precisions
# add: the count's, the prior's, and LEAST_PRECISION for the double exponential in ln f.
STEP, LEAST_PRECISION = 0.85, 16
# Tables with fewer counts than this cost the same, and are made together.
SMALL = 10
# Bounds on ln of a block's first term, of its powers, and of their base. They touch only terms
# below 10⁻⁴⁰, and keep out overflow and subnormal numbers, which are slow.
LEAST_FIRST, LEAST_POWER, MAX_SLOPE = -450, -200, 11
# Priors are followed this many e-folds below the probability sought, and to P_VALUE_DEPTH for a
# p-value, which is the rounding error of 1.
DEPTH_MARGIN, P_VALUE_DEPTH = 20.0, 36.0
# A Poisson count exceeds mean + REACH·√mean + SPARE with a probability below 10⁻¹⁴.
REACH, SPARE = 8, 20
# Newton's method ends with a step below this share of the limit, which leaves about its square.
LAST_STEP = 3e-5
# A p-value is 1 minus a sum of n terms, whose rounding error grows as n^1.5. It keeps about seven
# digits if it is above this times that.
LEAST_P_VALUE = 1e-8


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
        step = STEP / np.sqrt(sharpness + np.log1p(self.width) ** -2 + LEAST_PRECISION)
        return np.asarray(np.ceil((high - low)[:, 0] / step) + 1)

    def tables(self, sizes: Array, rows: Index) -> Iterator[tuple[Index, Array]]:
        """P(N = k) from k = 0 to at least `sizes` − 1, for groups of `rows` of about one size."""
        nodes = self.nodes(sizes)
        # Rows are alike if both their sizes and their nodes are. One complex number holds both.
        kind = np.ceil(np.log(np.maximum(sizes[rows], SMALL))) + 1j * np.ceil(np.log2(nodes[rows]))
        for each in np.unique(kind):
            alike = rows[kind == each]
            size, count = int(sizes[alike].max()), int(nodes[alike].max())
            step = max(CHUNK // (size + count * (min(size, BLOCK) + size // BLOCK)), 1)
            for start in range(0, len(alike), step):
                some = alike[start : start + step]
                yield some, self._table(some, size, count)

    def _table(self, rows: Index, size: int, nodes: int) -> Array:
        mean, weight = np.maximum(self.mean[rows, None], LEAST_BACKGROUND), np.ones((1, 1))
        if self.prior is not None:
            prior = self.prior.take(rows)
            low, high = prior.window(np.array(self.depth))
            u = low + (high - low) * np.linspace(0, 1, nodes)
            mean, weight = mean * np.exp(u), np.exp(prior.log(u))
            weight /= weight.sum(axis=1, keepdims=True)
        block = min(size, BLOCK)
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
        first = common[:, :, :1] + k[::block, None] * slope[:, None] - offset[:, None]
        first = np.exp(np.maximum(first, LEAST_FIRST))
        powers = np.exp(
            np.maximum(np.minimum(slope, MAX_SLOPE)[:, :, None] * k[:block], LEAST_POWER)
        )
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
        # Complex numbers sort by their real part first, so one search serves all the rows.
        keys = np.repeat(np.arange(len(self.sizes)), self.sizes + 1) + 1j * self._values
        counts = keys.searchsorted(rows + 1j * level) - self._starts[rows]
        return np.where(counts < self.sizes[rows], counts, np.nan)


class Expected:
    """The background-only `counts` at a batch's `sigmas`, and the limits at α that they give."""

    def __init__(self, batch: Batch, alpha: float = 0.5) -> None:
        self._batch, self._alpha = batch, alpha
        self._depth = DEPTH_MARGIN - np.log(alpha) + float(np.abs(batch.sigmas).max()) ** 2 / 2
        kinds, self._kind_of = batch.distinct()
        background, z = _background(kinds, self._depth), max(float(batch.sigmas.max()), 0.0)
        high = background.mean
        if background.prior is not None:
            high = high * np.exp(background.prior.window(np.array(z * z / 2))[1][:, 0])
        variance = high if background.shape is None else high + high**2 / background.shape
        # The table reaches z standard deviations above that background, and more for its skew.
        self._below = Cumulative(background, np.ceil(high + z * np.sqrt(variance) + z * z + 2))
        level = np.maximum(quantile_level(batch.sigmas), TINY)
        self.counts = self._below.quantile(self._kind_of, level)

    def limits(self, signal: Factor | None) -> Array:
        """The limits in events, with `signal` as the prior of each row's factor on the signal."""
        batch, below, limits = self._batch, self._below, np.full(len(self.counts), np.nan)
        terms = Mixture(limits, None, signal, batch.sigma_s, self._depth).nodes(self.counts + 2)
        rows = np.flatnonzero(terms * (self.counts + 2) <= MAX_SEARCHED_TERMS)
        if not len(rows):
            return limits
        n, kind = self.counts[rows].astype(np.intp), self._kind_of[rows]
        signal = signal and signal.take(rows)
        width, sigmas = batch.sigma_s[rows], batch.sigmas[rows]
        most = np.exp(signal.window(np.array(self._depth))[1][:, 0]) if signal else np.ones(len(n))
        clb = below(kind, n)

        def gap(x: Array, some: Index) -> tuple[Array, Array]:
            counts = Mixture(x, None, signal and signal.take(some), width[some], self._depth)
            top = x * most[some]
            sizes = np.minimum(n[some] + 2, np.ceil(top + REACH * np.sqrt(top) + SPARE))
            tail, fall = np.empty((2, len(x)))
            for part, table in counts.tables(sizes, np.arange(len(x))):
                k, these = np.arange(table.shape[1]), some[part, None]
                rest = below(kind[these], n[these] - k)
                tail[part] = np.einsum("rk,rk->r", table, rest)
                fall[part] = (table[:, 1:] * (rest[:, :-1] - rest[:, 1:])) @ k[1:]
            tail = np.maximum(tail, TINY)
            return np.log(self._alpha * clb[some] / tail), fall / (x * tail)

        # The guess is the limit for a normal count, whose spread follows from P(N = n).
        spread = np.exp(-(sigmas**2) / 2) / (np.sqrt(2 * np.pi) * (clb - below(kind, n - 1)))
        z = sigmas - special.ndtri(self._alpha * special.ndtr(sigmas))
        guess = np.hypot(z * np.minimum(spread, n + 1), np.log(self._alpha))
        limits[rows] = solve_increasing(gap, guess, tolerance=LAST_STEP)
        return limits


def log_p_values(batch: Batch) -> Array:
    """ln P(N ≥ n) without a signal, for whole counts whose p-value survives a subtraction."""
    kinds, kind_of = batch.distinct()
    wanted = (batch.n % 1 == 0) & (batch.n <= MAX_COUNTS)
    sizes = np.ones(len(kinds.n))
    np.maximum.at(sizes, kind_of[wanted], batch.n[wanted])
    below = Cumulative(_background(kinds, P_VALUE_DEPTH), sizes)
    wanted &= batch.n <= below.sizes[kind_of]
    p = 1 - below(kind_of, np.where(wanted, batch.n - 1, -1).astype(np.intp))
    return np.log(np.where(wanted & (p > LEAST_P_VALUE * (batch.n + SMALL) ** 1.5), p, np.nan))
