"""What comes of averaging over the nuisances: the count's distribution, CLs and the posterior."""

import math
from typing import Any

import numpy as np

from limitlab.methods.hybrid import HybridCLs
from limitlab.numerics.arrays import Array
from limitlab_dashboard.plots.axes import Axis, from_zero, whole_numbers, window
from limitlab_dashboard.plots.figure import Figure, plot
from limitlab_dashboard.plots.layers import (
    Band,
    Labels,
    Layer,
    Line,
    Points,
    horizontal,
    steps,
    vertical,
)
from limitlab_dashboard.plots.signal_axis import (
    cursor,
    cursor_note,
    physical_axis,
    physical_points,
    sparse_points,
)
from limitlab_dashboard.results.analysis import Analysis, answer
from limitlab_dashboard.results.inference import Inference
from limitlab_dashboard.results.limits import (
    curve,
    expected_curves,
    infer,
    limit,
    limits,
    prediction,
)


def _distribution(method: HybridCLs, s: float) -> tuple[tuple[float, float], tuple[Array, Array]]:
    """Where nearly all the counts lie, and the outline of their probabilities."""
    span = method.count_range(s)
    counts = whole_numbers(*span, 80)
    return span, steps(counts, method.count_probability(counts, s))


def _up_to(edge: float, x: Array, y: Array) -> tuple[Array, Array]:
    inside = x < edge
    height = np.interp(edge - 1e-3, x, y, left=0, right=0)
    end = min(edge, x[-1])
    return np.append(x[inside], end), np.append(y[inside], height)


@plot(
    "Distribution of the count",
    r"$P(N | s) = E[\mathrm{Pois}(N | s + b)]$",
    r"$\mathrm{CL}_{s+b} = P(N ≤ n | s)\quad\mathrm{CL}_b = P(N ≤ n | 0)$",
    help="The counts to expect with and without the signal. $E$ averages over what is uncertain "
    "in $s$ and $b$. The shaded areas are the chances of seeing as few events as were seen.",
)
def count_distribution(analysis: Analysis) -> Figure:
    method, n = prediction(analysis), analysis["n"]
    (least, _), alone = analysis.now(_distribution, method, 0.0)
    (low, high), both = analysis.now(_distribution, method, analysis["s"])
    low, high = window(min(least, low), high, n, 0, reach=2)
    x = Axis("events $N$", low - 0.5, high + 0.5)
    y, edge = from_zero("probability", alone[1], both[1]), math.floor(n) + 0.5
    layers = [
        Band(*_up_to(edge, *alone), colour="background", alpha=0.3),
        Band(*_up_to(edge, *both), colour="signal", alpha=0.55),
        Line(*alone, colour="background", size=1.5, label="$b$ alone"),
        Line(*both, colour="signal", label="$s + b$"),
        vertical(n, y, style="dashed", label="observed $n$"),
    ]
    return Figure(x, y, layers, "" if n in x else "the observed count is off scale")


def tail_axis(analysis: Analysis, label: str) -> Axis:
    """An axis for tail probabilities, which is logarithmic if α would be lost on a linear one."""
    alpha = 1 - analysis["cl"]
    if alpha > 0.025:
        return Axis(label, 0, 1.05)
    return Axis(label, 10.0 ** math.floor(math.log10(alpha) - 0.9), 1.5, log=True)


def alpha_rule(analysis: Analysis, x: Axis) -> list[Layer]:
    """The level at which a tail probability excludes a signal."""
    alpha = 1 - analysis["cl"]
    return [
        horizontal(alpha, x, colour="data"),
        Labels([x.low], [alpha], texts=[" α"], style="left"),
    ]


def expected_layers(s: Array, expected: Array) -> list[Layer]:
    """The two bands and the median, from the five expected CLs curves."""
    return [
        Band(s, expected[4], base=expected[0], colour="band2", alpha=0.45, name="expected ±2σ"),
        Band(
            s,
            expected[3],
            base=expected[1],
            colour="band1",
            alpha=0.5,
            label="expected ±1, 2σ",
            name="expected ±1σ",
        ),
        Line(s, expected[2], style="dotted", size=1.5, name="expected median"),
    ]


def _expected(analysis: Analysis) -> list[Layer]:
    """The expected band, which is hidden until it is there."""
    s = sparse_points(analysis)
    found = answer(expected_curves, analysis, s) if analysis["band"] else None
    if isinstance(found, np.ndarray):
        return expected_layers(s, found)
    return [layer.when(False) for layer in expected_layers(s, np.ones((5, len(s))))]


def _optional(analysis: Analysis, method: str, name: str, wanted: bool = True, **look: Any) -> Line:
    """One of a method's curves, hidden unless it is wanted and the method has a limit."""
    s = physical_points(analysis)
    if wanted and method in limits(analysis):
        return Line(s, curve(analysis, method, name, s), **look)
    return Line(s, s, shown=False, **look)


def limit_marker(analysis: Analysis, method: str, height: float, **look: Any) -> Points:
    """A marker at a method's limit, if it has one."""
    found = limits(analysis).get(method)
    name = f"{method.removesuffix('_cls').replace('bayes', 'Bayes')} limit"
    return Points([found or 0], [height], name=name, **look).when(found is not None)


@plot(
    "CLs",
    r"$\mathrm{CL}_s = \frac{\mathrm{CL}_{s+b}}{\mathrm{CL}_b}$",
    r"$\mathrm{CL}_s(s_{\mathrm{up}}) = α$",
    help=r"Signals whose CLs is below $α$ are excluded. The hybrid curve compares "
    r"counts. The asymptotic one is an approximation from $\tilde{q}_s$, and is too tight at low "
    r"counts. The band holds the hybrid curves of 68% and 95% of experiments without signal.",
    options=("band", "clsb", "clb"),
    subject="either",
)
def cls_curve(analysis: Analysis) -> Figure:
    x, y, alpha = physical_axis(analysis), tail_axis(analysis, "CLs"), 1 - analysis["cl"]
    missing = [name for name in ("hybrid", "asymptotic") if f"{name}_cls" not in limits(analysis)]
    if len(missing) == 2:
        limit(analysis, "asymptotic_cls")  # raises the reason
    hybrid = _optional(analysis, "hybrid_cls", "cls", colour="cls", size=3, label="hybrid")
    asymptotic = _optional(
        analysis, "asymptotic_cls", "cls", colour="profile", style="dashed", label="asymptotic"
    )
    # With several channels, CL_b changes with μ.
    clsb, clb = (analysis[name] and not analysis.general for name in ("clsb", "clb"))
    level = [infer(analysis, Inference.clb) if clb else 1.0] * 2
    numerator: dict[str, Any] = {"colour": "signal", "size": 1.5, "label": r"$\mathrm{CL}_{s+b}$"}
    layers = [
        *_expected(analysis),
        *alpha_rule(analysis, x),
        _optional(analysis, "hybrid_cls", "clsb", clsb, **numerator),
        Line([x.low, x.high], level, colour="background", label=r"$\mathrm{CL}_b$", shown=clb),
        asymptotic,
        hybrid,
        cursor(analysis, y),
        limit_marker(analysis, "asymptotic_cls", alpha, colour="profile", style="square", size=9),
        limit_marker(analysis, "hybrid_cls", alpha, colour="cls"),
    ]
    note = f"no {missing[0]} limit exists" if missing else ""
    return Figure(x, y, layers, cursor_note(analysis, x) or note)


model_cls = cls_curve.of_model(
    "model_cls",
    cls_curve.equations[0],
    r"$X = Σ\,n_c\ln(1 + μs_c/b_c)$",
    help=r"Signal strengths whose CLs is below $α$ are excluded. The hybrid curve orders outcomes "
    r"by $X$, and jumps where few events are expected. The asymptotic one is an approximation. "
    r"The band holds the hybrid curves, or else the asymptotic ones, of 68% and 95% of "
    r"experiments without signal.",
    options=("band",),
)


@plot(
    "Posterior and limits",
    r"$p(s | n) ∝ E[\mathrm{Pois}(n | s + b)]$",
    r"$P(s > s_{\mathrm{up}} | n) = α$",
    help="What to believe about the signal after seeing the data, from a flat prior on $s ≥ 0$. "
    "The Bayesian limit leaves a probability $α$ above it.",
    subject="either",
)
def posterior(analysis: Analysis) -> Figure:
    upper, x = limit(analysis, "bayesian").value, physical_axis(analysis)
    s = physical_points(analysis)
    density = curve(analysis, "bayesian", "pdf", s)
    y, tail = from_zero("density", density), s >= upper
    hybrid = limits(analysis).get("hybrid_cls")
    layers = [
        Band(s, density, colour="bayes", alpha=0.08),
        Band(s[tail], density[tail], colour="bayes", alpha=0.55, label="tail $α$"),
        Line(s, density, colour="bayes", size=3, label="posterior"),
        cursor(analysis, y),
        vertical(hybrid or 0, y, colour="cls", size=2, label="CLs").when(hybrid is not None),
        vertical(upper, y, colour="bayes", style="dashed", size=4, label="Bayes"),
    ]
    return Figure(x, y, layers, cursor_note(analysis, x))


model_posterior = posterior.of_model(
    "model_posterior",
    r"$p(μ | n) ∝ E[∏\,\mathrm{Pois}(n_c | μs_c + b_c)]$",
    r"$P(μ > μ_{\mathrm{up}} | n) = α$",
    help="What to believe about the signal strength after seeing every channel. $E$ averages over "
    "the nuisances. The Bayesian limit leaves a probability $α$ above it.",
)
