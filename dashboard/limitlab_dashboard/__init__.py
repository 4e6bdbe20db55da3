"""The dashboard, and its parts for your own Panel app. The statistics are in :mod:`limitlab`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from limitlab_dashboard.components.live_plot import live_plot
    from limitlab_dashboard.components.widgets import widget
    from limitlab_dashboard.state.experiment import Experiment

__all__ = ["Experiment", "live_plot", "widget"]

_MODULES = {
    "Experiment": "state.experiment",
    "live_plot": "components.live_plot",
    "widget": "components.widgets",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that the worker processes never load Panel."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
