"""The web page around the dashboard."""

import logging
from typing import Any

import panel as pn
import panel.models.tabulator  # a page loads the scripts of the models that have been imported
from panel.io.resources import get_dist_path
from tornado.websocket import WebSocketClosedError

from limitlab_dashboard.assets import asset
from limitlab_dashboard.state.parameters import Values
from limitlab_dashboard.views.explorer import Explorer

_PAGE = pn.io.resources.get_env().from_string(asset("web/page.html").read_text("utf-8"))


def _is_news(record: logging.LogRecord) -> bool:
    """Panel logs a traceback when a visitor leaves just as a result is sent to them."""
    return not (record.exc_info and isinstance(record.exc_info[1], WebSocketClosedError))


logging.getLogger("asyncio").addFilter(_is_news)


def page(start: Values | None = None) -> pn.Template:
    """A new visitor's page. `start` replaces defaults, and the address in turn overrides it."""
    if doc := pn.state.curdoc:
        # Panel sets this only in the process that served the HTML. In another, which may get the
        # WebSocket, it would send the browser to the internet for its style sheets.
        doc.template_variables["dist_url"] = get_dist_path()
    return pn.Template(_PAGE, items={"explorer": Explorer(start, own_address=True)})


def process_request(request: Any) -> dict[str, Any]:
    """Keep the query, the headers and the cookies out of the session's token.

    The token is a header of the WebSocket, and nginx refuses one above 8 kB. A link that holds a
    model would be in it twice after a reload. The page sends its address itself.
    """
    return {"arguments": {}, "headers": {}, "cookies": {}}
