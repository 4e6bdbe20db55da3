"""The Panel component that carries a session's frames, and the page around it."""

import json
from typing import Any, ClassVar
from urllib.parse import quote

import panel as pn
from bokeh.model import Model
from panel.custom import JSComponent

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

    def _handle_msg(self, data: str) -> None:
        request = json.loads(data)
        if request["fresh"]:
            self._session.forget_browser()
        self._session.handle(request["events"])
        frame, arrays = self._session.frame()
        frame["answers"] = request["id"]
        self._send_msg([json.dumps(frame, ensure_ascii=False, separators=(",", ":")), arrays])

    def _cleanup(self, root: Model | None = None) -> None:
        super()._cleanup(root)
        self._session.close()


def page(start: Values | None = None) -> pn.Template:
    """A new visitor's page. `start` replaces defaults, and the address in turn overrides it."""
    return pn.Template(_PAGE, items={"explorer": Explorer(start)})
