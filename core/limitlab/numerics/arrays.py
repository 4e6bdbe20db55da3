"""The array types used throughout, and the index that gives every point one row."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Index = NDArray[np.intp]
Mask = NDArray[np.bool_]


def first_row(points: Array) -> Index:
    """Row 0 for each point, where there is only one experiment or data set."""
    return np.zeros(len(points), dtype=np.intp)
