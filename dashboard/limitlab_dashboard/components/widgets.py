"""Panel widgets with the page's look. They work with ``from_param`` and ``pn.bind``."""

import math
from typing import Any, ClassVar

import panel as pn
import param
from panel.widgets.base import WidgetBase

from limitlab import InputError
from limitlab.plain_text import read_number
from limitlab_dashboard.assets import render
from limitlab_dashboard.components.component import Component
from limitlab_dashboard.plots.catalogue import named
from limitlab_dashboard.rounding import round_up
from limitlab_dashboard.state.experiment import Experiment, theme_of
from limitlab_dashboard.state.parameters import read_quantity, typed
from limitlab_dashboard.text import number, sentence

_MOST_KEPT = 100  # characters of a refused text that stay in its box
_STEPS_BEYOND = 1000  # at least, of a slider that is stretched to hold a large value


class Control(WidgetBase, Component):
    """A widget drawn by a template. Its `label` and `description` are rich text."""

    key = param.String("control", doc="Its name in the page.")
    description = param.String()
    note = param.String(doc="A few live words beside the label.")
    error = param.String(doc="Why the value was not changed.")
    template = param.String()

    # The browser needs only the HTML.
    _rename: ClassVar[Any] = dict.fromkeys(
        ("value", "label", "key", "description", "note", "error", "template")
    )

    def __init__(self, **params: Any) -> None:
        super().__init__(**params)
        self.css_classes = ["control", f"control-{self.key}", *self.css_classes]
        self.refused: str | None = None  # what stays in the box, to be corrected
        drawn = [name for name, synced in self._rename.items() if synced is None]
        self.param.watch(self._draw, [*dict.fromkeys([*Control._rename, *drawn])])
        self._draw()

    def read(self, kind: str, text: str) -> Any:
        """The value that an event asks for."""
        return text

    def handle(self, kind: str, name: str, text: str) -> None:
        try:
            value = self.read(kind, text)
        except InputError as error:
            self.refused, self.error = text[:_MOST_KEPT], sentence(str(error))
            self._draw()
        else:
            self.refused = None
            again = value == self.value
            self.param.update(value=value, error="")
            if again:  # choosing the present view once more leaves an enlarged plot
                self.param.trigger("value")

    def _draw(self, *events: Any) -> None:
        if {event.name for event in events} & {"value", "error"} == {"value"}:
            self.error = ""
        if not self.error:
            self.refused = None
        self.html = str(render(self.template, widget=self))


class NumberInput(Control):
    """A box that takes any allowed number, above a slider or a row of `presets`."""

    value = param.Number(0.0)
    start = param.Number(0.0)
    end = param.Number(1.0)
    step = param.Number(0.01, doc="Of the slider, in powers of ten if it is `log`.")
    fixed_start = param.Number(-math.inf, allow_None=True)
    fixed_end = param.Number(math.inf, allow_None=True)
    symbol = param.String()
    colour = param.String("data", doc="A role in the palette.")
    log = param.Boolean(False)
    percent = param.Boolean(
        False, doc="Whether the box and the slider show a fraction in per cent."
    )
    presets = param.Parameter(())
    template = param.String("number.html")

    _rename: ClassVar[Any] = dict.fromkeys(
        [
            "start",
            "end",
            "step",
            "fixed_start",
            "fixed_end",
            "symbol",
            "colour",
            "log",
            "percent",
            "presets",
        ]
    )
    _slid: tuple[float, tuple[float, float, float]] | None = None

    def typed(self, value: float) -> str:
        """What the box shows."""
        return typed(value, percent=self.percent)

    def position(self, value: float) -> float:
        """Where a value lies along the slider, in the slider's own units."""
        return math.log10(value) if self.log else float(self.typed(value))

    @property
    def track(self) -> tuple[float, float, float]:
        """The slider's ends and step. It stretches to hold the value, unless it is what moved."""
        if self._slid and self._slid[0] == self.value:
            return self._slid[1]
        if self.log:
            power = self.position(self.value)
            low, high = self.position(self.start), self.position(self.end)
            return min(low, math.floor(power)), max(high, math.ceil(power)), self.step
        end, step = self.end, self.step
        if self.value > end:
            end = min(round_up(1.5 * self.value, (1, 2, 5, 10)), self._bounds[1])
            step = max(step, 10.0 ** math.floor(math.log10(end / _STEPS_BEYOND)))
        return self.position(self.start), self.position(end), self.position(step)

    @property
    def _bounds(self) -> tuple[float, float]:
        low, high = self.fixed_start, self.fixed_end
        return -math.inf if low is None else low, math.inf if high is None else high

    def read(self, kind: str, text: str) -> float:
        if kind != "slide":
            self._slid = None
            return read_quantity(text, self._bounds, percent=self.percent)
        if self.log:
            text = f"{10 ** min(read_number(text), 300):.2g}"
        value = read_quantity(text, self._bounds, percent=self.percent)
        self._slid = value, self.track
        return value


class Choice(Control):
    """One of a few words, side by side. `options` maps each label to its word."""

    options = param.Dict({})
    template = param.String("choice.html")

    _rename: ClassVar[Any] = {"options": None}

    def read(self, kind: str, text: str) -> str:
        if text not in self.options.values():
            raise InputError(f"must be one of {', '.join(self.options.values())}")
        return text


class Switch(Control):
    """On or off."""

    value = param.Boolean(False)
    template = param.String("switch.html")

    def read(self, kind: str, text: str) -> bool:
        return text == "true"


class Search(Control):
    """A text that takes effect as it is typed."""

    value = param.String("")
    template = param.String("search.html")

    def read(self, kind: str, text: str) -> str:
        return text[:_MOST_KEPT]


def _width_in_events(experiment: Experiment, name: str) -> str:
    measured = experiment.background == "control" and experiment.view != "sensitivity"
    b = experiment.m / experiment.tau if measured else experiment.b
    events = experiment.s if name == "sigma_s" else b
    return f"±{number(getattr(experiment, name) * events, 2)} events"


def _follow(control: Control, experiment: Experiment, names: list[str], **of: Any) -> None:
    """Keep some of a control's parameters equal to functions of the experiment."""

    def update(*_: Any) -> None:
        for name, function in of.items():
            setattr(control, name, function())

    experiment.param.watch(update, names)
    update()


def widget(experiment: Experiment, name: str, **params: Any) -> Control:
    """The page's control for one parameter of an experiment, linked to it both ways.

    Other keywords go to the widget, such as ``width=400``.

    >>> experiment = Experiment(n=5)
    >>> widget(experiment, "n").value = 7
    >>> experiment.n
    7
    """
    kinds = {param.Number: NumberInput, param.Boolean: Switch, param.Selector: Choice}
    kinds |= {param.String: Search}
    controls = {
        key: control
        for key, parameter in type(experiment).param.objects().items()
        for kind, control in kinds.items()
        if isinstance(parameter, kind) and key != "name"
    }
    kind: Any = named("control", name, controls)
    parameter = experiment.param[name]
    params = {"key": name, **(parameter.metadata or {}), **params}
    control: Control = kind.from_param(parameter, **params)
    if name in ("sigma_s", "sigma_b"):
        behind = ["background", "view", "m", "tau", "b", "s", name]
        _follow(control, experiment, behind, note=lambda: _width_in_events(experiment, name))
    _follow(control, experiment, ["theme", "prefers_dark"], theme=lambda: host_theme(experiment))
    return control


def host_theme(experiment: Experiment) -> str:
    """The theme in anyone's app, where "auto" follows Panel's."""
    dark = experiment.prefers_dark or pn.config.theme == "dark"
    return theme_of({"theme": experiment.theme, "prefers_dark": dark})
