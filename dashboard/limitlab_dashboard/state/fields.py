"""The kinds of field. Each reads and writes its values as text, and names its control."""

import math
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from decimal import Decimal
from typing import Any, ClassVar

import numpy as np

from limitlab import InputError

Values = Mapping[str, Any]
_LEAST = 1e-30  # far above the numbers whose squares and ratios leave double precision


@dataclass(frozen=True, eq=False)
class Field:
    """One named value of the state. This base kind holds any object, and has no control.

    Attributes
    ----------
    label, symbol, help
        Rich text. The label is also the control's accessible name.
    group
        The heading that it stands under in the side bar, or a function of the values that gives
        one. With None, the control appears only where a plot or a template asks for it.
    note
        A function of the values that gives a few live words to show beside the label.
    shared
        Whether the address holds it.
    """

    control: ClassVar[str]

    name: str
    default: Any
    _: KW_ONLY
    label: str = ""
    symbol: str = ""
    help: str = ""
    colour: str = "data"
    group: str | Callable[[Values], str | None] | None = None
    note: Callable[[Values], str] | None = None
    shared: bool = True

    def heading(self, values: Values) -> str | None:
        """Where the side bar shows it now."""
        return self.group(values) if callable(self.group) else self.group

    def read(self, text: str) -> Any:
        """The value that `text` in an address stands for."""
        raise InputError("This cannot be set from text.")

    def write(self, value: Any) -> str:
        """The inverse of :meth:`read`."""
        return str(value)

    def read_typed(self, text: str) -> Any:
        """The value that `text` in the control stands for."""
        return self.read(text)


@dataclass(frozen=True, eq=False, kw_only=True)
class Number(Field):
    """A number with a box, and a slider (from, to, step) or a row of `presets`.

    A `log` slider steps in powers of ten. A `percent` is a fraction everywhere but in its control.
    """

    control = "number"

    low: float = 0.0
    high: float
    slider: tuple[float, float, float] | None = None
    presets: tuple[float, ...] = ()
    log: bool = False
    percent: bool = False

    def read(self, text: str) -> float:
        return self._parse(text, percent=False)

    def read_typed(self, text: str) -> float:
        return self._parse(text.strip().removesuffix("%") if self.percent else text, self.percent)

    def write(self, value: float) -> str:
        return repr(float(value)).removesuffix(".0")

    def typed(self, value: float) -> str:
        """What the box shows."""
        shown = float(f"{value * 100 if self.percent else value:.13g}")
        plain, brief = f"{shown:.13g}", np.format_float_scientific(shown, trim="-", exp_digits=1)
        return brief.replace("+", "") if len(plain) > max(6, len(brief)) else plain

    def position(self, value: float) -> float:
        """Where a value lies along the slider, in the slider's own units."""
        return math.log10(value) if self.log else value * 100 if self.percent else value

    def read_position(self, text: str) -> float:
        """The value at a position of the slider."""
        if not self.log:
            return self.read_typed(text)
        return self.read(f"{10 ** min(_finite(text), 300):.2g}")

    def read_point(self, text: str) -> float:
        """The allowed value nearest to a point picked on a plot."""
        return min(max(self.low, _finite(text)), self.high)

    def _parse(self, text: str, percent: bool) -> float:
        value = _finite(text)
        if percent:
            value = float(Decimal(repr(value)) / 100)
        if not self.low <= value <= self.high:
            low, high = (
                f"{x * 100:.9g}%" if percent else f"{x:.9g}" for x in (self.low, self.high)
            )
            raise InputError(f"Must be between {low} and {high}.")
        if 0 < value < _LEAST:
            raise InputError(
                f"Must be 0, or at least {f'{_LEAST * 100:g}%' if percent else _LEAST}."
            )
        return value


def _finite(text: str) -> float:
    try:
        value = float(text.replace("−", "-"))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        hint = "Use a point for decimals, and no commas." if "," in text else "Must be a number."
        raise InputError(hint)
    return value + 0.0


@dataclass(frozen=True, eq=False, kw_only=True)
class Choice(Field):
    """One of a few words. `options` maps each to its label."""

    control = "choice"

    options: Mapping[str, str]

    def read(self, text: str) -> str:
        if (word := text.strip().lower()) not in self.options:
            raise InputError(f"Must be one of {', '.join(self.options)}.")
        return word


@dataclass(frozen=True, eq=False)
class Switch(Field):
    """On or off."""

    control = "switch"

    def read(self, text: str) -> bool:
        if (word := text.strip().lower()) not in ("true", "false"):
            raise InputError("Must be true or false.")
        return word == "true"

    def write(self, value: bool) -> str:
        return "true" if value else "false"
