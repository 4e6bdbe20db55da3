"""The sensitivity of the experiments around the planned one."""

from collections.abc import Iterable

import numpy as np
from contourpy import contour_generator

from limitlab import NoAnswerError
from limitlab.numerics.arrays import Array
from limitlab_dashboard.plots.axes import Axis
from limitlab_dashboard.plots.figure import Figure, plot
from limitlab_dashboard.plots.layers import Labels, Line, Map, Points
from limitlab_dashboard.plots.reach import check_drawable, signal
from limitlab_dashboard.results.analysis import Analysis
from limitlab_dashboard.results.planned import Grid, map_axes, surface
from limitlab_dashboard.rounding import round_up
from limitlab_dashboard.text import number

_AXES = {
    "s": "signal events $s$",
    "b": "background events $b$",
    "sigma_s": "uncertainty $σ_s$",
    "sigma_b": "uncertainty $σ_b$",
}
# Each quantity's name, and the levels that are goals, with theirs.
_QUANTITIES: dict[str, tuple[str, tuple[float, ...], str]] = {
    "limit": ("expected limit on $μ$", (1,), "$μ = 1$"),
    "significance": ("median $Z$", (3, 5), "3σ and 5σ"),
    "ratio": ("Bayesian / CLs limit", (), ""),
}
_GAP = np.full((1, 2), np.nan)


def _levels(low: float, high: float, quantity: str) -> list[float]:
    """About six round values, even in the logarithm if the range is wide."""
    if high - low <= 1e-6 * high:
        return []
    if quantity == "significance":
        low = max(low, min(0.9, high / 20))
    if high < 8 * low:
        step = round_up((high - low) / 8, (1, 2, 5, 10))
        levels = step * np.arange(np.ceil(low / step), high / step)
    else:
        decades = 10.0 ** np.arange(np.floor(np.log10(low)), np.log10(high))
        each = (1, 2, 5) if high < 400 * low else (1, 3) if high < 2e4 * low else (1,)
        levels = np.outer(decades, each).ravel()
    return [float(f"{level:.12g}") for level in levels if low < level < high]


def _contours(grid: Grid, levels: list[float]) -> dict[float, Array]:
    """Each level's lines, with gaps between them, in shares of the map's width and height."""
    tracer = contour_generator(z=np.ma.masked_invalid(grid.z), line_type="Separate")
    found = {}
    for level in levels:
        parts = [part for line in tracer.lines(level) for part in (np.asarray(line), _GAP)]
        found[level] = (np.vstack([_GAP, *parts]) + 0.5) / len(grid.x)
    return found


def _label_spots(contours: dict[float, Array]) -> dict[float, Array]:
    """A point near the middle of each contour that has one clear of the edges and other labels."""
    spots: dict[float, Array] = {}
    for level, points in contours.items():
        clear = ((points > 0.06) & (points < 0.9)).all(axis=1)
        for spot in spots.values():
            clear &= (np.abs(points - spot) > 0.11).any(axis=1)
        if len(free := np.flatnonzero(clear)):
            spots[level] = points[free[np.abs(free - len(points) / 2).argmin()]]
    return spots


def _placed(shares: Iterable[Array], x: Axis, y: Axis) -> list[Array]:
    """The values along both axes at these shares of their lengths."""
    return [
        axis.low * (axis.high / axis.low) ** share if axis.log else axis.high * share
        for axis, share in zip((x, y), np.vstack([np.empty((0, 2)), *shares]).T, strict=True)
    ]


def _remark(analysis: Analysis, grid: Grid, inside: bool) -> str:
    quantity, over_width = analysis["map_of"], "sigma_s" in analysis["map_over"]
    if not np.isfinite(grid.z).all():
        return "blank: the posterior is improper" if quantity == "ratio" else "blank: no limit"
    if quantity == "ratio" and analysis["flat_in"] == "yield":
        return "1 everywhere, for a prior flat in the yield"
    if quantity == "ratio" and not over_width and np.ptp(grid.z) < 1e-6:
        if analysis["sigma_s"]:
            return f"{number(float(grid.z.mean()), 4)} everywhere: it depends on $σ_s$ alone"
        return "1 everywhere, until $σ_s > 0$"
    if quantity == "significance" and over_width:
        return "$σ_s$ has no effect on a discovery"
    return "" if inside else "this experiment is beyond the edge"


@plot(
    "Sensitivity map",
    r"$μ_{\mathrm{up}},\quad Z\quad\mathrm{or}\quad\frac{μ_{\mathrm{Bayes}}}{μ_{\mathrm{CLs}}}$",
    help="The median result of other experiments, which differ from this one in two numbers. "
    "Hybrid results move in steps with the median count, so their contours are ragged. "
    "A click moves the experiment there.",
    options=("map_of", "map_over"),
)
def sensitivity_map(analysis: Analysis) -> Figure:
    spans, quantity = map_axes(analysis), analysis["map_of"]
    if "s" not in spans and quantity != "ratio":
        signal(analysis)
    x, y = (
        Axis(_AXES[name], low, high, log=low > 0, parameter=name, percent=not low)
        for name, (low, high) in spans.items()
    )
    grid, (label, goals, goal_label) = surface(analysis), _QUANTITIES[quantity]
    z = np.where(np.isfinite(grid.z), grid.z, np.nan)
    if np.isnan(z).all():
        raise NoAnswerError(
            "With no background at all, the significance is infinite everywhere here."
            if quantity == "significance"
            else "No limit exists anywhere here: a truncated-normal signal this uncertain may be "
            "zero. Narrow its width, or choose another shape."
        )
    low, most, high = (float(value) for value in np.nanpercentile(z, [0, 80, 100]))
    if quantity == "ratio":
        colours = 1.0, 1 + round_up(max(high - 1, 0.1), (1, 2, 3, 4, 6, 8, 10))
    elif quantity == "limit":
        check_drawable(high)
        colours = round_up(low / 2, (1, 2, 5, 10)), round_up(high, (1, 2, 5, 10))
    else:
        colours = 0.0, round_up(max(most, high / 3, 1e-30))
    levels = [level for level in _levels(low, high, quantity) if level not in goals]
    reached = [goal for goal in goals if low < goal < high]
    thin, thick = _contours(grid, levels), _contours(grid, reached)
    spots, unit = _label_spots(thick | thin), "σ" * (quantity == "significance")
    here = [analysis[name] for name in spans]
    across, up = ([min(max(at, a.low), a.high)] for at, a in zip(here, (x, y), strict=True))
    texts = [f"{number(level, 6)}{unit}\u2002" for level in spots]
    scale = "log" if quantity == "limit" else ""
    layers = [
        Map(grid.x, grid.y, z=z, limits=colours, label=label, alpha=0.7, style=scale),
        Line(*_placed(thin.values(), x, y), size=1, alpha=0.55, hover=False),
        Line(*_placed(thick.values(), x, y), colour="signal", label=goal_label, hover=False).when(
            bool(reached)
        ),
        Labels(*_placed(spots.values(), x, y), texts=texts, colour="data").when(bool(spots)),
        Points(across, up, size=13, label="this experiment"),
    ]
    return Figure(x, y, layers, _remark(analysis, grid, here[0] in x and here[1] in y))
