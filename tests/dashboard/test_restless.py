"""A short run of each fuzzer. `tools` has the long ones."""

import random
from collections import Counter

import pytest

from limitlab_dashboard.results import repeated
from limitlab_dashboard.results.analysis import answer
from tests.dashboard.helpers import analysis_at, in_background
from tools import fuzz_address, fuzz_session


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_restless_session_has_no_faulty_frame(seed):
    counts = Counter()
    fuzz_session.wander(seed, 12, counts, patience=0.1)
    assert sum(count for kind, count in counts.items() if kind.startswith("events")) == 12


def test_a_damaged_address_gives_a_state_or_a_refusal(monkeypatch):
    monkeypatch.setattr(fuzz_address, "SLOW_SECONDS", float("inf"))
    rng = random.Random(0)
    found = {fuzz_address.outcome(fuzz_address.address(rng)) for _ in range(300)}
    assert {kind.partition(",")[0] for kind in found} == {"used", "refused in part"}


def test_the_far_tail_of_a_large_count_does_not_hold_up_a_frame():
    analysis = analysis_at("n=1e6&m=0&sigma_b=1&constraint=normal", in_background())
    methods = "frequentist", "hybrid", "asymptotic"
    assert [x for x in methods if answer(repeated.excess, analysis, x) is not None] == [
        "asymptotic"
    ]
