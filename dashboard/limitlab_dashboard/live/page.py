"""The Panel component that carries a session's frames, and the page around it."""

import json
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, ClassVar
from urllib.parse import quote

import panel as pn
from bokeh.document import Document
from bokeh.events import Event
from bokeh.model import Model
from panel.custom import JSComponent
from panel.io.state import set_curdoc

from limitlab_dashboard.assets import asset, render
from limitlab_dashboard.live.session import Session
from limitlab_dashboard.plots.palette import PALETTES, RAMPS
from limitlab_dashboard.state.fields import Values

# Each script is a module that the others import as "limitlab/NAME". They travel inside the
# component, so that it needs no route of its own on any server, or in a notebook.
_SCRIPTS = {
    f"limitlab/{path.stem}": "data:text/javascript," + quote(path.read_text("utf-8"), " =(){};,:/")
    for path in sorted(asset("web/scripts").glob("*.js"))
}
_STYLES = [path.read_text("utf-8") for path in sorted(asset("web/styles").glob("*.css"))]
_PAGE = pn.io.resources.get_env().from_string(asset("web/page.html").read_text("utf-8"))

_ASIDE = ThreadPoolExecutor(max_workers=4, thread_name_prefix="limitlab-frame")
_QUICK = 0.06  # seconds of CPU time, for which a frame may hold the event loop


class Explorer(JSComponent):
    """The whole dashboard, for one visitor.

    The browser sends events, and sends no more until it has the frame that answers them. So a
    slow link or a busy server gets fewer frames, and never a backlog.
    """

    _esm = render("entry.js", scripts=list(_SCRIPTS))
    _importmap: ClassVar[Any] = {"imports": _SCRIPTS}
    _stylesheets: ClassVar[Any] = [
        "".join([render("palette.css", palettes=PALETTES, ramps=RAMPS), *_STYLES])
    ]

    def __init__(self, start: Values | None = None, **params: Any) -> None:
        params = {"sizing_mode": "stretch_both", "margin": 0, **params}
        super().__init__(**params)  # type: ignore[no-untyped-call]
        self._session = Session(start)
        self._requests: deque[dict[str, Any]] = deque()
        self._was_quick = False

    def _process_bokeh_event(self, doc: Document, event: Event) -> None:
        # Panel would also count the event in `state.busy`, which takes a tenth of a frame's time.
        with set_curdoc(doc):
            self._process_event(event)

    def _handle_msg(self, data: str) -> None:
        self._requests.append(json.loads(data))
        if len(self._requests) == 1:
            self._begin()

    def _begin(self) -> None:
        """Answer the oldest request. Any that could be slow is kept off a server's event loop.

        A typed number or an address can ask for anything. A slider stays near the last state.
        """
        request, doc = self._requests[0], pn.state.curdoc
        if request["fresh"] and doc is not None:
            _send_without_delay(doc)
        gentle = self._was_quick and all(kind == "slide" for kind, *_ in request["events"])
        if gentle or doc is None or doc.session_context is None:
            self._reply(partial(self._answer, request))
        else:
            _ASIDE.submit(self._answer, request).add_done_callback(
                lambda done: doc.add_next_tick_callback(partial(self._reply, done.result))
            )

    def _reply(self, answer: Callable[[], list[str | bytes]]) -> None:
        try:
            self._send_msg(answer())
        finally:
            self._requests.popleft()
            if self._requests:
                self._begin()

    def _answer(self, request: dict[str, Any]) -> list[str | bytes]:
        start = time.thread_time()
        if request["fresh"]:
            self._session.forget_browser()
        self._session.handle(request["events"])
        frame, arrays = self._session.frame()
        frame["answers"] = request["id"]
        if request["events"]:
            self._was_quick = time.thread_time() - start < _QUICK
        return [json.dumps(frame, ensure_ascii=False, separators=(",", ":")), arrays]

    def _cleanup(self, root: Model | None = None) -> None:
        super()._cleanup(root)
        self._session.close()


def _send_without_delay(doc: Document) -> None:
    """Bokeh writes a frame in several pieces, and TCP would hold the last ones back for 40 ms."""
    session = getattr(doc.session_context, "session", None)
    for connection in session._subscribed_connections if session else ():
        if connection._socket.ws_connection:
            connection._socket.set_nodelay(True)


def page(start: Values | None = None) -> pn.Template:
    """A new visitor's page. `start` replaces defaults, and the address in turn overrides it."""
    return pn.Template(_PAGE, items={"explorer": Explorer(start)})
