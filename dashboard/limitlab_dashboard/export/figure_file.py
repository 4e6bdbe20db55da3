"""A figure for print: its HoloViews elements, drawn by the Matplotlib back end."""

import io
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import holoviews as hv
import holoviews.plotting.mpl
import matplotlib as mpl
import matplotlib.figure
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import QuadMesh
from matplotlib.colors import LinearSegmentedColormap, LogNorm, Normalize, to_rgba
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from limitlab_dashboard.export.words import mathtext, plain
from limitlab_dashboard.plots.figure import Figure
from limitlab_dashboard.plots.layers import Band, Labels, Layer, Line, Map, Points, Tags
from limitlab_dashboard.plots.palette import PALETTES, RAMPS
from limitlab_dashboard.text import literal

_FRAME = (4.4, 3.0)  # inches
_POINTS = 0.62  # to a pixel of the page
_LETTERS = 78  # across the frame, in the legend and the caption
_RAMP = LinearSegmentedColormap.from_list("", RAMPS["light"])
_STYLE: dict[Any, Any] = {
    "font.family": ["STIXGeneral", "DejaVu Sans"],
    "font.size": 11,
    "mathtext.fontset": "stix",
    "pdf.fonttype": 42,  # journals refuse Type 3
    "svg.hashsalt": "limitlab",
}
_UNDATED = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}


def _options(layer: Layer) -> dict[str, Any]:
    colour, size = PALETTES["light"][layer.colour], layer.size * _POINTS
    ink = to_rgba(colour, layer.alpha)
    match layer:
        case Line():
            return {"color": colour, "alpha": layer.alpha, "linewidth": size} | {
                "linestyle": layer.style
            }
        case Band():
            return {"facecolor": colour, "alpha": layer.alpha, "linewidth": 0}
        case Points(style="ring"):
            return {"s": size**2, "facecolors": "none", "edgecolors": colour, "linewidth": 1.5}
        case Points():
            marker = {"circle": "o", "square": "s", "diamond": "D"}[layer.style]
            area = size**2 * (0.6 if marker == "D" else 1)
            face = mpl.colors.to_hex(ink, keep_alpha=True)
            return {"s": area, "marker": marker, "facecolors": face, "edgecolors": "white"} | {
                "linewidth": 0.5
            }
        case Labels():
            edge = "top" if isinstance(layer, Tags) else "bottom"
            place = {"horizontalalignment": layer.style, "verticalalignment": edge}
            return {"color": colour, "size": 0.78 * layer.size, **place}
        case Map():
            scale = {"clim": layer.limits, "cnorm": layer.style or "linear"}
            return {"cmap": _RAMP, "alpha": layer.alpha, **scale}
    raise TypeError(f"{type(layer).__name__} has no look on paper")


def _element(layer: Layer, figure: Figure) -> Any:
    """The layer's element in the units of the ticks, as on the page."""
    if isinstance(layer, Labels):
        layer = replace(layer, texts=[mathtext(literal(text)) for text in layer.texts])
    element = layer.element(figure.x.drawn, figure.y.drawn)
    return element.opts(backend="matplotlib", clone=True, **_options(layer))


def _key(layer: Layer) -> Line2D | Patch:
    options = _options(layer)
    if isinstance(layer, Band):
        return Patch(**options)
    if isinstance(layer, Points):
        return Line2D(
            [],
            [],
            linestyle="none",
            marker=options.get("marker", "o"),
            markersize=options["s"] ** 0.5,
            markerfacecolor=options["facecolors"],
            markeredgecolor=options["edgecolors"],
            markeredgewidth=options["linewidth"],
        )
    options["linewidth"] = min(options["linewidth"], 2.5)
    return Line2D([], [], **options)


def _legend(axes: Axes, layers: Sequence[Layer]) -> None:
    """Above the frame, where it hides no data. A map gets a colour bar."""
    for layer in layers:
        if isinstance(layer, Map):
            scale = ScalarMappable((LogNorm if layer.style else Normalize)(*layer.limits), _RAMP)
            bar = axes.inset_axes((1.03, 0, 0.04, 1))
            axes.figure.colorbar(scale, cax=bar, label=mathtext(layer.label), alpha=layer.alpha)
    keyed = [x for x in layers if (x.name or x.label) and not isinstance(x, Map | Labels)]
    colours = [layer.colour for layer in keyed]
    if listed := sorted(keyed, key=lambda layer: colours.index(layer.colour)):
        names = [layer.name or layer.label for layer in listed]
        widest = max(len(plain(name)) for name in names) + 8
        rows = -(-len(listed) // max(_LETTERS // widest, 1))
        axes.legend(
            [_key(layer) for layer in listed],
            [mathtext(name) for name in names],
            loc="lower center",
            bbox_to_anchor=(0.5, 1),
            ncols=-(-len(listed) // rows),
            frameon=False,
            fontsize=9.5,
            columnspacing=1.3,
            handlelength=2.2,
            handletextpad=0.5,
        )


def _caption(axes: Axes, phrases: Sequence[str]) -> None:
    lines = [""]
    for phrase in phrases:
        if lines[-1] and len(plain(lines[-1] + phrase)) > _LETTERS + 6:
            lines.append("")
        lines[-1] += f"{phrase} "
    for i, line in enumerate(lines):
        axes.annotate(
            mathtext(line.rstrip()),
            (0, 0),
            xycoords=(axes.transAxes, axes.xaxis.label),
            xytext=(0, -16 - 11 * i),
            textcoords="offset points",
            fontsize=8.5,
            annotation_clip=False,
        )


def printed(figure: Figure, caption: Sequence[str], kind: str) -> bytes:
    """The file of a figure, as "svg", "pdf" or "png". The same figure gives the same bytes."""
    layers = [layer for layer in figure.layers if layer.shown and np.size(layer.x)]
    with mpl.rc_context({**mpl.rcParamsDefault, "backend": "agg", **_STYLE}):
        sheet = matplotlib.figure.Figure(_FRAME)
        axes = sheet.add_axes((0, 0, 1, 1))
        overlay = hv.Overlay([_element(layer, figure) for layer in layers]).opts(
            backend="matplotlib", logx=figure.x.log, logy=figure.y.log, show_legend=False
        )
        hv.Store.renderers["matplotlib"].get_plot(overlay, fig=sheet, axis=axes)
        for side, axis in ("x", figure.x), ("y", figure.y):
            axes.set(**{f"{side}lim": axis.ends, f"{side}label": mathtext(axis.title)})
            if not axis.log:
                ticks = MaxNLocator(7, steps=[1, 2, 5, 10], integer=axis.whole, min_n_ticks=1)
                getattr(axes, f"{side}axis").set_major_locator(ticks)
        axes.set(aspect="auto", axisbelow=False)
        axes.spines[:].set(visible=True, zorder=100)
        axes.minorticks_on()
        if figure.x.whole:
            axes.locator_params("x", integer=True, min_n_ticks=1)
            axes.set_xticks([], minor=True)
        axes.tick_params("x", which="minor", length=0 if figure.x.whole else 2)
        axes.tick_params(which="both", direction="in", top=True, right=True)
        for mesh in axes.findobj(QuadMesh):
            mesh.set_rasterized(True)  # a viewer would show seams between its cells
        for words in axes.texts:
            words.set_clip_on(True)
        _legend(axes, layers)
        _caption(axes, caption)
        file = io.BytesIO()
        sheet.savefig(file, format=kind, dpi=300, bbox_inches="tight", metadata=_UNDATED[kind])
    return file.getvalue()
