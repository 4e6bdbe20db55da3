"""The model from both sides: the probability of data, and the likelihood of hypotheses."""

import math

import numpy as np

from limitlab import NoAnswerError, data_model
from limitlab_dashboard.plots.axes import Axis, from_zero, whole_numbers, window
from limitlab_dashboard.plots.figure import Figure, plot
from limitlab_dashboard.plots.layers import Band, Line, Map, Points, steps, vertical
from limitlab_dashboard.plots.profiled import scan
from limitlab_dashboard.plots.signal_axis import background_spread, whole_axis
from limitlab_dashboard.results.analysis import Analysis
from limitlab_dashboard.results.limits import has_control_region, profile
from limitlab_dashboard.rounding import round_up

_CELLS = 40
_FAR = "the observed data are off scale"


def _count_axis(label: str, mean: float, seen: float) -> Axis:
    spread = 3.2 * math.sqrt(mean + 2)
    low, high = window(max(mean - spread, 0), mean + spread, seen, 0, reach=2)
    return Axis(label, low - 0.5, high + 0.5)


def _one_count(analysis: Analysis) -> Figure:
    n, s, b = analysis["n"], analysis["s"], analysis["b"]
    x = _count_axis("events $n$", s + b, n)
    counts = whole_numbers(x.low, x.high, 150)
    outline = steps(counts, data_model.probability(counts, None, s=s, b=b))
    y = from_zero("probability", outline[1])
    layers = [
        Band(*outline, colour="profile", alpha=0.25),
        Line(*outline, colour="profile", size=2, label="$P(n; s, b)$"),
        vertical(n, y, label="observed", size=2),
    ]
    return Figure(x, y, layers, "" if n in x else _FAR)


def _two_counts(analysis: Analysis) -> Figure:
    n, m, s, b, tau = (analysis[name] for name in ("n", "m", "s", "b", "tau"))
    x = _count_axis("signal region $n$", s + b, n)
    y = _count_axis("control region $m$", tau * b, m)
    across, up = (whole_numbers(axis.low, axis.high, _CELLS) for axis in (x, y))
    z = data_model.probability(across, up[:, None], s=s, b=b, tau=tau)
    top = round_up(max(float(z.max()), 1e-30))
    layers = [
        Map(across, up, z=z, limits=(0, top), label="$P$"),
        Points([s + b], [tau * b], colour="signal", style="diamond", size=14, label="expected"),
        Points([n], [m], size=11, label="observed"),
    ]
    return Figure(x, y, layers, "" if n in x and m in y else _FAR)


def _surface(analysis: Analysis) -> Figure:
    if not has_control_region(analysis) and not analysis["sigma_b"] * analysis["b"]:
        raise NoAnswerError(
            "The background is known exactly, so the likelihood has no width in b. "
            "Give it an uncertainty, or use a control region."
        )
    fit, x, along = profile(analysis), whole_axis(analysis), scan(analysis)
    spread = background_spread(analysis)
    ends = window(max(fit.b_hat - 2.5 * spread, 0), fit.b_hat + 3 * spread, analysis["b"], reach=1)
    y = Axis(
        "background events $b$", *ends, parameter="b" if has_control_region(analysis) else None
    )
    centres = (np.arange(_CELLS) + 0.5) / _CELLS
    s, b = (axis.low + (axis.high - axis.low) * centres for axis in (x, y))
    ridge = np.where(np.isfinite(along.t), along.b_profiled, np.nan)
    layers = [
        Map(s, b, z=np.exp(-fit.surface(s, b[:, None]) / 2), label=r"$L/\hat{L}$"),
        Line(along.mu[:-1], ridge[:-1], size=2, label=r"$\hat{\hat{b}}(s)$"),
        Points([fit.mu_hat], [fit.b_hat], size=11, label="best fit"),
        Points(
            [analysis["s"]],
            [analysis["b"]],
            colour="signal",
            style="diamond",
            size=14,
            label="$(s, b)$",
        ),
    ]
    return Figure(x, y, layers)


@plot(
    "Model",
    r"$P(n, m; s, b) = \mathrm{Pois}(n | s + b)\,\mathrm{Pois}(m | τb)$",
    r"$L(s, b) = P(n_{\mathrm{obs}}, m_{\mathrm{obs}}; s, b)$",
    help="Vary the data to see the probability of each outcome under the hypothesis $(s, b)$, "
    "before systematic uncertainties. Vary the hypothesis to see the likelihood of the observed "
    "data, with those uncertainties fitted. Profiling follows its ridge.",
    options=("vary",),
)
def data_and_likelihood(analysis: Analysis) -> Figure:
    if analysis["vary"] == "hypothesis":
        return _surface(analysis)
    return _two_counts(analysis) if has_control_region(analysis) else _one_count(analysis)
