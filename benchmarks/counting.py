"""Limits of one count against pyhf, and every function over the whole range of inputs."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

import limitlab as ll
from benchmarks.harness import duration, median_time, report
from benchmarks.peer import HEADER, TWO_WIDTHS, against, pyhf_time

FUNCTIONS: dict[str, Callable[[ll.Model], object]] = {
    "hybrid_cls": ll.hybrid_cls,
    "hybrid_cls with band": lambda model: ll.hybrid_cls(model).expected,
    "bayesian": ll.bayesian,
    "bayesian with shortest interval": lambda model: ll.bayesian(model).interval,
    "asymptotic_cls with band": lambda model: ll.asymptotic_cls(model).expected,
    "profile, t at 100 points": lambda model: ll.profile(model).t(_points(model)),
    "significance": ll.significance,
    "significance, hybrid": lambda model: ll.significance(model, "hybrid"),
}
_FRESH = itertools.count(1)


def _points(model: ll.Model) -> Any:
    n = model.channels[0].n
    return np.linspace(-0.5, 1, 100) * (0.5 * n + 10)


def uncached(function: Callable[[ll.Model], object], setup: dict[str, Any]) -> Callable[[], object]:
    """Build a model that nothing has seen, so that no cache can answer, and run `function`."""
    s = setup.get("s", 1)
    return lambda: function(ll.counting(**setup | {"s": s * (1 + 1e-9 * next(_FRESH))}))


def setups() -> list[dict[str, Any]]:
    """Counts of 0 to 10⁹ with both sources of background, without widths and with each kind."""
    widths: list[dict[str, Any]] = [{}] + [
        {"sigma_s": 0.15, "sigma_b": 0.3, "constraint": shape}
        for shape in ("lognormal", "gamma", "normal")
    ]
    return [
        {"n": n, source: 0.9 * n + 2, **width}
        for n, source, width in itertools.product((0, 10, 1e4, 1e9), "bm", widths)
    ]


def _spread(name: str) -> tuple[str, ...]:
    times = [(median_time(uncached(FUNCTIONS[name], each), 0.03), each) for each in setups()]
    times.sort(key=lambda pair: pair[0])
    worst = times[-1][1]
    source = "control region" if "m" in worst else "estimate"
    case = f"n = {worst['n']:g}, {source}, {worst.get('constraint', 'no widths')}"
    return name, *(duration(times[i][0]) for i in (0, len(times) // 2, -1)), case


def main() -> None:
    peer = pyhf_time()
    targets = {"hybrid_cls": 200, "bayesian": 200, "asymptotic_cls with band": 50}
    report(
        f"One count with two widths (pyhf: {duration(peer)})",
        HEADER,
        (against(peer, k, uncached(FUNCTIONS[k], TWO_WIDTHS), v) for k, v in targets.items()),
    )
    report(
        f"Each function over {len(setups())} experiments",
        ("Function", "Quickest", "Median", "Slowest", "Slowest case"),
        map(_spread, FUNCTIONS),
    )


if __name__ == "__main__":
    main()
