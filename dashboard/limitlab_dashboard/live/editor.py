"""Changes to one visitor's model: made in order, away from the event loop, and undoable."""

import logging
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, NamedTuple

import limitlab as ll
from limitlab.formats.files import MAX_BYTES
from limitlab_dashboard.results.general import ABSENT, is_large
from limitlab_dashboard.state.document import Document, Mistake
from limitlab_dashboard.text import sentence

if TYPE_CHECKING:
    from limitlab_dashboard.live.session import Session

_log = logging.getLogger(__name__)
_EXECUTOR = ThreadPoolExecutor(max_workers=2, thread_name_prefix="limitlab-edit")
_MOST_UNDOS = 50
_EDITED = " (edited)"


class Version(NamedTuple):
    """A document, and the positions of its switched-off nuisances."""

    document: Document
    off: frozenset[int] = frozenset()


class _Change(NamedTuple):
    make: Callable[[Version], Version]
    task: str
    place: Mistake
    always_slow: bool = False


class Editor:
    """Keeps the fields `model`, `off`, `model_task`, `model_mistake` and `model_undo`."""

    def __init__(self, session: "Session") -> None:
        self._session = session
        self._waiting: deque[_Change] = deque()
        self._running: tuple[_Change, Document, Future[Version]] | None = None
        self._seen = self._current
        self._opening = self._seen.document
        self._earlier: list[Version] = []
        self._kept: Document | None = None
        self._opened = False

    @property
    def _current(self) -> Version:
        return Version(self._session.lab["model"], self._session.lab["off"])

    def replace(self, make: Callable[[], Document], task: str = "Reading the file") -> None:
        """Open another model, in place of any changes still to be made."""
        self._drop()
        self._waiting.append(_Change(lambda _: Version(make()), task, Mistake("source"), True))

    def restore(self, packed: str) -> None:
        """Open the copy that the browser's tab kept, with the address's switches."""

        def make(old: Version) -> Version:
            return old if old.document.model else Version(Document.unpack(packed), old.off)

        self._waiting.append(_Change(make, "Reopening the model", Mistake("source"), True))

    def edit(self, make: Callable[[ll.Model], ll.Model], place: Mistake) -> None:
        """Change the model, or report at `place` why not."""

        def changed(old: Version) -> Version:
            if (before := old.document.model) is None:
                raise ll.InputError(ABSENT)
            after, off = make(before), old.off
            if len(after.nuisances) != len(before.nuisances):
                names = {k.name for i, k in enumerate(before.nuisances) if i in off}
                off = frozenset(i for i, k in enumerate(after.nuisances) if k.name in names)
            title = old.document.title.removesuffix(_EDITED)[:70] + _EDITED
            return Version(Document.of(after, title), off)

        self._waiting.append(_Change(changed, "Changing the model", place))

    def undo(self) -> None:
        """Drop the changes still to be made or, with none, return to the model before this."""
        if not (self._waiting or self._running) and self._earlier:
            self._seen = self._earlier.pop()
            self._show(self._seen)
        self._drop()

    def after_address(self) -> None:
        """Going back or forward to another view leaves the model as it has become since."""
        if not self._opened:
            self._seen = self._current
        elif self._session.lab["view"] != "model":
            self._session.update(model=self._seen.document, off=self._seen.off)
        self._opened = True

    def advance(self) -> bool:
        """Make the changes that can be made now, and say whether any are left."""
        self._notice()
        while self._running or self._waiting:
            if self._running:
                change, base, future = self._running
                if not future.done():
                    break
                self._running = None
                if base is self._current.document:
                    self._finish(change, future.result)
            else:
                self._begin(self._waiting.popleft(), self._current)
        self._exchange()
        task = self._running[0].task if self._running else ""
        self._session.update(model_task=task, model_undo=bool(self._earlier or task))
        return bool(task)

    def _begin(self, change: _Change, version: Version) -> None:
        model = version.document.model
        if change.always_slow or (model and is_large(model)):
            self._running = change, version.document, _EXECUTOR.submit(change.make, version)
        else:
            self._finish(change, lambda: change.make(version))

    def _finish(self, change: _Change, make: Callable[[], Version]) -> None:
        try:
            self._show(make())
            return
        except ll.LimitLabError as error:
            message = sentence(str(error))
        except Exception:
            _log.exception("%s failed", change.task)
            message = "This failed because of a fault in Limit Lab. The server's log has more."
        self._session.update(model_mistake=change.place._replace(message=message))

    def _show(self, version: Version) -> None:
        self._session.update(model=version.document, off=version.off, model_mistake=None)
        self._notice()

    def _drop(self) -> None:
        if self._running:
            self._running[2].cancel()
        self._running = None
        self._waiting.clear()

    def _notice(self) -> None:
        """Remember the model that has just been replaced, whether from here or by an address."""
        old, now = self._seen.document, self._current.document
        if now.model is None:
            known = (old, self._opening, *(version.document for version in self._earlier))
            now = next((x for x in known if x.model and x.address == now.address), now)
            self._session.update(model=now)
        if now.address != old.address or not (now is old or now.toml):
            self._session.update(model_mistake=None)
            self._earlier += [self._seen] * bool(old.model)
            while len(self._earlier) > _MOST_UNDOS or (
                sum(len(x.document.toml) or MAX_BYTES for x in self._earlier[:-1]) > MAX_BYTES
            ):
                del self._earlier[0]
        self._seen = self._current

    def _exchange(self) -> None:
        """Have the browser's tab keep a model that its address cannot hold, or hand it back."""
        document = self._current.document
        awaited = document.model is None and self._running
        if document is not self._kept and not document.linked and not awaited:
            message = {"key": document.address, "packed": document.packed}
            self._session.tell("model_kept" if document.model else "model_wanted", message)
            self._kept = document
