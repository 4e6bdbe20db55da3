"""Every plot by name."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import TypeVar

from limitlab import InputError
from limitlab_dashboard.plots import (
    averaged,
    construction,
    data_model,
    equivalence,
    profiled,
    reach,
    reach_map,
    sampled,
    teaching,
    two_channels,
    yields,
)
from limitlab_dashboard.plots.figure import Plot

T = TypeVar("T")

_MODULES = (
    *(data_model, profiled, averaged, equivalence, reach, reach_map),
    *(sampled, construction, teaching, two_channels, yields),
)
PLOTS = {x.name: x for module in _MODULES for x in vars(module).values() if isinstance(x, Plot)}


def named(what: str, name: str, known: Mapping[str, T]) -> T:
    """``known[name]``, or an error that suggests the nearest name."""
    if name not in known:
        near = get_close_matches(name, list(known), 1)
        remedy = f"did you mean {near[0]}?" if near else f"choose from {', '.join(known)}"
        raise InputError(f"there is no {what} called {name!r}: {remedy}")
    return known[name]
