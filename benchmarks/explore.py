"""Everything that Explore computes for one move, against one limit from pyhf."""

import asyncio
import itertools
from collections.abc import Callable
from typing import Any

from benchmarks.harness import duration, median_time, report
from benchmarks.peer import HEADER, TWO_WIDTHS, against, pyhf_time
from limitlab_dashboard.components.live_plot import LivePlot
from limitlab_dashboard.results.analysis import Analysis
from limitlab_dashboard.state.experiment import DEFAULTS
from limitlab_dashboard.views import summary
from limitlab_dashboard.views.explorer import Explorer

CASES: dict[str, dict[str, Any]] = {
    "the opening experiment": {},
    "an estimate with two widths": {**TWO_WIDTHS, "background": "estimate"},
    "a control region, both widths 30%": {"sigma_s": 0.3, "sigma_b": 0.3},
}
_TEXTS = (
    *(summary.experiment, summary.limit_bars, summary.explanation),
    *(summary.fit_values, summary.verdict),
)
_FRESH = itertools.count(1)


def _nudged(values: dict[str, Any], name: str = "sigma_b") -> dict[str, Any]:
    """A state that nothing has seen, so that no cache at any level can answer."""
    values = {**DEFAULTS, **values}
    return values | {name: values[name] * (1 + 1e-6 * next(_FRESH))}


def _compute(values: dict[str, Any]) -> Callable[[], object]:
    plots = [x.plot for x in Explorer().family() if isinstance(x, LivePlot)]

    def run() -> object:
        analysis = Analysis(_nudged(values))
        return [plot.draw(analysis) for plot in plots], [text(analysis) for text in _TEXTS]

    return run


def frame_time(values: dict[str, Any], name: str) -> float:
    """From a parameter's change to the page's new HTML and columns, while it is being dragged."""

    async def drag() -> float:  # on an event loop, slow work waits until the controls rest
        experiment = Explorer({**DEFAULTS, **values}).experiment
        return median_time(lambda: setattr(experiment, name, _nudged(values, name)[name]))

    return asyncio.run(drag())


def main() -> None:
    peer = pyhf_time()
    report(
        f"Explore's six plots and its text, from nothing (pyhf: {duration(peer)})",
        HEADER,
        (against(peer, name, _compute(values), 40) for name, values in CASES.items()),
    )
    report(
        "A whole frame on the server, ready to send",
        ("What", "A width moves", "The cursor moves"),
        (
            (name, *(duration(frame_time(values, field)) for field in ("sigma_b", "s")))
            for name, values in CASES.items()
        ),
    )


if __name__ == "__main__":
    main()
