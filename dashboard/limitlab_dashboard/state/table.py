"""The one table of fields. It drives the state, the controls and the address."""

from limitlab.formats.tables import TABLES
from limitlab.model.constraints import MAX_COUNT
from limitlab.model.counting import MAX_WIDTH
from limitlab_dashboard.lessons.fields import lesson_fields
from limitlab_dashboard.results.repeated import THROWS
from limitlab_dashboard.state.document import ModelField, Positions, Words, example
from limitlab_dashboard.state.fields import Choice, Field, Number, Switch, Values
from limitlab_dashboard.text import number
from limitlab_dashboard.views import PLOTS, VIEWS
from limitlab_dashboard.views.sensitivity import GROWTH, MAP, PLAN

OBSERVED, HYPOTHESIS, UNCERTAINTIES, LIMIT = "Observed", "Hypothesis", "Uncertainties", "Limit"

# The side bar's headings in order, each with its remark.
GROUPS = {
    OBSERVED: "sets the limits",
    HYPOTHESIS: "is what we test",
    PLAN: "before there are data",
    UNCERTAINTIES: "",
    GROWTH: "",
    LIMIT: "",
    MAP: "",
}


def _with_control_region(values: Values) -> str | None:
    return OBSERVED if values["background"] == "control" else None


def _background_width(values: Values) -> str:
    measured = values["background"] == "control" and values["view"] != "sensitivity"
    b = values["m"] / values["tau"] if measured else values["b"]
    return f"±{number(values['sigma_b'] * b, 2)} events"


_TABLE: tuple[Field, ...] = (
    Number(
        "n",
        3.0,
        symbol="$n$",
        label="Signal region's count",
        help="The number of events seen where the signal would appear.",
        group=OBSERVED,
        high=MAX_COUNT,
        slider=(0, 50, 1),
    ),
    Choice(
        "background",
        "control",
        label="Background from",
        help="A control region measures the background with a second count. "
        "An estimate states it, as a simulation would.",
        group=OBSERVED,
        options={"control": "control region", "estimate": "estimate"},
    ),
    Number(
        "m",
        8.0,
        symbol="$m$",
        label="Control region's count",
        help="The number of events seen in a region without signal, where $τb$ are expected.",
        group=_with_control_region,
        high=MAX_COUNT,
        slider=(0, 50, 1),
    ),
    Number(
        "tau",
        1.0,
        symbol="$τ$",
        label="Control region's size",
        help="The control region's exposure over the signal region's. "
        "It puts the background at $m/τ$, more precisely when it is large.",
        group=_with_control_region,
        low=1e-6,
        high=1e6,
        slider=(0.1, 100, 0.05),
        log=True,
    ),
    Number(
        "s",
        5.0,
        symbol="$s$",
        label="Signal events",
        help="The signal under test. It is the cursor on the plots and defines $μ = 1$. "
        "It does not change the limits in events. A click on a plot sets it too.",
        colour="signal",
        group=HYPOTHESIS,
        high=MAX_COUNT,
        slider=(0, 30, 0.1),
    ),
    Number(
        "b",
        8.0,
        symbol="$b$",
        label="Background events",
        help="With a control region, the supposed true background: it draws the data model, "
        "pseudo-data and the dashed curves, and leaves the limits alone. "
        "As an estimate, and in a plan, it is the background that the limits use.",
        colour="background",
        group=lambda values: HYPOTHESIS if values["background"] == "control" else OBSERVED,
        high=MAX_COUNT,
        slider=(0, 50, 0.1),
    ),
    Number(
        "sigma_s",
        0.0,
        symbol="$σ_s$",
        label="On signal",
        help="The relative uncertainty on the signal, from its efficiency or the luminosity.",
        colour="signal",
        group=UNCERTAINTIES,
        note=lambda values: f"±{number(values['sigma_s'] * values['s'], 2)} events",
        high=MAX_WIDTH,
        slider=(0, 1, 0.01),
        percent=True,
    ),
    Number(
        "sigma_b",
        0.1,
        symbol="$σ_b$",
        label="On background",
        help="The relative uncertainty on the estimate or, with a control region, "
        "on the factor that carries its count over to the signal region.",
        colour="background",
        group=UNCERTAINTIES,
        note=_background_width,
        high=MAX_WIDTH,
        slider=(0, 1, 0.01),
        percent=True,
    ),
    Choice(
        "constraint",
        "lognormal",
        label="Shape",
        help="The distribution of both uncertainties. The normal one is truncated at zero events.",
        group=UNCERTAINTIES,
        options={"lognormal": "log-normal", "gamma": "gamma", "normal": "normal"},
    ),
    Number(
        "cl",
        0.95,
        label="Confidence level",
        help="A signal is excluded when its tail probability falls below $α$, "
        "which is one minus this level.",
        group=LIMIT,
        low=0.5,
        high=0.9999999,
        presets=(0.68, 0.9, 0.95, 0.99),
        percent=True,
    ),
    Choice(
        "flat_in",
        "mu",
        label="Bayesian prior flat in",
        help="A prior flat in the signal strength $μ$ weights each possible signal by $1/s$. "
        "One flat in the signal yield does not. They differ only if $σ_s > 0$.",
        colour="bayes",
        group=LIMIT,
        options={"mu": "$μ$", "yield": "yield"},
    ),
    Choice(
        "vary",
        "data",
        label="Vary",
        help="Probability varies the data. Likelihood varies the hypothesis.",
        options={"data": "data", "hypothesis": "hypothesis"},
    ),
    Switch("band", True, label="band", help="The limits expected from background alone."),
    Switch("clsb", False, label=r"$\mathrm{CL}_{s+b}$", help="The numerator of CLs."),
    Switch("clb", False, label=r"$\mathrm{CL}_b$", help="The denominator of CLs."),
    Number("toys", 0.0, label="Toys thrown", high=THROWS[-1]),
    Choice(
        "coverage_of",
        "limits",
        label="Coverage of",
        help="Upper limits, or two-sided intervals.",
        options={"limits": "limits", "intervals": "intervals"},
    ),
    ModelField(
        "model",
        example("mass-peak"),
        label="Model",
        help="An example's name, or the model itself.",
        group=lambda values: "Model" if values["view"] == "model" else None,
    ),
    Positions("off", frozenset()),
    Choice("table", "yields", options={name: name for name in TABLES}),
    Words("table_filter", "", shared=False),
    Number("table_page", 0.0, high=1e6, shared=False),
    Choice(
        "beside",
        "yields",
        label="Plot beside the tables",
        help="The yields against the data, or the limit to expect from more or less data.",
        options={"yields": "yields and data", "projection": "exposure projection"},
    ),
    Field("model_task", "", shared=False),
    Field("model_mistake", None, shared=False),
    Field("model_undo", False, shared=False),
    Switch(
        "control_grows",
        True,
        label="The control region grows too",
        help="Otherwise it keeps its count, and its relative uncertainty, at every exposure.",
        group=GROWTH,
    ),
    Switch(
        "widths_shrink",
        False,
        label="The uncertainties shrink",
        help="Both go as one over the square root of the exposure.",
        group=GROWTH,
    ),
    Choice(
        "map_of",
        "limit",
        label="Show",
        help="The median limit on $μ$, the median discovery significance, "
        "or the Bayesian limit over the hybrid one at the median count.",
        options={"limit": "limit", "significance": "$Z$", "ratio": "Bayes/CLs"},
    ),
    Choice(
        "map_over",
        "s-b",
        label="over",
        help="The two numbers that vary across and up the map.",
        options={"s-b": "$s, b$", "b-sigma_b": "$b, σ_b$", "sigma_s-sigma_b": "$σ_s, σ_b$"},
    ),
    Choice(
        "map_method",
        "hybrid",
        label="Method",
        help="Hybrid results are exact, and move in steps. Asymptotic ones are smooth.",
        group=MAP,
        options={"hybrid": "hybrid", "asymptotic": "asymptotic"},
    ),
    *lesson_fields(OBSERVED),
    Choice("view", "explore", label="View", options={name: name for name in VIEWS}),
    Choice("theme", "auto", label="Theme", options={x: x for x in ("auto", "light", "dark")}),
    Switch("prefers_dark", False, shared=False),
    Switch("presenter", False),
    Choice("enlarged", "none", options={name: name for name in ("none", *PLOTS)}),
    Switch("controls", True, label="controls", help="Show the controls beside the plot."),
    Field("pins", (), shared=False),
)

FIELDS = {field.name: field for field in _TABLE}
DEFAULTS: Values = {field.name: field.default for field in _TABLE}
