"""Combine counting datacards, read as Combine 10 reads them."""

from collections.abc import Callable
from functools import cache
from itertools import compress
from typing import TypeVar

from limitlab.errors import InputError, unknown
from limitlab.formats.card_header import Header
from limitlab.formats.card_lines import DASHES, Line, entries, lines, number
from limitlab.formats.card_rate_params import RateParams
from limitlab.formats.checks import at_line
from limitlab.formats.draft import Draft, Sample
from limitlab.model.constraints import MAX_COUNT, ControlRegion, Normal, Uniform
from limitlab.model.model import Model, check_size
from limitlab.model.responses import Exponential, Linear, Power, Response

T = TypeVar("T")

# The kinds of line that kmax counts, and the others.
_COUNTED = ("lnN", "lnU", "gmN", "gmM", "trG", "param")
_KINDS = {kind.lower(): kind for kind in (*_COUNTED, "rateParam", "flatParam", "group")}
_SHAPES = "give each bin as a channel, and the uncertainty as lnN"
_UNSUPPORTED = {
    "edit": "make the change in the nuisance lines themselves",
    "automcstats": "give each simulated sample a gmN or lnN line",
    "extarg": "use a rateParam, or write the constant into the formula",
    "unif": "use lnU, or a rateParam with a range",
    "discrete": "write one card for each choice",
    "constr": "use param",
    **dict.fromkeys(["dfd", "dfd2"], "use lnU or lnN"),
    **dict.fromkeys(["shape", "shape?", "shapen", "shapen2", "shapeu"], _SHAPES),
}


def read_datacard(text: str) -> Model:
    """The model that a counting datacard describes."""
    remaining = lines(text)
    header = Header(remaining)
    rows = [(line, _kind(line)) for line in remaining]
    counted = sum(kind in _COUNTED for _, kind in rows)
    check_size(0, counted)
    body = _Body(header.draft)
    # A flatParam may come before its rateParam.
    for line, kind in sorted(rows, key=lambda row: row[1] == "flatParam"):
        with at_line(line.number):
            body.read(line, kind)
    body.rate_params.finish()
    header.check_declared("kmax", counted, "nuisances")
    check_size(0, len(header.draft.nuisances))
    with at_line(header.rate_line):
        return header.draft.model()


def _kind(line: Line) -> str:
    words = line.text.partition("#")[0].split(None, 2)
    if len(words) > 1 and (kind := _KINDS.get(words[1].lower())):
        return kind
    if len(words) == 1 and not words[0].strip(DASHES + "=_*"):
        return "rule"
    with at_line(line.number):
        if len(words) < 2:
            raise InputError(
                f"{line.first!r:.40} needs a type such as lnN, or # if it is a comment"
            )
        if words[0].lower() in ("observation", "bin", "process", "rate", "shapes"):
            raise InputError(f"the {words[0]!r} line must come before the first 'rate' line")
        if remedy := _UNSUPPORTED.get(words[1].lower()):
            raise InputError(f"'{words[0]:.40} {words[1]}' is not supported: {remedy}")
        raise unknown("nuisance type", words[1], _KINDS.values())


class _Body:
    """The lines after ``rate``."""

    def __init__(self, draft: Draft) -> None:
        self.rate_params = RateParams(draft)
        self._draft = draft
        self._counted: set[Sample] = set()
        self._log_normal = cache(_log_normal)

    def read(self, line: Line, kind: str) -> None:
        name, words = line.first, line.text.partition("#")[0].split()[2:]
        match kind:
            case "lnN":
                self._draft.add(name, Normal(), self._entries(words, self._log_normal))
            case "lnU":
                self._draft.add(name, Uniform(), self._entries(words, self._log_normal))
            case "trG":
                self._draft.add(name, Normal(), self._entries(words, _linear))
            case "gmN":
                self._read_control_region(name, words)
            case "gmM":
                self._read_gamma(name, words)
            case "rateParam":
                self.rate_params.read_rate_param(line.number, name, words)
            case "param":
                self.rate_params.read_param(line.number, name, words)
            case "flatParam":
                self.rate_params.check_flat(name)
            case "group" if words[:1] not in (["="], ["+="]):
                raise InputError("write: name group = nuisance nuisance …")

    def _entries(self, words: list[str], read: Callable[[str], T | None]) -> list[tuple[Sample, T]]:
        """The columns on which a line has an effect, each with what `read` makes of its entry."""
        columns = self._draft.samples
        words = entries(words, len(columns), "column")
        values = {}
        for word in dict.fromkeys(words):
            try:
                if word.strip(DASHES) and (value := read(word)):
                    values[word] = value
            except InputError as error:
                column = columns[words.index(word)]
                raise InputError(f"for {column.process!r} in {column.channel!r}, {error}") from None
        found = list(map(values.get, words))
        return list(zip(compress(columns, found), filter(None, found), strict=True))

    def _read_control_region(self, name: str, words: list[str]) -> None:
        count = number(words[0] if words else "", "the count after gmN", 0, MAX_COUNT)
        weights = self._entries(words[1:], lambda word: number(word, "the weight", 0, MAX_COUNT))
        for column, weight in weights:
            where, rate = f"{column.process!r} in {column.channel!r}", float(column.rate)
            if column in self._counted:
                raise InputError(f"{where} already has a gmN line")
            # Combine's tolerance.
            if abs(weight * count - rate) > max(0.05 * max(rate, 1), weight):
                raise InputError(
                    f"{count:g} × {weight:g} does not match the rate {rate:g} of {where}"
                )
            self._counted.add(column)
            column.rate = weight
        self._draft.add(name, ControlRegion(count), [(column, Power()) for column, _ in weights])

    def _read_gamma(self, name: str, words: list[str]) -> None:
        widths = self._entries(words, lambda word: number(word, "the relative error", 0, 1))
        if len(values := {width for _, width in widths}) != 1:
            raise InputError("gmM needs one relative error, the same for all that it acts on")
        width = values.pop()
        if width < 1e-6:
            raise InputError(f"the relative error {width:g} is below 1e-6: remove the line")
        shape = width**-2
        constraint = ControlRegion(shape - 1, shape, max(0.01, 1 - 5 * width), 1 + 5 * width)
        self._draft.add(name, constraint, [(column, Power()) for column, _ in widths])


def _log_normal(word: str) -> Response | None:
    down, slash, up = word.rpartition("/")
    ratio = number(up, "the ratio", 0)
    if slash:
        return Exponential(ratio, number(down, "the ratio", 0))
    return None if ratio in (0, 1) else Exponential(ratio)


def _linear(word: str) -> Response | None:
    width = number(word, "the relative error")
    return Linear(1 + width) if width else None
