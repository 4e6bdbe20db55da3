"""Axes that change rarely and in round steps, so that the curves are seen to move."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from limitlab.caching import cached_property
from limitlab.numerics.arrays import Array
from limitlab_dashboard.rounding import round_up
from limitlab_dashboard.text import number, power_of_ten


@dataclass(frozen=True)
class Axis:
    """A labelled range. A click on the plot sets `parameter`, if it has one, to the point."""

    label: str
    low: float
    high: float
    log: bool = False
    parameter: str | None = None
    percent: bool = False
    whole: bool = False  # has ticks at whole numbers only

    def __contains__(self, value: float) -> bool:
        return self.low <= value <= self.high

    @cached_property
    def offset(self) -> float:
        """What the ticks leave out of a narrow range far from zero."""
        span = self.high - self.low
        if self.log or span > 0.01 * abs(self.low):
            return 0.0
        return round((self.low + self.high) / 2, -math.ceil(math.log10(span)))

    @cached_property
    def exponent(self) -> int:
        """The power of ten that the ticks count in."""
        if self.percent:
            return -2
        size = max(abs(self.low - self.offset), abs(self.high - self.offset))
        return 0 if self.log or 0.03 <= size < 1e4 else 3 * math.floor(math.log10(size) / 3)

    @property
    def title(self) -> str:
        """The label, with the offset and the unit of the ticks."""
        shift = f" {'−' if self.offset > 0 else '+'} {number(abs(self.offset), 13)}"
        unit = " (%)" if self.percent else f" (×{power_of_ten(self.exponent)})"
        return self.label + shift * bool(self.offset) + unit * bool(self.exponent)

    def ticks(self, values: Array) -> Array:
        """Values in the units of the ticks, where single precision is enough to draw them."""
        if not (self.offset or self.exponent):
            return values
        return (values - self.offset) / self.unit

    def near(self, values: ArrayLike) -> Array:
        """Values with those far off the axis drawn in.

        A canvas is slow to dash a mile of line, and Bokeh drops an area that touches zero on a
        logarithmic axis.
        """
        margin = 10 * (self.high - self.low)
        low, high = self.low - margin, self.high + margin
        if self.log:
            low, high = self.low * 1e-6, self.high * 1e6
        return np.minimum(np.maximum(values, low, dtype=float), high)  # quicker than `clip`

    def drawn(self, values: ArrayLike) -> Array:
        """Where values are drawn, in the units of the ticks."""
        return self.ticks(self.near(values))

    @property
    def ends(self) -> tuple[float, float]:
        """`low` and `high` in the units of the ticks."""
        return (self.low - self.offset) / self.unit, (self.high - self.offset) / self.unit

    @property
    def unit(self) -> float:
        return 10.0**self.exponent


def window(low: float, high: float, *wanted: float, reach: float = 4) -> tuple[float, float]:
    """A round range over [low, high], and over each wanted point within `reach` such widths.

    >>> window(2.2, 8.1, 0, 1e6)
    (0.0, 10.0)
    """
    width = max(high - low, 1e-13 * abs(high), 1e-12)
    points = [low, low + width]
    points += [x for x in wanted if low - reach * width <= x <= high + reach * width]
    low, high = min(points), max(points)
    step = round_up((high - low) / 5, (1, 2, 5, 10))
    return math.floor(low / step) * step, math.ceil(high / step) * step


def from_zero(label: str, *curves: Array) -> Axis:
    """An axis with room for the highest finite point of the curves."""
    top = max(float(curve.max(initial=0, where=np.isfinite(curve))) for curve in curves)
    return Axis(label, 0, round_up(1.05 * top) if top > 1e-300 else 1)


def whole_numbers(low: float, high: float, most: int) -> Array:
    """Evenly spaced counts that cover a range, in the smallest stride that needs about `most`."""
    first, last = max(math.floor(low), 0), math.ceil(high)
    stride = max(math.ceil((last - first) / most), 1)
    return np.arange(first, last + stride, stride, dtype=float)
