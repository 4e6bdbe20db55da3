"""Parameters that multiply a yield many times over, as published likelihoods do with tiny samples.

Such a factor does nothing over most of its prior and then, within a short way, a great deal. It can
give a second mode behind a narrow pass, or a wall.
"""

import numpy as np

from limitlab.model.arrays import ModelArrays
from limitlab.model.responses import Exponential, Polynomial
from limitlab.numerics.arrays import Mask

# An effect is steep if one unit of its parameter changes a yield by more than this many e-folds.
STEEP = 1.1
# Steep effects make walls if those that raise one yield reach this many e-folds, in quadrature.
# Of the published likelihoods tried, one needed it, at 13, and those below 5 did better without.
WALL = 7.0


def steep_parameters(arrays: ModelArrays) -> tuple[Mask, Mask]:
    """Which parameters raise a yield steeply, and which make walls."""
    found = [e for kind, e in arrays.effects.items() if kind in (Exponential, Polynomial)]
    is_steep, makes_wall = np.zeros((2, len(arrays.constraints)), dtype=bool)
    if found:
        k, column, up, down = map(np.concatenate, zip(*found, strict=True))
        logs = np.log([up, np.where(np.isnan(down), 1 / up, down)])
        rise = np.maximum(logs.max(axis=0), 0)
        is_steep[k[rise > STEEP]] = True
        walled = np.bincount(column, rise**2)[column] > WALL**2
        makes_wall[k[walled & (np.abs(logs).max(axis=0) > STEEP)]] = True
    return is_steep, makes_wall
