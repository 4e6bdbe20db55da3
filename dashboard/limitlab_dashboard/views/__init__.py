"""The views, in the header's order, with every plot and part by name."""

from limitlab_dashboard.views import (
    distributions,
    equivalence,
    explore,
    lessons,
    model,
    sensitivity,
)

_TABLE = (
    explore.VIEW,
    equivalence.VIEW,
    sensitivity.VIEW,
    distributions.VIEW,
    lessons.VIEW,
    model.VIEW,
)

VIEWS = {view.name: view for view in _TABLE}
PLOTS = {plot.name: plot for view in _TABLE for plot in view.plots}
PARTS = {part.__name__: part for view in _TABLE for part in view.parts}
