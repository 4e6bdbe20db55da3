"""The data of a figure as CSV."""

import csv
import io
from collections.abc import Iterator

import numpy as np

from limitlab.plain_text import csv_cell
from limitlab_dashboard.export.words import plain
from limitlab_dashboard.plots.figure import Figure
from limitlab_dashboard.plots.layers import Band, Labels, Layer, Map


def _points(layer: Layer) -> Iterator[list[float | None]]:
    x, y = np.asarray(layer.x, dtype=float), np.asarray(layer.y, dtype=float)
    base = layer.base if isinstance(layer, Band) else np.nan
    y, z = (y[:, None], layer.z) if isinstance(layer, Map) else (y, np.nan)
    for row in np.stack(np.broadcast_arrays(x, y, base, z), axis=-1).reshape(-1, 4).tolist():
        yield [None if np.isnan(value) else value for value in row]


def as_csv(figure: Figure) -> bytes:
    """A row for each point of each layer that has a name or a label, in double precision."""
    text = io.StringIO()
    writer = csv.writer(text)
    x, y = (plain(axis.label) for axis in (figure.x, figure.y))
    writer.writerow(map(csv_cell, ["series", x, y, "band from", "map value"]))
    for layer in figure.layers:
        if layer.shown and (name := layer.name or layer.label) and not isinstance(layer, Labels):
            series = csv_cell(plain(name))
            writer.writerows([series, *point] for point in _points(layer))
    return text.getvalue().encode("utf-8-sig")  # without the mark, Excel garbles Greek letters
