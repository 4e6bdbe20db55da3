"""The data model P(n, m; s, b): n ~ Poisson(s + b) and, in a control region, m ~ Poisson(τ·b)."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from limitlab.errors import check_array, check_number, check_positive
from limitlab.model.constraints import MAX_COUNT
from limitlab.numerics import poisson


def probability(
    n: ArrayLike, m: ArrayLike | None = None, *, s: ArrayLike, b: ArrayLike, tau: float = 1.0
) -> Any:
    """P(n, m; s, b), or P(n; s, b) without m. The arguments broadcast.

    >>> probability(0, [0, 1], s=1, b=0.5).round(5)
    array([0.13534, 0.06767])
    """
    s, b = check_array("s", s), check_array("b", b, 0)
    log = poisson.log_pmf(check_array("n", n, 0), check_array("s + b", s + b, 0))
    if m is not None:
        log = log + poisson.log_pmf(check_array("m", m, 0), check_positive("tau", tau) * b)
    return np.exp(log)


def draw(*, s: float, b: float, tau: float = 1.0, seed: int | None = None) -> tuple[int, int]:
    """One pseudo-experiment (n, m)."""
    s, b = check_number("s", s, 0, MAX_COUNT), check_number("b", b, 0, MAX_COUNT)
    control = check_number("tau × b", check_positive("tau", tau) * b, 0, MAX_COUNT)
    n, m = np.random.default_rng(seed).poisson([s + b, control])
    return int(n), int(m)
