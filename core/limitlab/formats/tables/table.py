"""What the tables share: finding rows, and turning typed or pasted text into edits."""

import re
from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar, NamedTuple, Self, TypeVar

from limitlab.errors import InputError
from limitlab.formats.tables.clipboard import on_line, read_clipboard
from limitlab.model.model import Model

Cells = Sequence[str]
T = TypeVar("T")


class Column(NamedTuple):
    """A column holds a name, a `number` or one of `options`. A `fixed` one is set only once."""

    name: str
    number: bool = False
    options: tuple[str, ...] = ()
    fixed: bool = False

    def tidied(self, text: str) -> str:
        """The text as the table would show it. An empty option is the first one."""
        text = text.strip()
        if not self.options:
            return text
        word = re.sub(r"[\s-]+", "_", text.lower()) or self.options[0]
        return word if word in self.options else text


class Edit(NamedTuple):
    """Text for some cells of a row, by column. A `row` of None is a new one."""

    row: int | None
    typed: Mapping[int, str]


class Row(NamedTuple):
    """All the cells of an edited row. A `place` of None is a new one."""

    place: int | None
    cells: Cells


class Table(ABC):
    """One table of one model. Rows are numbered from 0."""

    columns: ClassVar[tuple[Column, ...]]

    def __init__(self, model: Model) -> None:
        self.model = model

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __getitem__(self, row: int) -> Cells: ...

    @abstractmethod
    def _put(self, rows: Sequence[Row]) -> Model:
        """The model with these rows replaced or added.

        It is built once, because that is slow, and because only the end result need be valid.
        """

    @abstractmethod
    def remove(self, row: int) -> Model:
        """The model without a row."""

    def add(self, cells: Cells) -> Model:
        """The model with another row."""
        return self._edited([Edit(None, dict(enumerate(cells)))])

    def change(self, row: int, column: int, text: str) -> Model:
        """The model with other text in one cell."""
        return self._edited([Edit(row, {column: text})])

    def paste(self, rows: Sequence[int], column: int, text: str) -> Model:
        """The model with a spreadsheet's cells in `rows`, from `column` rightwards.

        Further lines become new rows. A first line that repeats the columns' names is skipped.
        """
        lines = list(enumerate(read_clipboard(text), 1))
        if lines and self._is_header(lines[0][1], column):
            del lines[0]
        edits: dict[int, Edit] = {}
        for i, (line, cells) in enumerate(lines):
            if i < len(rows):
                edits[line] = Edit(rows[i], dict(enumerate(cells, column)))
            elif any(cells) and column:
                raise on_line(
                    line, "there is no row for it: to add rows, paste in the first column"
                )
            elif any(cells):
                edits[line] = Edit(None, dict(enumerate(cells)))
        if not edits:
            raise InputError("there are no cells to paste")
        try:
            return self._edited(list(edits.values()))
        except InputError as error:
            line = list(edits)[self._first_with(str(error), list(edits.values()))]
            raise on_line(line, str(error)) from None

    def find(self, text: str) -> Sequence[int]:
        """The rows in which any cell holds `text`, in any letter case."""
        return self._find(text.casefold()) if text else range(len(self))

    def first_change(self, before: Self) -> int:
        """The first row that differs from that of a table that is no longer, or else its end."""
        return next((i for i in self._suspects(before) if before[i] != self[i]), len(before))

    def _suspects(self, before: Self) -> Iterable[int]:
        """The rows of `before` that may differ from these, in order."""
        return range(len(before))

    def _find(self, wanted: str) -> Sequence[int]:
        return [i for i in range(len(self)) if wanted in "\n".join(self[i]).casefold()]

    def _is_header(self, cells: Cells, column: int) -> bool:
        names = [c.name for c in self.columns[column : column + len(cells)]]
        return [cell.lower() for cell in cells] == names + [""] * (len(cells) - len(names))

    def _edited(self, edits: Sequence[Edit]) -> Model:
        return self._put([Row(edit.row, self._cells_after(edit)) for edit in edits])

    def _cells_after(self, edit: Edit) -> list[str]:
        if any(text for i, text in edit.typed.items() if i >= len(self.columns)):
            raise InputError(f"there are cells beyond the last column, {self.columns[-1].name}")
        before = [""] * len(self.columns) if edit.row is None else self[edit.row]
        cells = []
        for i, (column, old) in enumerate(zip(self.columns, before, strict=True)):
            new = column.tidied(edit.typed.get(i, old))
            # A name from a file may have spaces around it, which must not count as a change.
            cells.append(old if new == old.strip() else new)
            if column.fixed and edit.row is not None and cells[i] != old:
                raise InputError(f"this row's {column.name} is fixed as {old!r}: add another row")
        return cells

    def _first_with(self, message: str, edits: Sequence[Edit]) -> int:
        """The position of the edit that brings an error about, found by bisection."""

        def has_error(last: int) -> bool:
            try:
                self._edited(edits[: last + 1])
            except InputError as error:
                return str(error) == message
            return False

        return bisect_left(range(len(edits) - 1), True, key=has_error)


def locate(starts: Sequence[int], row: int) -> tuple[int, int]:
    """Which block of rows holds this one, and where. `starts` ends with the number of rows."""
    if not 0 <= row < starts[-1]:
        raise IndexError(row)
    block = bisect_right(starts, row) - 1
    return block, row - starts[block]


def put(items: list[T], index: int | None, new: T) -> None:
    """Put `new` in place of one of `items`, or for None, at the end."""
    if index is None:
        items.append(new)
    else:
        items[index] = new


def less(items: Sequence[T], index: int) -> list[T]:
    """The items but one."""
    return [*items[:index], *items[index + 1 :]]
