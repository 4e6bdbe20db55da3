"""A quantity that is one number, or an array with a number for each bin of a channel."""

from typing import Any

import numpy as np

from limitlab.errors import InputError, check_number
from limitlab.numerics.arrays import Array, Mask

Values = float | Array


def check_values(name: str, value: Any, low: float, high: float) -> Values:
    """A number in [low, high] as a float, or several as an array that cannot be changed.

    A list of one number is that number, so that a channel of one bin has only one form.

    >>> check_values("n", [3], 0, 10), check_values("n", [3, 4], 0, 10)
    (3.0, array([3., 4.]))
    """
    several = isinstance(value, (list, tuple)) or getattr(value, "ndim", 0) > 0
    if not several:
        return check_number(name, value, low, high)
    values = value if isinstance(value, list | tuple) else np.asarray(value)
    if len(values) == 1:
        return check_number(name, values[0], low, high)
    array = _check_list(name, values, low, high)
    array.flags.writeable = False
    return array


def _check_list(name: str, values: Any, low: float, high: float) -> Array:
    """A list or an array of numbers in [low, high], as a new array."""
    if not len(values):
        raise InputError(f"{name} must be a number, or a list with one for each bin")
    if isinstance(values, np.ndarray):
        plain = values.ndim == 1 and values.dtype.kind in "fiu"
    else:
        plain = set(map(type, values)) == {float}
    if plain:
        array: Array = np.add(
            values, 0.0, dtype=float
        )  # −0 becomes 0: equal arrays have equal bytes
        if low <= array.min() and array.max() <= high:
            return array
    return np.array([check_number(name, value, low, high) + 0.0 for value in values])


def count_of(values: Values) -> int:
    """How many numbers there are."""
    return len(values) if isinstance(values, np.ndarray) else 1


def any_set(values: Values | Mask) -> bool:
    """Whether any is not zero. For one number, this is far quicker than `np.any`."""
    return bool(values.any() if isinstance(values, np.ndarray) else values)


def value_at(values: Values | Mask, bin_index: int) -> float:
    """The number for one bin."""
    return float(values[bin_index]) if isinstance(values, np.ndarray) else values


class ByValue:
    """Equality, hashing and pickling for a frozen dataclass whose fields may be arrays."""

    def _key(self) -> list[object]:
        return [x.tobytes() if type(x) is np.ndarray else x for x in vars(self).values()]

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(tuple(self._key()))

    def __setstate__(self, fields: dict[str, object]) -> None:
        for value in fields.values():
            if type(value) is np.ndarray:
                value.flags.writeable = False
        vars(self).update(fields)
