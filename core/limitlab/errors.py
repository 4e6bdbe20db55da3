"""The errors that Limit Lab raises, and the checks on numbers that raise them."""

import difflib
import math
from collections.abc import Collection
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy
    from numpy.typing import ArrayLike, NDArray


class LimitLabError(ValueError):
    """Base of every error that names a cause and a remedy."""


class InputError(LimitLabError):
    """An argument, a model or a file is not valid."""


class NoAnswerError(LimitLabError):
    """The model is valid, but this method has no answer for it."""


def check_number(name: str, value: object, low: float = -math.inf, high: float = math.inf) -> float:
    """Return `value` as a finite float in [low, high], or raise an error that names it."""
    if type(value) is float and low <= value <= high and math.isfinite(value):
        return value
    if isinstance(value, str | bytes | bool | complex) or getattr(value, "shape", None):
        raise InputError(f"{name} must be a number, not {value!r:.40}")
    try:
        number = float(value)  # type: ignore[arg-type]
    except OverflowError:
        number = math.inf
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a number, not {value!r:.40}") from None
    if not math.isfinite(number):
        raise InputError(f"{name} must be finite, not {number}")
    if not low <= number <= high:
        side = f"at least {low:g}" if number < low else f"at most {high:g}"
        raise InputError(f"{name} must be {side}, not {number:g}")
    return number


def check_positive(name: str, value: object, low: float = 0.0, high: float = math.inf) -> float:
    """As :func:`check_number`, for a quantity that cannot be zero."""
    if (number := check_number(name, value)) <= 0:
        raise InputError(f"{name} must be above 0, not {number:g}")
    return check_number(name, number, low, high)


def check_level(cl: object) -> float:
    """Return a confidence level as a float, or say how to write one."""
    level = check_number("cl", cl)
    if not 0.5 <= level <= 0.9999999:
        raise InputError(
            f"cl must be between 0.5 and 0.9999999, not {level:.10g}: write 95% as 0.95"
        )
    return level


def check_array(name: str, values: "ArrayLike", low: float = -math.inf) -> "NDArray[numpy.float64]":
    """Return `values` as an array of finite floats, none below `low`."""
    import numpy as np  # The command line needs the errors before NumPy may load.

    try:
        array = np.asarray(values, dtype=float)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{name} must be a number or an array of numbers") from None
    bad = ~np.isfinite(array) | (array < low)
    if bad.any():
        check_number(name, array[bad][0], low)
    return array


def unknown(kind: str, name: object, choices: Collection[str]) -> InputError:
    """The error for a name that is not one of `choices`, with the likely remedy."""
    known = list(choices)[:1000]
    if close := difflib.get_close_matches(str(name)[:80], [c[:80] for c in known], 1):
        return InputError(f"unknown {kind} {name!r:.80}: did you mean {close[0]!r}?")
    listed = ", ".join(map(repr, known[:16])) + (", …" if len(known) > 16 else "")
    return InputError(f"unknown {kind} {name!r:.80}" + (f": use one of {listed}" if known else ""))


def check_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    """Raise an error that lists the choices, unless `value` is one of them."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
