"""The server's processes: they share the port, end abandoned work, and end with the server."""

import asyncio
import base64
import os
import signal
import sys
import time
import zlib
from pathlib import Path
from types import SimpleNamespace

import pytest
from panel.custom import JSComponent
from panel.io.server import get_server

import limitlab as ll
from benchmarks.browser import limitlab_serve
from benchmarks.classroom import Client, family, lesson
from limitlab_dashboard.components import shortcuts
from limitlab_dashboard.server.page import page
from limitlab_dashboard.server.serve import _processes
from limitlab_dashboard.state.document import Document
from limitlab_dashboard.views import explorer

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def state(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2]
    except OSError:
        return "Z"


async def until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        await asyncio.sleep(0.1)


def busy(pid):
    """The workers that are running at each of many looks."""
    workers = set(family(pid)[1:])
    for _ in range(10):
        workers = {worker for worker in workers if state(worker) == "R"}
        time.sleep(0.03)
    return workers


def heavy_link():
    """A short link to minutes of work."""
    channels = [ll.channel(f"c{i}", 90 + i, {"s": 1}, {"b": 100 + i}) for i in range(300)]
    nuisances = [ll.nuisance(f"k{i}", {"b": 1.01}) for i in range(500)]
    return f"view=model&model=z.{Document.of(ll.Model(channels, nuisances), '').packed}"


def test_a_server_for_others_uses_every_core_unless_told(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(4))
    asked = [(None, False), (None, True), (0, False), (3, True)]
    assert [_processes(*case) for case in asked] == [1, 4, 4, 3]


def test_a_dead_process_is_replaced_and_none_outlives_the_server():
    async def use(address, pid):
        await until(lambda: len(family(pid)) == 3)
        first = family(pid)[1]
        os.kill(first, signal.SIGKILL)
        await until(lambda: len(family(pid)) == 3 and first not in family(pid))
        firsts, _ = await lesson(address, 4, 0, 2)  # which checks that each has their own state
        assert len(firsts) == 4
        client = await Client().open(address, "view=equivalence")  # which starts the workers
        await client.finish()
        client.close()

    with limitlab_serve("--num-procs", "2") as (address, pid):
        asyncio.run(use(address, pid))
        members = family(pid)
    assert len(members) > 3
    asyncio.run(until(lambda: all(state(member) == "Z" for member in members)))


def test_heavy_work_holds_up_nobody_else_and_ends_when_its_visitor_leaves(tmp_path):
    names = [f"process_{i}" for i in range(1000)]
    channels = [ll.channel(f"c{i}", 3, {"s": 1}, dict.fromkeys(names, 0.01)) for i in range(250)]
    upload = base64.b64encode(zlib.compress(ll.dumps(ll.Model(channels)).encode())).decode()

    async def use(address, pid):
        heavy = await Client().open(address, heavy_link())
        uploaders = [await Client().open(address, "view=model&model=abcd") for _ in range(4)]
        for client in uploaders:
            await client.ask("action", "model_open", f"large.toml/{upload}")
        other = await Client().open(address, "view=model&band=false")
        await other.ask("action", "model_example", "two-channels")
        await other.finish()
        assert "model=two-channels" in other.state["address"]
        await until(lambda: busy(pid))
        workers = family(pid)
        for client in heavy, *uploaders, other:
            client.close()
        # Work that is left to finish would leave every worker alive.
        await until(lambda: any(state(worker) == "Z" for worker in workers))
        await until(lambda: not busy(pid))

    with (tmp_path / "log").open("wb") as log, limitlab_serve(log=log) as (address, pid):
        asyncio.run(use(address, pid))
    assert "Traceback" not in (tmp_path / "log").read_text()


def in_this_process(use, **options):
    async def run():
        server = get_server(page, address="127.0.0.1", port=0, **options)
        server.start()
        try:
            await use(f"http://127.0.0.1:{server.port}/", server)
            await asyncio.sleep(0.2)
        finally:
            server.stop()

    interrupt = signal.getsignal(signal.SIGINT)
    asyncio.run(run())
    signal.signal(signal.SIGINT, interrupt)


def test_new_figures_are_drawn_after_visitors_have_left_midway_and_expired(caplog):
    async def use(address, server):
        for view in "distributions", "sensitivity", "model":
            (await Client().open(address, f"view={view}&toys=100000")).close()
        await until(lambda: not server.get_sessions())
        client = await Client().open(address, "theme=dark&presenter=true&enlarged=statistic")
        assert client.plots == 1
        assert "numbers" in await client.ask("slide", "n", "9")
        client.close()

    in_this_process(
        use, check_unused_sessions_milliseconds=100, unused_session_lifetime_milliseconds=1500
    )
    assert not [record for record in caplog.records if record.exc_info]


@pytest.mark.parametrize("renamed", [False, True])
def test_the_page_works_with_and_without_its_shortcuts_into_panel(monkeypatch, renamed):
    found = []
    overrides = "_bundle_path", "_linked_properties", "_param_change", "_process_bokeh_event"
    if renamed:
        for name in overrides:
            monkeypatch.delattr(shortcuts.Shortcuts, name)
    else:
        assert {*overrides, "_process_event"} <= set(dir(JSComponent))

    def send_without_delay(doc):
        found.append(shortcuts.send_without_delay(SimpleNamespace() if renamed else doc))

    async def use(address, _):
        client = await Client().open(address, "")
        assert "numbers" in await client.ask("slide", "n", "9")
        assert client.plots == 6
        client.close()

    monkeypatch.setattr(explorer, "send_without_delay", send_without_delay)
    in_this_process(use)
    assert found == [not renamed]
