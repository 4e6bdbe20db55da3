"""Every reach into a private name of Panel or Bokeh's server.

Each one only saves time, and does nothing if a release no longer has the name.
"""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

from bokeh.document import Document
from panel.io.state import set_curdoc

if TYPE_CHECKING:
    from panel.custom import JSComponent as _Base
else:
    _Base = object


class Shortcuts(_Base):
    """An override for a `JSComponent`. If Panel stops calling it, its own way takes over."""

    def _process_bokeh_event(self, doc: Document, event: Any) -> None:
        """Panel would also count the event in `state.busy`, which takes a tenth of a frame."""
        if not hasattr(self, "_process_event"):
            return super()._process_bokeh_event(doc, event)
        with set_curdoc(doc):
            return self._process_event(event)


def send_without_delay(doc: Any) -> bool:
    """Turn off TCP's delay on a visitor's socket, and say whether that could be done.

    Bokeh writes a message in several pieces, and TCP would hold the last ones back for 40 ms.
    """
    with suppress(AttributeError, AssertionError):  # Tornado asserts that the socket is open
        for connection in doc.session_context.session._subscribed_connections:
            connection._socket.set_nodelay(True)
            return True
    return False
