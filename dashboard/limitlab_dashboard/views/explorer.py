"""The whole dashboard, for one visitor."""

import itertools
import json
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import panel as pn
import param

from limitlab import LimitLabError
from limitlab_dashboard.components.component import Component, loader
from limitlab_dashboard.components.layout import Layout, Text
from limitlab_dashboard.components.live import Live
from limitlab_dashboard.components.live_plot import live_plot, point
from limitlab_dashboard.components.shortcuts import send_without_delay
from limitlab_dashboard.components.widgets import Control, widget
from limitlab_dashboard.plots.ghosts import MAX_PINS, describe_pin, pin
from limitlab_dashboard.results.analysis import Analysis
from limitlab_dashboard.state.address import read_address, write_address
from limitlab_dashboard.state.experiment import theme_of, values_of
from limitlab_dashboard.state.parameters import Values
from limitlab_dashboard.teaching.presets import PRESETS
from limitlab_dashboard.text import sentence
from limitlab_dashboard.views import (
    distributions,
    equivalence,
    explore,
    model,
    sensitivity,
    side_bar,
    summary,
)
from limitlab_dashboard.views.actions import ACTIONS
from limitlab_dashboard.views.editor import Editor
from limitlab_dashboard.views.export import Export
from limitlab_dashboard.views.lessons import Lessons
from limitlab_dashboard.views.tables import Tables
from limitlab_dashboard.views.visit import DEFAULTS, Visit, address

_ENLARGED_ZOOM = 1.8
# After these, nothing that was typed and refused still stands in a box.
_STARTS_AFRESH = ("reset", "preset", "go", "turn", "restart")
# The controls that have room for a message.
_WITH_MESSAGES = ("number.html", "choice.html", "switch.html")
_CHANGED_FILE = "The server's file has changed, and this is the new model. Undo gives the old one."


class Explorer(Layout):
    """The header, the side bar and one view, each built when it is first shown.

    `experiment` is the visitor's state. With ``own_address=True``, the page stays empty until the
    browser has sent its address.
    """

    address = param.String(allow_refs=False, doc="The query that reopens the state.")
    kept = param.String(
        allow_refs=False, doc="What else the browser's tab keeps through a reload, as JSON."
    )
    messages = param.List(doc="[number, name, value] for the scripts, since the last event.")
    busy = param.Boolean(False, doc="Whether slow work is under way.")
    own_address = param.Boolean(False, doc="Whether the browser's address is this page's.")

    _esm = loader("page")

    def __init__(self, start: Values | None = None, **params: Any) -> None:
        super().__init__()
        self.param.update({"sizing_mode": "stretch_both", "margin": 0, **params})
        self.experiment = visit = Visit(**start or {})
        self._start = dict(start or {})
        self._opened, self._numbers = False, itertools.count(1)
        self._notices: list[str] = []
        self._refusals: dict[str, str] = {}
        self.editor, self.export = Editor(visit, self.tell), Export(self.tell)
        self._control = cache(partial(widget, visit))
        self._part = cache(self._build)
        self._live = live = Live.of(visit)
        live.before_refresh = lambda: self.editor.advance(live.work)
        live.after_refresh = self._keep
        live.paused = self.own_address
        visit.param.watch(self._leave_view, "view", onlychanged=False)
        live.show(self)

    @property
    def tables(self) -> Tables:
        tables: Tables = self._part("tables")
        return tables

    def tell(self, name: str, value: Any) -> None:
        """Send something to the script that listens for `name`.

        It goes in a parameter, as Panel's own messages do not arrive in VS Code.
        """
        self.messages = [*self.messages, [next(self._numbers), name, value]]

    def _build(self, name: str) -> Any:
        visit = self.experiment
        if name.startswith("enlarged "):
            plot, back = name.removeprefix("enlarged "), widget(visit, "controls")
            pane = live_plot(plot, visit, back=back, zoom=_ENLARGED_ZOOM, width=None, height=None)
            return Layout("parts.html", "stage", parts=[pane])
        builders: dict[str, Callable[[], Component]] = {
            "nav": lambda: widget(visit, "view", template="nav.html"),
            "presenter": lambda: widget(visit, "presenter", template="presenter.html"),
            "experiment": lambda: Text(summary.experiment),
            "plan": lambda: Text(sensitivity.planned_experiment),
            "source": lambda: model.Source(self.editor),
            "ranking": lambda: Text(model.model_ranking),
            "tables": lambda: Tables(visit, self.editor),
            "explore": lambda: explore.view(visit),
            "equivalence": lambda: equivalence.view(visit),
            "sensitivity": lambda: sensitivity.view(visit),
            "distributions": lambda: distributions.view(visit),
            "lessons": lambda: Lessons(visit),
            "model": lambda: model.view(visit, self.tables),
        }
        return builders[name]()

    def refresh(self, analysis: Analysis) -> None:
        view, enlarged = analysis["view"], analysis["enlarged"]
        body: Component = self._part(view if enlarged == "none" else f"enlarged {enlarged}")
        intro = {"lessons": None, "sensitivity": "plan", "model": "source"}.get(view, "experiment")
        groups = [
            (heading, remark, [self._control(name) for name in names])
            for heading, remark, names in side_bar.groups(analysis.values)
        ]
        beside = [self._part(x) for x in (intro, "ranking" if view == "model" else None) if x]
        self.export.describes = body
        # Each part is filled before it is placed, so that the browser gets it whole.
        for part in body, *beside, self.export:
            part.refresh(analysis)
        self._place_refusals([*body.family(), *(x for *_, controls in groups for x in controls)])
        self.fill(
            "shell.html",
            view=view,
            theme=theme_of(analysis.values),
            presenter=analysis["presenter"],
            bare=enlarged != "none" and not analysis["controls"],
            nav=self._part("nav"),
            present=self._part("presenter"),
            presets=PRESETS,
            pins=[describe_pin(pinned, analysis.values) for pinned in analysis["pins"]],
            beside=beside,
            groups=groups,
            notices=list(self._notices),
            body=body,
            export=self.export,
        )

    def _place_refusals(self, shown: list[Component]) -> None:
        """What was wrong in a link stands under its control, or else above the view."""
        for control in shown if self._refusals else ():
            if isinstance(control, Control) and control.template in _WITH_MESSAGES:
                control.error = self._refusals.pop(control.key, control.error)
        self._notices += self._refusals.values()
        self._refusals = {}

    def _keep(self) -> None:
        """Give the browser all that it needs to come back to this state."""
        visit = self.experiment
        pins = [write_address(pinned, {k: DEFAULTS[k] for k in pinned}) for pinned in visit.pins]
        kept = json.dumps({"pins": pins, "served": self._served, **self.editor.kept()})
        busy = self._live.work.unfinished
        self.set_changed(address=address(values_of(visit)), kept=kept, busy=busy)

    @property
    def _served(self) -> str:
        """The address of the model that the server was started on, if any."""
        return self._start["model"].address if "model" in self._start else ""

    def _leave_view(self, _: Any) -> None:
        if not self._live.paused:  # an address says itself what is enlarged
            with self._live.together():
                self.experiment.enlarged = "none"
                self._clear_messages()

    def _clear_messages(self) -> None:
        self._notices = []
        for control in self.family():
            if isinstance(control, Control):
                control.error = ""

    def handle(self, kind: str, name: str, text: str) -> None:
        """Take an action or an address, or an event for a control that has gone meanwhile."""
        self.messages = []
        if kind == "point":
            point(self.experiment, name, text)
        elif kind in ("set", "slide"):
            self._control(name).handle(kind, name, text)
        else:
            with self._live.together():
                self._act(kind, name, text)

    def _act(self, kind: str, name: str, text: str) -> None:
        if kind == "open" or name in _STARTS_AFRESH:
            self._clear_messages()
        try:
            if kind == "open":
                self._open(**json.loads(text))
            else:
                ACTIONS[name](self, text)
        except LimitLabError as error:
            self._notices = [sentence(str(error))]

    def _open(self, query: str | None, kept: dict[str, Any], dark: bool) -> None:
        """Go to the browser's address, with what its tab `kept` if the page has been reloaded."""
        visit, was = self.experiment, self.editor.current
        send_without_delay(pn.state.curdoc)
        visit.prefers_dark = dark
        if query is None:
            return
        self._refusals = visit.open(query)
        if not self._opened:
            self._opened = True
            self._resume(kept)
        elif visit.view != "model":  # Back and Forward leave the model as it has become since
            visit.param.update(model=was.document, off=was.off)

    def _resume(self, kept: dict[str, Any]) -> None:
        visit = self.experiment
        self.editor.resume(kept)
        for query in kept.get("pins", [])[:MAX_PINS]:
            pinned = {**DEFAULTS, **read_address(Visit, query)[0], "pins": visit.pins}
            visit.pins = pin(pinned)
        if self._served and visit.model.address == kept.get("served") != self._served:
            visit.param.update({name: x for name, x in self._start.items() if name != "view"})
            self._notices.append(_CHANGED_FILE)
