"""What the planned experiment can be expected to exclude or discover."""

import math

import numpy as np

from limitlab import NoAnswerError
from limitlab.numerics.arrays import Array
from limitlab.sensitivity.plan import Method
from limitlab_dashboard.plots.axes import Axis
from limitlab_dashboard.plots.figure import Figure, plot
from limitlab_dashboard.plots.layers import (
    Band,
    Labels,
    Layer,
    Line,
    Points,
    Tags,
    horizontal,
    vertical,
)
from limitlab_dashboard.results import planned
from limitlab_dashboard.results.analysis import Analysis, result
from limitlab_dashboard.results.planned import Curve
from limitlab_dashboard.rounding import round_up
from limitlab_dashboard.text import number

_BANDS = planned.hybrid_band, planned.asymptotic_band
_LARGEST_LIMIT = 1e29  # with the margin of its axis, this still fits in single precision
_NO_SIGNAL = "Without a signal there is nothing to find or to exclude. Raise s above 0."


def signal(analysis: Analysis) -> float:
    """s, if there is one."""
    if analysis["s"] < 1e-30:
        raise NoAnswerError(_NO_SIGNAL)
    return float(analysis["s"])


def check_drawable(limit: float) -> None:
    """Refuse a limit on μ that is too large for the browser's numbers."""
    if limit > _LARGEST_LIMIT:
        raise NoAnswerError("The signal is so small that the limit on μ is off any scale. Raise s.")


def _exposure_axis(x: Array) -> Axis:
    return Axis("exposure, relative to the plan", float(x[0]), float(f"{x[-1]:.1g}"), log=True)


@result
def _limit_axis(analysis: Analysis) -> Axis:
    """Half decades around both methods' bands, and around μ = 1 if that is near."""
    # The band's ends are the same in the coarse curves and the fine, so the axis does not jump.
    hybrid, asymptotic = (band(analysis).y[:, [0, -1]] for band in _BANDS)
    both = np.append(hybrid, asymptotic[asymptotic < 30 * hybrid.max()]) / signal(analysis)
    found = np.log10(both[np.isfinite(both)])
    low, high = float(found.min()), float(found.max())
    check_drawable(10**high)
    if low - 2 < 0 < high + 2:
        low, high = min(low, -0.1), max(high, 0.1)
    low, high = math.floor(2 * low) / 2, math.ceil(2 * high) / 2
    return Axis("expected limit on $μ$", 10**low, 10 ** max(high, low + 2.5), log=True)


def _limits(analysis: Analysis, method: Method, band: Curve, floor: float, other: Line) -> Figure:
    s, x, y = signal(analysis), _exposure_axis(band.x), _limit_axis(analysis)
    limits, floor = band.y / s, floor / s
    if np.isinf(limits[2]).all():
        raise NoAnswerError(
            "No limit exists: a truncated-normal signal this uncertain may be zero. "
            "Narrow its width, or choose another shape."
        )
    colour = "cls" if method == "hybrid" else "profile"
    floored = y.low <= floor <= y.high
    apart = 1 in y and not (floored and 0.45 < floor < 2.2)
    left, drop, words = [x.low * 1.15], (y.high / y.low) ** -0.015, f" floor {number(floor)} "
    layers = [
        Band(band.x, limits[4], base=limits[0], colour="band2", alpha=0.45, label="±2σ"),
        Band(band.x, limits[3], base=limits[1], colour="band1", alpha=0.5, label="±1σ"),
        vertical(1, y, colour="axis", style="dotted", size=1),
        horizontal(1, x, colour="signal", style="solid", size=1.5),
        horizontal(floor, x, colour="data", style="dashed", size=1.5, name="floor").when(floored),
        Tags(left, [drop], texts=[" μ = 1 "], colour="signal", style="left").when(apart),
        Tags(left, [drop * floor], texts=[words], colour="data", style="left").when(floored),
        other,
        Line(band.x, limits[2], colour=colour, label=f"{method} median"),
    ]
    note = "no limit where the band leaves the top" if np.isinf(limits).any() else ""
    return Figure(x, y, layers, note)


def _compared(analysis: Analysis, band: Curve, colour: str, label: str) -> Line:
    median = band.y[2] / signal(analysis)
    line = Line(band.x, median, colour=colour, style="dashed", size=1.5, label=label)
    return line.when(bool(np.isfinite(median).any()))


@plot(
    "Expected limit: hybrid CLs",
    r"$\mathrm{CL}_s(μ) = \frac{P(N ≤ n_k | μs + b)}{P(N ≤ n_k | b)} = α$",
    help="The limits at the counts $n_k$ that mark the median, ±1σ and ±2σ of background alone. "
    "Counts are whole numbers, so the limits move in steps. The signal is excluded where the "
    "limit is below $μ = 1$. An uncertainty on the background that does not shrink puts a floor "
    "under the median.",
)
def hybrid_limit_by_exposure(analysis: Analysis) -> Figure:
    other = _compared(analysis, planned.asymptotic_band(analysis), "profile", "asymptotic")
    return _limits(
        analysis, "hybrid", planned.hybrid_band(analysis), planned.hybrid_floor(analysis), other
    )


@plot(
    "Expected limit: asymptotic CLs",
    r"$\sqrt{\tilde{q}_{μ, A}} = k + Φ^{-1}(1 − αΦ(k))$",
    help="The limits $k$ standard deviations from the median, from the Asimov data $n = b$ and "
    "$m = τb$. This is an approximation, and is too tight when few events are expected.",
)
def asymptotic_limit_by_exposure(analysis: Analysis) -> Figure:
    other = _compared(analysis, planned.hybrid_band(analysis), "cls", "hybrid")
    band, floor = planned.asymptotic_band(analysis), planned.asymptotic_floor(analysis)
    return _limits(analysis, "asymptotic", band, floor, other)


def _significances(
    analysis: Analysis, x: Axis, at: float, exact: Curve, short_cuts: Curve
) -> Figure:
    asimov, known, simple = short_cuts.y
    now = planned.median_significance(analysis)
    if np.isinf(asimov).all():
        raise NoAnswerError(
            "With no background at all, a single event is a discovery: "
            "the significance is infinite once one is expected."
        )
    highest = float(np.max(short_cuts.y, initial=1e-30, where=np.isfinite(short_cuts.y)))
    top = max(8.0, round_up(1.3 * now) if 0 < now < math.inf else 0)
    y = Axis("median $Z$", 0, top if highest > 1 else round_up(1.05 * highest))
    clear = x.low * 1.6 if asimov[0] < asimov[-1] else x.high / 1.5
    marked = 5 < y.high <= 30
    layers: list[Layer] = [
        *(horizontal(z, x).when(marked) for z in (3, 5)),
        Labels([clear] * 2, [3, 5], texts=["3σ", "5σ"], style="center").when(marked),
        Line(short_cuts.x, simple, colour="signal", style="dotted", size=2, label=r"$s/\sqrt{b}$"),
        Line(short_cuts.x, known, colour="background", style="dashed", size=2, label="$b$ known"),
        Line(short_cuts.x, asimov, colour="profile", label="Asimov"),
        Line(exact.x, exact.y, colour="cls", size=2, label="exact"),
        Points([at], [now], size=11, name="as planned").when(at in x and now in y),
    ]
    return Figure(x, y, layers)


_FORMULAE = (
    r"$Z_{\mathrm{exact}} = Φ^{-1}(1 − P(N ≥ n_{\mathrm{med}} | b))$",
    r"$Z_{\mathrm{Asimov}} = \sqrt{q_{0, A}}$",
    r"$Z_{b\,\mathrm{known}} = \sqrt{2((s + b)\ln(1 + s/b) − s)}$",
)


@plot(
    "Discovery against exposure",
    *_FORMULAE,
    help="The exact value is the tail of the median count of signal plus background, averaged "
    "over the background's uncertainty. The Asimov value fits that uncertainty. The other two "
    "ignore it, and so grow without end. The dot is the experiment as planned.",
)
def significance_by_exposure(analysis: Analysis) -> Figure:
    signal(analysis)
    (exact, short_cuts), ceiling = (
        planned.significances_by_exposure(analysis),
        planned.ceiling(analysis),
    )
    x = _exposure_axis(short_cuts.x)
    figure = _significances(analysis, x, 1, exact, short_cuts)
    note = f"levels off at {number(ceiling)}σ" if math.isfinite(ceiling) else ""
    return Figure(x, figure.y, figure.layers, note)


@plot(
    "Discovery against background",
    *_FORMULAE,
    help=r"For the same signal and the same relative uncertainties. $s/\sqrt{b}$ fails when the "
    "background is small. It and the Asimov formula for a known $b$ both fail when the "
    "background's uncertainty matters. A click sets $b$.",
)
def significance_by_background(analysis: Analysis) -> Figure:
    signal(analysis)
    x = Axis("background events $b$", *planned.events_span(analysis, "b"), log=True, parameter="b")
    return _significances(
        analysis, x, analysis["b"], *planned.significances_by_background(analysis)
    )
