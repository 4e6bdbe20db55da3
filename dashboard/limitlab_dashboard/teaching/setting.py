"""The experiment of each step.

A step holds every parameter that it has no control for, so its words need only be true along the
controls that it shows, whatever a link or another view left behind.
"""

from functools import cache
from typing import Any

from limitlab_dashboard.assets import TEMPLATES
from limitlab_dashboard.plots.catalogue import PLOTS
from limitlab_dashboard.state.experiment import COUNT, DEFAULTS, Experiment
from limitlab_dashboard.state.parameters import Values, read
from limitlab_dashboard.teaching.place import Place, place_of

_expression = cache(TEMPLATES.compile_expression)


@cache
def free(place: Place) -> frozenset[str]:
    """The parameters that the student can change."""
    step = place.step
    return frozenset(step.controls).union(*(PLOTS[name].options for name in step.plots))


@cache
def opening(place: Place) -> Values:
    """The values with which the step's own link opens."""
    values = {name: DEFAULTS[name] for name in (*COUNT, "cl", "flat_in", *free(place))}
    for name, value in {**place.lesson.experiment, **place.step.set}.items():
        values[name] = read(Experiment.param[name], str(value))
    return values


def held(values: Values) -> dict[str, Any]:
    """What the step on the page imposes on these values."""
    if not (place := place_of(values)):
        return {}
    fixed = {name: x for name, x in opening(place).items() if name not in free(place)}
    for name, formula in place.lesson.follow.items():
        wanted = float(f"{_expression(formula)({**values, **fixed}):.13g}")
        fixed[name] = Experiment.param[name].crop_to_bounds(wanted)
    return fixed | {"step": float(place.number)}
