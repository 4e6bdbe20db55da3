"""Tail probabilities of t̃ for n ~ Poisson(s + b) and m ~ Poisson(τ·b), as sums over counts.

With the sign of ŝ − s, t̃ rises with n and falls with m. So for each value of the smaller count
the tail is a range of the larger one, whose probability is a Poisson distribution function.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from limitlab.frequentist.search import bisect
from limitlab.likelihood import closed_form
from limitlab.numerics import poisson
from limitlab.numerics.arrays import Array

# Arrays of about this many entries stay in the processor's cache.
_CHUNK = 16_000


def window(mean: Array, drop: Array | float) -> tuple[Array, Array]:
    """Counts outside which a Poisson's probability is below exp(−drop), by Bernstein's bound."""
    reach = np.sqrt(2 * drop * mean)
    high = np.where(mean > 0, mean + drop / 3 + np.hypot(drop / 3, reach), 0.0)
    return np.maximum(np.floor(mean - reach), 0), np.ceil(high)


def stride_for(width: Array, rows: int) -> Array:
    """A step that crosses `width` in `rows` steps. It is odd, so as to visit both parities."""
    return np.asarray(2 * np.ceil((width / rows - 1) / 2) + 1)


def log_below(count: Array, mean: Array) -> Array:
    """ln P(N < count)."""
    return np.where(count > 0, poisson.log_cdf(np.maximum(count - 1, 0), mean), -np.inf)


def log_from(count: Array, mean: Array) -> Array:
    """ln P(N ≥ count)."""
    return np.where(count > 0, poisson.log_sf(np.maximum(count - 1, 0), mean), 0.0)


@dataclass(frozen=True)
class Counts:
    """A control region of exposure `tau`; or, where that is 0, a background known to be `b`.

    Sums drop terms `depth` e-folds below the result. One with over `max_rows` terms is thinned to
    `thinned_rows` evenly spaced ones.
    """

    b: float
    tau: float
    depth: float = 26.0
    max_rows: int = 2400
    thinned_rows: int = 256

    def fitted(self, n: Any, m: Any, s: Any) -> Array:
        """b̂̂(s)."""
        if self.tau:
            return closed_form.b_profiled(n, m, self.tau, s)[0]
        return np.full(np.broadcast(n, s).shape, self.b)

    def s_hat(self, n: Any, m: Any) -> Array:
        """The best fit, which may be negative."""
        return np.asarray(n - (m / self.tau if self.tau else self.b))

    def signed(self, n: Any, m: Any, s: Any) -> Array:
        """t̃(s) with the sign of ŝ − s.

        It is written in the differences between the two fits, since after a large deficit their
        deviances agree in most digits.
        """
        s_hat = self.s_hat(n, m)
        gap = s - np.maximum(s_hat, 0)
        if self.tau:
            best, b = np.minimum(m / self.tau, (n + m) / (1 + self.tau)), self.fitted(n, m, s)
            shift = b - best
            half = gap + (1 + self.tau) * shift - _log_gain(m, best, b, shift)
            half -= _log_gain(n, np.maximum(n, best), s + b, gap + shift)
        else:
            half = gap - _log_gain(n, np.maximum(n, self.b), s + self.b, gap)
        return np.asarray(np.copysign(2 * half, s_hat - s))

    def cost(self, n: Any, m: Any, s: Array, b: Array) -> Array:
        """By how many e-folds the data fall short of the likeliest under a hypothesis."""
        deviance = poisson.deviance(n, s + b) + poisson.deviance(m, self.tau * b)
        return np.minimum(deviance / 2, 1e14)

    def is_thinned(self, smaller_mean: float) -> bool:
        """Whether sums around this mean of the smaller count have too many terms."""
        low, high = window(np.array(smaller_mean), self.depth + 4)
        return bool(high - low > self.max_rows)

    def log_tail(
        self, sides: tuple[int, ...], s: Array, value: Array, true: Array, b: Array, cost: Array
    ) -> Array:
        """ln P(t̃(s) ≥ value, with ŝ on one of the `sides` of s), where ties count.

        `true` and `b` hold a row of nearby hypotheses for each s. The tail must hold a point within
        `cost` e-folds of their peak, or be negligible.
        """
        value = value * (1 - 1e-10) - 1e-12
        log = np.zeros_like(b)
        if (some := value > 0).any():
            parts = [
                self._side(side, s[some], value[some], true[some], b[some], cost[some])
                for side in sides
            ]
            log[some] = np.minimum(np.logaddexp.reduce(parts), 0.0)
        return log

    def _side(self, side: int, s: Array, value: Array, true: Array, b: Array, cost: Array) -> Array:
        over_m = bool((self.tau * b).sum() <= (true + b).sum())
        outer, inner = (self.tau * b, true + b) if over_m else (true + b, self.tau * b)
        upwards, middle = (side > 0) == over_m, b.shape[1] // 2
        least, most = window(inner[:, middle, None], cost[:, None] + self.depth)
        low, high = window(outer[:, middle], cost + self.depth)

        def terms(part: slice, counts: Array) -> Array:
            def passes(other: Array) -> Any:
                n, m = (other, counts) if over_m else (counts, other)
                return (side * self.signed(n, m, s[part, None]) >= value[part, None]) == upwards

            cut = bisect(passes, least[part] + 0 * counts, most[part])[:, None]
            tail = (log_from if upwards else log_below)(cut, inner[part, :, None])
            return tail + poisson.log_pmf(counts[:, None], outer[part, :, None])

        log, narrowing = np.empty_like(b), True
        while narrowing:
            width = high - low + 1
            complete = width.max() <= self.max_rows
            stride = np.ones_like(s) if complete else stride_for(width, self.thinned_rows)
            steps = np.arange(np.ceil(width / stride).max())
            size = max(_CHUNK // len(steps), 1)
            for part in (slice(i, i + size) for i in range(0, len(s), size)):
                counts = low[part, None] + stride[part, None] * steps
                each = terms(part, counts)
                log[part] = np.logaddexp.reduce(each, axis=2) + np.log(stride[part, None])
                # Far out in a tail the terms that matter are few among many, so close in on them.
                kept = each[:, middle] >= each[:, middle].max(axis=1, keepdims=True) - self.depth
                low[part] = np.where(kept, counts, np.inf).min(axis=1) - stride[part]
                high[part] = np.where(kept, counts, 0.0).max(axis=1) + stride[part]
            low = np.maximum(low, 0)
            left = high - low + 1
            closer = left.max() <= self.max_rows or (left < width / 2).any()
            narrowing = bool(closer and (stride > 1).any())
        return log

    def log_p_value(self, sides: tuple[int, ...], n: Any, m: Any, s: Array, true: Array) -> Array:
        """`log_tail` at the data (n, m), with the background fitted to them for each hypothesis."""
        signed, middle = self.signed(n, m, s), true.shape[1] // 2
        value = np.where(np.isin(np.sign(signed), sides), np.abs(signed), 0.0)
        b = self.fitted(np.reshape(n, (-1, 1)), np.reshape(m, (-1, 1)), true)
        return self.log_tail(
            sides, s, value, true, b, self.cost(n, m, true[:, middle], b[:, middle])
        )

    def log_cls(self, n: Any, m: Any, s: Array, true: Array) -> Array:
        """ln CLs at the data (n, m)."""
        without = self.log_p_value((-1,), n, m, s, np.zeros((len(s), 1)))
        return self.log_p_value((-1,), n, m, s, true) - np.maximum(without, -1e300)


def _log_gain(count: Any, old: Array, new: Array, change: Array) -> Array:
    """count·ln(new/old), from whichever of `new` and `change` = new − old has kept its digits."""
    old = np.maximum(old, 1e-150)
    log = np.log1p(np.maximum(ratio := change / old, -0.999))
    if ratio.min() < -0.999:
        with np.errstate(divide="ignore"):
            log = np.where((ratio < -0.999) & (count > 0), np.log(new / old), log)
    return np.asarray(count * log)
