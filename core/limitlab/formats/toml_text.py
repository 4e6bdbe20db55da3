"""What `tomllib` does not tell: the size of a document before parsing it, and a key's line."""

import re
import tomllib
from collections.abc import Sequence

from limitlab.errors import InputError
from limitlab.formats.checks import LineError, check_parsable
from limitlab.model.model import check_size

_STRING = r"""(?:"(?:[^"\\\n]++|\\.)*+"|'[^'\n]*+')"""
_KEY = rf"(?:[\w-]++|{_STRING})"
_HEADER = re.compile(rf"^[ \t]*+\[[ \t]*+(channels|nuisances)\.({_KEY})", re.M)
_COUNTS = re.compile(rf"^\[channels\.{_KEY}\]\nn = \[([^][#]*+)\]", re.M)
_START = re.compile(rf"[ \t]*+(\[*+)[ \t]*+({_KEY}(?:[ \t]*+\.[ \t]*+{_KEY})*+)[ \t]*+[=\]]")
_NOT_SYNTAX = re.compile(r""""(?:[^"\\\n]++|\\.)*+"?|'[^'\n]*+'?|#.*""")
_DEEP_KEY = re.compile(r"\.(?:[\w \t-]*+\.){16}")


def check_outline(text: str) -> None:
    """Refuse at once what would be refused after seconds of parsing."""
    kinds = [kind for kind, _ in set(_HEADER.findall(text))]
    further_bins = sum(counts.rstrip(", \t\n").count(",") for counts in _COUNTS.findall(text))
    check_size(kinds.count("channels") + further_bins, kinds.count("nuisances"))
    check_parsable(text, "=")
    # The parser's time and memory grow with the square of a dotted key's depth.
    if _DEEP_KEY.search(_NOT_SYNTAX.sub("", text)):
        raise InputError("a dotted key is nested too deeply")


def syntax_error(text: str, message: str) -> LineError:
    """The parser's complaint with the text that it stopped at, which may be invisible."""
    if not (place := re.fullmatch(r"(.*) \(at line (\d+), column (\d+)\)", message)):
        return LineError(text.rstrip().count("\n") + 1, f"this is not valid TOML: {message}")
    line, column = int(place[2]), int(place[3])
    rest = text.split("\n")[line - 1][column - 1 : column + 19]
    where = repr(rest) if rest else "the end of the line"
    return LineError(line, f"this is not valid TOML at {where}: {place[1]}")


def find_line(text: str, path: Sequence[str]) -> int | None:
    """The first line whose key goes furthest along `path`."""
    wanted = [key.lower() for key in path]
    table: list[str] = []
    best, deepest = None, 0
    for number, line in enumerate(text.split("\n"), 1):
        if not (start := _START.match(line)) or (not start[1] and table != wanted[: len(table)]):
            continue
        keys = _parts(start[2])
        if start[1] and keys:
            table = keys
        else:
            keys = table + keys
        shared = min(len(keys), len(wanted))
        if shared > deepest and keys[:shared] == wanted[:shared]:
            best, deepest = number, shared
        if deepest == len(wanted):
            break
    return best


def _parts(key: str) -> list[str]:
    try:
        node = tomllib.loads(f"{key} = 0")
    except tomllib.TOMLDecodeError:
        return []
    parts = []
    while node:
        ((part, node),) = node.items()
        parts.append(part.lower())
    return parts
