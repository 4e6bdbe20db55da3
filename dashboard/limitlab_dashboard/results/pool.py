"""The one pool of processes that does every visitor's slow work."""

import asyncio
import atexit
import multiprocessing
import os
import sys
import threading
from collections.abc import Callable
from functools import cache
from types import ModuleType
from typing import Any

from pebble import ProcessPool
from threadpoolctl import threadpool_limits

# More than there are cores, so that the system shares them out and a short task need not wait
# for a long one to end. An idle worker costs a few megabytes.
WORKERS = 8
_NICENESS = 10  # so that sliders, which the server's own process answers, come first
_STARTING = threading.Lock()


def _start_worker() -> None:
    threadpool_limits(1)  # the matrices are small, so more threads would only spin
    if hasattr(os, "nice"):
        os.nice(_NICENESS)
    threading.Thread(target=_end_with_server, daemon=True).start()


def _end_with_server() -> None:
    if server := multiprocessing.parent_process():
        server.join()
        os._exit(1)


_Base: Any = multiprocessing.get_context("spawn" if sys.platform == "win32" else "forkserver")


class _Worker(_Base.Process):  # type: ignore[misc]
    def start(self) -> None:
        """Start without the main script, which no task needs.

        Each worker would otherwise run it: `panel` takes two seconds, and a user's own script
        might start another server.
        """
        main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
        try:
            super().start()
        finally:
            sys.modules["__main__"] = main


@cache
def _pool() -> ProcessPool:
    context = type(_Base)()
    context.Process = _Worker
    if sys.platform != "win32":
        # Cancelling a running task ends its worker. With this, a new one is forked in milliseconds.
        work = "limitlab_dashboard.results.quantities", "limitlab.averaging.bayes.posterior"
        context.set_forkserver_preload([__name__, *work])
    pool = ProcessPool(WORKERS, initializer=_start_worker, context=context)
    atexit.register(_end, pool)
    return pool


def _end(pool: ProcessPool) -> None:
    """Joining also ends any worker that was just being replaced, for which Python would wait."""
    pool.stop()
    pool.join()


def _running_pool() -> ProcessPool:
    """The first call takes a second, as the workers load NumPy and SciPy."""
    with _STARTING:
        if not _pool().active:  # Pebble gives up on a pool if an idle worker is killed
            _end(_pool())
            _pool.cache_clear()
        return _pool()


async def call(function: Callable[..., Any], *args: Any) -> Any:
    """Call a function in a worker. Cancelling this ends the call, even midway."""
    pool = await asyncio.to_thread(_running_pool)
    return await asyncio.wrap_future(pool.schedule(function, args))
