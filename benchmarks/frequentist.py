"""The frequentist methods against one pyhf limit, and on large inputs."""

from collections.abc import Iterator

import numpy as np

import limitlab as ll
from benchmarks.harness import duration, forget, median_time, report
from benchmarks.peer import HEADER, against, pyhf_time
from limitlab.methods.coverage import METHODS

OPENING = {"n": 3, "m": 8, "sigma_b": 0.1}
SIGNALS = np.linspace(0, 20, 101)
INPUTS = (
    {"n": 0, "b": 0},
    {"n": 20, "m": 5},
    OPENING,
    {"n": 1e4, "b": 1e4},
    {"n": 1e4, "m": 1e4},
    {"n": 1e9, "m": 1e9},
    {"n": 1e9, "b": 1e9, "sigma_s": 0.2, "sigma_b": 0.3},
)


def _targets(peer: float) -> Iterator[tuple[str, ...]]:
    def cls() -> float:
        return ll.frequentist_cls(ll.counting(n=20, m=5, s=24)).cls(1)

    def belt() -> object:
        return ll.feldman_cousins(ll.counting(**OPENING), 0.95).belt(SIGNALS)

    yield against(peer, "exact CLs at n = 20, m = 5, s = 24", cls, 60)
    yield against(peer, "belt, 101 signals", belt, 1)
    for method in METHODS:

        def curve(method: str = method) -> object:
            return ll.coverage(8, tau=1, sigma_b=0.1).probability(method, SIGNALS)

        yield against(peer, f"coverage of {method}, 101 signals", curve, 1)


def _row(given: dict[str, float]) -> list[str]:
    def fresh() -> ll.Model:
        forget()
        return ll.counting(**given)

    runs = (
        lambda: ll.frequentist_cls(fresh()).observed,
        lambda: ll.feldman_cousins(fresh()).error,
        lambda: ll.significance(fresh(), "frequentist"),
    )
    return [
        ", ".join(f"{name}={value:g}" for name, value in given.items()),
        ll.frequentist_cls(ll.counting(**given)).computed_by,
        *(duration(median_time(run, 0.3)) for run in runs),
    ]


def main() -> None:
    peer = pyhf_time()
    report(f"Frequentist methods; pyhf's limit takes {duration(peer)}", HEADER, _targets(peer))
    header = "Model", "Computed by", "CLs limit", "Feldman–Cousins", "Significance"
    report("Frequentist methods on small and large inputs", header, map(_row, INPUTS))


if __name__ == "__main__":
    main()
