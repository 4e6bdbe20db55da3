"""The results of `limitlab limit` as a table, JSON or CSV."""

import csv
import json
import math
import textwrap
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TextIO

from limitlab.plain_text import csv_cell, printable

# One model's results, as the JSON output shows them.
Record = dict[str, Any]

METHODS = {
    "hybrid_cls": "Hybrid CLs",
    "bayesian": "Bayesian",
    "asymptotic_cls": "Asymptotic CLs",
}
_LABELS = METHODS | {"significance": "Significance"}
_BAND = {"m2": "−2σ", "m1": "−1σ", "median": "Median", "p1": "+1σ", "p2": "+2σ"}
_EXPECTED = [f"expected_{name}" for name in _BAND]
_COLUMNS = [
    *("file", "cl", "flat_in", "signal_events"),
    *(f"hybrid_cls_{name}" for name in ("observed", "error", *_EXPECTED)),
    *("bayesian_observed", "bayesian_error"),
    *(f"asymptotic_cls_{name}" for name in ("observed", *_EXPECTED)),
    *("significance_z", "significance_p_value", "notes"),
]
_APPROXIMATE = "Asymptotic results are approximate, and their limits too tight at low counts."
_NONE = "—"


def write_json(records: Sequence[Record], stream: TextIO) -> None:
    """A list with one object for each model. JSON has no infinity, which becomes null."""
    finite = json.loads(json.dumps(records), parse_constant=lambda _: None)
    print(json.dumps(finite, indent=2), file=stream)


def write_csv(records: Sequence[Record], stream: TextIO) -> None:
    """One row for each model, with empty cells where there is no answer."""
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(_COLUMNS)
    for record in records:
        row = record | {"notes": record.get("failure") or "; ".join(_notes(record))}
        for method in _LABELS:
            members = record.get(method, {})
            members = members | dict(zip(_EXPECTED, members.get("expected", ()), strict=False))
            row |= {f"{method}_{name}": value for name, value in members.items()}
        writer.writerow(csv_cell(row.get(column)) for column in _COLUMNS)


def write_table(records: Sequence[Record], stream: TextIO) -> None:
    """One model in full, or a row for each of several."""
    if read := [record for record in records if "failure" not in record]:
        lines = _one_model(read[0]) if len(records) == 1 else _many_models(records, read[0])
        text = "\n".join(lines)
        is_unicode = (stream.encoding or "utf").lower().startswith("utf")
        print(text if is_unicode else _ascii(text), file=stream)


WRITERS: dict[str, Callable[[Sequence[Record], TextIO], None]] = {
    "table": write_table,
    "json": write_json,
    "csv": write_csv,
}


def _one_model(record: Record) -> Iterator[str]:
    yield _describe(record)
    yield _title(record)
    yield ""
    rows = [["", "Observed", "Error", "In events", *_BAND.values()]]
    for method, label in METHODS.items():
        found = record[method]
        limit = found.get("observed")
        events = None if limit is None else limit * record["signal_events"]
        error = f"{found['error']:.0e}" if "error" in found else ""
        band = map(_digits, found.get("expected", ()))
        rows.append([label, _digits(limit), error, _digits(events), *band])
    rows[0][4] = f"Expected {rows[0][4]}"
    yield from _aligned(rows)
    yield ""
    if "p_value" in (found := record["significance"]):
        yield f"Asymptotic significance: Z = {_digits(found['z'])}, p = {_digits(found['p_value'])}"
    yield _APPROXIMATE
    for note in _notes(record):
        yield textwrap.fill(printable(note), 100, subsequent_indent="  ")


def _many_models(records: Sequence[Record], first: Record) -> Iterator[str]:
    yield _title(first)
    yield ""
    rows = [["File", "Hybrid CLs", "expected", "Bayesian", "Asymptotic CLs", "expected", "Z"]]
    for record in records:
        row = [printable(record["file"])]
        for method in METHODS:
            found = record.get(method, {})
            row.append(_digits(found.get("observed")))
            if method != "bayesian":
                row.append(_digits(found["expected"][2] if "expected" in found else None))
        rows.append([*row, _digits(record.get("significance", {}).get("z"))])
    yield from _aligned(rows)
    yield ""
    yield f"Expected limits are medians, and Z is asymptotic.\n{_APPROXIMATE}"
    for record in records:
        yield from (printable(f"{record['file']}: {note}") for note in _notes(record))


def _title(record: Record) -> str:
    prior = "μ" if record["flat_in"] == "mu" else "the signal yield"
    level = f"{100 * record['cl']:.10g}%"
    return f"Upper limits on μ at {level} CL, with the Bayesian prior flat in {prior}"


def _describe(record: Record) -> str:
    if "file" in record:
        sizes = {name: record[f"{name}s"] for name in ("channel", "bin", "nuisance")}
        if sizes["bin"] == sizes["channel"]:
            del sizes["bin"]
        parts = [f"{size} {name}{'s' * (size != 1)}" for name, size in sizes.items()]
        signal = f"{record['signal_events']:.4g} signal events at μ = 1"
        return f"{printable(record['file'])}: {', '.join(parts)}, {signal}"
    given = {"s": 1, "tau": 1} | record["counting"]
    b = given["b"] if "b" in given else given["m"] / given["tau"]
    parts = [f"n = {given['n']:.12g}"]
    if "m" in given:
        parts.append(f"m = {given['m']:.12g}, τ = {given['tau']:g}")
    for name, value in ("s", given["s"]), ("b", b):
        width = given.get(f"sigma_{name}")
        shape = given.get("constraint", "lognormal")
        spread = f" ± {width * value:.3g} ({100 * width:g}%, {shape})" if width else ""
        parts.append(f"{name} = {value:.{12 if name in given else 4}g}{spread}")
    return ", ".join(parts)


def _notes(record: Record) -> Iterator[str]:
    for method, label in _LABELS.items():
        found = record.get(method, {})
        if reason := found.get("no_answer") or found.get("failure"):
            yield f"{label} has no {'expected band' if 'observed' in found else 'answer'}: {reason}"


def _digits(value: float | None) -> str:
    """Four significant digits, with an exponent only far from 1."""
    if value is None or math.isnan(value):
        return _NONE
    return f"{value:.0f}" if 999.95 <= value < 1e6 or value == 0 else f"{value:#.4g}"


def _aligned(rows: list[list[str]]) -> Iterator[str]:
    widths = [max(_width(row[i]) for row in rows if i < len(row)) for i in range(len(rows[0]))]
    for label, *cells in rows:
        numbers = [cell.rjust(width) for cell, width in zip(cells, widths[1:], strict=False)]
        yield "  ".join([label + " " * (widths[0] - _width(label)), *numbers]).rstrip()


def _width(text: str) -> int:
    wide = sum(unicodedata.east_asian_width(c) in "WF" for c in text)
    return len(text) + wide - sum(map(bool, map(unicodedata.combining, text)))


def _ascii(text: str) -> str:
    """For a stream that lacks the symbols, such as a redirected one on Windows."""
    symbols = {"μ": "mu", "τ": "tau", "σ": "s", "−": "-", _NONE: "-", "±": "+/-"}
    return text.translate(str.maketrans(symbols))
