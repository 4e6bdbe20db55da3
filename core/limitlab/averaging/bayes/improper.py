"""Signs that the posterior of a general model has no finite mass."""

import numpy as np

from limitlab.averaging.space import Space
from limitlab.errors import NoAnswerError
from limitlab.model.model import Model
from limitlab.model.responses import Power
from limitlab.numerics.arrays import Index

# The signal can vanish if one parameter, at this score, leaves less than this share of it. A
# log-normal factor does so only beyond a width of 200%.
FAR_SCORE, VANISHED = 7.0, 3e-4


def signal_can_vanish(space: Space) -> bool:
    """Whether a parameter takes the total signal near zero, which gives μ a heavy tail."""
    arrays = space.likelihood.model.arrays
    signals = arrays.rates * arrays.is_signal
    reached = np.zeros(space.dimensions)
    for effects in arrays.effects.values():
        reached += np.bincount(effects.parameter, signals[effects.column], space.dimensions)
    # Only a parameter that acts on most of the signal could do it.
    if not len(k := np.flatnonzero(reached >= signals.sum() / 2)):
        return False
    axes = FAR_SCORE * (k[:, None] == np.arange(space.dimensions))
    left = space.sample(np.vstack([axes, -axes])).signal.sum(axis=1)
    return bool((left <= VANISHED * space.signal.sum()).any())


def check_free(model: Model, free: Index, by_yield: bool) -> None:
    """Refuse `free` parameters that can run off, alone or with μ, while the posterior holds up.

    Far out, each yield is a product of powers. So a direction in the logarithms along which no
    yield grows, and the posterior's mass does not fall, is the solution of a linear programme.
    """
    from scipy.optimize import linprog  # slow to import

    arrays = model.arrays
    powers = np.zeros((len(arrays.rates), len(free) + 1))
    powers[:, -1] = arrays.is_signal
    for kind, (k, column, up, _) in arrays.effects.items():
        used = np.isin(k, free)
        place = column[used], free.searchsorted(k[used])
        np.add.at(powers, place, up[used] if kind is Power else 1.0)
    live = arrays.rates > 0
    powers, bins = powers[live], arrays.bin[live]
    # A bin with a yield that stays put loses no likelihood as the others vanish.
    anchored = np.bincount(bins, ~powers.any(axis=1), len(arrays.counts)) > 0
    weights = (arrays.counts * ~anchored)[bins] / np.bincount(bins)[bins]
    growth = 1 + weights @ powers + by_yield * powers[arrays.is_signal[live]].mean(axis=0)
    escape = linprog(
        -growth, powers, np.zeros(len(powers)), [powers.sum(axis=0)], [-1], bounds=(None, None)
    )
    if np.linalg.matrix_rank(powers) <= len(free) or (escape.success and escape.fun < 1e-9):
        names = ", ".join(repr(model.nuisances[k].name) for k in free[:5])
        raise NoAnswerError(
            f"the posterior is improper, because the data do not bound the free parameters "
            f"({names}): give them a range or a constraint, or add a control channel"
        )
