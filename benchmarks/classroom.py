"""A class on one server: real WebSocket clients on loopback, which speak as the page does.

Options after the module's name go to ``limitlab serve``, such as ``--num-procs 1``. The clients
share the machine with the server. Memory and CPU time are read from Linux's ``/proc``.
"""

import asyncio
import json
import os
import random
import re
import sys
import time
from pathlib import Path
from urllib.parse import parse_qs

import numpy as np
from tornado.httpclient import AsyncHTTPClient
from tornado.websocket import websocket_connect

from benchmarks.browser import limitlab_serve
from benchmarks.harness import duration, report

VISITORS, ARRIVAL, MOVING, PACE = 30, 10.0, 20.0, 0.5
SLIDERS = {"n": (0, 50, 1), "m": (0, 50, 1), "s": (0, 30, 0.1), "sigma_b": (0, 100, 1)}
HEAVY = {
    "100,000 toys": "view=distributions&n=40&m=30&sigma_s=0.3&sigma_b=0.3&toys=100000",
    "sums over large counts": "view=distributions&n=3000&m=3000&b=3000&s=100&sigma_b=0",
    "wide priors at n = 10⁵": "n=1e5&m=1e5&b=1e5&sigma_s=0.2&sigma_b=0.5&constraint=normal",
    "a map of ratios": "view=sensitivity&b=200&map_of=ratio&map_over=sigma_s-sigma_b",
}


class Client:
    """One visitor's page, without the painting."""

    async def open(self, address: str, query: str) -> "Client":
        page = (await AsyncHTTPClient().fetch(address, request_timeout=60)).body.decode()
        token = re.findall(r'"token":"(.*?)"', page)[0]
        socket = address.replace("http", "ws", 1).rstrip("/") + "/ws"
        self._socket = await websocket_connect(socket, subprotocols=["bokeh", token])
        self._socket.protocol.set_nodelay(True)  # as browsers do
        self._number, self.state, self._controls = 0, {}, {}
        await self._read()
        await self._write("PULL-DOC-REQ", {})
        self._page = re.findall(r'ReactiveESM",\s*"id":\s*"(.*?)"', await self._read())[0]
        await self._emit("document_ready")
        opening = json.dumps({"query": query, "kept": {}, "dark": False})
        first = await self.ask("open", "address", opening)
        controls = r'ReactiveESM","id":"(\w+)"(?:(?!ReactiveESM").)*?"control-(\w+)"'
        self._controls = {name: model for model, name in re.findall(controls, first)}
        self.plots = first.count('numbers\\":')
        return self

    async def _read(self) -> str:
        async with asyncio.timeout(60):
            header, _, content = [await self._socket.read_message() for _ in range(3)]
            for _ in range(2 * json.loads(header).get("num_buffers", 0)):
                await self._socket.read_message()
        if "fault in Limit Lab" in content:
            raise RuntimeError(f"the page reports a fault at {self.state}")
        changes = re.findall(r'"attr":\s*"(address|busy)",\s*"new":\s*("[^"]*"|\w+)', content)
        self.state |= {name: json.loads(value) for name, value in changes}
        return content

    async def _write(self, kind: str, content: object) -> None:
        for part in {"msgid": "1", "msgtype": kind}, {}, content:
            await self._socket.write_message(json.dumps(part))

    async def _emit(self, name: str, **values: object) -> None:
        data = {
            "type": "event",
            "name": name,
            "values": {"type": "map", "entries": [*values.items()]},
        }
        event = {"kind": "MessageSent", "msg_type": "bokeh_event", "msg_data": data}
        await self._write("PATCH-DOC", {"events": [event]})

    async def ask(self, kind: str, name: str, text: str) -> str:
        """Send an event to its control, or else to the page. Return all that comes of it."""
        self._number += 1
        model = {"id": self._controls[name] if kind in ("set", "slide") else self._page}
        await self._emit(
            "data_event", model=model, data=json.dumps([self._number, kind, name, text])
        )
        contents = [await self._read()]
        while '"attr":"answered"' not in contents[-1]:
            contents.append(await self._read())
        return "".join(contents)

    async def finish(self) -> None:
        """Wait until the slow work is done."""
        while self.state.get("busy"):
            await self._read()

    def close(self) -> None:
        self._socket.close()


async def student(address: str, seat: int, arrives: float, until: float) -> tuple[float, list]:
    """The wait for the first plots, and for each update, counted from when the move was due.

    Each has a τ of their own, which shows whose state a frame holds and shares no result.
    """
    chance, tau = random.Random(seat), f"{1 + (seat + 1) / 64}"
    name = list(SLIDERS)[seat % len(SLIDERS)]
    low, high, step = SLIDERS[name]
    await asyncio.sleep(arrives - time.monotonic())
    client = await Client().open(address, f"tau={tau}")
    first, waits, place = time.monotonic() - arrives, [], chance.uniform(low, high)
    if client.plots != 6:
        raise RuntimeError(f"seat {seat} got only {client.plots} plots")
    due = time.monotonic() + chance.uniform(0, PACE)
    while due < until:
        await asyncio.sleep(due - time.monotonic())
        place = (place + chance.uniform(0.03, 0.1) * high) % high
        value = round(round(place / step) * step, 1)
        await client.ask("slide", name, str(value))
        waits.append(time.monotonic() - due)
        state = parse_qs(client.state["address"][1:])
        shown = float(state[name][0]) * (100 if name == "sigma_b" else 1)
        if state["tau"] != [tau] or not np.isclose(shown, value):
            raise RuntimeError(f"seat {seat} got a state that is not its own: {state}")
        # As in the page, moves made while a frame is awaited merge into one.
        due = max(due + PACE, due + PACE * (waits[-1] // PACE))
    client.close()
    return first, waits


async def lesson(address: str, visitors: int, arrival: float, moving: float) -> tuple[list, list]:
    """Every student's wait for the first plots, and all their waits for updates."""
    start, chance = time.monotonic(), random.Random(0)
    found = await asyncio.gather(
        *(
            student(address, seat, start + chance.uniform(0, arrival), start + arrival + moving)
            for seat in range(visitors)
        )
    )
    return [first for first, _ in found], [wait for _, waits in found for wait in waits]


def _words(file: Path) -> list[str]:
    try:
        return file.read_text().split()
    except OSError:  # it has just ended
        return []


def family(pid: int) -> list[int]:
    """A process, and all that descend from it."""
    children = [x for file in Path(f"/proc/{pid}/task").glob("*/children") for x in _words(file)]
    return [pid, *(member for child in children for member in family(int(child)))]


def cpu_seconds(pid: int) -> dict[int, float]:
    """Of the server and each process that it started, with that of their ended children."""
    stats = {member: _words(Path(f"/proc/{member}/stat"))[13:17] for member in family(pid)}
    return {member: sum(map(int, x)) / os.sysconf("SC_CLK_TCK") for member, x in stats.items()}


def megabytes(pid: int) -> float:
    """Of all the server's processes, with shared pages counted once."""
    texts = (Path(f"/proc/{member}/smaps_rollup").read_text() for member in family(pid))
    return sum(int(re.findall(r"Pss: +(\d+)", text)[0]) for text in texts) / 1024


def _spread(waits: list[float]) -> list[str]:
    return [duration(x) for x in np.percentile(waits, [50, 95, 100])]


async def whole_class(address: str, pid: int) -> None:
    before = cpu_seconds(pid)
    firsts, waits = await lesson(address, VISITORS, ARRIVAL, MOVING)
    used = [now - before.get(member, 0) for member, now in cpu_seconds(pid).items()]
    report(
        f"{VISITORS} visitors arrive within {ARRIVAL:g} s, and each moves a slider twice a second",
        ["Wait for", "Count", "Median", "95th percentile", "Longest"],
        [["first plots", len(firsts), *_spread(firsts)], ["update", len(waits), *_spread(waits)]],
    )
    shares = " + ".join(f"{x:.1f}" for x in used if x > 0.05)
    each = duration(sum(used) / len(waits))
    print(f"\nServer CPU: {shares} s, or {each} an update, arrivals included. No errors.")


async def heavy_neighbour(address: str, pid: int) -> None:
    async def request(query: str | None, turn: int) -> None:
        client = await Client().open(address, f"{query or ''}&cl={0.99 - turn / 1000}")
        try:
            if not query:
                await client.ask("action", "save_plot", "cls_curve.pdf")
            await client.finish()
        finally:
            client.close()

    async def again_and_again(query: str | None) -> None:
        await asyncio.sleep(1)
        for turn in range(400):
            await request(query, turn)

    rows = [["nothing", *_spread((await lesson(address, 10, 1, 6))[1])]]
    for name, query in (HEAVY | {"a PDF": None}).items():
        neighbour = asyncio.create_task(again_and_again(query))
        rows.append([name, *_spread((await lesson(address, 10, 1, 6))[1])])
        if not neighbour.cancel():
            neighbour.result()
    header = ["The other asks for", "Median", "95th percentile", "Longest"]
    report("Updates of 10 visitors, beside one who asks again and again", header, rows)


async def many_visits(address: str, pid: int) -> None:
    rows = []
    for visits in range(VISITORS, 301, VISITORS):
        await lesson(address, VISITORS, 2, 2)
        await asyncio.sleep(3)
        rows.append([visits, f"{megabytes(pid):.0f} MB"])
    report("Memory of the server", ["Visits", "Memory"], rows)


def main() -> None:
    for part in whole_class, heavy_neighbour, many_visits:
        with limitlab_serve(*(sys.argv[1:] or ["--num-procs", "0"])) as (address, pid):
            asyncio.run(part(address, pid))


if __name__ == "__main__":
    main()
