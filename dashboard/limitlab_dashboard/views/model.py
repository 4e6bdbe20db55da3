"""Model: any number of channels, processes and nuisances, from a file or from its tables."""

import math
from functools import cache

from limitlab_dashboard.assets import render
from limitlab_dashboard.components.layout import Layout, Text
from limitlab_dashboard.components.widgets import widget
from limitlab_dashboard.results.analysis import Analysis, answer
from limitlab_dashboard.results.general import RANK_ALL, ranking
from limitlab_dashboard.results.limits import best_fit, outcomes, unit_events
from limitlab_dashboard.state.document import EXAMPLES, MAX_DEFLATED, MAX_FILE, MAX_TITLE
from limitlab_dashboard.text import number
from limitlab_dashboard.views import summary
from limitlab_dashboard.views.editor import Editor
from limitlab_dashboard.views.rows import plots, row, rows
from limitlab_dashboard.views.tables import Tables
from limitlab_dashboard.views.visit import Visit


def _counted(count: int, one: str, several: str = "") -> str:
    return f"**{count:,}** {one if count == 1 else several or one + 's'}"


class Source(Layout):
    """The side bar's top: the model in a sentence, and the ways to open and save one."""

    def __init__(self, editor: Editor) -> None:
        super().__init__("", "source")
        self._editor = editor

    def arrange(self, analysis: Analysis) -> None:
        document, editor, size = analysis["model"], self._editor, ""
        if model := document.model:
            channels = _counted(len(model.channels), "channel")
            if len(model.bins) > len(model.channels):
                channels += f", {_counted(len(model.bins), 'bin')}"
            processes = _counted(len(model.layout.homes), "process", "processes")
            size = f"{channels}, {processes}, {_counted(len(model.nuisances), 'nuisance')}"
        self.fill(
            "model-source.html",
            document=document,
            size=size,
            examples=EXAMPLES,
            task=analysis["model_task"],
            undo=bool(editor.earlier or editor.waiting),
            redo=bool(editor.later),
            problem=editor.problem,
            most=MAX_FILE,
            most_deflated=MAX_DEFLATED,
            longest=MAX_TITLE,
        )


def model_values(analysis: Analysis) -> str:
    """The best fit, and how events and μ are related."""
    events, fit = answer(unit_events, analysis), answer(best_fit, analysis)
    if not (isinstance(events, float) and isinstance(fit, tuple)):
        return ""
    return render("model-values.html", events=number(events, 4), mu_hat=fit[0])


def model_ranking(analysis: Analysis) -> str:
    """The nuisances by their effect on the limit, each with its switch."""
    if (model := analysis["model"].model) is None:
        return ""
    names, off = [nuisance.name for nuisance in model.nuisances], analysis["off"]
    outcomes(analysis)  # asks for the limits first, so that the ranking waits its turn
    changes, problem, finished = analysis.attempt(ranking)
    changes = changes or {}
    sizes = {name: abs(change) for name, change in changes.items() if not math.isnan(change)}
    order = sorted(range(len(names)), key=lambda i: -sizes.get(names[i], -1))
    largest = max([*sizes.values(), 1e-3])
    listed = [
        {
            "position": i,
            "name": names[i],
            "on": i not in off,
            "change": _percent(changes[names[i]]) if names[i] in changes else "",
            "share": round(100 * sizes.get(names[i], 0) / largest),
        }
        for i in order[:RANK_ALL]
    ]
    return render(
        "model-ranking.html",
        rows=listed,
        total=len(names),
        off=sum(i < len(names) for i in off),
        problem="There is no asymptotic limit to rank them by." if problem else "",
        finished=finished,
    )


def _percent(change: float) -> str:
    if math.isnan(change):
        return "no limit"
    return f"{100 * change:+.{2 if abs(change) < 0.1 else 1}f}%".replace("-", "−")


class Bench(Layout):
    """The tables, and one of two plots beside them."""

    def __init__(self, visit: Visit, tables: Tables) -> None:
        super().__init__("", "bench")
        self._parts = {"tables": tables, "choice": widget(visit, "beside")}
        self._plot = cache(lambda name: plots(visit, f"model_{name}")[0])

    def arrange(self, analysis: Analysis) -> None:
        self.fill("bench.html", plot=self._plot(analysis["beside"]), **self._parts)


def view(visit: Visit, tables: Tables) -> Layout:
    return rows(
        "model",
        (Text(summary.limit_bars), Text(summary.explanation)),
        row(
            "**All the channels at once:** one signal strength $μ$ scales every signal",
            plots(visit, "model_profile", "model_cls", "model_posterior"),
            Text(model_values),
        ),
        foot=Bench(visit, tables),
    )
