"""A process of its own for printing figures, started by the first one.

In a thread, Matplotlib would hold the interpreter's lock against every visitor's frames, and share
HoloViews' table of options with them.
"""

import multiprocessing
import os
import signal
import threading
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from functools import cache

from limitlab_dashboard.plots.figure import Figure


def _begin() -> None:
    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(5)


@cache
def _press() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), initializer=_begin)


def _print(figure: Figure, caption: Sequence[str], kind: str) -> bytes:
    from limitlab_dashboard.export.paper import printed  # the server itself needs no pyplot

    return printed(figure, caption, kind)


def order(figure: Figure, caption: Sequence[str], kind: str) -> Future[bytes]:
    """Queue a figure. A press that has died is replaced."""
    try:
        return _press().submit(_print, figure, caption, kind)
    except BrokenExecutor:
        _press.cache_clear()
        return _press().submit(_print, figure, caption, kind)
