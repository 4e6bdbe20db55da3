"""Keeps components true to an experiment, as it changes and as slow results arrive."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import panel as pn

from limitlab_dashboard.components.component import Component, one_message
from limitlab_dashboard.results.analysis import Analysis
from limitlab_dashboard.results.work import Work
from limitlab_dashboard.state.experiment import Experiment, values_of

_REST = 0.08  # seconds without a change before slow work starts, so that a drag starts none in vain
_CHECK = 0.25  # seconds between looks at whether the visitor is still there


class Live:
    """One for each experiment. Everything here runs on the event loop.

    Without a running loop, as in a script, slow results are computed in full at each change.
    """

    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment
        self.work = Work()
        self.before_refresh: Callable[[], None] = lambda: None  # may change the experiment
        self.after_refresh: Callable[[], None] = lambda: None
        self.paused = False
        self._roots: list[Component] = []
        self._shown: dict[str, Any] = {}
        self._changed_at = 0.0
        self._task: asyncio.Task[None] | None = None
        # This comes after the watchers that keep the experiment consistent.
        experiment.param.watch(self._on_change, list(values_of(experiment)), precedence=1)

    @classmethod
    def of(cls, experiment: Experiment) -> "Live":
        """The experiment's own, which lasts as long as it does."""
        if not isinstance(experiment, Experiment):
            raise TypeError(f"expected an Experiment, not {experiment!r:.60}")
        if "_live" not in vars(experiment):
            vars(experiment)["_live"] = cls(experiment)
        live: Live = vars(experiment)["_live"]
        return live

    def show(self, component: Component) -> None:
        """Refresh a component from now on, unless a layout takes it in and does so."""
        self._roots.append(component)
        self.refresh()

    @contextmanager
    def together(self) -> Iterator[None]:
        """Make several changes, and draw once after them."""
        self.paused = True
        try:
            yield
        finally:
            self.paused = False
        self.refresh()

    def refresh(self) -> None:
        """Draw everything for the present values, and start on what is missing."""
        if self.paused:
            return
        self.paused, self.work.background = True, _loop_is_running()
        try:
            with one_message():
                self.before_refresh()
                self._shown = values_of(self.experiment)
                analysis = Analysis(self._shown, self.work)
                self._roots = [root for root in self._roots if not root.nested]
                for root in list(self._roots):
                    root.refresh(analysis)
                self.work.end_round()
                self.after_refresh()
        finally:
            self.paused = False
        if self.work.unfinished and (self._task is None or self._task.done()):
            self._task = asyncio.create_task(self._finish(pn.state.curdoc))

    def _on_change(self, *events: Any) -> None:
        if any(event.new != self._shown.get(event.name) for event in events):
            self._changed_at = time.monotonic()
            self.refresh()

    async def _finish(self, doc: Any) -> None:
        """See the slow work through, but not for a visitor who has gone."""
        context = doc and doc.session_context
        try:
            while self.work.unfinished:
                if not _is_connected(context):
                    self.work.cancel()
                    while not _is_connected(context):  # a page may be loading, or may reconnect
                        if context.destroyed:
                            return
                        await asyncio.sleep(_CHECK)
                    self.refresh()
                elif (unrested := self._changed_at + _REST - time.monotonic()) > 0:
                    await asyncio.sleep(unrested)
                elif await self.work.advance(_CHECK) and _is_connected(context):
                    self.refresh()
        finally:
            self.work.cancel()


def _is_connected(context: Any) -> bool:
    """Whether a browser holds a server's session. A notebook has none, and counts as connected."""
    return bool(getattr(getattr(context, "session", None), "connection_count", 1))


def _loop_is_running() -> bool:
    try:
        return asyncio.get_running_loop().is_running()
    except RuntimeError:
        return False
