"""The posterior of μ for any model, and the checks that it exists."""

import numpy as np

from limitlab.averaging.average import Averager
from limitlab.averaging.density import SobolPosterior
from limitlab.averaging.interface import Posterior
from limitlab.averaging.single import CountTail
from limitlab.averaging.space import Space, space_of
from limitlab.caching import cached_property
from limitlab.errors import NoAnswerError
from limitlab.model.model import Model
from limitlab.model.responses import Power
from limitlab.numerics.arrays import Array
from limitlab.numerics.estimate import Estimate


def posterior(model: Model, flat_in: str) -> Posterior:
    """The posterior for a prior flat in μ ("mu") or in the total signal ("yield")."""
    return _Posterior(model, flat_in)


class _Posterior:
    """In one channel the tail is E[Q(μ)/s] / E[Q(0)/s], which needs no integral over μ."""

    def __init__(self, model: Model, flat_in: str) -> None:
        self.model, self.flat_in = model, flat_in
        self.space = space = space_of(model)
        if len(space.priors.free):
            _check_free(model, space, flat_in == "yield")
        self.count_tail = None
        if len(space.counts) == 1 and not len(space.priors.free) and _keeps_signal(space):
            power = 0 if flat_in == "yield" else -1
            self.count_tail = CountTail(Averager(space), space.counts[0], power)
        else:
            _ = self.density

    def __reduce__(self) -> tuple[type["_Posterior"], tuple[Model, str]]:
        return _Posterior, (self.model, self.flat_in)

    @cached_property
    def density(self) -> SobolPosterior:
        goal = 1e-3 if self.count_tail else self.space.goal
        return SobolPosterior(self.space, self.flat_in == "yield", goal)

    def pdf(self, mu: Array) -> Array:
        return self.density.pdf(mu)

    def tail(self, mu: Array) -> Array:
        return self.count_tail.curve(mu) if self.count_tail else self.density.tail(mu)

    def limit(self, alpha: float) -> Estimate:
        if self.count_tail:
            return self.count_tail.limit(alpha, self.space.goal)
        return self.density.limit(alpha)


def _keeps_signal(space: Space) -> bool:
    """Whether no parameter takes the signal near zero, which would give 1/s a heavy tail."""
    if not space.dimensions:
        return True
    axes = np.concatenate([np.eye(space.dimensions), -np.eye(space.dimensions)])
    return bool((space.cloud(7 * axes).signal > 3e-4 * space.signal).all())


def _check_free(model: Model, space: Space, by_yield: bool) -> None:
    """Refuse free parameters that can run off, alone or with μ, while the posterior holds up.

    Far out, each yield is a product of powers, so this is linear in the logarithms.
    """
    from scipy.optimize import linprog  # slow to import

    columns, free = model.arrays, space.priors.free.tolist()
    powers = np.zeros((len(columns.rates), len(free) + 1))
    powers[:, -1] = columns.is_signal
    for k, j, response in model.links:
        if k in free:
            powers[j, free.index(k)] += response.exponent if isinstance(response, Power) else 1.0
    live = columns.rates > 0
    powers, channel = powers[live], columns.bin[live]
    # A channel with a yield that stays put loses no likelihood as the others vanish.
    anchored = np.bincount(channel, ~powers.any(axis=1), len(space.counts)) > 0
    weights = (space.counts * ~anchored)[channel] / np.bincount(channel)[channel]
    growth = 1 + weights @ powers + by_yield * powers[columns.is_signal[live]].mean(axis=0)
    escape = linprog(
        -growth, powers, np.zeros(len(powers)), [powers.sum(axis=0)], [-1], bounds=(None, None)
    )
    if np.linalg.matrix_rank(powers) <= len(free) or (escape.success and escape.fun < 1e-9):
        names = ", ".join(repr(model.nuisances[k].name) for k in free[:5])
        raise NoAnswerError(
            f"the posterior is improper, because the data do not bound the free parameters "
            f"({names}): give them a range or a constraint, or add a control channel"
        )
