"""The Sensitivity view's maps, curves and answers, against one limit from pyhf."""

import itertools
from collections.abc import Callable
from typing import Any

from benchmarks.explore import frame_time
from benchmarks.harness import duration, report
from benchmarks.peer import HEADER, against, pyhf_time
from limitlab_dashboard.plots.reach_map import sensitivity_map
from limitlab_dashboard.results import planned
from limitlab_dashboard.results.analysis import Analysis
from limitlab_dashboard.state.experiment import DEFAULTS

PLANES = ("s-b", "b-sigma_b", "sigma_s-sigma_b")
MAPS = [
    *itertools.product(("limit", "significance"), ("hybrid", "asymptotic"), PLANES),
    *itertools.product(("ratio",), ("hybrid",), PLANES),
]
_FRESH = itertools.count(1)


def _nudged(name: str) -> dict[str, float]:
    """A value that nothing has seen, so that no cache can answer."""
    return {name: DEFAULTS[name] * (1 + 1e-6 * next(_FRESH))}


def _in_full(compute: Callable[[Analysis], object], **values: Any) -> Callable[[], object]:
    return lambda: compute(Analysis({**DEFAULTS, **values, **_nudged("tau")}))


def _frame(view: str, name: str) -> str:
    return duration(frame_time({"view": view}, name))


def main() -> None:
    peer = pyhf_time()
    work = {
        f"60 × 60 map: {method} {quantity} over {plane}": _in_full(
            sensitivity_map.draw, map_of=quantity, map_method=method, map_over=plane
        )
        for quantity, method, plane in MAPS
    }
    work["the stepped hybrid band against exposure"] = _in_full(planned.hybrid_band)
    work["all twelve needed signals and exposures"] = _in_full(planned.answers)
    report(
        f"Sensitivity at the opening experiment (pyhf: {duration(peer)})",
        HEADER,
        (against(peer, what, run, 1) for what, run in work.items()),
    )
    report(
        "A whole frame on the server during a drag",
        ("Slider", "Sensitivity", "Explore"),
        ((x, _frame("sensitivity", x), _frame("explore", x)) for x in ("s", "b", "sigma_b")),
    )


if __name__ == "__main__":
    main()
