"""A number with its error, and the quantiles at which expected results are given."""

from typing import NamedTuple

BAND_SIGMAS = (-2, -1, 0, 1, 2)


class Estimate(NamedTuple):
    """A number and its numerical error, in the same units."""

    value: float
    error: float
