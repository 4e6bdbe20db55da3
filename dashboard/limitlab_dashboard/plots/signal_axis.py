"""The axis of signal events that most plots share, the points along it, and its cursor."""

import math

import numpy as np

from limitlab.arrays import Array
from limitlab_dashboard.plots.axes import Axis, window
from limitlab_dashboard.plots.layers import Line, vertical
from limitlab_dashboard.results.experiment import has_control_region, limits, profile
from limitlab_dashboard.results.lab import Lab, result
from limitlab_dashboard.text import number

_LABEL = "signal events $s$"


def background_spread(lab: Lab) -> float:
    """Roughly how far the background can move. Good for sizing axes, and for nothing else."""
    counted = math.sqrt(lab["m"] + 1) / lab["tau"] if has_control_region(lab) else 0
    return math.hypot(lab["sigma_b"] * profile(lab).b_hat, counted)


@result
def _bulk(lab: Lab) -> tuple[float, float, float]:
    """Roughly where the likelihood's peak starts and ends, and the highest limit."""
    n, peak, stretch = lab["n"], profile(lab).mu_hat, (1 + lab["sigma_s"]) ** 1.5
    reach = 2.5 * math.hypot(math.sqrt(n + 1), background_spread(lab))
    low, high = peak - reach, min(peak + reach, n + 3 * math.sqrt(n + 1))
    low, high = min(low / stretch**2, low), max(high / stretch, high * stretch)
    return low, high, max(limits(lab).values(), default=max(high, 3.0))


def _axis(low: float, high: float) -> Axis:
    return Axis(_LABEL, low, high, field="s")


def _past_cursor(lab: Lab, width: float) -> float:
    return float(lab["s"] + 0.05 * width)


@result
def whole_axis(lab: Lab) -> Axis:
    """Covers the likelihood's peak, even at negative s, and the limits."""
    low, high, highest = _bulk(lab)
    high = max(high, highest)
    return _axis(*window(low, high, -0.02 * (high - low), _past_cursor(lab, high - low)))


@result
def physical_axis(lab: Lab) -> Axis:
    """Covers the fall of CLs and the posterior, from s = 0 if that is near."""
    low, high, highest = _bulk(lab)
    low = max(min(low, highest), 0)
    # After a deficit, there is room for the expected band to fall too.
    usual = 2.2 * math.hypot(math.sqrt(profile(lab).b_hat + 1), background_spread(lab))
    high = max(high, highest + 0.35 * (highest - low), min(usual, 2.5 * highest))
    return _axis(*window(low, high, 0, _past_cursor(lab, high - low), reach=10))


def points(axis: Axis, count: int = 90, *also: Array | list[float]) -> Array:
    """Even points along an axis, and any others that lie on it."""
    merged = np.unique(np.concatenate([np.linspace(axis.low, axis.high, count), *also]))
    return merged[(merged >= axis.low) & (merged <= axis.high)]


@result
def _around_peak(lab: Lab) -> Array:
    """Points that resolve the peak and the fall after it, however wide the axis is."""
    low, _, highest = _bulk(lab)
    peak = profile(lab).mu_hat
    start = max(peak, 0)
    rise = np.linspace(low, peak, 16)
    return np.concatenate([rise, start + (highest - start) * np.linspace(0, 1.15, 20) ** 2, [0]])


@result
def physical_points(lab: Lab) -> Array:
    """The points of the curves that exist only for s ≥ 0."""
    return points(physical_axis(lab), 50, _around_peak(lab))


@result
def whole_points(lab: Lab) -> Array:
    """The points of the likelihood's curves. They include those above, so one fit serves all."""
    fine, coarse = physical_points(lab), points(whole_axis(lab), 60, _around_peak(lab))
    return np.union1d(fine, coarse[(coarse < fine[0]) | (coarse > fine[-1])])


def cursor(lab: Lab, y: Axis) -> Line:
    """The rule at the signal under test."""
    return vertical(lab["s"], y, colour="signal", name="signal under test")


def cursor_note(lab: Lab, x: Axis) -> str:
    """Says where the cursor is when it is not on the plot."""
    s = lab["s"]
    return "" if s in x else f"$s$ = {number(s)} is off scale"
