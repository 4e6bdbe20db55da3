"""Sensitivity: what the experiment could find or exclude, before it has data."""

import math
from collections.abc import Sequence

from limitlab.sensitivity import Needed
from limitlab.sensitivity.plan import METHODS
from limitlab.sensitivity.reach import TOO_MANY, lasting_cause
from limitlab_dashboard.assets import render
from limitlab_dashboard.plots import reach, reach_map
from limitlab_dashboard.results import planned
from limitlab_dashboard.results.experiment import has_control_region
from limitlab_dashboard.results.lab import Lab
from limitlab_dashboard.text import headline, number, rich, sentence
from limitlab_dashboard.views.view import View

PLAN, GROWTH, MAP = "Plan", "With more data", "Map"


def planned_experiment(lab: Lab) -> str:
    """The plan in a sentence."""
    s, b = (f"**{number(lab[name], 6)}**" for name in ("s", "b"))
    control = ""
    if has_control_region(lab):
        control = f", and **{number(lab['tau'] * lab['b'])}** in the control region"
    return rich(f"We expect {s} of signal on {b} of background{control}. What could we find?")


def _cell(needed: Needed | None) -> dict[str, str]:
    if needed is None:
        return {"text": "…", "kind": "pending", "reason": ""}
    if needed.reason:
        return {"text": "never", "kind": "never", "reason": sentence(needed.reason)}
    return {"text": headline(needed.value) if needed.value else "any", "kind": "", "reason": ""}


def needs(lab: Lab) -> str:
    """The signal and the exposure that each goal needs."""
    found = planned.answers(lab)
    rows = [
        {
            "name": goal if goal == "exclusion" else f"{goal}_sigma",
            "label": label,
            "cells": [
                {"of": name, "method": method} | _cell(found.get((name, goal, method)))
                for name in ("signal", "exposure")
                for method in METHODS
            ],
        }
        for goal, label in zip(
            planned.GOALS,
            (f"Exclusion at {lab['cl'] * 100:.9g}%", "Evidence, 3σ", "Discovery, 5σ"),
            strict=True,
        )
    ]
    return render("needs.html", rows=rows)


def outlook(lab: Lab) -> str:
    """What more data would bring, and so the reason for any "never"."""
    if (s := lab["s"]) < 1e-30:
        return rich("With **no signal**, no exposure finds or excludes anything. Raise $s$.")
    if cause := lasting_cause(planned.plan(lab)):
        floor, ceiling = planned.hybrid_floor(lab) / s, planned.ceiling(lab)
        lost = ["exclusion"] * (floor >= 1) + [f"{z}σ" for z in (3, 5) if ceiling <= z]
        listed = " and ".join(filter(None, [", ".join(lost[:-1]), *lost[-1:]]))
        verdict = (
            f"**{listed}** {'are' if lost[1:] else 'is'} out of" if lost else "no goal is out of"
        )
        top = f" and the significance at **{number(ceiling)}σ**" if ceiling < math.inf else ""
        text = (
            f"Because of {cause}, more data help only so far. The limit levels off at "
            f"$μ$ = **{number(floor)}**{top}, so {verdict} reach."
        )
    else:
        text = (
            "No uncertainty on the background outlasts the exposure, so there is **no floor**: "
            "the limit and the significance go on improving."
        )
    if math.isinf(planned.asymptotic_floor(lab)):
        text += " The asymptotic formulae never exclude a normal signal this uncertain."
    if any(needed.reason == TOO_MANY for needed in planned.answers(lab).values()):
        text += " Some would take **over 10¹² events**."
    return rich(text)


def median_results(lab: Lab) -> str:
    """The hybrid medians of the experiment as planned."""
    s, events = lab["s"], planned.median_limit(lab)
    mu = number(events / s, 4) if s >= 1e-30 else "—"
    return render("medians.html", mu=mu, z=number(planned.median_significance(lab)))


def _controls(lab: Lab) -> Sequence[str]:
    control, ratio = has_control_region(lab), lab["map_of"] == "ratio"
    return (
        *("s", "b", "background", *["tau"] * control),
        *("sigma_s", "sigma_b", "constraint"),
        *(*["control_grows"] * control, "widths_shrink"),
        *("cl", "flat_in" if ratio else "map_method"),
    )


VIEW = View(
    "Sensitivity",
    layout=lambda lab: render("sensitivity.html"),
    plots=(
        reach.hybrid_limit_by_exposure,
        reach.asymptotic_limit_by_exposure,
        reach.significance_by_exposure,
        reach.significance_by_background,
        reach_map.sensitivity_map,
    ),
    parts=(planned_experiment, needs, outlook, median_results),
    controls=_controls,
    intro="planned_experiment",
    actions=("reset",),
    headings=dict.fromkeys(("s", "b", "background", "tau"), PLAN) | {"flat_in": MAP},
)
