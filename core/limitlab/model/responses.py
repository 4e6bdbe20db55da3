"""How a yield responds to a nuisance parameter θ.

`up` and `down` describe θ = +1 and θ = −1. Without `down`, the response is symmetric. They are
numbers, or lists with a number for each bin of one channel.
The formulae are in :mod:`limitlab.model.interpolation`.
"""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from limitlab.errors import InputError, check_number, check_positive
from limitlab.model.constraints import MAX_COUNT, set_fields
from limitlab.model.values import ByValue, Values, check_values, count_of, value_at
from limitlab.numerics.arrays import Mask

_MAX_RATIO = 1e9


@dataclass(frozen=True, eq=False, init=False)
class _TwoSided(ByValue):
    up: Values
    down: Values | None

    _range: ClassVar[tuple[float, float]] = 1 / _MAX_RATIO, _MAX_RATIO

    def __init__(self, up: ArrayLike, down: ArrayLike | None = None) -> None:
        set_fields(
            self, up=self._check("up", up), down=None if down is None else self._check("down", down)
        )
        if self.down is not None and count_of(self.down) != self.bins:
            raise InputError(
                f"up and down must be equally long, not {self.bins:,} and {count_of(self.down):,}"
            )

    def _check(self, name: str, value: ArrayLike) -> Values:
        low, high = self._range
        if low > 0 and isinstance(value, int | float) and value <= 0:
            check_positive(name, value)
        return check_values(name, value, low, high)

    @property
    def bins(self) -> int:
        """How many sizes there are: one for each bin, or 1 for the same in all."""
        return count_of(self.up)

    def in_bin(self, i: int) -> Self:
        """The response in one bin."""
        down = None if self.down is None else value_at(self.down, i)
        return type(self)(value_at(self.up, i), down)

    def without_bin(self, i: int) -> Self:
        """The response in a channel that has lost one bin."""
        if self.bins == 1:
            return self
        down = None if self.down is None else np.delete(self.down, i)
        return type(self)(np.delete(self.up, i), down)


class Exponential(_TwoSided):
    """The factor up^θ. Unequal sides are joined as in Combine's ``lnN``."""


class Polynomial(_TwoSided):
    """The factor up^θ. Unequal sides are joined as in pyhf's ``normsys``."""


class Linear(_TwoSided):
    """The factor 1 + (up − 1)·θ. The parameter is cut where the factor reaches 0."""

    _range = -_MAX_RATIO, _MAX_RATIO


class Shift(_TwoSided):
    """`up`·θ events added to the rate before any factor, as in pyhf's ``histosys``."""

    _range = -MAX_COUNT, MAX_COUNT

    @property
    def moves(self) -> bool | Mask:
        """Whether it is more than nothing, in each bin."""
        return (self.up != 0) | (self.down is not None and self.down != 0)

    def times(self, factor: Values) -> "Shift":
        """The shift of a rate that has been multiplied by `factor`."""
        return Shift(self.up * factor, None if self.down is None else self.down * factor)


@dataclass(frozen=True)
class Power:
    """The factor θ^exponent, for a parameter that is itself a yield or a scale. It keeps θ ≥ 0."""

    exponent: float = 1.0

    bins: ClassVar[int] = 1

    def __post_init__(self) -> None:
        set_fields(self, exponent=check_number("exponent", self.exponent, -10, 10))

    def in_bin(self, i: int) -> Self:
        """It is the same in every bin."""
        return self

    without_bin = in_bin


Response = Exponential | Polynomial | Linear | Shift | Power
