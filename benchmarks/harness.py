"""Timing and reporting shared by the benchmarks."""

import statistics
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


def duration(seconds: float) -> str:
    """A time to three digits, in the unit that suits it."""
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1e3:.3g} ms"


def report(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, row by row as the figures arrive."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
