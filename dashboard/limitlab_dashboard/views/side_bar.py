"""Which controls stand beside each view, under which headings."""

from limitlab_dashboard.state.parameters import Values
from limitlab_dashboard.teaching.place import place_of

# A heading, a remark on it, and the names of its controls.
Group = tuple[str, str, list[str]]

_WIDTHS: Group = ("Uncertainties", "", ["sigma_s", "sigma_b", "constraint"])


def groups(values: Values) -> list[Group]:
    """The side bar's controls. It is hidden if there are none."""
    view, control = values["view"], values["background"] == "control"
    enlarged = values["enlarged"] != "none"
    if view == "lessons":  # a step lays out its own controls, except beside an enlarged plot
        place = place_of(values)
        return [("Controls", "", list(place.step.controls))] if place and enlarged else []
    if view == "model":
        return [("Limit", "", ["cl", "flat_in"])]
    if view == "sensitivity":
        return [
            ("Plan", "before there are data", ["s", "b", "background", *["tau"] * control]),
            _WIDTHS,
            ("With more data", "", [*["control_grows"] * control, "widths_shrink"]),
            ("Limit", "", ["cl"]),
            ("Map", "", ["flat_in" if values["map_of"] == "ratio" else "map_method"]),
        ]
    # Equivalence has the prior beside its equations, unless a plot has taken their place.
    prior = ["flat_in"] * (view != "equivalence" or enlarged)
    return [
        ("Observed", "sets the limits", ["n", "background", *(["m", "tau"] if control else ["b"])]),
        ("Hypothesis", "is what we test", ["s", *["b"] * control]),
        _WIDTHS,
        ("Limit", "", ["cl", *prior]),
    ]
