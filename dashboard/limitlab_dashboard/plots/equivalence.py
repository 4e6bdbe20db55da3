"""Hybrid CLs against the Bayesian limit: where they coincide, and what parts them."""

from collections.abc import Iterator

import numpy as np

from limitlab import NoAnswerError
from limitlab.arrays import Array
from limitlab.scan import limit_ratio
from limitlab_dashboard.plots.averaged import alpha_rule, limit_marker, tail_axis
from limitlab_dashboard.plots.axes import Axis, from_zero, round_up
from limitlab_dashboard.plots.figure import Figure, plot
from limitlab_dashboard.plots.layers import Band, Line, Points, horizontal, vertical
from limitlab_dashboard.plots.signal_axis import cursor, cursor_note, physical_axis, physical_points
from limitlab_dashboard.results.experiment import background, bayesian, hybrid_cls, limits
from limitlab_dashboard.results.jobs import Stage
from limitlab_dashboard.results.lab import Lab, result, slow
from limitlab_dashboard.text import number


@result
def _tails(lab: Lab) -> tuple[Array, Array, Array]:
    s = physical_points(lab)
    return s, hybrid_cls(lab).cls(s), bayesian(lab).tail(s)


@plot(
    r"CLs and the posterior's tail",
    r"$\mathrm{CL}_s(s)\quad\mathrm{and}\quad P(s′ > s | n)$",
    help="One is a ratio of frequencies and the other a degree of belief. "
    "Each method's limit is where its curve crosses $α$.",
)
def both_tails(lab: Lab) -> Figure:
    s, cls, tail = _tails(lab)
    x, y, alpha = physical_axis(lab), tail_axis(lab, "tail probability"), 1 - lab["cl"]
    layers = [
        *alpha_rule(lab, x),
        Line(s, tail, colour="bayes", style="dashed", size=6, alpha=0.8, label="posterior's tail"),
        Line(s, cls, colour="cls", size=2, label="hybrid CLs"),
        cursor(lab, y),
        limit_marker(lab, "bayesian", alpha, colour="bayes", style="ring", size=16),
        limit_marker(lab, "hybrid_cls", alpha, colour="cls", size=9),
    ]
    return Figure(x, y, layers, cursor_note(lab, x))


@plot(
    "Their difference",
    r"$P(s′ > s | n) − \mathrm{CL}_s(s)$",
    help="This is zero at every $s$, not only at the limit, when the signal is known exactly or "
    "the prior is flat in the yield.",
)
def tail_difference(lab: Lab) -> Figure:
    s, cls, tail = _tails(lab)
    x, gap = physical_axis(lab), tail - cls
    largest = float(np.abs(gap).max())
    top = round_up(max(1.05 * largest, 0.03))
    y = Axis("tail − CLs", -top / 2, top)
    size = "below 10⁻⁶ everywhere" if largest < 1e-6 else f"at most {number(largest, 2)}"
    layers = [
        horizontal(0, x),
        Band(s, gap, colour="bayes", alpha=0.15),
        Line(s, gap, colour="bayes", size=3, label=f"difference, {size}"),
        cursor(lab, y),
    ]
    return Figure(x, y, layers)


@plot(
    "The signal's prior",
    r"$π(f)\quad\mathrm{and}\quad\frac{π(f)/f}{E[1/f]}$",
    help="The true signal is its nominal value times a factor $f$. Hybrid CLs averages over the "
    "prior of $f$. With a prior flat in $μ$, the Bayesian limit in effect weights it by $1/s$, "
    "which favours small signals and so weakens the limit.",
)
def signal_prior(lab: Lab) -> Figure:
    method, width = bayesian(lab), lab["sigma_s"]
    x = Axis("signal over its nominal value, $f$", 0, round_up(max(1 + 3 * width, 2)))
    names = "prior, for CLs", "times $1/s$, for Bayes" if lab["flat_in"] == "mu" else "for Bayes"
    if width < 1e-4:
        y = Axis("density", 0, 1)
        f, plain = np.ones(2), np.array([0.0, 1.0])
        weighted, note = plain, "$s$ is known, so $1/s$ is a constant"
    else:
        near = 1 + width * np.linspace(-5, 5, 61)
        f = np.union1d(np.linspace(0, x.high, 121), near.clip(0, x.high))[1:]
        plain, note = method.signal_prior(f), ""
        weighted = method.weighted_signal_prior(f) if lab["flat_in"] == "mu" else plain
        y = from_zero("density", plain, weighted)
    layers = [
        vertical(1, y, colour="axis", style="dotted", size=1),
        Line(f, weighted, colour="bayes", style="dashed", size=5, alpha=0.8, label=names[1]),
        Line(f, plain, colour="cls", size=2, label=names[0]),
    ]
    return Figure(x, y, layers, note)


def _ratios(lab: Lab, varied: str) -> Iterator[Stage[tuple[Array, Array]]]:
    other = "sigma_b" if varied == "sigma_s" else "sigma_s"
    arguments = background(lab) | {k: lab[k] for k in ("n", other, "constraint", "cl", "flat_in")}
    for count, progress in (6, 0.2), (21, 1.0):
        widths = arguments[varied] = np.linspace(0, 1, count)
        ratio = limit_ratio(**arguments)
        yield Stage((widths, np.ma.filled(ratio, np.nan)), progress)


@slow
def _against_signal(lab: Lab) -> Iterator[Stage[tuple[Array, Array]]]:
    return _ratios(lab, "sigma_s")


@slow
def _against_background(lab: Lab) -> Iterator[Stage[tuple[Array, Array]]]:
    return _ratios(lab, "sigma_b")


def _ratio_figure(lab: Lab, varied: str, label: str, widths: Array, ratio: Array) -> Figure:
    found = limits(lab)
    now = found.get("bayesian", np.nan) / found.get("hybrid_cls", np.nan)
    exists = np.isfinite(ratio)
    if not exists.any():
        raise NoAnswerError("The posterior is improper at every width here, so there is no ratio.")
    top = round_up(1.05 * max(float(np.nanmax([*ratio, now])) - 1, 0.1))
    x = Axis(label, 0, round_up(max(lab[varied], 1)), field=varied, percent=True)
    y = Axis("Bayesian / CLs limit", 1 - top / 8, 1 + top)
    layers = [
        horizontal(1, x),
        Line(widths, ratio, colour="bayes", size=3, label="ratio of the limits"),
        Points([lab[varied]], [now], size=11, label="this experiment").when(bool(np.isfinite(now))),
    ]
    return Figure(x, y, layers, "" if exists.all() else "no Bayesian limit where the curve stops")


@plot(
    "Ratio against $σ_s$",
    r"$\frac{s_{\mathrm{Bayes}}}{s_{\mathrm{CLs}}} = \exp(\ln^2(1 + σ_s))"
    r"\quad\mathrm{if log-normal}$",
    help="An uncertain signal parts the two limits, unless the prior is flat in the yield.",
)
def ratio_by_signal_width(lab: Lab) -> Figure:
    return _ratio_figure(lab, "sigma_s", "signal uncertainty $σ_s$", *_against_signal(lab))


@plot(
    "Ratio against $σ_b$",
    r"$\frac{s_{\mathrm{Bayes}}}{s_{\mathrm{CLs}}} = 1\quad\mathrm{if}\,σ_s = 0$",
    help="The background's uncertainty moves both limits, but cannot part them by itself.",
)
def ratio_by_background_width(lab: Lab) -> Figure:
    return _ratio_figure(lab, "sigma_b", "background uncertainty $σ_b$", *_against_background(lab))
