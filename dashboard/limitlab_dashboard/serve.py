"""Run the dashboard's server from any folder."""

import gc
import os
import sys
import threading
import webbrowser
from collections.abc import Callable, Sequence

from panel.io.server import get_server
from tornado.httpserver import HTTPServer
from tornado.ioloop import IOLoop
from tornado.netutil import bind_sockets

from limitlab import Model
from limitlab.model.counting import as_counting
from limitlab_dashboard.live.page import page
from limitlab_dashboard.live.session import Session
from limitlab_dashboard.plots.palette import PALETTES
from limitlab_dashboard.processes import Dealer
from limitlab_dashboard.state.document import Document
from limitlab_dashboard.state.fields import Values
from limitlab_dashboard.views import VIEWS

_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_MOST_PROCESSES = 8  # unless more are asked for by number


def opening_values(model: Model, title: str = "Your model") -> Values:
    """The fields that make the page open on a model. One simple count also fills Explore."""
    document = Document.of(model, title)
    found = as_counting(model)
    if found is None or (found.sigma_s and found.sigma_b and found.shape_s != found.shape_b):
        return {"model": document, "view": "model"}
    control = {"background": "control", "m": found.m, "tau": found.tau}
    return {
        "model": document,
        **{name: getattr(found, name) for name in ("n", "s", "b", "sigma_s", "sigma_b")},
        **({"background": "estimate"} if found.m is None else control),
        "constraint": found.shape_s if found.sigma_s else found.shape_b,
    }


def _processes(asked: int | None, shared: bool) -> int:
    if asked is None:
        asked = 0 if shared and sys.platform == "linux" else 1
    usable = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ()
    return asked or min(len(usable) or os.cpu_count() or 1, _MOST_PROCESSES)


def _prepare(start: Values | None, shared: bool) -> None:
    """Do now what would otherwise hold up every visitor later."""
    others = [{"view": view, "theme": theme} for view in VIEWS for theme in PALETTES]
    for values in others if shared else [{}]:
        Session({**(start or {}), **values}).frame()  # HoloViews renders each figure once
    # Panel collects garbage whenever visitors leave, and need not search the libraries for it.
    gc.collect()
    gc.freeze()
    # A frame gives up the interpreter's lock in many calls to NumPy, and each time must wait this
    # long to have it back from a thread of slow work.
    sys.setswitchinterval(2e-4)


def serve(
    *,
    model: Model | None,
    title: str,
    address: str,
    port: int,
    show: bool,
    num_procs: int | None,
    prefix: str,
    origins: Sequence[str],
) -> None:
    """Serve until interrupted. Pages may connect from this machine, `address` and `origins`."""
    start = None if model is None else {**opening_values(model, title), "view": "model"}
    shared = bool(origins) or address not in _LOOPBACK
    count = _processes(num_procs, shared)
    _prepare(start, shared or count > 1)
    listeners = bind_sockets(port, address)
    port = listeners[0].getsockname()[1]
    own = [f"{host}:{port}" for host in ("localhost", "127.0.0.1", address) if ":" not in host]

    def make_server() -> HTTPServer:
        server = get_server(
            lambda: page(start),
            address="127.0.0.1",
            port=0,
            prefix=prefix,
            websocket_origin=[*dict.fromkeys([*own, *origins])],
            check_unused_sessions_milliseconds=2000,
        )
        server.start()
        server.unlisten()  # its connections come from our own sockets
        return HTTPServer(server._tornado)

    host = "localhost" if address in (*_LOOPBACK, "", "0.0.0.0", "::") else address
    link = f"http://{f'[{host}]' if ':' in host else host}:{port}/{prefix.strip('/')}"
    print(f"Limit Lab is at {link}" + f", in {count} processes" * (count > 1), flush=True)
    run: Callable[[], None]
    if count > 1:
        run = Dealer(listeners, count, make_server).run
    else:
        make_server().add_sockets(listeners)
        run = IOLoop.current().start
    if show:
        threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()
    run()
