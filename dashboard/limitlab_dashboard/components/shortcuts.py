"""The reaches into Panel and Bokeh's server, beyond the hooks that custom components have.

Each one only saves time, and does nothing if a release no longer has the name.
"""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import panel as pn
from bokeh.document import Document
from panel.io.state import set_curdoc

if TYPE_CHECKING:
    from panel.custom import JSComponent as _Base
else:
    _Base = object


class Shortcuts(_Base):
    """Overrides for a `JSComponent`. If Panel stops calling one, its own way takes over."""

    _plain = ("html", "frame", "blank", "address", "answered", "busy")  # these hold no object

    _bundle_path = None  # Panel would look on the disk for one, for each component that it builds

    @property
    def _linked_properties(self) -> tuple[str, ...]:
        """The browser sets no parameter, so Panel need not watch for that."""
        return ()

    def _param_change(self, *events: Any) -> None:
        """Within a held message, hand new text straight to Bokeh.

        Panel would search each value for models and styles, which takes a fifth of a frame.
        """
        doc: Any = pn.state.curdoc
        changes = {event.name: event.new for event in events}
        with suppress(AttributeError, ValueError):
            [model] = {model for model, _ in self._models.values()}  # a template lists it twice
            is_held = model.document is doc and doc.session_context and doc.callbacks.hold_value
            if is_held and all(name in self._plain for name in changes):
                model.data.update(**changes)
                return
        super()._param_change(*events)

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
