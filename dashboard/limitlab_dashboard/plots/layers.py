"""What a plot is made of. A layer is a HoloViews element, with a look that suits either theme."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cache
from typing import Any, Literal, NamedTuple, Self

import holoviews as hv
import numpy as np
from matplotlib.colors import LinearSegmentedColormap, to_hex
from numpy.typing import ArrayLike

from limitlab.numerics.arrays import Array
from limitlab_dashboard.plots.axes import Axis
from limitlab_dashboard.plots.palette import PALETTES, RAMPS

Scale = Callable[[ArrayLike], Array]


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
        return self if shown else replace(self, shown=False)

    @abstractmethod
    def element(self, x: Scale, y: Scale) -> Any:
        """The HoloViews element, whose coordinates have passed through the two scales."""

    @staticmethod
    @abstractmethod
    def options(look: Look, theme: str) -> dict[str, Any]:
        """The element's options for Bokeh."""


def _new_element(kind: Any, data: dict[str, Any]) -> Any:
    keys = 2 if kind in (hv.Labels, hv.QuadMesh) else 1
    names, datatype = list(data), "grid" if kind is hv.QuadMesh else "dictionary"
    return kind(data, kdims=names[:keys], vdims=names[keys:], datatype=[datatype])


@cache
def _prototype(kind: Any, names: tuple[str, ...]) -> dict[str, Any] | None:
    """The attributes of an element of this kind, if its data are no more than one of them."""
    data = {name: np.ones((2, 2)) if name == "z" else np.arange(2.0) for name in names}
    attributes = vars(_new_element(kind, data))
    return attributes if isinstance(attributes.get("data"), dict) else None


def _element(kind: Any, **data: Any) -> Any:
    """``kind(data)``. HoloViews' checks of the 50 elements in a frame would double its time."""
    if (attributes := _prototype(kind, tuple(data))) is None:
        return _new_element(kind, data)
    element = object.__new__(kind)
    vars(element).update(attributes, data=data)
    return element


@dataclass(frozen=True, eq=False, kw_only=True)
class Line(Layer):
    """A curve, broken at each NaN. Hovering reads it out if it has a label and `hover`."""

    style: Literal["solid", "dashed", "dotted"] = "solid"
    size: float = 2.5
    hover: bool = True

    def element(self, x: Scale, y: Scale) -> Any:
        return _element(hv.Curve, x=x(self.x), y=y(self.y))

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

    def element(self, x: Scale, y: Scale) -> Any:
        along = x(self.x)
        return _element(hv.Area, x=along, y=y(np.full(len(along), self.base)), y2=y(self.y))

    @staticmethod
    def options(look: Look, theme: str) -> dict[str, Any]:
        colour = PALETTES[theme][look.colour]
        return {"fill_color": colour, "fill_alpha": look.alpha, "line_color": None}


@dataclass(frozen=True, eq=False, kw_only=True)
class Points(Layer):
    """Markers."""

    style: Literal["circle", "square", "diamond", "ring"] = "circle"
    size: float = 10

    def element(self, x: Scale, y: Scale) -> Any:
        return _element(hv.Scatter, x=x(self.x), y=y(self.y))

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

    texts: Sequence[str]
    colour: str = "axis"
    style: Literal["left", "center", "right"] = "right"
    size: float = 12

    def element(self, x: Scale, y: Scale) -> Any:
        return _element(hv.Labels, x=x(self.x), y=y(self.y), text=np.array(self.texts, dtype=str))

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

    z: ArrayLike
    limits: tuple[float, float] = (0.0, 1.0)

    def element(self, x: Scale, y: Scale) -> Any:
        return _element(hv.QuadMesh, x=x(self.x), y=y(self.y), z=np.asarray(self.z, dtype=float))

    @staticmethod
    def options(look: Look, theme: str) -> dict[str, Any]:
        ramp = LinearSegmentedColormap.from_list("", RAMPS[theme])(np.linspace(0, 1, 64))
        colours = [to_hex(colour) for colour in ramp]
        return {"cmap": colours, "cnorm": look.style or "linear", "alpha": look.alpha}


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
