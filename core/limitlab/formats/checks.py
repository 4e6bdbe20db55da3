"""The checks that the readers share, and errors that know their place."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

from limitlab.errors import InputError, unknown

# Enough for 200 nuisances on five processes in each of 5,000 bins. It stops a small file from
# describing, through wildcards or effects on every channel, a model that fills the memory.
MAX_EFFECTS = 5_000_000
# A parser makes an object of each list, table and key, and of each value. These bound its memory
# where a file's size cannot. There are enough values for both sides of every effect, and the rest.
MAX_KEYS, MAX_VALUES = 5_000_000, 12_000_000


class LineError(InputError):
    """A fault on one line of a file."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


@contextmanager
def at_line(line: int) -> Iterator[None]:
    """Give this line to any error that has none yet."""
    try:
        yield
    except LineError:
        raise
    except InputError as error:
        raise LineError(line, str(error)) from None


@contextmanager
def within(place: str) -> Iterator[None]:
    """Begin any error with the name of the part being read."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def check_effects(count: int) -> None:
    """Refuse a model whose nuisances act on too many yields in all."""
    if count > MAX_EFFECTS:
        raise InputError(
            f"the model has more than the limit of {MAX_EFFECTS:,} effects "
            "(one nuisance on one process in one bin)"
        )


def check_parsable(text: str, assignment: str) -> None:
    """Refuse, before parsing it, JSON or TOML that would fill the memory.

    `assignment` is the character that follows a key.
    """
    if sum(map(text.count, ("[", "{", assignment))) > MAX_KEYS:
        raise InputError(f"the file has more than the limit of {MAX_KEYS:,} lists, tables and keys")
    if text.count(",") > MAX_VALUES:
        raise InputError(f"the file has more than the limit of {MAX_VALUES:,} values")


def as_table(value: object, what: str) -> dict[str, Any]:
    """Return `value` if it maps names to values."""
    if not isinstance(value, dict):
        raise InputError(f"{what} must be a table of names and values, not {value!r:.40}")
    return value


def as_list(value: object, what: str, length: int | None = None) -> list[Any]:
    """Return `value` if it is a list, of the given length if there is one."""
    if not isinstance(value, list):
        raise InputError(f"{what} must be a list in square brackets, not {value!r:.40}")
    if length is not None and len(value) != length:
        raise InputError(f"{what} must have {length} values, not {len(value)}")
    return value


def as_name(value: object, what: str) -> str:
    """Return `value` if it is text that can be saved again."""
    if not isinstance(value, str) or not value.strip():
        raise InputError(f"{what} must be a name in quotes, not {value!r:.40}")
    if value.encode(errors="replace").decode() != value:
        raise InputError(f"{what} is not valid Unicode: {value!r:.40}")
    return value


class UnknownKeyError(InputError):
    """A table holds a key that means nothing there."""

    def __init__(self, key: str, choices: Collection[str]) -> None:
        super().__init__(str(unknown("key", key, choices)))
        self.key = key


def as_record(
    value: object, what: str, required: Collection[str], optional: Collection[str] = ()
) -> dict[str, Any]:
    """A table with a fixed set of keys, which may be written in any letter case."""
    record = {}
    for key, item in as_table(value, what).items():
        lower = key.lower()
        if lower not in required and lower not in optional:
            raise UnknownKeyError(key, [*required, *optional])
        if lower in record:
            raise InputError(f"the key {lower!r} is given twice")
        record[lower] = item
    for key in required:
        if key not in record:
            raise InputError(f"{what} needs the key {key!r}")
    return record
