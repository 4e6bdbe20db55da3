"""Hybrid CLs against the posterior in two channels, with nothing uncertain."""

import numpy as np

from limitlab.numerics.arrays import Array
from limitlab_dashboard.plots.averaged import alpha_rule, tail_axis
from limitlab_dashboard.plots.axes import Axis
from limitlab_dashboard.plots.figure import Figure, plot
from limitlab_dashboard.plots.layers import Band, Line, Points, horizontal
from limitlab_dashboard.results.analysis import Analysis, result
from limitlab_dashboard.results.quantities import two_channel_limits
from limitlab_dashboard.rounding import round_up
from limitlab_dashboard.text import number


@result
def _tails(analysis: Analysis) -> tuple[Axis, Array, Array, Array]:
    hybrid, bayes = two_channel_limits(analysis)
    x = Axis("signal strength $μ$", 0, round_up(1.15 * max(hybrid.observed, bayes.observed)))
    mu = np.union1d(np.linspace(0, x.high, 60), [hybrid.observed])
    return x, mu, hybrid.cls(mu), bayes.tail(mu)


@plot(
    "CLs and the posterior's tail",
    r"$\mathrm{CL}_s(μ)\quad\mathrm{and}\quad P(μ′ > μ | n_1, n_2)$",
    help=r"CLs ranks outcomes by $Σ\,n_c\ln(1 + μs_c/b_c)$ and adds up those that rank no higher "
    "than the one seen. The posterior uses the outcome seen and no other.",
)
def two_channel_tails(analysis: Analysis) -> Figure:
    (x, mu, cls, tail), (hybrid, bayes) = _tails(analysis), two_channel_limits(analysis)
    alpha = [1 - analysis["cl"]]
    layers = [
        *alpha_rule(analysis, x),
        Line(mu, tail, colour="bayes", style="dashed", size=6, alpha=0.8, label="posterior's tail"),
        Line(mu, cls, colour="cls", size=2, label="hybrid CLs"),
        Points(
            [bayes.observed], alpha, colour="bayes", style="ring", size=16, name="Bayesian limit"
        ),
        Points([hybrid.observed], alpha, colour="cls", size=9, name="hybrid limit"),
    ]
    return Figure(x, tail_axis(analysis, "tail probability"), layers)


@plot(
    "Their difference",
    r"$P(μ′ > μ | n_1, n_2) − \mathrm{CL}_s(μ)$",
    help="It vanishes when both channels have the same ratio of signal to background. Otherwise "
    "it jumps wherever another outcome changes places with the one seen.",
)
def two_channel_difference(analysis: Analysis) -> Figure:
    x, mu, cls, tail = _tails(analysis)
    gap = tail - cls
    largest = float(np.abs(gap).max())
    top = round_up(max(1.05 * largest, 0.03))
    size = "below 10⁻⁴" if largest < 1e-4 else f"up to {number(largest, 2)}"
    layers = [
        horizontal(0, x),
        Band(mu, gap, colour="bayes", alpha=0.15),
        Line(mu, gap, colour="bayes", size=3, label=f"difference, {size}"),
    ]
    return Figure(x, Axis("tail − CLs", -top, top), layers)
