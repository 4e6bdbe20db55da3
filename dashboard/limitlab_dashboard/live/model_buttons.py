"""What the Model view's buttons, cells and switches do."""

import base64
import json
import logging
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

import limitlab as ll
from limitlab.formats.files import MAX_BYTES
from limitlab.formats.tables import TABLES
from limitlab_dashboard.download import attachment
from limitlab_dashboard.results.experiment import background
from limitlab_dashboard.results.general import switched_off
from limitlab_dashboard.state.document import Document, Mistake, example
from limitlab_dashboard.state.table import FIELDS
from limitlab_dashboard.text import sentence

if TYPE_CHECKING:
    from limitlab_dashboard.live.session import Session


@contextmanager
def _warnings() -> Iterator[list[str]]:
    """Collect what the core logs in this thread, since a visitor does not see the server's log."""
    said: list[str] = []
    thread, logger = threading.get_ident(), logging.getLogger("limitlab")

    class Collector(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.thread == thread:
                said.append(sentence(record.getMessage()))

    logger.addHandler(collector := Collector(logging.WARNING))
    try:
        yield said
    finally:
        logger.removeHandler(collector)


def open_file(session: "Session", message: str) -> None:
    """`message` is the file's name, a slash, and its content, deflated, in base 64."""

    def read() -> Document:
        name, _, content = message.partition("/")
        data = zlib.decompressobj().decompress(base64.b64decode(content), MAX_BYTES + 1)
        with _warnings() as said:
            model = ll.loads(data, name=name)
        return replace(Document.of(model, name), warning=" ".join(said)[:400])

    session.editor.replace(read)


def refuse_file(session: "Session", name: str) -> None:
    """The browser has held back a file that is too large."""
    message = f"{name[:100]}: the file is larger than the limit of {MAX_BYTES / 1e6:g} MB."
    session.update(model_mistake=Mistake("source", message=message))


def open_example(session: "Session", name: str) -> None:
    """Open one of the examples."""
    session.editor.replace(lambda: example(name), "Opening the example")


def open_experiment(session: "Session", _: str) -> None:
    """Start from the experiment of the other views. With no signal there, μ counts events."""
    lab = session.lab
    widths = {name: lab[name] for name in ("sigma_s", "sigma_b", "constraint")}
    model = ll.counting(lab["n"], lab["s"] or 1.0, **background(lab), **widths)
    session.editor.replace(lambda: Document.of(model, "Explore's experiment"), "Copying")


def edit_table(session: "Session", message: str) -> None:
    """`message` is JSON: the table, its length as it was seen, a row, a column and the cells.

    Without a row the cells are added, and without a column the row is removed.
    """
    name, length, row, column, cells = json.loads(message)

    def make(model: ll.Model) -> ll.Model:
        table = TABLES[name](model)
        if row is None:
            return table.add(cells)
        if len(table) != length:  # as after a double click on Remove
            raise ll.InputError("the table changed before that edit arrived, so it was not made")
        return table.remove(row) if column is None else table.change(row, column, cells[0])

    session.editor.edit(make, Mistake(name, row, column, tuple(cell[:200] for cell in cells)))


def show_table(session: "Session", name: str) -> None:
    """Turn to the first page of a table."""
    session.update(table=FIELDS["table"].read(name), table_page=0.0, table_filter="")


def undo(session: "Session", _: str) -> None:
    """Take back the last change."""
    session.editor.undo()


def restore(session: "Session", packed: str) -> None:
    """Take the copy that the browser's tab kept."""
    session.editor.restore(packed)


def switch_nuisance(session: "Session", message: str) -> None:
    """`message` is a position with + for on or - for off, or "all" to switch all on."""
    off = session.lab["off"]
    if message == "all":
        session.update(off=frozenset())
    else:
        position = {int(message[1:])}
        session.update(off=off - position if message[0] == "+" else off | position)


def download(session: "Session", _: str) -> None:
    """Send the model as TOML. Switches are no part of a file, so a comment names them."""
    off, document = switched_off(session.lab), session.lab["model"]
    if not document.toml:
        raise ll.InputError(f"as TOML, this model is above the limit of {MAX_BYTES / 1e6:g} MB")
    remark = f"# Switched off on the page, but in force here: {json.dumps(off)}\n" * bool(off)
    session.tell("download", attachment("model.toml", (remark + document.toml).encode()))
