"""The changes that can be made to a general model. Each is a name and a text, so it can be kept."""

import base64
import json
import logging
import zlib
from dataclasses import replace
from logging.handlers import BufferingHandler
from typing import Any, NamedTuple

import limitlab as ll
from limitlab import impacts
from limitlab.formats.files import loads_whole
from limitlab.formats.tables import TABLES, measure_in_sideband, new_model
from limitlab_dashboard.state.document import (
    EXAMPLES,
    MAX_FILE,
    MAX_TITLE,
    TOO_LARGE,
    Document,
    switches,
)
from limitlab_dashboard.text import sentence

_EDITED = " (edited)"
_LONGEST_WARNING = 400
_NEW = "A new model"

# The changes that need no model, because they bring their own.
OPENINGS = ("open", "example", "new", "count", "restore")


class Version(NamedTuple):
    """A document, and the positions of its switched-off nuisances."""

    document: Document
    off: frozenset[int] = frozenset()


def changed(old: Version, change: str, text: str) -> Version:
    """The version after a change. This raises `InputError` if it cannot be made."""
    match change:
        case "open":
            return _opened(text)
        case "example":
            return Version(Document.at(text))
        case "new":
            return Version(Document.of(new_model(), _NEW))
        case "count":
            return Version(Document.of(ll.counting(**json.loads(text)), "Explore's experiment"))
        case "restore":
            return Version(Document.unpack(text), old.off)
    before, title = old.document.model, old.document.title
    assert before
    if change == "rename":
        if not text.strip():
            raise ll.InputError("a model needs a name")
        return Version(Document.of(before, text), old.off)
    after, off = _edited(before, **json.loads(text)), old.off
    if len(after.nuisances) != len(before.nuisances):
        names = old.document.names(off)
        off = frozenset(i for i, nuisance in enumerate(after.nuisances) if nuisance.name in names)
    if old.document.address in EXAMPLES:  # whose title must not stand for another model
        title = title[: MAX_TITLE - len(_EDITED)] + _EDITED
    return Version(Document.of(after, title), off)


def _edited(model: ll.Model, table: str, verb: str, length: int, **edit: Any) -> ll.Model:
    """An edit names a table, the `length` at which it was seen, and rows, a column and cells."""
    if verb == "sideband":
        return measure_in_sideband(model, *edit["cells"])
    rows = TABLES[table](model)
    if verb == "add":
        return rows.add(edit["cells"])
    if len(rows) < length:
        raise ll.InputError("a row was removed before that edit arrived, so it was not made")
    if verb == "paste":
        return rows.paste(edit["rows"], edit["column"], edit["text"])
    if verb == "remove":
        return rows.remove(edit["row"])
    return rows.change(edit["row"], edit["column"], edit["text"])


def _opened(message: str) -> Version:
    """`message` is the file's name, a slash, and its content, deflated, in base 64."""
    name, _, content = message.partition("/")
    data = zlib.decompressobj().decompress(base64.b64decode(content), MAX_FILE + 1)
    if len(data) > MAX_FILE:
        raise ll.InputError(f"{name}: {TOO_LARGE}")
    # The core logs what it passes over in a file, and a visitor does not see the server's log.
    logger, said = logging.getLogger("limitlab"), BufferingHandler(capacity=MAX_FILE)
    said.setLevel(logging.WARNING)
    logger.addHandler(said)
    try:
        model, off = switches(*loads_whole(data, name=name))
    finally:
        logger.removeHandler(said)
    warning = " ".join(sentence(record.getMessage()) for record in said.buffer)
    return Version(replace(Document.of(model, name), warning=warning[:_LONGEST_WARNING]), off)


def saved(version: Version) -> bytes:
    """The TOML file of a version, in which its switched-off nuisances are held."""
    model, names = version.document.model, version.document.names(version.off)
    assert model
    toml = version.document.toml
    return (
        toml if toml and not names else ll.dumps(model, held=impacts.peaks(model, names))
    ).encode()
