"""Every view in Firefox. Playwright drives only its own build, so this speaks WebDriver BiDi."""

import json
import os
import shutil
import subprocess
import time
from contextlib import closing

import pytest
from websocket import create_connection

from benchmarks.browser import SETTLED, free_port, wait_for
from limitlab_dashboard.state.experiment import VIEW_NAMES

_ROOT = "[...Bokeh.index].find((view) => view.container).container"
# For each plot, a sum over its coloured pixels: 0 if it is blank, and different once it has moved.
_INK = """[...Bokeh.index].filter((view) => view.model.renderers).map((view) => {
  const {canvas} = view.canvas_view.primary.ctx
  const {data} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height)
  let sum = 0
  for (let i = 0; i < data.length; i += 4) if (Math.abs(data[i] - data[i + 2]) > 40) sum += i
  return sum
})"""
_PAINTED = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
_RIGHT = "\ue014"  # WebDriver's code for that arrow key


class Firefox:
    def __init__(self, socket):
        self.socket, self.faults = socket, []
        self.call("session.new", capabilities={})
        self.call("session.subscribe", events=["log.entryAdded"])
        self.tab = {"context": self.call("browsingContext.create", type="tab")["context"]}
        self.call(
            "browsingContext.setViewport", viewport={"width": 1440, "height": 900}, **self.tab
        )

    def call(self, method, **params):
        self.socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        while (reply := json.loads(self.socket.recv()))["type"] == "event":
            if reply["params"]["level"] == "error":
                self.faults.append(reply["params"]["text"])
        assert reply["type"] == "success", reply
        return reply["result"]

    def evaluate(self, code):
        expression = f"(async () => JSON.stringify(await ({code}) ?? null))()"
        found = self.call(
            "script.evaluate", expression=expression, target=self.tab, awaitPromise=True
        )
        assert found["type"] == "success", found["exceptionDetails"]["text"]
        return json.loads(found["result"]["value"])

    def settle(self):
        deadline = time.monotonic() + 60
        while not self.evaluate(f"({SETTLED})()"):
            assert time.monotonic() < deadline, self.faults
            time.sleep(0.05)
        self.evaluate(_PAINTED)

    def open(self, address):
        self.call("browsingContext.navigate", url=address, wait="complete", **self.tab)
        self.settle()

    def press(self, selector, key):
        self.evaluate(f"{_ROOT}.querySelector({selector!r}).focus()")
        actions = [{"type": kind, "value": key} for kind in ("keyDown", "keyUp")]
        keys = {"type": "key", "id": "keyboard", "actions": actions}
        self.call("input.performActions", actions=[keys], **self.tab)
        self.settle()


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("no Firefox")
    port, profile = free_port(), tmp_path_factory.mktemp("firefox")
    command = [program, "--headless", "--profile", profile, "--remote-debugging-port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            wait_for(process, port)
            address = f"ws://127.0.0.1:{port}/session"
            with closing(create_connection(address, timeout=90, suppress_origin=True)) as socket:
                yield Firefox(socket)
        finally:
            process.terminate()


@pytest.mark.parametrize("view", VIEW_NAMES)
def test_a_view_draws_and_follows_a_control(firefox, server, view):
    firefox.open(f"{server}?view={view}&lesson=excess&step=2")
    before = firefox.evaluate(_INK)
    assert len(before) >= (1 if view == "lessons" else 4)
    assert all(before)
    if view == "model":  # which has no slider
        firefox.press(".control-cl [value='68']", " ")
    else:
        firefox.press(f".control-{'b' if view == 'sensitivity' else 'n'} [type=range]", _RIGHT)
    after = firefox.evaluate(_INK)
    assert all(after)
    assert after != before
    assert not firefox.faults
