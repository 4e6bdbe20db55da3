"""A process of its own for printing figures, started by the first one.

In a thread, Matplotlib would hold the interpreter's lock against every visitor's frames, and share
HoloViews' table of options with them.
"""

import multiprocessing
import os
import signal
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from multiprocessing.connection import Connection

from limitlab_dashboard.plots.figure import Figure

_QUEUE = ThreadPoolExecutor(max_workers=1, thread_name_prefix="limitlab-press")


def _work(orders: Connection) -> None:
    """Print until the server ends. A fault ends this process, with its trace in the log."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(os, "nice"):
        os.nice(5)
    from limitlab_dashboard.export.paper import printed  # the server itself needs no pyplot

    with suppress(EOFError, ConnectionError):
        while True:
            orders.send_bytes(printed(*orders.recv()))


@cache
def _press() -> Connection:
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.get_context("spawn").Process(target=_work, args=[theirs], daemon=True).start()
    theirs.close()
    return ours


def _print(*job: object) -> bytes:
    try:
        _press().send(job)
        return _press().recv_bytes()
    except (EOFError, OSError):
        _press().close()
        _press.cache_clear()  # so that the next figure starts another
        raise


def order(figure: Figure, caption: Sequence[str], kind: str) -> Future[bytes]:
    """Queue a figure, for the file that :func:`~limitlab_dashboard.export.paper.printed` makes."""
    return _QUEUE.submit(_print, figure, caption, kind)
