"""The base of our Panel components: HTML that the server writes, with room for other components.

Panel gives each component a shadow DOM. Ours share that of the outermost one, so that one style
sheet holds the look, and a label can refer to its control. ``assets/web/scripts/component.js`` is
the browser's half.
"""

import json
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any, ClassVar

import panel as pn
import param
from markupsafe import Markup
from panel.custom import JSComponent
from panel.viewable import Children

from limitlab_dashboard.assets import asset, render
from limitlab_dashboard.components.shortcuts import Shortcuts
from limitlab_dashboard.plots.palette import PALETTES, RAMPS
from limitlab_dashboard.results.analysis import Analysis


def _scripts() -> dict[str, str]:
    """Each script by name, and the styles as one more.

    They travel inside the component, so that it needs no route on any server, or in a notebook.
    """
    sheets = [path.read_text("utf-8") for path in sorted(asset("web/styles").glob("*.css"))]
    styles = "".join([render("palette.css", palettes=PALETTES, ramps=RAMPS), *sheets])
    paths = sorted(asset("web/scripts").glob("*.js"))
    scripts = {path.stem: path.read_text("utf-8") for path in paths}
    return scripts | {"styles": f"export default {json.dumps(styles)}"}


_SCRIPTS = _scripts()


def loader(script: str) -> str:
    """The module of a component whose browser half is one of those in ``library.js``."""
    version = zlib.crc32(json.dumps(_SCRIPTS).encode())  # a notebook may hold older outputs
    return str(render("loader.js", script=script, version=version))


def is_served() -> bool:
    """Whether this code runs for a server's session, and not in a notebook or a script."""
    return getattr(pn.state.curdoc, "session_context", None) is not None


def one_message() -> AbstractContextManager[Any]:
    """Send all the changes made within it at once. In VS Code, Panel would drop what it held."""
    return pn.io.hold() if is_served() else nullcontext()


class Component(Shortcuts, JSComponent):
    """Shows `html`, with ``objects[i]`` in place of the element that has ``data-slot="i"``.

    What a visitor does arrives at `handle`. The browser sends one event at a time, and waits for
    its answer, so a slow link or a busy server gets fewer of a slider's moves and no backlog.
    """

    html = param.String(
        allow_refs=False, doc="Trusted markup. Users' words are escaped by the templates."
    )
    objects = Children()
    answered = param.Integer(
        0, allow_refs=False, doc="The number of the last event that has had its effect."
    )
    scripts = param.Dict({}, doc="Only the outermost needs them.")
    nested = param.Boolean(False, doc="Whether it stands within another of our components.")
    theme: param.Selector[str] = param.Selector(
        objects=list(PALETTES), doc="Read only by the outermost component."
    )

    _esm = loader("component")
    _texts: ClassVar[tuple[str, ...]] = ("html",)  # the parameters that change as it is used
    _render_policy = "manual"  # the script places the children itself, and keeps the focus

    def __init__(self, **params: Any) -> None:
        super().__init__(scripts=_SCRIPTS, **params)  # type: ignore[no-untyped-call]
        self._filled: tuple[str, dict[str, Any]] | None = None

    def fill(self, template: str, /, **context: Any) -> None:
        """Show a Jinja template. Its context may hold Panel objects, also in lists and dicts."""
        if self._filled == (template, context):
            return
        self._filled, objects = (template, context), list[pn.viewable.Viewable]()
        html = str(render(template, **_with_slots(context, objects)))
        if objects == self.objects:
            self.html = html
        else:
            self.param.update(html=html, objects=objects)

    def set_changed(self, **values: Any) -> None:
        """Set parameters, but for those that have these values: even such a setting takes time."""
        for name, value in values.items():
            if getattr(self, name) != value:
                setattr(self, name, value)

    def handle(self, kind: str, name: str, text: str) -> None:
        """Take an event: "set", "slide" or "point" for a parameter, or an "action"."""

    def refresh(self, analysis: Analysis) -> None:
        """Show an analysis."""
        for child in self.objects:
            if isinstance(child, Component):
                child.refresh(analysis)

    def family(self) -> Iterator["Component"]:
        """This component, and those of ours that stand within it."""
        yield self
        for child in self.objects:
            if isinstance(child, Component):
                yield from child.family()

    def _on_shown(self) -> None:
        """Send everything again in a notebook, which drops what it gets before it has drawn us.

        That happens whenever the next cell changes the experiment.
        """
        if not is_served():
            objects = self.objects
            self.objects = []
            # Bokeh sends a value only if it differs, and HTML and JSON both ignore a space.
            texts = {name: getattr(self, name) + " " for name in self._texts if getattr(self, name)}
            self.param.update(objects=objects, **texts)

    def _handle_msg(self, data: str) -> None:
        number, *event = json.loads(data)
        with one_message():
            try:
                if event[0] == "shown":
                    self._on_shown()
                else:
                    self.handle(*event)
            finally:
                self.answered = number


def _with_slots(value: Any, found: list[pn.viewable.Viewable]) -> Any:
    """A template's context with a slot in place of each Panel object, which is added to `found`."""
    if isinstance(value, pn.viewable.Viewable):
        if isinstance(value, Component) and not value.nested:
            value.param.update(nested=True, scripts={})
        found.append(value)
        return Markup(f'<div data-slot="{len(found) - 1}"></div>')
    if isinstance(value, dict):
        return {key: _with_slots(item, found) for key, item in value.items()}
    if type(value) in (list, tuple):
        return [_with_slots(item, found) for item in value]
    return value
