"""The page as HTML, in regions that are each sent only when they change.

A template leaves room for a region with ``data-region="KIND:NAME"``, through the macros of
``regions.html``. Whatever the page leaves room for is computed, and nothing else is.
"""

import logging
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from limitlab import LimitLabError
from limitlab_dashboard.actions import ACTIONS
from limitlab_dashboard.assets import render
from limitlab_dashboard.lecture.ghosts import with_ghosts
from limitlab_dashboard.lecture.presets import PRESETS
from limitlab_dashboard.plots.figure import Figure, Plot
from limitlab_dashboard.plots.layers import Look, Map
from limitlab_dashboard.plots.palette import theme
from limitlab_dashboard.results.lab import Lab, Pending
from limitlab_dashboard.state.address import Refusal
from limitlab_dashboard.state.fields import Field
from limitlab_dashboard.state.table import FIELDS, GROUPS
from limitlab_dashboard.text import sentence
from limitlab_dashboard.views import PARTS, PLOTS, VIEWS

_log = logging.getLogger(__name__)
_ROOM = re.compile(r'data-region="([\w:]+)"')


class Regions:
    """One frame of the page: `html` by region, and the `figures` by plot."""

    def __init__(self, lab: Lab, refusals: Mapping[str, Refusal]) -> None:
        self._lab = lab
        self._refusals = refusals
        self.html: dict[str, str] = {}
        self.figures: dict[str, Figure] = {}
        self._add("shell:")
        # What went wrong in a link or an action is reported above the view, if no control shows it.
        unseen = [
            refusal.message
            for name, refusal in refusals.items()
            if refusal.typed is None and f"control:{name}" not in self.html
        ]
        self.html["notices:"] = _fixed("notices.html", messages=tuple(unseen))

    def _add(self, region: str) -> None:
        kind, _, name = region.partition(":")
        self.html[region] = html = getattr(self, f"_{kind}")(name)
        for inner in _ROOM.findall(html):
            self._add(inner)

    def _shell(self, _: str) -> str:
        lab = self._lab
        view = VIEWS[lab["view"]]
        fields = [
            (name, view.headings.get(name) or FIELDS[name].heading(lab.values))
            for name in view.controls(lab)
        ]
        groups = tuple(
            (heading, remark, names)
            for heading, remark in GROUPS.items()
            if (names := tuple(name for name, under in fields if under == heading))
        )
        return _fixed(
            "shell.html",
            view=view,
            views=tuple(VIEWS.values()),
            groups=groups,
            actions=tuple(a for a in ACTIONS.values() if a.header or a.name in view.actions),
            theme=theme(lab),
            lecture=_lecture_buttons(bool(lab["pins"]), lab["presenter"]),
            presenter=lab["presenter"],
            enlarged=None if lab["enlarged"] == "none" else lab["enlarged"],
            bare=lab["enlarged"] != "none" and not lab["controls"],
        )

    def _notices(self, _: str) -> str:
        return ""

    def _view(self, name: str) -> str:
        return self._text(VIEWS[name].layout)

    def _part(self, name: str) -> str:
        return self._text(PARTS[name])

    def _text(self, write: Callable[[Lab], str]) -> str:
        html, problem = self._attempt(write)
        return _fixed("notices.html", messages=(problem or "Working…",)) if html is None else html

    def _control(self, name: str) -> str:
        field, values = FIELDS[name], self._lab.values
        note = field.note(values) if field.note else ""
        return _control(field, values[name], note, self._refusals.get(name))

    def _plot(self, name: str) -> str:
        plot = PLOTS[name]
        figure, problem = self._attempt(plot.draw)
        if figure:
            self.figures[name] = figure = with_ghosts(self._lab, plot, figure)
        progress = round(self._lab.progress(plot.draw), 2)
        return _card(plot, figure, problem, progress, self._lab["enlarged"] == name)

    def _attempt(self, compute: Callable[[Lab], Any]) -> tuple[Any, str]:
        """The value, or why there is none, so that one failure leaves the rest of the page up."""
        try:
            return self._lab.get(compute), ""
        except Pending:
            return None, ""
        except LimitLabError as error:
            return None, sentence(str(error))
        except Exception:
            _log.exception("%s failed for %s", compute, self._lab.values)
            return None, "This failed because of a fault in Limit Lab. The server's log has more."


_fixed = lru_cache(maxsize=1024)(render)


@lru_cache
def _lecture_buttons(pinned: bool, presenter: bool) -> str:
    return render("lecture.html", presets=PRESETS, pinned=pinned, presenter=presenter)


def _control(field: Field, value: object, note: str, refusal: Refusal | None) -> str:
    return _fixed(f"{field.control}.html", field=field, value=value, note=note, refusal=refusal)


def _card(plot: Plot, figure: Figure | None, problem: str, progress: float, enlarged: bool) -> str:
    legend: list[tuple[str, Look, tuple[float, float] | None]] = [
        (layer.label, layer.look, layer.limits if isinstance(layer, Map) else None)
        for layer in (figure.layers if figure else ())
        if layer.label and layer.shown
    ]
    return _fixed(
        "plot.html",
        plot=plot,
        titles=(figure.x.title, figure.y.title) if figure else None,
        legend=tuple(legend),
        note=figure.note if figure else "",
        problem=problem,
        progress=progress,
        enlarged=enlarged,
    )
