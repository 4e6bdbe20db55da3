"""The sensitivity of the experiments around the planned one."""

import numpy as np
from contourpy import contour_generator

from limitlab import NoAnswerError
from limitlab.arrays import Array
from limitlab_dashboard.plots.axes import Axis, round_up
from limitlab_dashboard.plots.figure import Figure, plot
from limitlab_dashboard.plots.layers import Labels, Line, Map, Points
from limitlab_dashboard.plots.reach import signal
from limitlab_dashboard.results.lab import Lab
from limitlab_dashboard.results.planned import Grid, map_axes, surface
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


def _contours(grid: Grid, x: Axis, y: Axis, levels: list[float]) -> tuple[Array, list[Array]]:
    """The lines at these levels, with a gap between them, and a point on each for its label."""
    # Lines are traced in the cells' own numbering, in which both kinds of axis are even.
    tracer = contour_generator(z=np.ma.masked_invalid(grid.z), line_type="Separate")

    def placed(points: Array) -> Array:
        share = (points + 0.5) / len(grid.x)
        along = (
            a.low * (a.high / a.low) ** u if a.log else a.high * u
            for a, u in zip((x, y), share.T, strict=True)
        )
        return np.column_stack(list(along))

    pieces, spots = [_GAP], []
    for level in levels:
        lines = [np.asarray(line) for line in tracer.lines(level)]
        pieces += [part for line in lines for part in (line, _GAP)]
        longest = max(lines, key=len, default=_GAP)
        spot = longest[len(longest) // 2 : len(longest) // 2 + 1]
        clear = ((spot > 0.06 * len(grid.x)) & (spot < 0.92 * len(grid.x))).all()
        spots.append(placed(spot if clear else _GAP)[0])
    return placed(np.vstack(pieces)), spots


def _remark(lab: Lab, grid: Grid, inside: bool) -> str:
    quantity, over_width = lab["map_of"], "sigma_s" in lab["map_over"]
    if not np.isfinite(grid.z).all():
        return "blank: the posterior is improper" if quantity == "ratio" else "blank: no limit"
    if quantity == "ratio" and lab["flat_in"] == "yield":
        return "1 everywhere, for a prior flat in the yield"
    if quantity == "ratio" and not over_width and np.ptp(grid.z) < 1e-6:
        if lab["sigma_s"]:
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
def sensitivity_map(lab: Lab) -> Figure:
    spans, quantity = map_axes(lab), lab["map_of"]
    if "s" not in spans and quantity != "ratio":
        signal(lab)
    x, y = (
        Axis(_AXES[name], low, high, log=low > 0, field=name, percent=not low)
        for name, (low, high) in spans.items()
    )
    grid, (label, goals, goal_label) = surface(lab), _QUANTITIES[quantity]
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
        colours = round_up(low / 2, (1, 2, 5, 10)), round_up(high, (1, 2, 5, 10))
    else:
        colours = 0.0, round_up(max(most, high / 3, 1e-30))
    levels = [level for level in _levels(low, high, quantity) if level not in goals]
    reached = [goal for goal in goals if low < goal < high]
    thin, spots = _contours(grid, x, y, levels)
    thick, goal_spots = _contours(grid, x, y, reached)
    named = [
        (spot, number(level, 6) + "σ" * (quantity == "significance"))
        for spot, level in zip(spots + goal_spots, levels + reached, strict=True)
        if np.isfinite(spot).all()
    ]
    places = np.reshape([spot for spot, _ in named], (-1, 2))
    here = [lab[name] for name in spans]
    across, up = ([min(max(at, a.low), a.high)] for at, a in zip(here, (x, y), strict=True))
    texts = [f"{text}\u2002" for _, text in named]
    scale = "log" if quantity == "limit" else ""
    layers = [
        Map(grid.x, grid.y, z=z, limits=colours, label=label, alpha=0.7, style=scale),
        Line(*thin.T, size=1, alpha=0.55, hover=False),
        Line(*thick.T, colour="signal", label=goal_label, hover=False).when(bool(reached)),
        Labels(*places.T, texts=texts, colour="data").when(bool(named)),
        Points(across, up, size=13, label="this experiment"),
    ]
    return Figure(x, y, layers, _remark(lab, grid, here[0] in x and here[1] in y))
