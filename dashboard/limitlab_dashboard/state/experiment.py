"""The experiment and the options of its plots, under the names of the address."""

from collections.abc import Mapping
from typing import Any

import param

import limitlab as ll
from limitlab.model.constraints import MAX_COUNT
from limitlab.model.counting import MAX_WIDTH, as_counting
from limitlab_dashboard.state.document import Document, example, switches
from limitlab_dashboard.state.parameters import Quantity, Values

VIEW_NAMES = ("explore", "equivalence", "sensitivity", "distributions", "lessons", "model")
# What defines the single count and the hypothesis that is tested against it.
COUNT = ("n", "background", "m", "tau", "s", "b", "sigma_s", "sigma_b", "constraint")
MAX_TOYS = 100_000
# Two channels are summed exactly, and within a slider's move, up to this many events in each.
_MAX_IN_CHANNEL = 30


def _events(default: float, symbol: str, label: str, doc: str, colour: str, **slider: Any) -> Any:
    settings: dict[str, Any] = {"bounds": (0, MAX_COUNT), "softbounds": (0, 50), "step": 1} | slider
    metadata = {"symbol": symbol, "colour": colour}
    return Quantity(default, label=label, doc=doc, metadata=metadata, **settings)


def _width(default: float, symbol: str, process: str, doc: str) -> Any:
    return Quantity(
        default,
        label=f"On {process}",
        doc=doc,
        bounds=(0, MAX_WIDTH),
        softbounds=(0, 1),
        step=0.01,
        metadata={"symbol": symbol, "colour": process, "percent": True},
    )


def _channel(index: int, n: float, b: float) -> tuple[Any, Any]:
    where = f"in channel {index}"
    signal = f"{where}, where the signal adds ${'2' * (index - 1)}μ$."
    count = f"$n_{index}$", f"Count {where}", f"The events seen {signal}"
    background = f"$b_{index}$", f"Background {where}", f"The background, known exactly, {signal}"
    most, step = _MAX_IN_CHANNEL, 0.25
    return (
        _events(n, *count, "data", bounds=(0, most), softbounds=(0, 12)),
        _events(
            b, *background, "background", bounds=(step, most), softbounds=(step, 12), step=step
        ),
    )


class Experiment(param.Parameterized):
    """A single count or a general model, with the options of the plots.

    As in :func:`limitlab.counting`, `b` without `m` or `tau` is an estimate. `model` may be any
    :class:`limitlab.Model`. Labels and docs are rich text.

    >>> Experiment(n=5, b=3.2, sigma_b=0.3).background
    'estimate'
    """

    n = _events(
        3.0,
        "$n$",
        "Signal region's count",
        "The number of events seen where the signal would appear.",
        "data",
    )
    background: param.Selector[str] = param.Selector(
        objects={"control region": "control", "estimate": "estimate"},
        label="Background from",
        doc="A control region measures the background with a second count. "
        "An estimate states it, as a simulation would.",
    )
    m = _events(
        8.0,
        "$m$",
        "Control region's count",
        "The number of events seen in a region without signal, where $τb$ are expected.",
        "data",
    )
    tau = Quantity(
        1.0,
        label="Control region's size",
        doc="The control region's exposure over the signal region's. "
        "It puts the background at $m/τ$, more precisely when it is large.",
        bounds=(1e-6, 1e6),
        softbounds=(0.1, 100),
        step=0.05,
        metadata={"symbol": "$τ$", "log": True},
    )
    s = _events(
        5.0,
        "$s$",
        "Signal events",
        "The signal under test. It is the cursor on the plots and defines $μ = 1$. "
        "It does not change the limits in events. A click on a plot sets it too.",
        "signal",
        softbounds=(0, 30),
        step=0.1,
    )
    b = _events(
        8.0,
        "$b$",
        "Background events",
        "With a control region, the supposed true background: it draws the data model, "
        "pseudo-data and the dashed curves, and leaves the limits alone. "
        "As an estimate, and in a plan, it is the background that the limits use.",
        "background",
        step=0.1,
    )
    sigma_s = _width(
        0.0,
        "$σ_s$",
        "signal",
        "The relative uncertainty on the signal, from its efficiency or the luminosity.",
    )
    sigma_b = _width(
        0.1,
        "$σ_b$",
        "background",
        "The relative uncertainty on the estimate or, with a control region, "
        "on the factor that carries its count over to the signal region.",
    )
    constraint: param.Selector[str] = param.Selector(
        objects={"log-normal": "lognormal", "gamma": "gamma", "normal": "normal"},
        label="Shape",
        doc="The distribution of both uncertainties. The normal one is truncated at zero events.",
    )
    cl = Quantity(
        0.95,
        label="Confidence level",
        doc="A signal is excluded when its tail probability falls below $α$, "
        "which is one minus this level.",
        bounds=(0.5, 0.9999999),
        step=0.01,
        metadata={"percent": True, "presets": (0.68, 0.9, 0.95, 0.99)},
    )
    flat_in: param.Selector[str] = param.Selector(
        objects={"$μ$": "mu", "yield": "yield"},
        label="Bayesian prior flat in",
        doc="A prior flat in the signal strength $μ$ weights each possible signal by $1/s$. "
        "One flat in the signal yield does not. They differ only if $σ_s > 0$.",
    )

    # A general model, which the plots show in place of the count while the view is "model".
    model = param.ClassSelector(
        class_=Document, default=example("mass-peak"), instantiate=False, label="Model"
    )
    off = param.ClassSelector(
        class_=frozenset, default=frozenset(), doc="The positions of its switched-off nuisances."
    )
    model_task = param.String(doc="What is being done to the model.", precedence=-1)

    # The two channels of a lesson.
    n_1, b_1 = _channel(1, 2.0, 0.5)
    n_2, b_2 = _channel(2, 4.0, 6.0)

    # A plan, before there are data.
    control_grows = param.Boolean(
        True,
        label="The control region grows too",
        doc="Otherwise it keeps its count, and its relative uncertainty, at every exposure.",
    )
    widths_shrink = param.Boolean(
        False,
        label="The uncertainties shrink",
        doc="Both go as one over the square root of the exposure.",
    )
    map_method: param.Selector[str] = param.Selector(
        objects=["hybrid", "asymptotic"],
        label="Method",
        doc="Hybrid results are exact, and move in steps. Asymptotic ones are smooth.",
    )

    # The options of single plots.
    map_of: param.Selector[str] = param.Selector(
        objects={"limit": "limit", "$Z$": "significance", "Bayes/CLs": "ratio"},
        label="Show",
        doc="The median limit on $μ$, the median discovery significance, "
        "or the Bayesian limit over the hybrid one at the median count.",
    )
    map_over: param.Selector[str] = param.Selector(
        objects={"$s, b$": "s-b", "$b, σ_b$": "b-sigma_b", "$σ_s, σ_b$": "sigma_s-sigma_b"},
        label="over",
        doc="The two numbers that vary across and up the map.",
    )
    vary: param.Selector[str] = param.Selector(
        objects=["data", "hypothesis"],
        doc="Probability varies the data. Likelihood varies the hypothesis.",
    )
    band = param.Boolean(True, label="band", doc="The limits expected from background alone.")
    clsb = param.Boolean(False, label=r"$\mathrm{CL}_{s+b}$", doc="The numerator of CLs.")
    clb = param.Boolean(False, label=r"$\mathrm{CL}_b$", doc="The denominator of CLs.")
    toys = Quantity(0.0, bounds=(0, MAX_TOYS), label="Toys thrown", doc="For each hypothesis.")
    coverage_of: param.Selector[str] = param.Selector(
        objects=["limits", "intervals"], doc="Upper limits, or two-sided intervals."
    )

    # How it is shown. A negative precedence keeps a parameter out of the address.
    view: param.Selector[str] = param.Selector(objects={name.title(): name for name in VIEW_NAMES})
    theme: param.Selector[str] = param.Selector(objects=["auto", "light", "dark"])
    prefers_dark = param.Boolean(False, doc='What the theme "auto" follows.', precedence=-1)
    presenter = param.Boolean(False, label="Present", doc="Large type and lines, for a projector")
    pins = param.ClassSelector(
        class_=tuple, default=(), doc="Earlier values, whose curves stay as ghosts.", precedence=-1
    )

    def __init__(self, **values: Any) -> None:
        super().__init__(**implied(values))  # type: ignore[no-untyped-call]

    def __setattr__(self, name: str, value: Any) -> None:
        """Assigning a :class:`limitlab.Model` opens it, as giving it to the constructor does."""
        if name == "model" and isinstance(value, ll.Model):
            self.param.update(**opening_values(value))
        else:
            super().__setattr__(name, value)


# What a caption states, if the plot depends on it.
SETTINGS = (
    *COUNT,
    *("cl", "flat_in", "n_1", "b_1", "n_2", "b_2", "control_grows", "widths_shrink", "map_method"),
)
DEFAULTS: Values = {k: p.default for k, p in Experiment.param.objects().items() if k != "name"}


def implied(given: Values) -> dict[str, Any]:
    """The keywords of an experiment, with what they imply for the others."""
    values = dict(given)
    if {"m", "tau"} & values.keys():
        values.setdefault("background", "control")
    if isinstance(values.get("model"), ll.Model):
        return opening_values(values.pop("model")) | values
    if "b" in values:
        values.setdefault("background", "estimate")
    return values


def opening_values(
    model: ll.Model, title: str = "Your model", held: Mapping[str, float] | None = None
) -> dict[str, Any]:
    """The values that show a model. One simple count also fills the controls of the count."""
    model, off = switches(model, held or {})
    values: dict[str, Any] = {"model": Document.of(model, title), "off": off}
    found = None if off else as_counting(model)
    if found is None or (found.sigma_s and found.sigma_b and found.shape_s != found.shape_b):
        return values | {"view": "model"}
    control = {"background": "control", "m": found.m, "tau": found.tau}
    return {
        **values,
        **{name: getattr(found, name) for name in ("n", "s", "b", "sigma_s", "sigma_b")},
        **({"background": "estimate"} if found.m is None else control),
        "constraint": found.shape_s if found.sigma_s else found.shape_b,
    }


def values_of(experiment: Experiment) -> dict[str, Any]:
    """The values as they are now, with every number a float."""
    values = {name: getattr(experiment, name) for name in type(experiment).param if name != "name"}
    for name in _NUMBERS:
        values[name] = float(values[name])
    return values


_NUMBERS = [name for name, value in DEFAULTS.items() if isinstance(value, float)]


def theme_of(values: Values) -> str:
    """Either "light" or "dark"."""
    if values["theme"] != "auto":
        return str(values["theme"])
    return "dark" if values["prefers_dark"] else "light"
