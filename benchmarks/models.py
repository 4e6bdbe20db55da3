"""Limits for general models: against pyhf on small ones, and time and memory as they grow."""

import json
import resource
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np

import limitlab as ll
from benchmarks.harness import duration, median_time, report
from limitlab.averaging.space import space_of
from limitlab.likelihood.likelihood import likelihood_of

DATA = Path(__file__).parents[1] / "tests" / "data"
METHODS: dict[str, Callable[[ll.Model], object]] = {
    "hybrid CLs": ll.hybrid_cls,
    "Bayesian": ll.bayesian,
    "asymptotic CLs with band": lambda model: ll.asymptotic_cls(model).expected,
}
TARGETS = {"one-channel": (50, 50, 30), "three-channel": (25, 25, 30)}
SIZES = [(5, 84), (22, 58), (50, 840), (220, 580)]


def generated(channels: int, nuisances: int, counts: float = 10.0, seed: int = 1) -> ll.Model:
    """A combination like those of the Higgs searches, with about `counts` events a channel.

    Each channel has two signals and six backgrounds. Twelve nuisances act on a process wherever it
    occurs, and each of the others on a few processes of one channel.
    """
    rng = np.random.default_rng(seed)
    signals, backgrounds = ["s0", "s1"], [f"b{i}" for i in range(6)]
    names, made = signals + backgrounds, []
    for c in range(channels):
        b = rng.dirichlet(np.ones(6)) * counts * rng.lognormal(0, 0.6)
        s = rng.dirichlet(np.ones(2)) * np.sqrt(counts) * rng.lognormal(0, 0.6)
        rates = dict(zip(signals, s, strict=True)), dict(zip(backgrounds, b, strict=True))
        made.append(ll.channel(f"c{c}", rng.poisson(b.sum()), *rates))
    parameters = []
    for k in range(nuisances):
        hit = rng.choice(names, rng.integers(1, 4), replace=False).tolist()
        where = range(channels) if k < 12 else [k % channels]
        sizes = {(f"c{c}", p): np.exp(rng.uniform(0.01, 0.2)) for c in where for p in hit}
        if k % 10 == 9:
            sizes = {target: (up**-0.7, up) for target, up in sizes.items()}
        parameters.append(ll.nuisance(f"k{k}", sizes))
    return ll.Model(made, parameters)


def afresh(method: Callable[[ll.Model], object], model: ll.Model) -> object:
    """The method's result, with nothing kept from earlier runs on the model."""
    likelihood_of.cache_clear()
    space_of.cache_clear()
    return method(model)


def _against_pyhf() -> Iterator[tuple[str, ...]]:
    from benchmarks.peer import against, pyhf_time  # keeps pyhf out of the memory figures

    for name, targets in TARGETS.items():
        peer = pyhf_time(json.loads((DATA / f"{name}.json").read_text()))
        yield f"{name}: pyhf", duration(peer), "", "", ""
        model = ll.load(DATA / f"{name}.txt")
        for (title, method), target in zip(METHODS.items(), targets, strict=True):
            yield against(peer, f"{name}: {title}", partial(afresh, method, model), target)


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

    report("General models against pyhf", HEADER, _against_pyhf())


if __name__ == "__main__":
    main()
