"""The profile likelihood ratio and its test statistics."""

import math
from collections.abc import Callable

import numpy as np

from limitlab.numerics.arrays import Array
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
from limitlab_dashboard.results.analysis import Analysis, result
from limitlab_dashboard.results.inference import Inference, Scan
from limitlab_dashboard.results.limits import infer, known_profile, tested


@result
def scan(analysis: Analysis) -> Scan:
    """The nuisances refitted along the axis. The last point of each array is the cursor."""
    return infer(analysis, Inference.scan, (*whole_points(analysis).tolist(), tested(analysis)))


@result
def _known(analysis: Analysis) -> tuple[Array, Array]:
    """t along the axis, if a count's background were exactly b."""
    fit, spread, least = known_profile(analysis), math.sqrt(analysis["n"]), -float(analysis["b"])
    near = np.linspace(max(fit.mu_hat - 4 * spread, least), fit.mu_hat + 4 * spread + 7, 60)
    s = points(whole_axis(analysis), 2, near, [fit.mu_hat])
    return s[s >= least], fit.t(s[s >= least])


def _figure(
    analysis: Analysis, y: Axis, names: tuple[str, str], of: Callable[[Array], Array], *rules: Layer
) -> Figure:
    """A function `of` t and of t̃. In their `names`, @ stands for the axis's symbol."""
    x, along, variable = whole_axis(analysis), scan(analysis), "μ" if analysis.general else "s"
    free, tilde = of(along.t), of(along.t_tilde)
    # The curve ends where the expected count would be negative.
    drawn = np.where(np.isinf(along.t) & (along.mu < 0), np.nan, free)
    labels = [name.replace("@", variable) for name in names]
    layers = [
        Band([x.low, 0], [y.high] * 2, colour="background", alpha=0.13, shown=x.low < 0),
        Labels([x.low], [0.85 * y.high], texts=[" unphysical"], style="left").when(
            x.low < -0.25 * (x.high - x.low)
        ),
        *rules,
    ]
    if not analysis.general:
        s, t = _known(analysis)
        layers += [Line(s, of(t), colour="background", style="dashed", size=1.8, label="$b$ known")]
    layers += [
        Line(along.mu[:-1], drawn[:-1], colour="profile", size=1.8, label=labels[0]),
        Line(along.physical[:-1], tilde[:-1], colour="profile", size=4, label=labels[1]),
        cursor(analysis, y, labelled=analysis.general),
        Points([along.mu[-1]] * 2, [free[-1], tilde[-1]], colour="signal", size=9),
    ]
    return Figure(x, y, layers, cursor_note(analysis, x))


@plot(
    "Profile likelihood ratio",
    r"$λ(s) = \frac{L(s, \hat{\hat{b}}(s))}{L(\hat{s}, \hat{b})}$",
    r"$\tilde{λ}(s) = \frac{L(s, \hat{\hat{b}}(s))}{L(0, \hat{\hat{b}}(0))}"
    r"\quad\mathrm{if}\,\hat{s} < 0$",
    help=r"How well each signal explains the data, against the best fit, with every nuisance "
    r"refitted. $\tilde{λ}$ does not let the best fit be negative. The dashed curve takes the "
    r"background to be exactly $b$, with nothing else uncertain.",
    subject="either",
)
def likelihood_ratio(analysis: Analysis) -> Figure:
    y, names = Axis("likelihood ratio", 0, 1.15), ("$λ(@)$", r"$\tilde{λ}(@)$")
    return _figure(analysis, y, names, lambda t: np.exp(-t / 2))


@plot(
    "Test statistic",
    r"$t_s = −2\ln λ(s)\quad\tilde{t}_s = −2\ln\tilde{λ}(s)$",
    help=r"Larger values mean worse agreement with the data. With many events, $t_s$ reaches 1 "
    r"and 4 at one and two standard deviations from the best fit. Asymptotic CLs uses "
    r"$\tilde{q}_s$, which is $\tilde{t}_s$ above $\hat{s}$ and 0 below it.",
    subject="either",
)
def statistic(analysis: Analysis) -> Figure:
    x = whole_axis(analysis)
    return _figure(
        analysis,
        Axis(r"$−2\ln λ$", 0, 9),
        ("$t_@$", r"$\tilde{t}_@$"),
        lambda t: t,
        horizontal(1, x),
        horizontal(4, x),
        Labels([x.high] * 2, [1, 4], texts=["1σ ", "2σ "]),
    )


model_profile = statistic.of_model(
    "model_profile",
    r"$t_μ = −2\ln\frac{L(μ, \hat{\hat{θ}}(μ))}{L(\hat{μ}, \hat{θ})}$",
    help=r"How much worse each signal strength explains all the channels than the best fit does, "
    r"with every nuisance $θ$ refitted. $\tilde{t}_μ$ does not let the best fit be negative.",
)
