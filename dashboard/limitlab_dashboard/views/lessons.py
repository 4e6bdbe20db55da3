"""Lessons: predict, try, explain."""

from functools import cache, partial

from limitlab_dashboard.assets import render
from limitlab_dashboard.components.layout import Layout, Text
from limitlab_dashboard.components.widgets import widget
from limitlab_dashboard.results.analysis import Analysis
from limitlab_dashboard.teaching.catalogue import LESSONS
from limitlab_dashboard.teaching.place import PAGES, place_of
from limitlab_dashboard.teaching.words import fill
from limitlab_dashboard.views.rows import plots
from limitlab_dashboard.views.visit import Visit

_ZOOM = 1.2  # a step has at most two plots, and so room for bolder lines


def story(analysis: Analysis) -> str:
    """The step's paragraphs."""
    place = place_of(analysis.values)
    sources = place.step.text.split("\n\n") if place else []
    return render("story.html", paragraphs=[fill(source, analysis) for source in sources])


def readouts(analysis: Analysis) -> str:
    """The few numbers to watch."""
    place = place_of(analysis.values)
    sources = place.step.readouts if place else {}
    return render("readouts.html", values={k: fill(x, analysis, "—") for k, x in sources.items()})


class Lessons(Layout):
    """The table of contents, or one step. Steps share the plots and controls that they can."""

    def __init__(self, visit: Visit) -> None:
        super().__init__("", "view view-lessons")
        self._story, self._readouts = Text(story), Text(readouts)
        self._guess = widget(visit, "guess", template="guess.html")
        self._control = cache(partial(widget, visit))
        self._plot = cache(lambda name: plots(visit, name, zoom=_ZOOM)[0])

    def arrange(self, analysis: Analysis) -> None:
        if not (place := place_of(analysis.values)):
            return self.fill("contents.html", lessons=list(LESSONS.values()))
        if place.number == 1:
            self._guess.param.update(
                label=place.lesson.question,
                options={answer.text: letter for letter, answer in place.lesson.answers.items()},
            )
        return self.fill(
            "lesson.html",
            place=place,
            following=PAGES[PAGES.index(place) + 1],
            guess=analysis["guess"],
            story=self._story,
            question=self._guess if place.number == 1 else None,
            readouts=self._readouts if place.number > 1 else None,
            plots=[self._plot(name) for name in place.step.plots if place.number > 1],
            controls=[self._control(name) for name in place.step.controls if place.number > 1],
        )
