"""Everything that Explore computes for one move, against one limit from pyhf."""

import itertools
from collections.abc import Callable
from typing import Any

from benchmarks.harness import duration, median_time, report
from benchmarks.peer import HEADER, TWO_WIDTHS, against, pyhf_time
from limitlab_dashboard.live.session import Session
from limitlab_dashboard.results.lab import Lab
from limitlab_dashboard.state.table import DEFAULTS
from limitlab_dashboard.views import VIEWS

CASES: dict[str, dict[str, Any]] = {
    "the opening experiment": {},
    "an estimate with two widths": {**TWO_WIDTHS, "background": "estimate"},
    "a control region, both widths 30%": {"sigma_s": 0.3, "sigma_b": 0.3},
}
_FRESH = itertools.count(1)


def _nudged(values: dict[str, Any], name: str = "sigma_b") -> dict[str, Any]:
    """A state that nothing has seen, so that no cache at any level can answer."""
    values = {**DEFAULTS, **values}
    return values | {name: values[name] * (1 + 1e-6 * next(_FRESH))}


def _compute(values: dict[str, Any]) -> Callable[[], object]:
    def run() -> object:
        lab, view = Lab(_nudged(values)), VIEWS["explore"]
        return [plot.draw(lab) for plot in view.plots], [part(lab) for part in view.parts]

    return run


def _frame(values: dict[str, Any], name: str) -> float:
    session = Session(values)

    def run() -> object:
        session.update(**{name: _nudged(values, name)[name]})
        return session.frame()

    return median_time(run)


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
            (name, *(duration(_frame(values, field)) for field in ("sigma_b", "s")))
            for name, values in CASES.items()
        ),
    )


if __name__ == "__main__":
    main()
