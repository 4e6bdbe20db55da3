"""Run the dashboard's server from any folder."""

import gc
import os
import signal
import sys
import threading
import webbrowser
from collections.abc import Mapping, Sequence
from typing import Any

from bokeh.application.handlers import Handler
from panel.io.application import build_applications
from panel.io.server import get_server
from tornado.ioloop import PeriodicCallback
from tornado.netutil import bind_sockets
from tornado.process import task_id

from limitlab import Model, counting
from limitlab_dashboard.plots.palette import PALETTES
from limitlab_dashboard.server.page import page, process_request
from limitlab_dashboard.state.experiment import VIEW_NAMES, opening_values
from limitlab_dashboard.views.explorer import Explorer

_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_MOST_PROCESSES = 8  # unless more are asked for by number
_CHECK_MS = 2000  # between looks for sessions, and for a parent process, that have gone


class _ShortToken(Handler):
    """What ``app_hooks.py`` does for ``panel serve``."""

    def modify_document(self, doc: Any) -> None:
        pass

    def process_request(self, request: Any) -> dict[str, Any]:
        return process_request(request)


def _processes(asked: int | None, shared: bool) -> int:
    if asked is None:
        asked = 0 if shared and sys.platform == "linux" else 1
    usable = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ()
    return asked or min(len(usable) or os.cpu_count() or 1, _MOST_PROCESSES)


def _prepare(shared: bool) -> None:
    """Have HoloViews render the usual figures now, when it holds up no visitor."""
    # A general model with one count has the figures of any other, and takes no time.
    start = opening_values(counting(n=3, b=2))
    for view in VIEW_NAMES if shared else VIEW_NAMES[:1]:
        explorer = Explorer({**start, "view": view})
        for theme in PALETTES if shared else ():
            explorer.experiment.theme = theme
    # Panel collects garbage whenever visitors leave, and need not search the libraries for it.
    gc.collect()
    gc.freeze()


def serve(
    *,
    model: Model | None,
    held: Mapping[str, float],
    title: str,
    address: str,
    port: int,
    show: bool,
    num_procs: int | None,
    prefix: str,
    origins: Sequence[str],
) -> None:
    """Serve until interrupted. Pages may connect from this machine, `address` and `origins`."""
    start = None if model is None else {**opening_values(model, title, held), "view": "model"}
    shared = bool(origins) or address not in _LOOPBACK
    count, parent = _processes(num_procs, shared), os.getpid()
    _prepare(shared or count > 1)
    port = port or _free_port(address)
    own = [f"{host}:{port}" for host in ("localhost", "127.0.0.1", address) if ":" not in host]
    applications: Any = build_applications(lambda: page(start))
    applications["/"].add(_ShortToken())
    server = get_server(  # with several processes, this returns in each of them
        applications,
        address=address,
        port=port,
        prefix=prefix,
        num_procs=count,
        websocket_origin=[*dict.fromkeys([*(x.lower() for x in own), *origins])],
        check_unused_sessions_milliseconds=_CHECK_MS,
    )
    if not task_id():
        host = "localhost" if address in (*_LOOPBACK, "", "0.0.0.0", "::") else address
        link = f"http://{f'[{host}]' if ':' in host else host}:{port}/{prefix.strip('/')}"
        print(f"Limit Lab is at {link}" + f", in {count} processes" * (count > 1), flush=True)
        if show:
            threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()
    server.start()

    def end_with_parent() -> None:
        if os.getppid() != parent:
            server.io_loop.stop()

    if count > 1:  # Tornado's processes would outlive the one that started them
        PeriodicCallback(end_with_parent, _CHECK_MS).start()
    signal.signal(signal.SIGTERM, signal.getsignal(signal.SIGINT))  # so that the pool is stopped
    server.io_loop.start()


def _free_port(address: str) -> int:
    """The origins name the port, so it must be known before the server takes it."""
    first, *others = bind_sockets(0, address)
    port = int(first.getsockname()[1])
    for listener in first, *others:
        listener.close()
    return port
