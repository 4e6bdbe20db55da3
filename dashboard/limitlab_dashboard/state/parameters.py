"""The kinds of parameter, and their values as text."""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import numpy as np
import param

from limitlab import InputError
from limitlab.model.model import MAX_NUISANCES
from limitlab.plain_text import read_number
from limitlab_dashboard.state.document import Document
from limitlab_dashboard.text import number

Values = Mapping[str, Any]

_LEAST = 1e-30  # far above the numbers whose squares and ratios leave double precision


class Quantity(param.Number[float]):
    """A number that is 0 or not tiny. Its `softbounds` and `step` are those of its slider.

    The control reads these keys of its `metadata`: `symbol` and `colour`; `percent`, if the box
    shows it so; `log`, if the slider steps in its logarithm; and `presets`, in place of a slider.
    """

    __slots__ = ()

    def _validate(self, val: Any) -> None:
        super()._validate(val)
        if 0 < val < _LEAST:
            raise ValueError(f"{self.name} must be 0, or at least {_LEAST}")

    def crop_to_bounds(self, val: Any) -> float:
        """The nearest allowed value."""
        cropped = float(super().crop_to_bounds(val))
        return 0.0 if cropped < _LEAST else cropped


def look(parameter: param.Parameter[Any], key: str, default: Any = None) -> Any:
    """One key of a parameter's metadata."""
    return (parameter.metadata or {}).get(key, default)


def read_quantity(text: str, bounds: tuple[float, float], *, percent: bool = False) -> float:
    """A number within bounds. With `percent`, the text is in per cent and the value a fraction."""
    value = read_number(text.strip().removesuffix("%") if percent else text)
    if percent:
        value = float(Decimal(repr(value)) / 100)  # 29 / 100 in binary is not 0.29
    low, high, least = (f"{x * 100:.9g}%" if percent else f"{x:.9g}" for x in (*bounds, _LEAST))
    if not bounds[0] <= value <= bounds[1]:
        raise InputError(f"must be between {low} and {high}")
    if 0 < value < _LEAST:
        raise InputError(f"must be 0, or at least {least}")
    return value


def typed(value: float, *, percent: bool = False) -> str:
    """A number as its box shows it.

    >>> typed(0.07, percent=True), typed(2e9)
    ('7', '2e9')
    """
    shown = float(f"{value * 100 if percent else value:.13g}")
    plain, brief = f"{shown:.13g}", np.format_float_scientific(shown, trim="-", exp_digits=1)
    return brief.replace("+", "") if len(plain) > max(6, len(brief)) else plain


def read(parameter: param.Parameter[Any], text: str) -> Any:
    """The value that `text` stands for in an address."""
    word = text.strip().lower()
    match parameter:
        case param.Number():
            bounds: Any = parameter.bounds
            return read_quantity(text, bounds)
        case param.Boolean():
            if word not in ("true", "false"):
                raise InputError("must be true or false")
            return word == "true"
        case param.Selector():
            if word not in parameter.objects:
                raise InputError(f"must be one of {', '.join(parameter.objects)}")
            return word
        case param.ClassSelector(class_=kind) if kind is Document:
            return Document.at(text)
        case param.ClassSelector():  # positions in a list, which an address counts from 1
            if not re.fullmatch(rf"([1-9][0-9]{{0,3}}(\.|$)){{0,{MAX_NUISANCES}}}", text):
                raise InputError("must be positions in the list, such as 2.5.6")
            return frozenset(int(position) - 1 for position in text.split(".") if position)
    return text


def write(value: Any) -> str:
    """The inverse of :func:`read`."""
    match value:
        case bool():
            return "true" if value else "false"
        case int() | float():
            return repr(float(value)).removesuffix(".0")
        case Document():
            return value.address
        case frozenset():
            return ".".join(str(position + 1) for position in sorted(value))
    return str(value)


def phrase(parameter: param.Parameter[Any], value: Any) -> str:
    """A setting in rich text, for a caption."""
    name = re.sub(r"^(?!Bayes).", lambda first: first[0].lower(), parameter.label or "")
    match parameter:
        case param.Number():
            percent, symbol = look(parameter, "percent"), look(parameter, "symbol")
            shown = number(100 * value, 13) + "%" if percent else number(value, 13)
            return f"{symbol} = {shown}" if symbol else f"{name} {shown}"
        case param.Selector():
            labels = {option: label for label, option in parameter.get_range().items()}
            return f"{name} {labels[value]}"
    return f"{name}: {'yes' if value else 'no'}"
