"""The axis of the signal that most plots share, the points along it, and its cursor.

It counts events for a single count, and is the signal strength for a general model.
"""

import math
from typing import NamedTuple

import numpy as np

from limitlab import LimitLabError
from limitlab.numerics.arrays import Array
from limitlab_dashboard.plots.axes import Axis, window
from limitlab_dashboard.plots.layers import Line, vertical
from limitlab_dashboard.results.analysis import Analysis, answer, result
from limitlab_dashboard.results.limits import (
    best_fit,
    has_control_region,
    limit,
    limits,
    tested,
)
from limitlab_dashboard.text import number


class _Extent(NamedTuple):
    """Roughly where the likelihood's peak starts, ends and lies, and the highest limit.

    `usual` is the limit to expect without a deficit, or 0 if there is no quick guess at it.
    """

    low: float
    high: float
    peak: float
    highest: float
    usual: float = 0.0


def background_spread(analysis: Analysis) -> float:
    """Roughly how far a count's background can move. Good for sizing axes, and nothing else."""
    counted = math.sqrt(analysis["m"] + 1) / analysis["tau"] if has_control_region(analysis) else 0
    return math.hypot(analysis["sigma_b"] * best_fit(analysis)[1], counted)


@result
def _extent(analysis: Analysis) -> _Extent:
    fit, found = answer(best_fit, analysis), limits(analysis).values()
    # The averaged limits of a model can be drawn even where its fit has failed.
    peak, b_hat = (
        (0, 0) if analysis.general and isinstance(fit, LimitLabError) else best_fit(analysis)
    )
    if analysis.general:  # the distance from the peak to the limit stands for the peak's width
        highest = max(found) if found else limit(analysis, "asymptotic_cls").value
        low = peak - (highest - peak) * (1.2 if peak > 0 else 0.5)
        return _Extent(low, highest + 0.35 * (highest - max(peak, 0)), peak, highest)
    n, stretch = analysis["n"], (1 + analysis["sigma_s"]) ** 1.5
    spread = background_spread(analysis)
    reach = 2.5 * math.hypot(math.sqrt(n + 1), spread)
    low, high = peak - reach, min(peak + reach, n + 3 * math.sqrt(n + 1))
    low, high = min(low / stretch**2, low), max(high / stretch, high * stretch)
    usual = 2.2 * math.hypot(math.sqrt(b_hat + 1), spread)
    return _Extent(low, high, peak, max(found, default=max(high, 3.0)), usual)


def _axis(analysis: Analysis, low: float, high: float, start: float, reach: float) -> Axis:
    """A range that takes in `start` and the cursor too, if they are within `reach` widths."""
    ends = window(low, high, start, tested(analysis) + 0.05 * (high - low), reach=reach)
    if analysis.general:
        return Axis("signal strength $μ$", *ends)
    return Axis("signal events $s$", *ends, parameter="s")


@result
def whole_axis(analysis: Analysis) -> Axis:
    """Covers the likelihood's peak, even at a negative signal, and the limits."""
    low, high, _, highest, _ = _extent(analysis)
    high = max(high, highest)
    return _axis(analysis, low, high, -0.02 * (high - low), reach=0.5 if analysis.general else 4)


@result
def physical_axis(analysis: Analysis) -> Axis:
    """Covers the fall of CLs and the posterior, from no signal if that is near."""
    low, high, _, highest, usual = _extent(analysis)
    low = max(min(low, highest), 0)
    # After a deficit, there is room for the expected band to fall too.
    high = max(high, highest + 0.35 * (highest - low), min(usual, 2.5 * highest))
    return _axis(analysis, low, high, 0, reach=0.5 if analysis.general else 10)


def points(axis: Axis, count: int = 90, *also: Array | list[float]) -> Array:
    """Even points along an axis, and any others that lie on it."""
    merged = np.unique(np.concatenate([np.linspace(axis.low, axis.high, count), *also]))
    return merged[(merged >= axis.low) & (merged <= axis.high)]


def _share(analysis: Analysis, count: int) -> int:
    """Fewer points for a model in which each one is costly."""
    if not analysis.general:
        return count
    return count // 4 if analysis["model"].large else 2 * count // 3


@result
def _around_peak(analysis: Analysis) -> Array:
    """Points that resolve the peak and the fall after it, however wide the axis is."""
    low, _, peak, highest, _ = _extent(analysis)
    start = max(peak, 0)
    rise = np.linspace(low, peak, _share(analysis, 16))
    fall = start + (highest - start) * np.linspace(0, 1.15, _share(analysis, 20)) ** 2
    return np.concatenate([rise, fall, [0, *limits(analysis).values()]])


@result
def physical_points(analysis: Analysis) -> Array:
    """The points of the curves that exist only for a signal of 0 or more."""
    return points(physical_axis(analysis), _share(analysis, 50), _around_peak(analysis))


def sparse_points(analysis: Analysis) -> Array:
    """The points of the expected band, which for a general model costs five curves."""
    if not analysis.general:
        return physical_points(analysis)
    axis, shares = physical_axis(analysis), np.linspace(0, 1, _share(analysis, 40)) ** 1.4
    return axis.low + (axis.high - axis.low) * shares


@result
def whole_points(analysis: Analysis) -> Array:
    """The points of the likelihood's curves. They include those above, so one fit serves all."""
    fine = physical_points(analysis)
    coarse = points(whole_axis(analysis), _share(analysis, 60), _around_peak(analysis))
    return np.union1d(fine, coarse[(coarse < fine[0]) | (coarse > fine[-1])])


def cursor(analysis: Analysis, y: Axis, *, labelled: bool = False) -> Line:
    """The rule at the signal under test."""
    name = "$μ$ = 1" if analysis.general else "signal under test"
    return vertical(tested(analysis), y, colour="signal", name=name, label=name * labelled)


def cursor_note(analysis: Analysis, x: Axis) -> str:
    """Says where the cursor is when it is not on the plot."""
    s = tested(analysis)
    return "" if s in x else f"${'μ' if analysis.general else 's'}$ = {number(s)} is off scale"
