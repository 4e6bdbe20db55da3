import asyncio
import os
import signal
import sys
import threading
import time
from pathlib import Path

import pytest
from panel.io.server import get_server

from benchmarks.browser import limitlab_serve
from benchmarks.classroom import Client, family, lesson
from limitlab_dashboard.live.page import page
from limitlab_dashboard.live.session import Session
from limitlab_dashboard.serve import _processes

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def sockets(pid):
    return sum("socket" in str(link.readlink()) for link in Path(f"/proc/{pid}/fd").iterdir())


def ended(pid):
    """A process shows as a zombie while its other threads, and so its sockets, are still there."""
    for _ in range(300):
        try:
            is_zombie = Path(f"/proc/{pid}/stat").read_text().split()[2] == "Z"
            if is_zombie and len(list(Path(f"/proc/{pid}/task").iterdir())) == 1:
                return True
        except OSError:
            return True
        time.sleep(0.1)
    return False


def test_a_server_for_others_uses_every_core_unless_told(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(4))
    asked = [(None, False), (None, True), (0, False), (3, True)]
    assert [_processes(*case) for case in asked] == [1, 4, 4, 3]


def test_visitors_are_dealt_evenly_a_dead_process_is_replaced_and_none_outlives_the_server():
    async def use(address, pid):
        await lesson(address, 2, 0, 0)
        await asyncio.sleep(1)
        workers = family(pid)[1:]
        before = [sockets(worker) for worker in workers]
        clients = await asyncio.gather(*(Client().open(address, "") for _ in range(6)))
        await asyncio.sleep(1)
        assert [sockets(worker) - x for worker, x in zip(workers, before, strict=True)] == [3, 3]
        for client in clients:
            client.close()
        os.kill(workers[0], signal.SIGKILL)
        assert ended(workers[0])
        firsts, _ = await lesson(address, 4, 0, 2)  # which checks that each has their own state
        assert len(firsts) == 4

    with limitlab_serve("--num-procs", "2") as (address, pid):
        asyncio.run(use(address, pid))
        members = family(pid)
    assert len(members) == 3
    assert all(map(ended, members))


def test_a_slow_frame_holds_up_nobody_else_and_its_own_requests_keep_their_order(monkeypatch):
    release, frame = threading.Event(), Session.frame

    def held(session):
        assert session.lab["n"] != 999 or release.wait(60)
        return frame(session)

    async def use():
        server = get_server(page, address="127.0.0.1", port=0)
        server.start()
        try:
            address = f"http://127.0.0.1:{server.port}/"
            slow, other = [await Client().open(address, "") for _ in range(2)]
            await slow.send(["set", "n", "999"])
            await slow.send(["slide", "m", "2"])
            assert "n=5&" in (await other.ask(["slide", "n", "5"]))["address"]
            assert "n=6&" in (await other.ask(["set", "n", "6"]))["address"]
            release.set()
            assert [(await slow.receive())["answers"] for _ in range(2)] == [2, 3]
            for client in slow, other:
                client.close()
            await asyncio.sleep(0.2)
        finally:
            release.set()
            server.stop()

    monkeypatch.setattr(Session, "frame", held)
    interrupt = signal.getsignal(signal.SIGINT)
    asyncio.run(use())
    signal.signal(signal.SIGINT, interrupt)
