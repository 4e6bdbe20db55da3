"""A datacard's header: everything up to the ``rate`` line."""

import re
from collections.abc import Iterator
from itertools import takewhile

from limitlab.errors import InputError, unknown
from limitlab.formats.card_lines import Line, entries, number
from limitlab.formats.checks import LineError, at_line
from limitlab.formats.draft import Draft, Sample
from limitlab.model.constraints import MAX_COUNT
from limitlab.model.model import check_size

# How often each keyword may start a line. Other lines are free text.
_KEYWORDS = {"imax": 1, "jmax": 1, "kmax": 1, "observation": 1, "bin": 2, "process": 2}
_NUISANCE = re.compile(r"\S+\s+(?:(?:ln[NU]|gm[NM]|trG|param)\s+[-\d.]|rateParam\s.*\s[\d(@])")
_INTEGER = re.compile(r"[-−–+]?\d{1,9}")


class Header:
    """Reads the header from `lines` into `draft`, and leaves the nuisance lines."""

    def __init__(self, lines: Iterator[Line]) -> None:
        self.draft = Draft()
        self._lines: dict[str, list[Line]] = {keyword: [] for keyword in _KEYWORDS}
        self._prose: list[Line] = []
        rate = self._collect(lines)
        for keyword, least in ("observation", 1), ("bin", 1), ("process", 2):
            if len(self._lines[keyword]) < least:
                needed = f"two {keyword!r} lines" if least > 1 else f"a line for {keyword!r}"
                raise LineError(rate.number, f"the card needs {needed} before 'rate'")
        self._read_columns()
        self._read_counts()
        self.check_declared("imax", len(self.draft.counts), "channels")
        processes = {column.process for column in self.draft.samples}
        self.check_declared("jmax", len(processes) - 1, "processes besides the first")
        with at_line(rate.number):
            self._read_rates(rate)
        self.rate_line = rate.number

    def check_declared(self, keyword: str, found: int, what: str) -> None:
        """Compare imax, jmax or kmax with what the card holds."""
        for line in self._lines[keyword]:
            declared = (_words(line) or [""])[0]
            with at_line(line.number):
                if declared != "*" and number(declared, keyword) != found:
                    raise InputError(
                        f"{keyword} is {declared}, but the number of {what} is {found}: "
                        "correct it, or write *"
                    )

    def _collect(self, lines: Iterator[Line]) -> Line:
        for line in lines:
            keyword = line.first.lower()
            if keyword == "rate" and (line.first == keyword or self._lines["process"]):
                break
            if keyword in self._lines:
                self._lines[keyword].append(line)
            elif keyword == "shapes" and _names_a_file(line):
                raise LineError(
                    line.number, "shape files are not supported: give each bin as a channel"
                )
            elif _NUISANCE.match(line.text):
                raise LineError(line.number, "a nuisance must come after the 'rate' line")
            else:
                self._prose.append(line)
        else:
            raise InputError("the card has no 'rate' line")
        for keyword, most in _KEYWORDS.items():
            found = self._lines[keyword]
            if len(found) > most:
                titles = set([one for one in found if _is_title(one)][: len(found) - most])
                found[:] = [one for one in found if one not in titles]
            if len(found) > most:
                raise LineError(found[most].number, f"there is one {keyword!r} line too many")
        return line

    def _read_columns(self) -> None:
        bins = _words(self._lines["bin"][-1])
        with at_line(self._lines["bin"][-1].number):
            check_size(len(set(bins)), 0)
        names, numbers = self._lines["process"]
        for line in names, numbers:
            if len(_words(line)) != len(bins):
                raise LineError(
                    line.number,
                    f"the 'process' line has {len(_words(line))} entries, "
                    f"but the 'bin' line before it has {len(bins)}",
                )
        if _integers(names) > _integers(numbers):
            names, numbers = numbers, names
        sides: dict[str, bool] = {}
        with at_line(numbers.number):
            for channel, process, word in zip(bins, _words(names), _words(numbers), strict=True):
                if (index := number(word, f"the index of process {process!r}")) % 1:
                    raise InputError(f"the index of process {process!r} must be a whole number")
                if sides.setdefault(process, index <= 0) != (index <= 0):
                    raise InputError(f"{process!r} is signal in one bin and background in another")
                self.draft.samples.append(Sample(channel, process, index <= 0))
            if not any(sides.values()):
                raise InputError("there is no signal: give a process an index of 0 or below")
        with at_line(names.number):
            _check_unique([f"{c.process} in {c.channel}" for c in self.draft.samples], "process")

    def _read_counts(self) -> None:
        first, last = self._lines["bin"][0], self._lines["bin"][-1]
        used = dict.fromkeys(_words(last))
        channels = list(used) if first is last else _words(first)
        for line in self._prose if first is last else ():
            # A misspelt first 'bin' line would give the counts to the wrong channels.
            if set(words := _words(line)) == used.keys() and words != channels:
                raise LineError(line.number, f"write 'bin' in place of {line.first!r:.40}")
        with at_line(first.number):
            check_size(len(channels), 0)
            _check_unique(channels, "bin")
        with at_line(last.number):
            for channel in used:
                if channel not in channels:
                    raise unknown("bin", channel, channels)
            for channel in channels:
                if channel not in used:
                    raise InputError(f"bin {channel!r} has no process")
        (line,) = self._lines["observation"]
        with at_line(line.number):
            words = entries(_words(line), len(channels), "bin")
            for channel, word in zip(channels, words, strict=True):
                self.draft.counts[channel] = number(word, f"the count in {channel!r}", 0, MAX_COUNT)

    def _read_rates(self, line: Line) -> None:
        columns = self.draft.samples
        words = entries(_words(line), len(columns), "column")
        for column, word in zip(columns, words, strict=True):
            what = f"the rate of {column.process!r} in {column.channel!r}"
            column.rate = number(word, what, 0, MAX_COUNT)


def _words(line: Line) -> list[str]:
    """The words after the keyword. A # within a word, as in t#bar{t}, starts no comment."""
    return list(takewhile(lambda word: word[0] != "#", line.text.split()[1:]))


def _is_title(line: Line) -> bool:
    """Whether a surplus line is prose such as "Observation of a new boson"."""
    return line.first.istitle() and not any(word[0].isdigit() for word in _words(line)[:1])


def _names_a_file(line: Line) -> bool:
    """Whether a line that begins with "shapes" is neither ``shapes * * FAKE`` nor a title."""
    is_fake = [word.upper() for word in _words(line)[2:3]] == ["FAKE"]
    return not is_fake and (not line.first.istitle() or bool(re.search(r"[*$.]\w|\*", line.text)))


def _integers(line: Line) -> int:
    return sum(_INTEGER.fullmatch(word) is not None for word in _words(line))


def _check_unique(names: list[str], kind: str) -> None:
    seen = set()
    for name in names:
        if name in seen:
            raise InputError(f"the {kind} {name!r} is listed twice")
        seen.add(name)
