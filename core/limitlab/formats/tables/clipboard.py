"""The text that a spreadsheet puts on the clipboard."""

import csv
import io

from limitlab.errors import InputError

MAX_LINES = 2000


def read_clipboard(text: str) -> list[list[str]]:
    r"""The cells of each line. A blank line is one empty cell, as when a column is copied.

    >>> read_clipboard('a\t"b c"\r\n\r\n')
    [['a', 'b c'], ['']]
    """
    lines: list[list[str]] = []
    # Unless it is strict, the reader takes all that follows an unclosed quote for one cell.
    stream = io.StringIO(text.removeprefix("\ufeff"), newline="")
    try:
        for cells in csv.reader(stream, "excel-tab", strict=True):
            if len(lines) == MAX_LINES:
                raise InputError(f"paste at most {MAX_LINES:,} lines at once, or open a file")
            lines.append([cell.strip() for cell in cells] or [""])
    except csv.Error:
        raise on_line(len(lines) + 1, "a cell has unmatched quotes, or is too long") from None
    return lines


def on_line(line: int, cause: str) -> InputError:
    """The error for one line of the clipboard, counted from 1."""
    return InputError(f"pasted line {line}: {cause}")
