"""Hybrid CLs against the Bayesian limit: where they coincide, and what parts them."""

from typing import Any

import numpy as np

from limitlab import NoAnswerError
from limitlab.numerics.arrays import Array
from limitlab.scan import limit_ratio
from limitlab_dashboard.plots.averaged import alpha_rule, limit_marker, tail_axis
from limitlab_dashboard.plots.axes import Axis, from_zero
from limitlab_dashboard.plots.figure import Figure, plot
from limitlab_dashboard.plots.layers import Band, Line, Points, horizontal, vertical
from limitlab_dashboard.plots.signal_axis import cursor, cursor_note, physical_axis, physical_points
from limitlab_dashboard.results.analysis import Analysis, result
from limitlab_dashboard.results.limits import bayesian, counting_arguments, curve, limits
from limitlab_dashboard.rounding import round_up
from limitlab_dashboard.text import number


@result
def _tails(analysis: Analysis) -> tuple[Array, Array, Array]:
    s = physical_points(analysis)
    return s, curve(analysis, "hybrid_cls", "cls", s), curve(analysis, "bayesian", "tail", s)


@plot(
    r"CLs and the posterior's tail",
    r"$\mathrm{CL}_s(s)\quad\mathrm{and}\quad P(s′ > s | n)$",
    help="One is a ratio of frequencies and the other a degree of belief. "
    "Each method's limit is where its curve crosses $α$.",
)
def both_tails(analysis: Analysis) -> Figure:
    s, cls, tail = _tails(analysis)
    x, y, alpha = (
        physical_axis(analysis),
        tail_axis(analysis, "tail probability"),
        1 - analysis["cl"],
    )
    layers = [
        *alpha_rule(analysis, x),
        Line(s, tail, colour="bayes", style="dashed", size=6, alpha=0.8, label="posterior's tail"),
        Line(s, cls, colour="cls", size=2, label="hybrid CLs"),
        cursor(analysis, y),
        limit_marker(analysis, "bayesian", alpha, colour="bayes", style="ring", size=16),
        limit_marker(analysis, "hybrid_cls", alpha, colour="cls", size=9),
    ]
    return Figure(x, y, layers, cursor_note(analysis, x))


@plot(
    "Their difference",
    r"$P(s′ > s | n) − \mathrm{CL}_s(s)$",
    help="This is zero at every $s$, not only at the limit, when the signal is known exactly or "
    "the prior is flat in the yield.",
)
def tail_difference(analysis: Analysis) -> Figure:
    s, cls, tail = _tails(analysis)
    x, gap = physical_axis(analysis), tail - cls
    largest = float(np.abs(gap).max())
    top = round_up(max(1.05 * largest, 0.03))
    y = Axis("tail − CLs", -top / 2, top)
    size = "below 10⁻⁶ everywhere" if largest < 1e-6 else f"at most {number(largest, 2)}"
    layers = [
        horizontal(0, x),
        Band(s, gap, colour="bayes", alpha=0.15),
        Line(s, gap, colour="bayes", size=3, label=f"difference, {size}"),
        cursor(analysis, y),
    ]
    return Figure(x, y, layers)


@plot(
    "The signal's prior",
    r"$π(f)\quad\mathrm{and}\quad\frac{π(f)/f}{E[1/f]}$",
    help="The true signal is its nominal value times a factor $f$. Hybrid CLs averages over the "
    "prior of $f$. With a prior flat in $μ$, the Bayesian limit in effect weights it by $1/s$, "
    "which favours small signals and so weakens the limit.",
)
def signal_prior(analysis: Analysis) -> Figure:
    method, width = bayesian(analysis), analysis["sigma_s"]
    x = Axis("signal over its nominal value, $f$", 0, round_up(max(1 + 3 * width, 2)))
    names = (
        "prior, for CLs",
        "times $1/s$, for Bayes" if analysis["flat_in"] == "mu" else "for Bayes",
    )
    if width < 1e-4:
        y = Axis("density", 0, 1)
        f, plain = np.ones(2), np.array([0.0, 1.0])
        weighted, note = plain, "$s$ is known, so $1/s$ is a constant"
    else:
        near = 1 + width * np.linspace(-5, 5, 61)
        f = np.union1d(np.linspace(0, x.high, 121), near.clip(0, x.high))[1:]
        plain, note = method.signal_prior(f), ""
        weighted = method.weighted_signal_prior(f) if analysis["flat_in"] == "mu" else plain
        y = from_zero("density", plain, weighted)
    layers = [
        vertical(1, y, colour="axis", style="dotted", size=1),
        Line(f, weighted, colour="bayes", style="dashed", size=5, alpha=0.8, label=names[1]),
        Line(f, plain, colour="cls", size=2, label=names[0]),
    ]
    return Figure(x, y, layers, note)


def _ratios(varied: str, count: int, *others: tuple[str, Any]) -> tuple[Array, Array]:
    widths = np.linspace(0, 1, count)
    given: dict[str, Any] = dict(others) | {varied: widths}
    return widths, np.ma.filled(limit_ratio(**given), np.nan)


def _ratio_figure(analysis: Analysis, varied: str, label: str) -> Figure:
    given = counting_arguments(analysis) | {name: analysis[name] for name in ("cl", "flat_in")}
    others = [item for item in given.items() if item[0] != varied]
    fine = analysis.when_ready(_ratios, varied, 21, *others)
    widths, ratio = fine or analysis.now(_ratios, varied, 6, *others)
    found = limits(analysis)
    now = found.get("bayesian", np.nan) / found.get("hybrid_cls", np.nan)
    exists = np.isfinite(ratio)
    if not exists.any():
        raise NoAnswerError("The posterior is improper at every width here, so there is no ratio.")
    top = round_up(1.05 * max(float(np.nanmax([*ratio, now])) - 1, 0.1))
    x = Axis(label, 0, round_up(max(analysis[varied], 1)), parameter=varied, percent=True)
    y = Axis("Bayesian / CLs limit", 1 - top / 8, 1 + top)
    layers = [
        horizontal(1, x),
        Line(widths, ratio, colour="bayes", size=3, label="ratio of the limits"),
        Points([analysis[varied]], [now], size=11, label="this experiment").when(
            bool(np.isfinite(now))
        ),
    ]
    return Figure(x, y, layers, "" if exists.all() else "no Bayesian limit where the curve stops")


@plot(
    "Ratio against $σ_s$",
    r"$\frac{s_{\mathrm{Bayes}}}{s_{\mathrm{CLs}}} = \exp(\ln^2(1 + σ_s))"
    r"\quad\mathrm{if log-normal}$",
    help="An uncertain signal parts the two limits, unless the prior is flat in the yield.",
)
def ratio_by_signal_width(analysis: Analysis) -> Figure:
    return _ratio_figure(analysis, "sigma_s", "signal uncertainty $σ_s$")


@plot(
    "Ratio against $σ_b$",
    r"$\frac{s_{\mathrm{Bayes}}}{s_{\mathrm{CLs}}} = 1\quad\mathrm{if}\,σ_s = 0$",
    help="The background's uncertainty moves both limits, but cannot part them by itself.",
)
def ratio_by_background_width(analysis: Analysis) -> Figure:
    return _ratio_figure(analysis, "sigma_b", "background uncertainty $σ_b$")
