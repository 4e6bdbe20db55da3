"""What comes of averaging over the nuisances: the count's distribution, CLs and the posterior."""

import math
from typing import Any

import numpy as np

from limitlab import LimitLabError
from limitlab.arrays import Array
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
from limitlab_dashboard.plots.profiled import scan
from limitlab_dashboard.plots.signal_axis import (
    cursor,
    cursor_note,
    physical_axis,
    physical_points,
)
from limitlab_dashboard.results.experiment import asymptotic_cls, bayesian, hybrid_cls, limits
from limitlab_dashboard.results.lab import Lab, result


@result
def _count_axis(lab: Lab) -> Axis:
    method = hybrid_cls(lab)
    low, high = method.count_range(lab["s"])
    low, high = window(min(method.count_range(0)[0], low), high, lab["n"], 0, reach=2)
    return Axis("events $N$", low - 0.5, high + 0.5)


def _distribution(lab: Lab, s: float) -> tuple[Array, Array]:
    method = hybrid_cls(lab)
    counts = whole_numbers(*method.count_range(s), 80)
    return steps(counts, method.count_probability(counts, s))


@result
def _background_only(lab: Lab) -> tuple[Array, Array]:
    return _distribution(lab, 0)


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
def count_distribution(lab: Lab) -> Figure:
    x, n = _count_axis(lab), lab["n"]
    alone, both = _background_only(lab), _distribution(lab, lab["s"])
    y, edge = from_zero("probability", alone[1], both[1]), math.floor(n) + 0.5
    layers = [
        Band(*_up_to(edge, *alone), colour="background", alpha=0.3),
        Band(*_up_to(edge, *both), colour="signal", alpha=0.55),
        Line(*alone, colour="background", size=1.5, label="$b$ alone"),
        Line(*both, colour="signal", label="$s + b$"),
        vertical(n, y, style="dashed", label="observed $n$"),
    ]
    return Figure(x, y, layers, "" if n in x else "the observed count is off scale")


def tail_axis(lab: Lab, label: str) -> Axis:
    """An axis for tail probabilities, which is logarithmic if α would be lost on a linear one."""
    alpha = 1 - lab["cl"]
    if alpha > 0.025:
        return Axis(label, 0, 1.05)
    return Axis(label, 10.0 ** math.floor(math.log10(alpha) - 0.9), 1.5, log=True)


def alpha_rule(lab: Lab, x: Axis) -> list[Layer]:
    """The level at which a tail probability excludes a signal."""
    alpha = 1 - lab["cl"]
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


def limit_marker(lab: Lab, method: str, height: float, **look: Any) -> Points:
    """A marker at a method's limit, if it has one."""
    limit = limits(lab).get(method)
    name = f"{method.removesuffix('_cls').replace('bayes', 'Bayes')} limit"
    return Points([limit or 0], [height], name=name, **look).when(limit is not None)


@plot(
    "CLs",
    r"$\mathrm{CL}_s = \frac{\mathrm{CL}_{s+b}}{\mathrm{CL}_b}$",
    r"$\mathrm{CL}_s(s_{\mathrm{up}}) = α$",
    help=r"Signals whose CLs is below $α$ are excluded. The hybrid curve compares "
    r"counts. The asymptotic one is an approximation from $\tilde{q}_s$, and is too tight at low "
    r"counts. The band holds the hybrid curves of 68% and 95% of experiments without signal.",
    options=("band", "clsb", "clb"),
)
def cls_curve(lab: Lab) -> Figure:
    x, y, s = physical_axis(lab), tail_axis(lab, "CLs"), physical_points(lab)
    method, alpha, banded = hybrid_cls(lab), 1 - lab["cl"], lab["band"]
    unused = np.zeros((5, len(s)))
    expected = method.expected_cls(s) if banded else unused
    clsb = method.clsb(s) if lab["clsb"] else unused[0]
    fitted = scan(lab).physical
    try:
        asymptotic = asymptotic_cls(lab).cls(fitted)[:-1]
    except LimitLabError:
        asymptotic = None
    layers = [
        *(layer.when(banded) for layer in expected_layers(s, expected)),
        *alpha_rule(lab, x),
        Line(s, clsb, colour="signal", size=1.5, label=r"$\mathrm{CL}_{s+b}$").when(lab["clsb"]),
        Line([x.low, x.high], [method.clb] * 2, colour="background", label=r"$\mathrm{CL}_b$").when(
            lab["clb"]
        ),
        Line(
            fitted[:-1],
            fitted[:-1] if asymptotic is None else asymptotic,
            colour="profile",
            style="dashed",
            label="asymptotic",
        ).when(asymptotic is not None),
        Line(s, method.cls(s), colour="cls", size=3, label="hybrid"),
        cursor(lab, y),
        limit_marker(lab, "asymptotic_cls", alpha, colour="profile", style="square", size=9),
        limit_marker(lab, "hybrid_cls", alpha, colour="cls"),
    ]
    missing = "" if "asymptotic_cls" in limits(lab) else "no asymptotic limit exists"
    return Figure(x, y, layers, cursor_note(lab, x) or missing)


@plot(
    "Posterior and limits",
    r"$p(s | n) ∝ E[\mathrm{Pois}(n | s + b)]$",
    r"$P(s > s_{\mathrm{up}} | n) = α$",
    help="What to believe about the signal after seeing the data, from a flat prior on $s ≥ 0$. "
    "The Bayesian limit leaves a probability $α$ above it.",
)
def posterior(lab: Lab) -> Figure:
    method, x = bayesian(lab), physical_axis(lab)
    s = np.union1d(physical_points(lab), [method.observed])
    density = method.pdf(s)
    y, tail = from_zero("density", density), s >= method.observed
    hybrid = limits(lab).get("hybrid_cls")
    layers = [
        Band(s, density, colour="bayes", alpha=0.08),
        Band(s[tail], density[tail], colour="bayes", alpha=0.55, label="tail $α$"),
        Line(s, density, colour="bayes", size=3, label="posterior"),
        cursor(lab, y),
        vertical(hybrid or 0, y, colour="cls", size=2, label="CLs").when(hybrid is not None),
        vertical(method.observed, y, colour="bayes", style="dashed", size=4, label="Bayes"),
    ]
    return Figure(x, y, layers, cursor_note(lab, x))
