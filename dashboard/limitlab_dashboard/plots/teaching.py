"""Plots that each make one point of a lesson."""

import math

import numpy as np

from limitlab import data_model
from limitlab.numerics.arrays import Array
from limitlab.scan import hybrid_limit
from limitlab_dashboard.plots.axes import Axis, from_zero, whole_numbers, window
from limitlab_dashboard.plots.figure import Figure, plot
from limitlab_dashboard.plots.layers import Band, Labels, Line, Points, horizontal, steps, vertical
from limitlab_dashboard.plots.profiled import scan
from limitlab_dashboard.plots.signal_axis import cursor, cursor_note, points, whole_axis
from limitlab_dashboard.results.analysis import Analysis, result
from limitlab_dashboard.results.limits import hybrid_cls, profile
from limitlab_dashboard.results.quantities import mean_excluded
from limitlab_dashboard.rounding import round_up


def _chance(analysis: Analysis, n: Array | float, s: Array | float) -> Array:
    return np.asarray(data_model.probability(n, s=s, b=analysis["b"]))


def _shared_height(analysis: Analysis) -> float:
    """The top of both plots of P(n; s), so that the dot stands equally high in each."""
    n, s, b = analysis["n"], analysis["s"], analysis["b"]
    peaks = [_chance(analysis, math.floor(s + b), s), _chance(analysis, n, max(n - b, 0))]
    return from_zero("", np.array(peaks)).high


def _the_dot(analysis: Analysis, x: float) -> Points:
    height = _chance(analysis, analysis["n"], analysis["s"])
    return Points([x], [height], colour="signal", size=13, label="$P(n; s)$")


@plot(
    "Probability: vary the data",
    r"$P(N; s) = \frac{(s + b)^N}{N!}\,e^{−(s + b)}$",
    help="The chance of each count under one hypothesis, with the background known. The bars add "
    "up to 1. The shaded ones are at least as large as the count that was seen.",
)
def count_probability(analysis: Analysis) -> Figure:
    n, mean = analysis["n"], analysis["s"] + analysis["b"]
    spread = 4 * math.sqrt(mean + 2)
    low, high = window(max(mean - spread, 0), mean + spread, n, 0, reach=2)
    x = Axis("possible counts $N$", low - 0.5, high + 0.5)
    y = Axis("probability", 0, _shared_height(analysis))
    counts = whole_numbers(low, high, 150)
    edges, heights = steps(counts, _chance(analysis, counts, analysis["s"]))
    beyond = edges.clip(math.ceil(n) - 0.5)
    layers = [
        Band(edges, heights, colour="background", alpha=0.12),
        Band(beyond, heights, colour="signal", alpha=0.4, label="$N ≥ n$"),
        Line(edges, heights, colour="background", size=2, label="$P(N; s)$"),
        vertical(n, y, style="dashed", label="observed $n$"),
        _the_dot(analysis, n),
    ]
    return Figure(x, y, layers, "" if n in x else "the observed count is off scale")


@plot(
    "Likelihood: vary the hypothesis",
    r"$L(s) = P(n; s)$",
    help="The chance of the one count that was seen, under each signal in turn, with the "
    "background known. It ranks hypotheses, and is not a probability distribution for $s$.",
)
def count_likelihood(analysis: Analysis) -> Figure:
    best, spread = max(analysis["n"] - analysis["b"], 0), 4 * math.sqrt(analysis["n"] + 2)
    ends = window(max(best - spread, 0), best + spread, 0, analysis["s"])
    x, y = (
        Axis("signal events $s$", *ends, parameter="s"),
        Axis("likelihood", 0, _shared_height(analysis)),
    )
    s = points(x, 120, [best])
    layers = [
        Line(s, _chance(analysis, analysis["n"], s), colour="profile", size=3, label="$L(s)$"),
        cursor(analysis, y),
        _the_dot(analysis, analysis["s"]),
    ]
    return Figure(x, y, layers, cursor_note(analysis, x))


@plot(
    "Three test statistics",
    r"$\tilde{t}_s = t_s − t_0\quad\mathrm{if}\,\hat{s} < 0\mathrm{, else}\,t_s$",
    r"$\tilde{q}_s = \tilde{t}_s\quad\mathrm{if}\,\hat{s} ≤ s\mathrm{, else 0}$",
    help=r"Each says how badly a signal fits. $t_s$ compares it with the best fit, and "
    r"$\tilde{t}_s$ with the best fit that is not negative. $\tilde{q}_s$ also forgives a signal "
    "for being too small.",
)
def three_statistics(analysis: Analysis) -> Figure:
    x, y, along = whole_axis(analysis), Axis(r"$−2\ln λ$", -0.4, 12), scan(analysis)
    t, s = np.where(np.isinf(along.t), np.nan, along.t), along.physical[:-1]
    q = profile(analysis).q_tilde(along.physical)
    layers = [
        Band([x.low, 0], [y.high] * 2, base=y.low, colour="background", alpha=0.13).when(x.low < 0),
        Labels([x.low], [0.9 * y.high], texts=[" unphysical"], style="left").when(
            x.low < -0.2 * (x.high - x.low)
        ),
        Line(along.mu[:-1], t[:-1], colour="background", size=2, label="$t_s$"),
        Line(s, along.t_tilde[:-1], colour="profile", size=8, alpha=0.45, label=r"$\tilde{t}_s$"),
        Line(s, q[:-1], colour="cls", style="dashed", size=3, label=r"$\tilde{q}_s$"),
        cursor(analysis, y),
        Points([analysis["s"]] * 3, [t[-1], along.t_tilde[-1], q[-1]], colour="signal", size=9),
    ]
    return Figure(x, y, layers, cursor_note(analysis, x))


@result
def _limits_by_background(analysis: Analysis) -> tuple[Array, Array]:
    b = np.linspace(0, round_up(max(2 * mean_excluded(analysis), 1.05 * analysis["b"], 10)), 31)
    return b, hybrid_limit(analysis["n"], b=b, cl=analysis["cl"]).filled(np.nan)


@plot(
    "Limits against the background",
    r"$\mathrm{CL}_{s+b} = α\quad\mathrm{or}\quad\mathrm{CL}_s = α$",
    help="The upper limit from each rule, for the same count and a known background. A limit "
    "below zero excludes every signal, and the background alone with them.",
)
def limits_by_background(analysis: Analysis) -> Figure:
    (b, limit), mean, now = _limits_by_background(analysis), mean_excluded(analysis), analysis["b"]
    top = round_up(1.2 * mean)
    x, y = (
        Axis("background events $b$", 0, b[-1], parameter="b"),
        Axis("limit on $s$", -top / 2, top),
    )
    layers = [
        Band([0, x.high], [y.low] * 2, colour="background", alpha=0.13),
        Labels([x.high], [0.93 * y.low], texts=["everything excluded "]),
        horizontal(0, x),
        Line(b, mean - b, colour="signal", style="dashed", size=3, label=r"$\mathrm{CL}_{s+b}$"),
        Line(b, limit, colour="cls", size=3, label="CLs"),
        vertical(now, y, colour="background"),
        Points([now], [mean - now], colour="signal", style="diamond", size=14),
        Points([now], [hybrid_cls(analysis).observed], colour="cls", size=11),
    ]
    return Figure(x, y, layers)
