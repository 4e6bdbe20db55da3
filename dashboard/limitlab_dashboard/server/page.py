"""The web page around the dashboard."""

from typing import Any

import panel as pn

from limitlab_dashboard.assets import asset
from limitlab_dashboard.state.parameters import Values
from limitlab_dashboard.views.explorer import Explorer

_PAGE = pn.io.resources.get_env().from_string(asset("web/page.html").read_text("utf-8"))


def page(start: Values | None = None) -> pn.Template:
    """A new visitor's page. `start` replaces defaults, and the address in turn overrides it."""
    pn.extension("tabulator")
    return pn.Template(_PAGE, items={"explorer": Explorer(start, own_address=True)})


def process_request(request: Any) -> dict[str, Any]:
    """Keep the query, the headers and the cookies out of the session's token.

    The token is a header of the WebSocket, and nginx refuses one above 8 kB. A link that holds a
    model would be in it twice after a reload. The page sends its address itself.
    """
    return {"arguments": {}, "headers": {}, "cookies": {}}
