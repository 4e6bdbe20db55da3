"""The Model view's model, and how an address holds it."""

import base64
import hashlib
import re
import zlib
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import limitlab as ll
from limitlab.formats.files import MAX_BYTES
from limitlab.model.model import MAX_NUISANCES
from limitlab_dashboard.assets import asset
from limitlab_dashboard.state.fields import Field

EXAMPLES = {
    "mass-peak": "A peak in five mass bins",
    "three-backgrounds": "Three correlated backgrounds",
    "two-channels": "Two channels of unequal purity",
    "shared-control-region": "A shared control region",
    "abcd": "The ABCD method",
}
# Proxies commonly refuse an address above 8 kB. A link is read on the event loop, so the model
# that it unpacks to is bounded too.
MAX_LINK, MAX_LINKED_TEXT = 4000, 50_000
_PACKED, _KEPT = "z.", "tab."
_MAX_TITLE = 80


@dataclass(frozen=True, eq=False)
class Document:
    """A model with its title and its text.

    `address` is an example's name, or the `packed` text, or if that is too long, a key to the copy
    that the browser's tab keeps. Until that copy arrives, `model` is None. A model that is too
    large to save has no text. `warning` is what the reader of its file remarked on.
    """

    model: ll.Model | None
    title: str
    address: str
    toml: str = ""
    packed: str = ""
    warning: str = ""

    @classmethod
    def of(cls, model: ll.Model, title: str) -> "Document":
        """This takes seconds for the largest models."""
        title = " ".join(title.encode(errors="replace").decode().split())[:_MAX_TITLE]
        try:
            toml = ll.dumps(model)
        except ll.InputError:
            return cls(model, title, _KEPT + "none")
        text = f"{title}\n{toml}".encode()
        packed = base64.urlsafe_b64encode(zlib.compress(text)).decode().rstrip("=")
        if len(packed) <= MAX_LINK and len(text) <= MAX_LINKED_TEXT and len(model.links) < 20_000:
            return cls(model, title, _PACKED + packed, toml, packed)
        return cls(model, title, _KEPT + hashlib.sha256(text).hexdigest()[:16], toml, packed)

    @classmethod
    def unpack(cls, packed: str, most: int = MAX_BYTES + 4 * _MAX_TITLE + 1) -> "Document":
        """The document whose `packed` text this is."""
        stream = zlib.decompressobj()
        try:
            text = stream.decompress(base64.urlsafe_b64decode(packed + "=="), most + 1)
        except (ValueError, zlib.error):
            text = b""
        if not stream.eof or not text:
            raise ll.InputError("It is cut short or damaged.")
        title, _, toml = text.partition(b"\n")
        return cls.of(ll.loads(toml), title.decode(errors="replace"))

    @property
    def linked(self) -> bool:
        """Whether the address alone reopens it."""
        return not self.address.startswith(_KEPT)


@cache
def example(name: str) -> Document:
    """One of `EXAMPLES`."""
    toml = asset(f"models/{name}.toml").read_text("utf-8")
    return Document(ll.loads(toml), EXAMPLES[name], name, toml)


class Mistake(NamedTuple):
    """Why a change was not made. `where` is a table or "source", and `typed` stays in its cells."""

    where: str
    row: int | None = None
    column: int | None = None
    typed: tuple[str, ...] = ()
    message: str = ""


@dataclass(frozen=True, eq=False)
class ModelField(Field):
    """Holds a `Document`."""

    def read(self, text: str) -> Document:
        if text.startswith(_PACKED):
            return Document.unpack(text.removeprefix(_PACKED), MAX_LINKED_TEXT)
        if re.fullmatch(rf"{re.escape(_KEPT)}\w{{1,16}}", text):
            return Document(None, "A large model", text)
        if (name := text.strip().lower()) not in EXAMPLES:
            raise ll.InputError(f"Must be one of {', '.join(EXAMPLES)}.")
        return example(name)

    def write(self, value: Document) -> str:
        return value.address


@dataclass(frozen=True, eq=False)
class Positions(Field):
    """Holds a set of positions in a list. The address counts them from 1, as in ``2.5.6``."""

    def read(self, text: str) -> frozenset[int]:
        if not re.fullmatch(rf"([1-9][0-9]{{0,3}}(\.|$)){{0,{MAX_NUISANCES}}}", text):
            raise ll.InputError("Must be positions in the list, such as 2.5.6.")
        return frozenset(int(word) - 1 for word in text.split(".") if word)

    def write(self, value: frozenset[int]) -> str:
        return ".".join(str(position + 1) for position in sorted(value))


@dataclass(frozen=True, eq=False)
class Words(Field):
    """Holds a short text as it was typed."""

    def read(self, text: str) -> str:
        return text.strip()[:200]
