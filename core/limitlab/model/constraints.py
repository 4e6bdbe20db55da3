"""What is known of a nuisance parameter θ: its term in the likelihood, and its prior."""

import math
from dataclasses import dataclass, field

from limitlab.errors import InputError, check_number, check_positive

MAX_COUNT = 1e12


def set_fields(instance: object, **values: object) -> None:
    """Store checked values on a frozen dataclass while it is being made."""
    for name, value in values.items():
        object.__setattr__(instance, name, value)


def _check_range(constraint: "Constraint") -> None:
    low, high = constraint.low, constraint.high
    low = low if low == -math.inf else check_number("low", low)
    high = high if high == math.inf else check_number("high", high)
    if low >= high:
        raise InputError(f"low must be below high, but the range is [{low:g}, {high:g}]")
    set_fields(constraint, low=low, high=high)


@dataclass(frozen=True)
class Normal:
    """θ was measured as `mean` ± `sigma`, or −`sigma_down`/+`sigma`, and lies in [low, high]."""

    mean: float = 0.0
    sigma: float = 1.0
    sigma_down: float | None = None
    low: float = -math.inf
    high: float = math.inf

    def __post_init__(self) -> None:
        set_fields(self, mean=check_number("mean", self.mean, -MAX_COUNT, MAX_COUNT))
        set_fields(self, sigma=check_positive("sigma", self.sigma, 1e-12, MAX_COUNT))
        if self.sigma_down is not None:
            down = check_positive("sigma_down", self.sigma_down, 1e-12, MAX_COUNT)
            set_fields(self, sigma_down=down)
        _check_range(self)

    @property
    def nominal(self) -> float:
        return self.mean


@dataclass(frozen=True)
class Gamma:
    """A factor θ near 1 with the term Poisson(a | a·θ), where a = 1/width²."""

    width: float
    low: float = 0.0
    high: float = math.inf

    def __post_init__(self) -> None:
        set_fields(self, width=check_positive("width", self.width, 1e-9, 1e6))
        _check_range(self)

    @property
    def nominal(self) -> float:
        return 1.0


@dataclass(frozen=True)
class ControlRegion:
    """A yield θ, counted elsewhere with the term Poisson(m | τ·θ).

    Its nominal value is the prior's mean, (m + 1)/τ, as in Combine.
    """

    m: float
    tau: float = 1.0
    low: float = 0.0
    high: float = math.inf

    def __post_init__(self) -> None:
        set_fields(self, m=check_number("m", self.m, 0, MAX_COUNT))
        set_fields(self, tau=check_positive("tau", self.tau, 1e-9, MAX_COUNT))
        _check_range(self)

    @property
    def nominal(self) -> float:
        return (self.m + 1) / self.tau


@dataclass(frozen=True)
class Uniform:
    """θ is anywhere in [low, high]. Its nominal value is `start`, by default the middle."""

    low: float = -1.0
    high: float = 1.0
    start: float | None = None

    def __post_init__(self) -> None:
        set_fields(self, low=check_number("low", self.low), high=check_number("high", self.high))
        _check_range(self)
        if self.start is not None:
            set_fields(self, start=check_number("start", self.start, self.low, self.high))

    @property
    def nominal(self) -> float:
        return (self.low + self.high) / 2 if self.start is None else self.start


@dataclass(frozen=True)
class Free:
    """θ is anywhere in [0, ∞), and only the data constrain it. Its nominal value is `start`."""

    start: float = 1.0
    low: float = field(default=0.0, init=False, repr=False)
    high: float = field(default=math.inf, init=False, repr=False)

    def __post_init__(self) -> None:
        set_fields(self, start=check_number("start", self.start, 0, MAX_COUNT))

    @property
    def nominal(self) -> float:
        return self.start


Constraint = Normal | Gamma | ControlRegion | Uniform | Free
