"""The model's five tables, each a Tabulator.

Their edits come through ``assets/web/scripts/tables.js`` as the page's other events do, so that
they keep their order and outlast a lost connection.
"""

import json
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import pandas as pd
import panel as pn
from panel.io.model import JSCode
from panel.io.resources import DIST_DIR

import limitlab as ll
from limitlab.formats.tables import TABLES, Table
from limitlab_dashboard.assets import asset
from limitlab_dashboard.components.component import is_served, loader
from limitlab_dashboard.components.layout import Layout
from limitlab_dashboard.components.widgets import widget
from limitlab_dashboard.results.analysis import Analysis, answer
from limitlab_dashboard.results.general import found_rows, process_yields
from limitlab_dashboard.text import number
from limitlab_dashboard.views.editor import Done, Editor
from limitlab_dashboard.views.visit import Visit

_PAGE = 200  # rows that the browser holds at a time
_LONGEST_CELL = 200
_SUGGESTIONS = 1000  # names of each kind
_HINTS = {
    "counts": "A new channel starts with the last one's yields.",
    "yields": "The yield is the rate times each nuisance's factor, where its constraint peaks.",
    "nuisances": "Say what a nuisance does under Effects. For a sideband, see Yields.",
    "effects": "A size of 1.1 is +10% at one sigma; 0.9/1.2 is down/up.",
    "correlations": "Between nuisances with normal constraints.",
}
# The names that each cell of a new row suggests.
_SUGGESTED = {
    "yields": ["channel", "process"],
    "effects": ["nuisance", "channel", "process"],
    "correlations": ["nuisance", "nuisance"],
}
# The script draws each cell, as text, and so comes to know the table.
_FORMATTER = JSCode(
    "(cell) => { const detail = {cell}; cell.getTable().element.dispatchEvent("
    "new CustomEvent('cell', {detail, bubbles: true, composed: true})); return detail.content }"
)


class Refused(NamedTuple):
    """What was typed in a cell, which stays there until it is corrected, and what the model has."""

    typed: str
    kept: str
    problem: str


def _style_sheets() -> list[str]:
    """Ours, after Tabulator's own in a notebook, where Panel would fetch that from the internet."""
    own = () if is_served() else DIST_DIR.glob("bundled/datatabulator/**/tabulator_simple.min.css")
    ours = asset("web/tabulator.css"), asset("web/styles/3-switch.css")
    return [path.read_text("utf-8") for path in (*own, *ours)]


def _tabulator(name: str) -> Any:
    columns = TABLES[name].columns
    editors: dict[str, Any] = {"no": None, "yield": None, "remove": None}
    for column in columns:
        choices = {"type": "list", "values": {x: x.replace("_", " ") for x in column.options}}
        typing = {"type": "input", "selectContents": True}
        editors[column.name] = None if column.fixed else choices if column.options else typing
    names = _fields(name)
    numbers = ["yield", *(column.name for column in columns if column.number)]
    # On a phone the table scrolls sideways, so that names and numbers stay whole.
    widths = dict.fromkeys(numbers, 76) | {"size": 190}
    least = [{"field": x, "minWidth": widths.get(x, 100)} for x in names[1:-1]]
    return pn.widgets.Tabulator(
        pd.DataFrame(columns=[*names, "state"], dtype=object),
        titles={"no": "on" if name == "nuisances" else "no.", "remove": "remove"},
        editors={field: editors[field] for field in names},
        formatters=dict.fromkeys(names, _FORMATTER),
        text_align=dict.fromkeys(numbers, "right"),
        header_align=dict.fromkeys(numbers, "right"),
        widths={"no": 46, "remove": 40},
        hidden_columns=["state"],
        configuration={"columns": least, "columnDefaults": {"resizable": False}, "rowHeight": 25},
        layout="fit_columns",
        sizing_mode="stretch_both",
        show_index=False,
        sortable=False,
        selectable=False,
        pagination=None,
        margin=0,
        theme="simple",
        stylesheets=_style_sheets(),
    )


def _fields(name: str) -> list[str]:
    names = (column.name for column in TABLES[name].columns)
    return ["no", *names, *["yield"] * (name == "yields"), "remove"]


class Tables(Layout):
    """One page of one table, with a row to add and the reasons for any refusals."""

    _esm = loader("tables")

    def __init__(self, visit: Visit, editor: Editor) -> None:
        super().__init__("", "card tables")
        self._visit, self._grid = visit, cache(_tabulator)
        self._tabs = widget(visit, "table", template="tabs.html")
        self._find = widget(visit, "table_filter")
        self.page = 0
        self._refused: dict[tuple[str, int, int], Refused] = {}
        self._problem = ("", "")  # a table, and what was wrong with anything but one cell of it
        self._added = (0, -1)  # how many rows have been added, and where the last one is
        self._shown: dict[str, list[list[str]]] = {}
        editor.on_done = self._take
        visit.param.watch(self._rewind, ["table", "table_filter"])

    def _rewind(self, *events: Any) -> None:
        self.page, self._added = 0, (self._added[0], -1)
        if events[0].name == "table":
            self._visit.table_filter = ""

    def _take(self, done: Done) -> None:
        """Note what became of a change."""
        self._problem = ("", "")
        if done.change != "edit":
            if done.change not in ("save", "rename") and not done.problem:
                self._refused.clear()
            return
        edit, before = json.loads(done.text), done.before.model
        name, verb = edit["table"], edit["verb"]
        self._shown.pop(name, None)  # the browser's copy has what was typed
        cell = name, edit.get("row", -1), edit.get("column", -1)
        if verb == "change" and before and cell[1] < len(table := TABLES[name](before)):
            self._refused.pop(cell, None)
            if done.problem:
                kept = table[cell[1]][cell[2]]
                self._refused[cell] = Refused(edit["text"][:_LONGEST_CELL], kept, done.problem)
        elif done.problem:
            self._problem = name, f"{done.problem} The model is unchanged."
        elif verb == "remove":
            self._refused = {
                (table_name, row - (table_name == name and row > cell[1]), column): refused
                for (table_name, row, column), refused in self._refused.items()
                if (table_name, row) != cell[:2]
            }
        elif before and (after := self._visit.model.model):
            self._reveal(TABLES[name](before), TABLES[name](after), verb)

    def _reveal(self, before: Table, after: Table, verb: str) -> None:
        """Bring a new row into sight."""
        if len(after) > len(before):
            self._visit.table_filter = ""
        if len(after) > len(before) or verb == "sideband":
            row = after.first_change(before)
            self.page, self._added = row // _PAGE, (self._added[0] + 1, row)

    def arrange(self, analysis: Analysis) -> None:
        if (model := analysis["model"].model) is None:
            return self.fill("notices.html", messages=[])
        name, wanted = analysis["table"], analysis["table_filter"].strip()
        tables = analysis.now(_tables, model)
        found = found_rows(analysis, tables[name], wanted)
        searching, found = found is None, found or ()
        last = max(len(found) - 1, 0) // _PAGE
        self.page = min(max(self.page, 0), last)
        rows = found[self.page * _PAGE : (self.page + 1) * _PAGE]
        self._show(name, self._lines(analysis, tables[name], rows))
        sizes = {other: len(table) for other, table in tables.items()}
        self._tabs.param.update(options={f"{x.title()} {n:,}": x for x, n in sizes.items()})
        hint = "No row holds that." if wanted and not found else _HINTS[name]
        return self.fill(
            "model-table.html",
            name=name,
            length=sizes[name],
            tabs=self._tabs,
            find=self._find,
            grid=self._grid(name),
            tables=TABLES,
            suggested=_SUGGESTED,
            names=_names(model),
            hint="Searching…" if searching else hint,
            problems=self._problems(name),
            problem=self._problem[1],
            added=self._added,
            span=(self.page * _PAGE + 1, self.page * _PAGE + len(rows), len(found)),
        )

    def _lines(self, analysis: Analysis, table: Table, rows: Sequence[int]) -> list[list[str]]:
        """Each row's cells. The last, hidden one says if it is off, and which were refused."""
        name, lines = analysis["table"], []
        yields = answer(process_yields, analysis) if name == "yields" else None
        for row in rows:
            cells, state = (
                list(table[row]),
                ["off"] * (name == "nuisances" and row in analysis["off"]),
            )
            for i, column in enumerate(table.columns):
                if (refused := self._refused.get((name, row, i))) and refused.kept == cells[i]:
                    cells[i] = refused.typed
                    state.append(column.name)
            if name == "yields":
                known = yields is not None and not isinstance(yields, ll.LimitLabError)
                cells.append(number(yields[row], 4) if known else "…")  # type: ignore[index]
            lines.append([str(row + 1), *cells, "", " ".join(state)])
        return lines

    def _show(self, name: str, lines: list[list[str]]) -> None:
        if self._shown.get(name) != lines:
            self._shown[name] = lines
            fields = [*_fields(name), "state"]
            self._grid(name).value = pd.DataFrame(lines, columns=fields, dtype=object)

    def _problems(self, name: str) -> list[str]:
        """The newest first. A refused cell is named from any table, as the limits lack it."""
        cells = [
            f"{table.title() + ', row' if table != name else 'Row'} {row + 1}: "
            f"{refused.problem} The model keeps {refused.kept or 'its old value'}."
            for (table, row, _), refused in reversed(self._refused.items())
        ]
        return [self._problem[1]] * (self._problem[0] == name) + cells


def _tables(model: ll.Model) -> dict[str, Table]:
    return {name: kind(model) for name, kind in TABLES.items()}


def _names(model: ll.Model) -> dict[str, list[str]]:
    """What the cells of a new row suggest."""
    return {
        "channel": [channel.name for channel in model.channels[:_SUGGESTIONS]],
        "process": list(model.layout.homes)[:_SUGGESTIONS],
        "nuisance": [nuisance.name for nuisance in model.nuisances[:_SUGGESTIONS]],
    }
