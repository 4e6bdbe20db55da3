import asyncio
import os
import signal
import sys
import time
from pathlib import Path

import pytest

from benchmarks.browser import limitlab_serve
from benchmarks.classroom import Client, family, lesson
from limitlab_dashboard.serve import _processes

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def sockets(pid):
    return sum("socket" in str(link.readlink()) for link in Path(f"/proc/{pid}/fd").iterdir())


def ended(pid):
    for _ in range(300):
        try:
            if Path(f"/proc/{pid}/stat").read_text().split()[2] == "Z":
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
