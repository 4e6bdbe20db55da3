"""A datacard's lines, words and numbers."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from limitlab.errors import InputError, check_number
from limitlab.formats.checks import LineError

MAX_LINES, MAX_LINE_LENGTH = 100_000, 10_000_000
# Word processors and PDFs turn a hyphen into any of these.
DASHES = "-−–—"
_LINE = re.compile(rf"^[^\S\n]*+(?![#]|[{DASHES}]{{2}})(\S.*)", re.M)
_ENTRY = re.compile(rf"[{DASHES}\d.,/+]+(?:[eE][-+]?\d[-+\d.,/eE]*)?")


class Line(NamedTuple):
    """A line that is not blank, a comment or a rule."""

    number: int
    first: str
    text: str


def lines(text: str) -> Iterator[Line]:
    """The lines that say something, with their numbers and first words."""
    number, position = 1, 0
    for count, match in enumerate(_LINE.finditer(text)):
        if count == MAX_LINES:
            raise InputError(f"the card has more than the limit of {MAX_LINES:,} lines")
        number += text.count("\n", position, match.start())
        position = match.start()
        if match.end() - position > MAX_LINE_LENGTH:
            raise LineError(number, f"it has more than the limit of {MAX_LINE_LENGTH:,} characters")
        yield Line(number, match[1].split(None, 1)[0], match[1])


def number(word: str, what: str, low: float = -math.inf, high: float = math.inf) -> float:
    """The finite number that `word` spells."""
    try:
        value = float(word.replace("−", "-").replace("–", "-"))
    except ValueError:
        hint = ": write decimals with a point, and no comma" if "," in word else ""
        raise InputError(f"{what} must be a number, not {word!r:.40}{hint}") from None
    return value if low < value < high else check_number(what, value, low, high)


def entries(words: list[str], count: int, kind: str) -> list[str]:
    """The `count` entries of a line. Prose may follow them, but a further entry may not."""
    if len(words) < count:
        raise InputError(f"expected {count} entries, one for each {kind}, but found {len(words)}")
    if len(words) > count and _ENTRY.fullmatch(words[count]):
        raise InputError(
            f"expected {count} entries, one for each {kind}, but {words[count]!r:.40} follows "
            "them: remove it, or put # before it if it starts a comment"
        )
    return words[:count]
