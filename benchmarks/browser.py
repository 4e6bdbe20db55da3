"""A server and a browser on this machine, for the benchmarks, the tests and the screenshots."""

import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from playwright.sync_api import Browser, Page, Playwright

ROOT = Path(__file__).parents[1]

SETTLED = """() => {
  const root = [...window.Bokeh?.index ?? []].find((view) => view.container)?.container
  if (root?.dataset.state != "ready" || !root.querySelector(".app")) return false
  if (root.matches("[data-building]") || root.querySelector("[data-building]")) return false
  const children = [...root.querySelectorAll("[data-child]:not([data-shown])")]
  const charts = [...root.querySelectorAll(".chart:not(.failed) .canvas")]
  return children.every((child) => child.shadowRoot.querySelector(".tabulator-table"))
    && charts.every((chart) => chart.querySelector("[data-drawn]"))
}"""
_PAINTED = "() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"


def free_port() -> int:
    """A port that the system has just found unused."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def wait_for(process: subprocess.Popen[bytes], port: int) -> None:
    """Return once the server that `process` runs accepts connections."""
    deadline = time.monotonic() + 120
    while process.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.1)
    raise RuntimeError(f"the server did not start: {process.args!r}")


@contextmanager
def panel_serve(app: str = "dashboard", log: IO[bytes] | None = None) -> Iterator[str]:
    """Run ``panel serve`` on loopback, and give the app's address."""
    port = free_port()
    command = [sys.executable, "-m", "panel", "serve", app, "--address", "127.0.0.1"]
    command += ["--port", str(port), "--allow-websocket-origin", f"127.0.0.1:{port}"]
    output = log or subprocess.DEVNULL
    with subprocess.Popen(command, cwd=ROOT, stdout=output, stderr=output) as process:
        try:
            wait_for(process, port)
            yield f"http://127.0.0.1:{port}/{Path(app).stem}"
        finally:
            process.terminate()


@contextmanager
def limitlab_serve(
    *options: str, port: int = 0, log: IO[bytes] | None = None
) -> Iterator[tuple[str, int]]:
    """Run ``limitlab serve`` on loopback, and give its address and process id."""
    port = port or free_port()
    program = Path(sys.executable).with_name("limitlab")
    command = [str(program), "serve", "--no-show", "--port", str(port), *options]
    with subprocess.Popen(command, stdout=log or subprocess.DEVNULL, stderr=log) as process:
        try:
            wait_for(process, port)
            yield f"http://127.0.0.1:{port}/", process.pid
        finally:
            process.terminate()


def chromium(playwright: Playwright) -> Browser:
    """The Chromium on PATH, else Playwright's own."""
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    return playwright.chromium.launch(executable_path=path)


def settle(page: Page) -> None:
    """Wait until the dashboard has answered every event, finished slow work, and painted."""
    page.wait_for_function(SETTLED, timeout=60_000)
    page.evaluate(_PAINTED)
