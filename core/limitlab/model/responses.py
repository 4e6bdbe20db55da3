"""How a yield responds to a nuisance parameter θ.

`up` and `down` describe θ = +1 and θ = −1. Without `down`, the response is symmetric.
The formulae are in :mod:`limitlab.model.interpolation`.
"""

from dataclasses import dataclass

from limitlab.errors import check_number, check_positive
from limitlab.model.constraints import MAX_COUNT, set_fields


@dataclass(frozen=True)
class _TwoSided:
    up: float
    down: float | None = None

    def __post_init__(self) -> None:
        set_fields(self, up=self._check("up", self.up))
        if self.down is not None:
            set_fields(self, down=self._check("down", self.down))

    @staticmethod
    def _check(name: str, value: float) -> float:
        return check_positive(name, value, 1e-9, 1e9)


class Exponential(_TwoSided):
    """The factor up^θ. Unequal sides are joined as in Combine's ``lnN``."""


class Polynomial(_TwoSided):
    """The factor up^θ. Unequal sides are joined as in pyhf's ``normsys``."""


class Linear(_TwoSided):
    """The factor 1 + (up − 1)·θ. The parameter is cut where the factor reaches 0."""

    @staticmethod
    def _check(name: str, value: float) -> float:
        return check_number(name, value, -1e9, 1e9)


class Shift(_TwoSided):
    """`up`·θ events added to the rate before any factor, as in pyhf's ``histosys``."""

    @staticmethod
    def _check(name: str, value: float) -> float:
        return check_number(name, value, -MAX_COUNT, MAX_COUNT)


@dataclass(frozen=True)
class Power:
    """The factor θ^exponent, for a parameter that is itself a yield or a scale. It keeps θ ≥ 0."""

    exponent: float = 1.0

    def __post_init__(self) -> None:
        set_fields(self, exponent=check_number("exponent", self.exponent, -10, 10))


Response = Exponential | Polynomial | Linear | Shift | Power
