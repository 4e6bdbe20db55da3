"""The profile likelihood ratio and its test statistics."""

import math
from typing import NamedTuple

import numpy as np

from limitlab.arrays import Array
from limitlab_dashboard.plots.axes import Axis
from limitlab_dashboard.plots.figure import Figure, plot
from limitlab_dashboard.plots.layers import Band, Labels, Layer, Line, Points, horizontal
from limitlab_dashboard.plots.signal_axis import (
    cursor,
    cursor_note,
    points,
    whole_axis,
    whole_points,
)
from limitlab_dashboard.results.experiment import known_profile, profile
from limitlab_dashboard.results.lab import Lab, result


class Scan(NamedTuple):
    """The profile along the axis. The last point of each array is the cursor."""

    s: Array
    t: Array
    ratio: Array
    b_profiled: Array
    physical: Array
    t_tilde: Array
    ratio_tilde: Array


@result
def scan(lab: Lab) -> Scan:
    """Everything that comes from refitting the nuisances at each s."""
    fit, s = profile(lab), np.append(whole_points(lab), lab["s"])
    free = fit.t(s), fit.ratio(s), fit.b_profiled(s)
    physical = s[s >= 0]
    return Scan(s, *free, physical, fit.t_tilde(physical), fit.ratio_tilde(physical))


@result
def _known_points(lab: Lab) -> Array:
    spread = math.sqrt(lab["n"])
    peak = known_profile(lab).mu_hat
    near = np.linspace(max(peak - 4 * spread, -lab["b"]), peak + 4 * spread + 7, 60)
    s = points(whole_axis(lab), 2, near, [peak])
    return s[s >= -float(lab["b"])]


def _figure(
    lab: Lab, y: Axis, names: tuple[str, str], curves: tuple[Array, Array, Array], *rules: Layer
) -> Figure:
    x, along = whole_axis(lab), scan(lab)
    free, tilde, known = curves
    # The curve ends where the expected count would be negative.
    drawn = np.where(np.isinf(along.t) & (along.s < 0), np.nan, free)
    return Figure(
        x,
        y,
        [
            Band([x.low, 0], [y.high] * 2, colour="background", alpha=0.13).when(x.low < 0),
            Labels([x.low], [0.85 * y.high], texts=[" unphysical"], style="left").when(
                x.low < -0.25 * (x.high - x.low)
            ),
            *rules,
            Line(
                _known_points(lab),
                known,
                colour="background",
                style="dashed",
                size=1.8,
                label="$b$ known",
            ),
            Line(along.s[:-1], drawn[:-1], colour="profile", size=1.8, label=names[0]),
            Line(along.physical[:-1], tilde[:-1], colour="profile", size=4, label=names[1]),
            cursor(lab, y),
            Points([lab["s"]] * 2, [free[-1], tilde[-1]], colour="signal", size=9),
        ],
        cursor_note(lab, x),
    )


@plot(
    "Profile likelihood ratio",
    r"$λ(s) = \frac{L(s, \hat{\hat{b}}(s))}{L(\hat{s}, \hat{b})}$",
    r"$\tilde{λ}(s) = \frac{L(s, \hat{\hat{b}}(s))}{L(0, \hat{\hat{b}}(0))}"
    r"\quad\mathrm{if}\,\hat{s} < 0$",
    help=r"How well each signal explains the data, against the best fit, with every nuisance "
    r"refitted. $\tilde{λ}$ does not let the best fit be negative. The dashed curve takes the "
    r"background to be exactly $b$, with nothing else uncertain.",
)
def likelihood_ratio(lab: Lab) -> Figure:
    along = scan(lab)
    known = known_profile(lab).ratio(_known_points(lab))
    names = "$λ(s)$", r"$\tilde{λ}(s)$"
    y = Axis("likelihood ratio", 0, 1.15)
    return _figure(lab, y, names, (along.ratio, along.ratio_tilde, known))


@plot(
    "Test statistic",
    r"$t_s = −2\ln λ(s)\quad\tilde{t}_s = −2\ln\tilde{λ}(s)$",
    help=r"Larger values mean worse agreement with the data. With many events, $t_s$ reaches 1 "
    r"and 4 at one and two standard deviations from the best fit. Asymptotic CLs uses "
    r"$\tilde{q}_s$, which is $\tilde{t}_s$ above $\hat{s}$ and 0 below it.",
)
def statistic(lab: Lab) -> Figure:
    x, along = whole_axis(lab), scan(lab)
    known = known_profile(lab).t(_known_points(lab))
    return _figure(
        lab,
        Axis(r"$−2\ln λ$", 0, 9),
        ("$t_s$", r"$\tilde{t}_s$"),
        (along.t, along.t_tilde, known),
        horizontal(1, x),
        horizontal(4, x),
        Labels([x.high] * 2, [1, 4], texts=["1σ ", "2σ "]),
    )
