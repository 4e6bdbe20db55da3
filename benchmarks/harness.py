"""Timing and reporting shared by the benchmarks."""

import statistics
import sys
import time
from collections.abc import Callable, Iterable, Sequence


def median_time(run: Callable[[], object], seconds: float = 1.0, at_least: int = 3) -> float:
    """The median wall time of `run`, after one call that warms up imports."""
    run()
    times: list[float] = []
    while len(times) < at_least or sum(times) < seconds:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def forget() -> None:
    """Empty the core's caches of models and results, so that the next call does all its work.

    Those caches are the ones with a bound. An unbounded one holds a fixed table, such as the nodes
    of a quadrature rule.
    """
    for name, module in list(sys.modules.items()):
        if name.startswith("limitlab."):
            for value in vars(module).values():
                if hasattr(value, "cache_info") and value.cache_info().maxsize is not None:
                    value.cache_clear()


def duration(seconds: float) -> str:
    """A time to three digits, in the unit that suits it."""
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1e3:.3g} ms"


def report(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, row by row as the figures arrive."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
