"""Users' own text: their numbers as they type them, and their names kept as text."""

import math
import re

from limitlab.errors import InputError

_NUMBER = re.compile(r"[+-]?(?:\d++[.,]?\d*+|[.,]\d++)(?:[eE][+-]?\d++)?")
# Such a comma separates thousands in some countries, and decimals in others.
_AMBIGUOUS = re.compile(r"[+-]?(?!0)\d{1,3},\d{3}")
_GROUPED = re.compile(r"[+-]?\d++(?:[.,_'’\s]\d++)++")


def read_number(text: str) -> float:
    """A finite number, with a decimal point or comma. An error is a phrase to show under a box.

    >>> read_number("−3,2"), read_number("1.5e3")
    (-3.2, 1500.0)
    """
    typed = text.strip().replace("−", "-")
    with_point = typed.replace(",", ".")
    if _AMBIGUOUS.fullmatch(typed):
        # The last form is for a keypad that has no point.
        whole = typed.replace(",", "")
        raise InputError(f"ambiguous comma: write {whole}, {with_point} or {typed}0")
    if not _NUMBER.fullmatch(typed):
        grouped = _GROUPED.fullmatch(typed)
        raise InputError("leave out the thousands separators" if grouped else "must be a number")
    if math.isinf(number := float(with_point)):
        raise InputError("is too large")
    return number + 0.0  # which turns −0 into 0


def printable(text: str) -> str:
    r"""The text on one line, with control characters spelt out.

    >>> print(printable("top\x1b[2J"))
    top\x1b[2J
    """
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def csv_cell(value: object) -> object:
    """A value for `csv.writer`: text that a spreadsheet would run as a formula gets a leading '.

    >>> csv_cell("=1+1"), csv_cell(-1.5)
    ("'=1+1", -1.5)
    """
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(tuple("=+-@＝＋－＠")) else text
