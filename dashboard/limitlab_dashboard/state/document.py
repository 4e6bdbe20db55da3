"""A general model with its title, and how an address holds it."""

import base64
import hashlib
import pickle
import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cache, lru_cache
from typing import Any

import limitlab as ll
from limitlab import impacts
from limitlab.caching import cached_property
from limitlab_dashboard.assets import asset

EXAMPLES = {
    "mass-peak": "A peak in five mass bins",
    "three-backgrounds": "Three correlated backgrounds",
    "two-channels": "Two channels of unequal purity",
    "shared-control-region": "A shared control region",
    "abcd": "The ABCD method",
}
# Proxies commonly refuse an address above 8 kB. A link is read on the event loop, so the model
# that it unpacks to is bounded too.
MAX_LINK, MAX_LINKED_TEXT, MAX_LINKED_EFFECTS = 4000, 50_000, 20_000
MAX_TITLE = 80
# A tab's storage holds about 5 MB, and a row of the tables packs to 10 or 20 characters. A model
# with more rows is not written out until it is downloaded.
MAX_KEPT_ROWS = 300_000
# The most that the page reads, so that several visitors' files fit in the server's memory at once.
MAX_FILE, MAX_DEFLATED = 100_000_000, 30_000_000
TOO_LARGE = (
    f"the file is larger than the page's limit of {MAX_FILE / 1e6:g} MB, "
    f"or {MAX_DEFLATED / 1e6:g} MB once compressed: open it with limitlab serve FILE"
)
_PACKED, _KEPT = "z.", "tab."


@dataclass(frozen=True, eq=False)
class Document:
    """A model with its title and its text.

    `address` is an example's name, or the `packed` text, or if that is too long, a key to the copy
    that the browser's tab keeps. Until that copy arrives, `model` is None. A model that is too
    large for the tab has no text. `warning` is what the reader of its file remarked on.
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
        title = " ".join(title.encode(errors="replace").decode().split())[:MAX_TITLE]
        if not (toml := _text_to_keep(model)):
            return cls(model, title, _key(pickle.dumps((title, model))))
        text = f"{title}\n{toml}".encode()
        packed = base64.urlsafe_b64encode(zlib.compress(text)).decode().rstrip("=")
        short = len(packed) <= MAX_LINK and len(text) <= MAX_LINKED_TEXT
        fits = short and model.effect_count < MAX_LINKED_EFFECTS
        return cls(model, title, _PACKED + packed if fits else _key(text), toml, packed)

    @classmethod
    def unpack(cls, packed: str, most: int = MAX_FILE) -> "Document":
        """The document whose `packed` text this is."""
        stream = zlib.decompressobj()
        try:
            text = stream.decompress(base64.urlsafe_b64decode(packed + "=="), most + 1)
        except (ValueError, zlib.error):
            text = b""
        if not stream.eof or not text:
            raise ll.InputError("it is cut short or damaged")
        title, _, toml = text.partition(b"\n")
        return cls.of(ll.loads(toml), title.decode(errors="replace"))

    @classmethod
    def at(cls, address: str) -> "Document":
        """The document that has this address."""
        if address.startswith(_PACKED):
            return cls.unpack(address.removeprefix(_PACKED), MAX_LINKED_TEXT)
        if re.fullmatch(rf"{re.escape(_KEPT)}\w{{1,16}}", address):
            return cls(None, "A large model", address)
        if (name := address.strip().lower()) not in EXAMPLES:
            raise ll.InputError(f"must be one of {', '.join(EXAMPLES)}")
        return example(name)

    @property
    def linked(self) -> bool:
        """Whether the address alone reopens it."""
        return not self.address.startswith(_KEPT)

    @cached_property
    def large(self) -> bool:
        """Whether one step of work on it may take seconds. The sizes were found by trial."""
        model = self.model
        return model is not None and (
            len(model.nuisances) > 120
            or model.layout.first_column[-1] > 500
            or model.effect_count > 3000
        )

    def names(self, positions: frozenset[int]) -> list[str]:
        """The names of the nuisances at these positions."""
        nuisances = self.model.nuisances if self.model else ()
        return [nuisance.name for i, nuisance in enumerate(nuisances) if i in positions]

    @cached_property
    def _pickled(self) -> bytes:
        return pickle.dumps([getattr(self, field.name) for field in fields(self)])

    def __reduce__(self) -> tuple[Any, ...]:
        """Many tasks take the same document, so it is pickled once, and read once by a worker."""
        return _unpickled, (self._pickled,)


@lru_cache(maxsize=1)
def _unpickled(pickled: bytes) -> Document:
    document = Document(*pickle.loads(pickled))
    vars(document).update(_pickled=pickled)
    return document


def _text_to_keep(model: ll.Model) -> str:
    sizes = sum(effect.response.bins for k in model.nuisances for effect in k.effects)
    if model.layout.first_column[-1] + sizes > MAX_KEPT_ROWS:
        return ""
    try:
        return ll.dumps(model)
    except ll.InputError:
        return ""


def _key(content: bytes) -> str:
    return _KEPT + hashlib.sha256(content).hexdigest()[:16]


@cache
def example(name: str) -> Document:
    """One of `EXAMPLES`."""
    toml = asset(f"models/{name}.toml").read_text("utf-8")
    return Document(ll.loads(toml), EXAMPLES[name], name, toml)


def switches(model: ll.Model, held: Mapping[str, float]) -> tuple[ll.Model, frozenset[int]]:
    """A file's model and its held nuisances, as a model and the positions that are switched off.

    A switch holds a nuisance where its constraint peaks. One held elsewhere is folded in.
    """
    peaks = impacts.peaks(model, held)
    model = impacts.hold(model, {name: x for name, x in held.items() if x != peaks[name]})
    return model, frozenset(i for i, k in enumerate(model.nuisances) if k.name in held)
