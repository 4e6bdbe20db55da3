"""Sensitivity: what the experiment could find or exclude, before it has data."""

import math

from limitlab.sensitivity import Needed
from limitlab.sensitivity.plan import METHODS
from limitlab.sensitivity.reach import TOO_MANY, lasting_cause
from limitlab_dashboard.assets import render
from limitlab_dashboard.components.layout import Layout, Text
from limitlab_dashboard.results import planned
from limitlab_dashboard.results.analysis import Analysis
from limitlab_dashboard.results.limits import has_control_region
from limitlab_dashboard.text import headline, number, rich, sentence
from limitlab_dashboard.views.rows import plots, row, rows
from limitlab_dashboard.views.summary import level
from limitlab_dashboard.views.visit import Visit


def planned_experiment(analysis: Analysis) -> str:
    """The plan in a sentence."""
    s, b = (f"**{number(analysis[name], 6)}**" for name in ("s", "b"))
    control = ""
    if has_control_region(analysis):
        control = f", and **{number(analysis['tau'] * analysis['b'])}** in the control region"
    return rich(f"We expect {s} of signal on {b} of background{control}. What could we find?")


def _cell(needed: Needed | None) -> dict[str, str]:
    if needed is None:
        return {"text": "…", "kind": "pending", "reason": ""}
    if needed.reason:
        return {"text": "never", "kind": "never", "reason": sentence(needed.reason)}
    return {"text": headline(needed.value) if needed.value else "any", "kind": "", "reason": ""}


def needs(analysis: Analysis) -> str:
    """The signal and the exposure that each goal needs."""
    found = planned.answers(analysis)
    goals = [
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
            (f"Exclusion at {level(analysis)}", "Evidence, 3σ", "Discovery, 5σ"),
            strict=True,
        )
    ]
    return render("needs.html", rows=goals)


def outlook(analysis: Analysis) -> str:
    """What more data would bring, and so the reason for any "never"."""
    if (s := analysis["s"]) < 1e-30:
        return rich("With **no signal**, no exposure finds or excludes anything. Raise $s$.")
    if cause := lasting_cause(planned.plan(analysis)):
        floor, ceiling = planned.hybrid_floor(analysis) / s, planned.ceiling(analysis)
        lost = ["exclusion"] * (floor >= 1) + [f"{z}σ" for z in (3, 5) if ceiling <= z]
        listed = " and ".join(filter(None, [", ".join(lost[:-1]), *lost[-1:]]))
        verdict = (
            f"**{listed}** {'are' if lost[1:] else 'is'} out of" if lost else "no goal is out of"
        )
        top = f" and the significance at **{number(ceiling)}σ**" if ceiling < math.inf else ""
        text = (
            f"Because of {cause}, more data help only so far. The limit levels off at "
            f"$μ$ = **{headline(floor)}**{top}, so {verdict} reach."
        )
    else:
        text = (
            "No uncertainty on the background outlasts the exposure, so there is **no floor**: "
            "the limit and the significance go on improving."
        )
    if math.isinf(planned.asymptotic_floor(analysis)):
        text += " The asymptotic formulae never exclude a normal signal this uncertain."
    if any(needed.reason == TOO_MANY for needed in planned.answers(analysis).values()):
        text += " Some would take **over 10¹² events**."
    return rich(text)


def median_results(analysis: Analysis) -> str:
    """The hybrid medians of the experiment as planned."""
    s, events = analysis["s"], planned.median_limit(analysis)
    mu = headline(events / s) if s >= 1e-30 else "—"
    return render("medians.html", mu=mu, z=number(planned.median_significance(analysis)))


def view(visit: Visit) -> Layout:
    growing = "hybrid_limit", "asymptotic_limit", "significance"
    return rows(
        "sensitivity",
        (Text(needs), Text(outlook, "part-explanation")),
        row(
            "**With more data:** exposure scales $s$ and $b$ together",
            plots(visit, *(f"{name}_by_exposure" for name in growing)),
            Text(median_results),
        ),
        row(
            "**Other experiments:** click a plot to move there",
            plots(visit, "significance_by_background", "sensitivity_map"),
        ),
    )
