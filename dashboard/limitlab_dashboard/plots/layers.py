"""What a plot is made of. A layer is data and a look, and knows its HoloViews element."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Literal, NamedTuple, Self

import holoviews as hv
import numpy as np
from matplotlib.colors import LinearSegmentedColormap, to_hex
from numpy.typing import ArrayLike

from limitlab.arrays import Array
from limitlab_dashboard.plots.axes import Axis
from limitlab_dashboard.plots.palette import PALETTES, RAMPS

Columns = dict[str, Any]


class Look(NamedTuple):
    """All that is fixed about a layer once Bokeh has drawn it."""

    kind: type["Layer"]
    colour: str
    style: str
    size: float
    alpha: float


@dataclass(frozen=True, eq=False)
class Layer(ABC):
    """Data at `x` and `y`, in a colour of the palette. With a `label`, it is in the legend.

    Exported data go by its `name`, or else its label. With neither, it is left out of them.
    """

    x: ArrayLike
    y: ArrayLike
    _: KW_ONLY
    colour: str = "data"
    label: str = ""
    name: str = ""
    style: str = ""
    size: float = 0
    alpha: float = 1
    shown: bool = True

    @property
    def look(self) -> Look:
        return Look(type(self), self.colour, self.style, self.size, self.alpha)

    def when(self, shown: bool) -> Self:
        """Hide a layer with this: leaving it out makes the browser build another figure."""
        return replace(self, shown=shown)

    def columns(self, x: Axis, y: Axis) -> Columns:
        """The data source that HoloViews makes of the element, in the units of the ticks."""
        return {"x": _drawn(self.x, x), "y": _drawn(self.y, y)}

    @abstractmethod
    def element(self) -> Any:
        """The data as a HoloViews element."""

    @classmethod
    def sample(cls) -> Self:
        """Any layer of this kind, from which a figure can be built before there are data."""
        return cls([1.0, 2.0], [1.0, 2.0])

    @staticmethod
    @abstractmethod
    def options(look: Look, theme: str) -> dict[str, Any]:
        """The element's options for Bokeh."""


def _floats(values: ArrayLike) -> Array:
    return np.asarray(values, dtype=float)


def _drawn(values: ArrayLike, axis: Axis) -> Array:
    return axis.ticks(axis.near(_floats(values)))


@dataclass(frozen=True, eq=False, kw_only=True)
class Line(Layer):
    """A curve, broken at each NaN. Hovering reads it out if it has a label and `hover`."""

    style: Literal["solid", "dashed", "dotted"] = "solid"
    size: float = 2.5
    hover: bool = True

    def element(self) -> Any:
        return hv.Curve((_floats(self.x), _floats(self.y)))

    @staticmethod
    def options(look: Look, theme: str) -> dict[str, Any]:
        stretch = max(round(look.size / 3), 1)  # a thick line needs longer dashes
        pattern = {"solid": [], "dashed": [7, 5], "dotted": [2, 3]}[look.style]
        dash = [stretch * length for length in pattern] or "solid"
        colour = PALETTES[theme][look.colour]
        return {"color": colour, "line_width": look.size, "line_dash": dash, "alpha": look.alpha}


@dataclass(frozen=True, eq=False, kw_only=True)
class Band(Layer):
    """The area between `base` and `y`."""

    base: ArrayLike = 0.0
    alpha: float = 0.3

    @classmethod
    def sample(cls) -> Self:
        return cls([1.0, 2.0], [2.0, 2.0], base=1.0)  # a logarithmic axis has no zero

    def _base(self) -> Array:
        return _floats(self.base) + np.zeros(np.shape(self.x))

    def columns(self, x: Axis, y: Axis) -> Columns:
        along = _drawn(self.x, x)
        outline = np.concatenate([_floats(self.y), self._base()[::-1]])
        return {"x": np.concatenate([along, along[::-1]]), "y": _drawn(outline, y)}

    def element(self) -> Any:
        return hv.Area((_floats(self.x), self._base(), _floats(self.y)), vdims=["y", "y2"])

    @staticmethod
    def options(look: Look, theme: str) -> dict[str, Any]:
        colour = PALETTES[theme][look.colour]
        return {"fill_color": colour, "fill_alpha": look.alpha, "line_color": None}


@dataclass(frozen=True, eq=False, kw_only=True)
class Points(Layer):
    """Markers."""

    style: Literal["circle", "square", "diamond", "ring"] = "circle"
    size: float = 10

    def element(self) -> Any:
        return hv.Scatter((_floats(self.x), _floats(self.y)))

    @staticmethod
    def options(look: Look, theme: str) -> dict[str, Any]:
        colour, ring = PALETTES[theme][look.colour], look.style == "ring"
        return {
            "marker": "circle" if ring else look.style,
            "size": look.size,
            "fill_color": colour,
            "fill_alpha": 0 if ring else look.alpha,
            "line_color": colour if ring else PALETTES[theme]["paper"],
            "line_width": 2.5 if ring else 1,
        }


@dataclass(frozen=True, eq=False, kw_only=True)
class Labels(Layer):
    """Plain words just above points. `style` is their alignment."""

    texts: Sequence[str] = ("", "")
    colour: str = "axis"
    style: Literal["left", "center", "right"] = "right"
    size: float = 12

    def columns(self, x: Axis, y: Axis) -> Columns:
        return super().columns(x, y) | {"text": list(self.texts)}

    def element(self) -> Any:
        return hv.Labels((_floats(self.x), _floats(self.y), list(self.texts)), vdims="text")

    @staticmethod
    def options(look: Look, theme: str) -> dict[str, Any]:
        return {
            "text_color": PALETTES[theme][look.colour],
            "text_font_size": f"{look.size:g}px",
            "text_align": look.style,
            "text_baseline": "bottom",
        }


class Tags(Labels):
    """Labels just below their points, on a patch of paper, to be read over bands."""

    @staticmethod
    def options(look: Look, theme: str) -> dict[str, Any]:
        patch = {"background_fill_color": PALETTES[theme]["paper"], "background_fill_alpha": 0.9}
        return Labels.options(look, theme) | patch | {"text_baseline": "top"}


@dataclass(frozen=True, eq=False, kw_only=True)
class Map(Layer):
    """Values `z[row, column]` in cells centred on `x` and `y`, which are even along their axes.

    The colours span `limits`, in the logarithm if `style` is "log". A NaN cell stays empty.
    """

    z: ArrayLike = ((0.5, 1.0), (1.0, 0.5))
    limits: tuple[float, float] = (0.0, 1.0)

    def columns(self, x: Axis, y: Axis) -> Columns:
        (left, right), (bottom, top) = _extent(self.x, x), _extent(self.y, y)
        place = {"x": left, "y": bottom, "dw": right - left, "dh": top - bottom}
        return {name: np.array([value]) for name, value in place.items()} | {
            "image": _floats(self.z)
        }

    def element(self) -> Any:
        x, y = _floats(self.x), _floats(self.y)
        even = all(np.allclose(np.diff(v), v[1] - v[0], rtol=1e-4, atol=0) for v in (x, y))
        return (hv.Image if even else hv.QuadMesh)((x, y, _floats(self.z)))

    @staticmethod
    def options(look: Look, theme: str) -> dict[str, Any]:
        ramp = LinearSegmentedColormap.from_list("", RAMPS[theme])(np.linspace(0, 1, 64))
        colours = [to_hex(colour) for colour in ramp]
        return {"cmap": colours, "cnorm": look.style or "linear", "alpha": look.alpha}


def _extent(centres: ArrayLike, axis: Axis) -> Array:
    even = np.log(_floats(centres)) if axis.log else _floats(centres)
    ends = even[[0, -1]] + (even[1] - even[0]) * np.array([-0.5, 0.5])
    return axis.ticks(np.exp(ends) if axis.log else ends)


def vertical(x: float, span: Axis, **look: Any) -> Line:
    """A rule at `x`, from the bottom of a plot to its top."""
    return Line([x, x], [span.low, span.high], hover=False, **{"size": 1.5, **look})


def horizontal(y: float, span: Axis, **look: Any) -> Line:
    """A rule at `y`, across a plot."""
    thin = {"size": 1, "colour": "axis", "style": "dotted"}
    return Line([span.low, span.high], [y, y], hover=False, **{**thin, **look})


def steps(counts: Array, heights: Array) -> tuple[Array, Array]:
    """The outline of a histogram, or of its envelope if the counts skip."""
    if len(counts) > 1 and counts[1] - counts[0] > 1:
        return counts, heights
    return (counts[:, None] + [-0.5, 0.5]).ravel(), heights.repeat(2)
