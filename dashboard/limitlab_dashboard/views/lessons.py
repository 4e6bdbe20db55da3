"""Lessons: predict, try, explain."""

from collections.abc import Sequence

from limitlab_dashboard.assets import render
from limitlab_dashboard.lessons.catalogue import LESSONS
from limitlab_dashboard.lessons.place import PAGES, Place
from limitlab_dashboard.lessons.words import fill
from limitlab_dashboard.plots import teaching, two_channels
from limitlab_dashboard.results.lab import Lab
from limitlab_dashboard.views.view import View


def _place(lab: Lab) -> Place | None:
    return Place.at(lab["lesson"], lab["step"])


def _layout(lab: Lab) -> str:
    if not (place := _place(lab)):
        return render("contents.html", lessons=LESSONS.values())
    following = PAGES[PAGES.index(place) + 1]
    return render("lesson.html", place=place, following=following, guess=lab["guess"])


def _side_bar(lab: Lab) -> Sequence[str]:
    """A step lays out its own controls, except beside an enlarged plot."""
    place = _place(lab)
    return place.step.controls if place and lab["enlarged"] != "none" else ()


def story(lab: Lab) -> str:
    """The step's paragraphs."""
    place = _place(lab)
    sources = place.step.text.split("\n\n") if place else []
    return render("story.html", paragraphs=[fill(source, lab) for source in sources])


def readouts(lab: Lab) -> str:
    """The few numbers to watch."""
    place = _place(lab)
    sources = place.step.readouts if place else {}
    return render("readouts.html", values={k: fill(x, lab, "—") for k, x in sources.items()})


VIEW = View(
    "Lessons",
    layout=_layout,
    plots=(
        teaching.count_probability,
        teaching.count_likelihood,
        teaching.three_statistics,
        teaching.limits_by_background,
        two_channels.two_channel_tails,
        two_channels.two_channel_difference,
    ),
    parts=(story, readouts),
    controls=_side_bar,
    intro=None,
    actions=(),
)
