"""Results, slow work and the pool. The workers import this module, so it loads nothing of Panel."""

import asyncio
import os
import time
from pathlib import Path

import pytest

from limitlab import NoAnswerError
from limitlab_dashboard.results import pool
from limitlab_dashboard.results.analysis import FAULT, Analysis, result
from limitlab_dashboard.results.work import Pending, Work

PATIENCE = 120  # seconds, after which a test that would hang fails instead


def gated(folder, name):
    """Leave the worker's id in a file, and finish only once the folder has a file called go."""
    Path(folder, f"{name}.part").write_text(str(os.getpid()))
    Path(folder, f"{name}.part").rename(Path(folder, f"{name}.pid"))
    while not Path(folder, "go").exists():
        time.sleep(0.01)
    Path(folder, f"{name}.done").touch()
    return name, "fine"


def root(a):
    if a < 0:
        raise NoAnswerError("negative")
    return a**0.5


def is_running(pid):
    try:
        os.kill(pid, 0)  # which sends nothing
    except ProcessLookupError:
        return False
    return True


async def until(condition, *works):
    async with asyncio.timeout(PATIENCE):
        while not condition():
            await asyncio.gather(asyncio.sleep(0.01), *(work.advance(0.01) for work in works))


def draw(work, compute, **values):
    """One round."""
    found = Analysis(values, work).attempt(compute)
    work.end_round()
    return found


async def finish(work, compute, **values):
    """Draw rounds until no slow work is left."""
    while not (found := draw(work, compute, **values)).finished:
        assert await work.advance(PATIENCE)
    return found


def test_a_call_is_repeated_only_when_its_arguments_change():
    calls, work = [], Work()

    def inner(a):
        calls.append("inner")
        return 2 * a

    def outer(doubled, b):
        calls.append("outer")
        return doubled + b

    def total(analysis):
        return analysis.now(outer, analysis.now(inner, analysis["a"]), analysis["b"])

    values = {"a": 1, "b": 10, "c": 0}
    for change, value, called in (
        ({}, 12, ["inner", "outer"]),
        ({"c": 1}, 12, []),
        ({"b": 20}, 22, ["outer"]),
        ({"a": 2}, 24, ["inner", "outer"]),
    ):
        values, calls[:] = values | change, []
        assert (draw(work, total, **values).value, calls) == (value, called)


def test_a_result_is_computed_once_and_stays_unfinished_for_each_of_its_readers():
    calls = []

    @result
    def coarse(analysis):
        calls.append(analysis["a"])
        return analysis.when_ready(root, 4) or 1

    analysis = Analysis({"a": 1, "b": 2}, Work(background=True))
    for reader in coarse, lambda x: coarse(x), lambda x: x.get(coarse):
        assert analysis.attempt(reader) == (1, "", False)
    assert (calls, analysis.read) == ([1], {"a"})


def test_a_caught_error_does_not_outlast_its_cause():
    @result
    def shown(analysis):
        try:
            return analysis.now(root, analysis["a"])
        except NoAnswerError as error:
            return str(error)

    analysis = Analysis({"a": -1})
    assert shown(analysis) == shown(analysis.changed()) == "negative"
    assert shown(analysis.changed(a=4)) == 2


@pytest.mark.skipif(os.name != "posix", reason="looks for a process with a null signal")
def test_slow_work_is_coarse_first_and_its_worker_ends_when_it_is_stale(tmp_path):
    def shown(analysis):
        return analysis.when_ready(gated, tmp_path, analysis["a"]) or (analysis["a"], "coarse")

    async def use():
        work = Work(background=True)
        for _ in range(2):
            assert draw(work, shown, a=1) == ((1, "coarse"), "", False)
            assert work.unfinished
        await until((tmp_path / "1.pid").exists, work)
        worker = int((tmp_path / "1.pid").read_text())
        assert worker != os.getpid()
        assert is_running(worker)
        assert draw(work, shown, a=2).value == (2, "coarse")
        await until(lambda: not is_running(worker))
        (tmp_path / "go").touch()
        assert (await finish(work, shown, a=2)).value == (2, "fine")
        assert not work.unfinished

    asyncio.run(use())
    assert [path.stem for path in tmp_path.glob("*.done")] == ["2"]


def test_work_dropped_with_its_view_starts_again_on_return(tmp_path):
    def shown(analysis):
        return analysis.later(gated, tmp_path, "a")

    async def use():
        work = Work(background=True)
        with pytest.raises(Pending):
            shown(Analysis({}, work))
        work.end_round()
        await until((tmp_path / "a.pid").exists, work)
        work.end_round()
        assert not work.unfinished
        (tmp_path / "go").touch()
        return await finish(work, shown)

    assert asyncio.run(use()).value == shown(Analysis({})) == ("a", "fine")


def test_a_brief_call_does_not_wait_for_long_ones(tmp_path):
    def shown(analysis):
        for name in "abc":
            analysis.when_ready(gated, tmp_path, name)
        return analysis.briefly(root, 4, quick=False)

    async def use():
        work = Work(background=True)
        assert draw(work, shown).value is None
        assert await work.advance(PATIENCE)
        assert draw(work, shown) == (2, "", False)
        await until(lambda: len(list(tmp_path.glob("*.pid"))) >= 2, work)
        assert not (tmp_path / "c.pid").exists()
        work.cancel()

    asyncio.run(use())


def test_a_finished_result_is_there_at_once_on_return():
    def shown(analysis):
        return analysis.later(root, 4)

    work = Work(background=True)
    asyncio.run(finish(work, shown))
    for _ in range(3):
        work.end_round()
    assert draw(work, shown) == (2, "", True)


def test_one_visitor_s_long_tasks_hold_up_no_short_one_of_another(tmp_path):
    def many(analysis):
        return [analysis.when_ready(gated, tmp_path, i) for i in range(2 * pool.WORKERS)]

    async def use():
        greedy, other = Work(background=True), Work(background=True)
        draw(greedy, many)
        await until((tmp_path / "1.pid").exists, greedy)
        assert (await finish(other, lambda x: x.later(root, 9))).value == 3
        assert not list(tmp_path.glob("*.done"))
        (tmp_path / "go").touch()
        assert None not in (await finish(greedy, many)).value

    asyncio.run(use())


@pytest.mark.parametrize(
    ("call", "problem", "logged"),
    [
        ((root, -1), "negative.", None),
        ((root, "a"), FAULT, "TypeError"),
        ((os._exit, 1), FAULT, ""),
    ],
    ids=["no answer", "a fault", "a worker that dies"],
)
def test_an_error_in_a_worker_reaches_the_reader(call, problem, logged, caplog):
    async def use():
        work = Work(background=True)
        assert await finish(work, lambda x: x.later(*call)) == (None, problem, True)
        assert (await finish(work, lambda x: x.later(root, 4))).value == 2

    asyncio.run(use())
    assert not caplog.records if logged is None else caplog.records and logged in caplog.text
