import threading
import time

import pytest

from limitlab import NoAnswerError
from limitlab_dashboard.results.jobs import Stage
from limitlab_dashboard.results.lab import Lab, Pending, result, slow


def test_a_result_is_recomputed_only_when_something_that_it_read_changes():
    calls = []

    @result
    def inner(lab):
        calls.append("inner")
        return 2 * lab["a"]

    @result
    def outer(lab):
        calls.append("outer")
        return inner(lab) + lab["b"]

    lab = Lab({"a": 1, "b": 10, "c": 0})
    for change, value, called in (
        ({}, 12, ["outer", "inner"]),
        ({"c": 1}, 12, []),
        ({"b": 20}, 22, ["outer"]),
        ({"a": 2}, 24, ["outer", "inner"]),
    ):
        lab.values, calls[:] = {**lab.values, **change}, []
        assert (outer(lab), calls) == (value, called)


def test_a_caught_error_still_counts_as_a_dependency():
    @result
    def root(lab):
        if lab["a"] < 0:
            raise NoAnswerError("negative")
        return lab["a"] ** 0.5

    @result
    def shown(lab):
        try:
            return root(lab)
        except NoAnswerError as error:
            return str(error)

    lab = Lab({"a": -1})
    assert shown(lab) == "negative"
    lab.values = {"a": 4}
    assert shown(lab) == 2


def finish(lab, read):
    """Draw frames until no slow work is left."""
    for _ in range(2000):
        try:
            value = read(lab)
        except Pending:
            value = None
        if not lab.settle():
            return value
        time.sleep(0.002)
    raise AssertionError("the work never ended")


def test_slow_work_is_coarse_first_and_dropped_when_stale():
    entered, gate, finished = threading.Event(), threading.Event(), []

    @slow
    def staged(lab):
        a = lab["a"]
        yield Stage((a, "coarse"), 0.1)
        entered.set()
        gate.wait(10)
        yield Stage((a, "finer"), 0.5)
        finished.append(a)
        yield Stage((a, "fine"), 1)

    shown = result(staged)
    lab = Lab({"a": 1}, live=True)
    for _ in range(2):
        assert shown(lab) == (1, "coarse")
        assert lab.settle()
    assert lab.progress(staged) == 0.1
    assert entered.wait(10)
    lab.values = {"a": 2}
    assert shown(lab) == (2, "coarse")
    lab.settle()
    gate.set()
    assert finish(lab, shown) == (2, "fine")
    assert finished == [2]


def test_work_dropped_with_its_view_starts_again_on_return():
    @slow
    def staged(lab):
        yield Stage(None, 0)
        yield Stage("done", 1)

    shown, lab = result(staged), Lab({}, live=True)
    with pytest.raises(Pending):
        shown(lab)
    lab.settle()
    assert not lab.settle()
    assert finish(lab, shown) == "done"
    assert staged(Lab({})) == "done"


def test_errors_in_the_executor_reach_the_reader():
    @slow
    def careless(lab):
        yield Stage(0, 0)
        yield Stage(lab["a"], 1)

    with pytest.raises(RuntimeError, match="before its first yield"):
        finish(Lab({"a": 1}, live=True), careless)
