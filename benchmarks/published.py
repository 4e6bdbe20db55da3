"""Limits on published likelihoods against NextStat, in CPU time on one thread.

Usage: ``python -m benchmarks.published [WORKSPACE.json ...]``. Published workspaces are not part of
this project. Every run starts from a model that has just been read, and reading is not timed.
NextStat is under the AGPL, so no other module may import it.
"""

import json
import logging
import resource
import signal
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pebble import ProcessExpired, ProcessPool
from threadpoolctl import threadpool_limits

import limitlab as ll
from benchmarks.harness import duration, forget, report
from tests.core.generated import binned

DATA = Path(__file__).parents[1] / "tests" / "data"
SMALL = [DATA / f"{name}.json" for name in ("two-widths", "one-channel", "three-channel")]
BINS = (500, 1000, 2000, 5000)
PATIENCE = 15  # CPU seconds for NextStat's limit; on the largest files it needs minutes
AGREEMENT = 0.01  # limits further apart than this are different answers, not different tolerances


class Timed(NamedTuple):
    seconds: float
    value: Any


class Peer(NamedTuple):
    """NextStat's time, which is a lower bound if it was stopped, and what became of its limits."""

    seconds: float
    outcome: str

    @property
    def time(self) -> str:
        return ("over " if self.outcome == "stopped" else "") + duration(self.seconds)

    def against(self, seconds: float, target: float, precise: bool = True) -> tuple[str, ...]:
        """Cells for how many times quicker `seconds` is, the target, and whether that is met."""
        if self.outcome == "refused":
            return "", "", ""
        gain, stopped = self.seconds / seconds, self.outcome == "stopped"
        met = "no" if not precise else "yes" if gain >= target else "unknown" if stopped else "no"
        return ("over " if stopped else "") + f"{gain:.3g}", f"{target:g}", met


def _timed(read: Callable[[], Any], run: Callable[[Any], Any], seconds: float = 0.5) -> Timed:
    """The median CPU time of `run(read())`, over as many runs as fill `seconds`."""
    times: list[float] = []
    while not times or sum(times) < seconds:
        forget()
        model = read()
        start = time.process_time()
        value = run(model)
        times.append(time.process_time() - start)
    return Timed(statistics.median(times), value)


def _apart(function: Callable[..., Any], *arguments: Any) -> Any:
    """The function's result from a fresh process, which has its own peak memory and CPU clock."""
    with ProcessPool(1, context=get_context("spawn")) as pool:
        return pool.schedule(function, arguments).result()


def _band(model: ll.Model) -> list[float]:
    result = ll.asymptotic_cls(model)
    return [result.observed, *result.expected]


def _limit(method: Callable[[ll.Model], Any], model: ll.Model) -> tuple[float, float]:
    result = method(model)
    return result.observed, result.error


def _nextstat_band(path: Path, median: float) -> Timed:
    import nextstat

    def band(model: Any) -> list[float] | None:
        try:
            observed, expected = nextstat.upper_limit(model, method="root", lo=median / 10)
        except (ValueError, RuntimeError):
            return None
        return [observed, *expected]

    nextstat.set_threads(1)
    read = partial(nextstat.from_pyhf, path.read_text("utf-8"))
    signal.setitimer(signal.ITIMER_PROF, PATIENCE + 1)  # ends this process; 1 s is for reading
    try:
        first = _timed(read, band, seconds=0)
    except ValueError:  # it refuses the file
        return Timed(0.0, None)
    # While that timer runs, the CPU clock moves in steps of some milliseconds.
    signal.setitimer(signal.ITIMER_PROF, 0)
    return first if first.seconds > 0.5 else _timed(read, band)


def _nextstat_toys(path: Path, mu: float) -> Timed:
    import nextstat

    nextstat.set_threads(1)
    read = partial(nextstat.from_pyhf, path.read_text("utf-8"))
    return _timed(read, partial(nextstat.hypotest_toys, mu, n_toys=10_000))


def _peer(path: Path, limits: list[float]) -> Peer:
    try:
        seconds, theirs = _apart(_nextstat_band, path, limits[3])
    except ProcessExpired as error:
        if error.exitcode != -signal.SIGPROF:
            raise
        return Peer(PATIENCE, "stopped")
    if theirs is None:
        return Peer(seconds, "refused")
    difference = np.abs(np.divide(theirs, limits) - 1).max()
    return Peer(seconds, "agree" if difference < AGREEMENT else f"differ by {difference:.0%}")


def _asymptotic(paths: list[Path], peers: dict[Path, Peer]) -> Iterator[tuple[str, ...]]:
    """The rows of the table. NextStat's times are left in `peers`."""
    for path in [*SMALL, *paths]:
        model, ours = ll.load(path), _timed(partial(ll.load, path), _band)
        peer = peers[path] = _peer(path, ours.value)
        size = f"{len(model.bins)}, {len(model.nuisances)}"
        cells = path.stem, size, f"{ours.value[0]:.5g}", duration(ours.seconds), peer.time
        yield *cells, peer.outcome, *peer.against(ours.seconds, 1 if path in SMALL else 50)


def _with_error(
    path: Path, method: Callable[[ll.Model], Any], goal: float, peer: Peer, target: float
) -> tuple[str, ...]:
    seconds, (limit, error) = _timed(partial(ll.load, path), partial(_limit, method))
    cells = path.stem, f"{limit:.4g}", f"{error / limit:.2%}", duration(seconds), peer.time
    return *cells, *peer.against(seconds, target, precise=error <= goal * limit)


def _frequentist() -> Iterator[tuple[str, ...]]:
    three = SMALL[2]
    peer = Peer(_apart(_nextstat_toys, three, _band(ll.load(three))[0]).seconds, "agree")
    for path in three, DATA / "slow-toys.toml":
        yield _with_error(path, ll.frequentist_cls, 0.005, peer, 5)


def _many_bins(bins: int) -> tuple[str, ...]:
    text = json.dumps(binned(bins))
    with threadpool_limits(1):
        _band(ll.load(SMALL[2]))  # the imports
        reading = _timed(lambda: text, ll.loads).seconds
        seconds = _timed(partial(ll.loads, text), _band).seconds
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    times = map(duration, (reading, seconds, seconds / bins))
    return f"{bins:,}", *times, f"{peak:.0f} MB"


def main() -> None:
    paths = [Path(argument) for argument in sys.argv[1:]]
    logging.getLogger("limitlab").setLevel(logging.ERROR)  # remarks on the files, at each reading
    # This comes first, because a new process starts from its parent's peak memory.
    report(
        "Bins with a nuisance each, and 200 shared ones (target: linear time, under 500 MB)",
        ("Bins", "Reading", "Asymptotic limit with band", "For each bin", "Peak memory"),
        (_apart(_many_bins, bins) for bins in BINS),
    )
    verdict = "Times quicker", "Target", "Met"
    with_error = "Model", "Limit", "Error", "Limit Lab", "NextStat", *verdict
    peers: dict[Path, Peer] = {}
    with threadpool_limits(1):
        for method in ll.asymptotic_cls, ll.bayesian:  # the imports
            method(ll.load(SMALL[2]))
        report(
            "Asymptotic limit with its band",
            ("Model", "Bins, nuisances", "Limit", "Limit Lab", "NextStat", "Its limits", *verdict),
            _asymptotic(paths, peers),
        )
        if paths:
            report(
                "Bayesian limit to 1%, against NextStat's asymptotic limit",
                with_error,
                (_with_error(path, ll.bayesian, 0.01, peers[path], 1) for path in paths),
            )
        report(
            "Frequentist limit to 0.5%, against NextStat's 10,000 toys at one μ on three-channel",
            with_error,
            _frequentist(),
        )


if __name__ == "__main__":
    main()
