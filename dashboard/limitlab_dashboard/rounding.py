"""Round numbers, for the ends of axes, bins and sliders."""

import math


def round_up(value: float, steps: tuple[float, ...] = (1, 1.5, 2, 3, 5, 7.5, 10)) -> float:
    """The first round number that is not below a positive value.

    >>> round_up(0.17), round_up(20)
    (0.2, 20.0)
    """
    decade = 10.0 ** math.floor(math.log10(value))
    return next(step * decade for step in steps if step * decade >= value * (1 - 1e-12))
