"""Changes to one visitor's model: made in order, undoable, and kept through a reload."""

import re
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

from limitlab_dashboard.export.files import attachment
from limitlab_dashboard.results.analysis import Analysis
from limitlab_dashboard.results.limits import ABSENT
from limitlab_dashboard.results.work import Work
from limitlab_dashboard.state.document import MAX_DEFLATED, Document
from limitlab_dashboard.state.edits import OPENINGS, Version, changed, saved
from limitlab_dashboard.state.parameters import read, write
from limitlab_dashboard.text import sentence
from limitlab_dashboard.views.visit import Visit

_MOST_UNDOS = 50
_RECENT_TEXT = 10_000_000  # characters in all, of the earlier models that the server keeps
_LONGEST_UPLOAD = MAX_DEFLATED * 4 // 3 + 1000  # characters: base 64, and the file's name
_TASKS = {"open": "Reading the file", "restore": "Reopening the model", "save": "Saving"}
_SLOW = ("open", "restore")  # whatever the present model's size

# A version as its address holds it: the model, and the switches.
Mark = list[str]


class Done(NamedTuple):
    """A change that has been tried. `problem` is empty if it was made."""

    change: str
    text: str
    before: Document
    problem: str


class Editor:
    """Keeps the visit's `model`, `off` and `model_task`.

    The history is a list of addresses, so the browser's tab can keep it. A model that is too large
    for its address is found among the recent ones, or else asked of the tab.
    """

    def __init__(self, visit: Visit, tell: Callable[[str, Any], None]) -> None:
        self._visit, self._tell = visit, tell
        self.earlier: list[Mark] = []
        self.later: list[Mark] = []
        self.waiting: deque[tuple[str, str]] = deque()
        self.problem = ""  # with anything but an edit of a table
        self.on_done: Callable[[Done], None] = lambda done: None
        self._seen = self.current
        self._served = self._seen.document
        self._recent: dict[str, Document] = {}
        self._asked: dict[str, bool] = {}  # whether the tab has yet to answer for a model
        self._parts: list[str] = []  # of a file that is on its way

    @property
    def current(self) -> Version:
        return Version(self._visit.model, self._visit.off)

    def ask(self, change: str, text: str = "") -> None:
        """Queue one of the changes of ``state/edits.py``, or "save"."""
        if change == "restore":
            self._asked = dict.fromkeys(self._asked, False)
            if text and self._visit.model.model is None:
                self.waiting.appendleft((change, text))
            return
        if change in OPENINGS:  # which makes a file that is still being read stale
            self.waiting = deque(x for x in self.waiting if x[0] not in _SLOW)
        self.waiting.append((change, text))

    def take_part(self, text: str, *, first: bool = False, last: bool = False) -> None:
        """Collect the text of an "open" that is too long for one message."""
        if first:
            self._parts = [text]
        elif self._parts:
            self._parts.append(text)
        if sum(map(len, self._parts)) > _LONGEST_UPLOAD:  # The page itself sends no such file.
            self._parts = []
        if last and self._parts:
            whole, self._parts = "".join(self._parts), []
            self.ask("open", whole)

    def undo(self) -> None:
        """Drop the changes still to be made or, with none, return to the model before this."""
        if self.waiting:
            self.waiting.clear()
        else:
            self._travel(self.earlier, self.later)

    def redo(self) -> None:
        """Return to the model that was last undone."""
        self._travel(self.later, self.earlier)

    def _travel(self, source: list[Mark], target: list[Mark]) -> None:
        if source:
            before = self.current
            model, off = source.pop()
            target.append(_mark(before))
            self._seen = Version(Document.at(model), read(Visit.param["off"], off))
            self._show(self._seen)
            self._report(Done("travel", "", before.document, ""))

    def resume(self, kept: dict[str, Any]) -> None:
        """Start from the present model, with the history and the changes that a tab has kept."""
        self._seen = self.current
        self.earlier, self.later = kept.get("earlier", []), kept.get("later", [])
        self.waiting = deque((change, text) for change, text in kept.get("waiting", ()))

    def kept(self) -> dict[str, Any]:
        """What `resume` takes. The tab itself has any file that is being read."""
        waiting = [x for x in self.waiting if x[0] not in _SLOW]
        reading = any(change == "open" for change, _ in self.waiting)
        return {
            "earlier": self.earlier,
            "later": self.later,
            "waiting": waiting,
            "reading": reading,
        }

    def advance(self, work: Work) -> None:
        """Make the changes that can be made now."""
        self._notice()
        while self.waiting and self._try(work, *self.waiting[0]):
            self.waiting.popleft()
        fetching = self._asked.get(self._visit.model.address)
        change = "restore" if fetching else self.waiting[0][0] if self.waiting else None
        change = change or ("open" if self._parts else None)
        self._visit.model_task = _TASKS.get(change, "Changing the model") if change else ""

    def _try(self, work: Work, change: str, text: str) -> bool:
        """Make a change or say why not. Return False if it has to wait."""
        old = self.current
        if old.document.model is None and change not in OPENINGS:
            if self._asked.get(old.document.address):
                return False
            self._report(Done(change, text, old.document, sentence(ABSENT)))
            return True
        call: Any = (saved, old) if change == "save" else (changed, old, change, text)
        quick = change not in _SLOW and (change in OPENINGS or not old.document.large)
        made, problem, finished = Analysis({}, work).attempt(
            lambda x: (x.compute if change in _SLOW else x.briefly)(*call, quick=quick)
        )
        if not finished:
            return False
        work.forget(*call)
        if isinstance(made, bytes):
            self._tell("download", attachment(_file_name(old.document), made))
        elif made:
            self._show(made)
            if old.document.model and not old.document.toml:
                work.forget_all()  # Each result holds on to its model.
        self._report(Done(change, text, old.document, problem))
        return True

    def _report(self, done: Done) -> None:
        self.problem = "" if done.change == "edit" else done.problem
        self.on_done(done)

    def _show(self, version: Version) -> None:
        self._visit.param.update(model=version.document, off=version.off)
        self._notice()

    def _notice(self) -> None:
        """Remember the model that has just been replaced, whether from here or by an address."""
        now = self._visit.model
        if now.address != self._seen.document.address:
            self.earlier = [*self.earlier, _mark(self._seen)][-_MOST_UNDOS:]
            self.later = []
        if now.model is None:
            known = self._recent | {self._served.address: self._served}
            if now.address in known:
                now = self._visit.model = known[now.address]
            elif now.address not in self._asked:
                self._asked[now.address] = True
                self._tell("model_wanted", now.address)
        if now.model and not now.linked and now.address not in self._recent:
            self._remember(now)
        self._seen = self.current

    def _remember(self, document: Document) -> None:
        self._asked.pop(document.address, None)
        self._tell("model_kept", [document.address, document.packed])
        # Of the models that are too large to have a text, this leaves one to undo to.
        while sum(len(x.toml) or _RECENT_TEXT for x in self._recent.values()) > _RECENT_TEXT:
            del self._recent[next(iter(self._recent))]
        self._recent[document.address] = document


def _mark(version: Version) -> Mark:
    return [write(version.document), write(version.off)]


def _file_name(document: Document) -> str:
    """The title as a file's name, less any ending that it has from the file that it came from."""
    stem = re.sub(r"\.(toml|txt|json)$", "", document.title)
    return (re.sub(r"\W+", "-", stem).strip("-") or "model") + ".toml"
