"""One visitor: takes what they did, and gives the frame that shows its effect."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from limitlab import InputError, LimitLabError
from limitlab_dashboard.actions import ACTIONS
from limitlab_dashboard.lecture.zoom import plot_zoom
from limitlab_dashboard.lessons.place import place_of
from limitlab_dashboard.lessons.setting import held, opening
from limitlab_dashboard.live.canvas import Canvases, Packet
from limitlab_dashboard.live.editor import Editor
from limitlab_dashboard.live.regions import Regions
from limitlab_dashboard.plots.palette import theme
from limitlab_dashboard.results.lab import Lab
from limitlab_dashboard.state.address import Refusal, read_address, write_address
from limitlab_dashboard.state.fields import Number, Values
from limitlab_dashboard.state.table import DEFAULTS, FIELDS
from limitlab_dashboard.text import sentence


class Session:
    """A visitor's state and results. It needs neither a browser nor a server.

    An event is three strings, (kind, name, text):

    ========  ============================================================
    open      show the address whose query is `text`
    set       `text` was typed or chosen in the field's control
    slide     the field's slider is at position `text`
    point     `text` was picked on a plot's axis for the field
    action    run the action, with `text` as its argument
    ========  ============================================================
    """

    def __init__(self, start: Values | None = None) -> None:
        self._start = {**DEFAULTS, **(start or {})}
        self.lab = Lab(self._start, live=True)
        self.refusals: dict[str, Refusal] = {}
        self._messages: dict[str, Any] = {}
        self._errands: dict[str, Iterator[None]] = {}
        self.editor = Editor(self)
        self.forget_browser()

    def forget_browser(self) -> None:
        """Send everything with the next frame."""
        self._html: dict[str, str] = {}
        self._canvases = Canvases()

    def update(self, **values: Any) -> None:
        """Change fields to values that are known to be good."""
        changed = {**self.lab.values, **values}
        self.lab.values = changed | held(changed)
        for name in values:
            self.refusals.pop(name, None)

    def tell(self, name: str, message: Any) -> None:
        """Send something with the next frame, to the scripts that call ``page.on(name, ...)``."""
        self._messages[name] = message

    def has_told(self, name: str) -> bool:
        """Whether a message of this name is waiting for the frame."""
        return name in self._messages

    def follow(self, name: str, errand: Iterator[None]) -> None:
        """Take one step of a generator in each frame, where `self.page` is that frame's."""
        self._errands[name] = errand

    def handle(self, events: Iterable[Sequence[str]]) -> None:
        """Apply events in order. A bad value leaves its field as it was, with a message."""
        for kind, name, text in events:
            self.refusals.pop("action", None)
            if kind == "open":
                values, refusals = read_address(text)
                shared = {name: x for name, x in self._start.items() if FIELDS[name].shared}
                place = place_of(shared | values)
                self.update(**{**shared, **(opening(place) if place else {}), **values})
                self.editor.after_address()
                self.refusals = refusals
            elif kind == "action":
                self._act(name, text)
            else:
                self._edit(kind, name, text)

    def _act(self, name: str, argument: str) -> None:
        try:
            if run := ACTIONS[name].run:
                run(self, argument)
        except LimitLabError as error:
            self.refusals["action"] = Refusal(sentence(str(error)))

    def _edit(self, kind: str, name: str, text: str) -> None:
        field = FIELDS[name]
        read = field.read_typed
        if isinstance(field, Number):
            read = {"slide": field.read_position, "point": field.read_point}.get(kind, read)
        try:
            self.update(**{name: read(text)})
        except InputError as error:
            self.refusals[name] = Refusal(str(error), text[:100])
        if name == "view":
            self.update(enlarged="none")
            self.refusals.clear()

    def frame(self) -> tuple[dict[str, Any], bytes]:
        """What has changed since the last frame, and the arrays that it refers to."""
        editing = self.editor.advance()
        page, packet = Regions(self.lab, self.refusals), Packet()
        self.page = page
        self._errands = {k: steps for k, steps in self._errands.items() if not next(steps, True)}
        zoom = plot_zoom(self.lab)
        changes = {
            name: self._canvases.update(name, figure, theme(self.lab), zoom, packet)
            for name, figure in page.figures.items()
        }
        regions = {name: html for name, html in page.html.items() if self._html.get(name) != html}
        self._html |= regions
        messages, self._messages = self._messages, {}
        frame = {
            "regions": regions,
            "plots": {name: change for name, change in changes.items() if change},
            "address": write_address(self.lab.values),
            "busy": self._settle() or editing or bool(self._errands),
        }
        return frame | messages, bytes(packet)

    def close(self) -> None:
        """Drop any slow work."""
        self._settle()

    def _settle(self) -> bool:
        busy = [lab.settle() for lab in (self.lab, *self.lab["pins"])]
        return any(busy)
