"""Limits for general models: against pyhf on small ones, and time and memory as they grow."""

import json
import resource
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import limitlab as ll
from benchmarks.harness import duration, forget, median_time, report
from tests.core.generated import generated

DATA = Path(__file__).parents[1] / "tests" / "data"
METHODS: dict[str, Callable[[ll.Model], object]] = {
    "hybrid CLs": ll.hybrid_cls,
    "Bayesian": ll.bayesian,
    "asymptotic CLs with band": lambda model: ll.asymptotic_cls(model).expected,
}
# How many times quicker than pyhf. `published` holds the asymptotic limit against a faster peer.
TARGETS = {"one-channel": 50, "three-channel": 25}
SIZES = [(5, 84), (22, 58), (50, 840), (220, 580)]


def afresh(method: Callable[[ll.Model], object], model: ll.Model) -> object:
    """The method's result, with nothing kept from earlier runs on the model."""
    forget()
    return method(model)


def _against_pyhf() -> Iterator[tuple[str, ...]]:
    from benchmarks.peer import against, pyhf_time  # keeps pyhf out of the memory figures

    for name, target in TARGETS.items():
        peer = pyhf_time(json.loads((DATA / f"{name}.json").read_text()))
        yield f"{name}: pyhf", duration(peer), "", "", ""
        model = ll.load(DATA / f"{name}.txt")
        for title in "hybrid CLs", "Bayesian":
            yield against(peer, f"{name}: {title}", partial(afresh, METHODS[title], model), target)


def _measure(channels: int, nuisances: int, counts: float) -> tuple[str, ...]:
    model = generated(channels, nuisances, counts)
    times = [median_time(partial(afresh, run, model), 0.3, 1) for run in METHODS.values()]
    errors = [f"{r.error / r.observed:.0e}" for r in (ll.hybrid_cls(model), ll.bayesian(model))]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    cells = *map(duration, [*times, sum(times)]), ", ".join(errors), f"{peak:.0f} MB"
    return f"{channels} × {nuisances}", f"{counts:g}", *cells


def _growth(title: str, cases: list[tuple[int, int, float]]) -> None:
    header = "Channels × nuisances", "Events a channel", *METHODS, "All", "Errors", "Peak memory"
    # Each case has a process of its own, whose peak memory is then the case's.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        report(title, header, pool.map(_measure, *zip(*cases, strict=True)))


def main() -> None:
    _growth("Large models", [(*size, 10.0) for size in SIZES])
    counts = (0.01, 1e4, 1e9)
    _growth("Channels and counts", [(c, 10, n) for c in (1, 3, 200) for n in counts])
    from benchmarks.peer import HEADER

    report("Averaged limits against pyhf's asymptotic one", HEADER, _against_pyhf())


if __name__ == "__main__":
    main()
