"""From a slider's move to the last plot's paint in Chromium, against ordinary DynamicMaps.

A move is a real key press on the slider for n, to a value that the page has not shown before.
"""

import statistics
import time

from playwright.sync_api import Locator, Page, sync_playwright

from benchmarks.browser import chromium, panel_serve
from benchmarks.harness import duration, report

MOVES = 15
DRAG_SECONDS = 3

_PLOTS = "[...Bokeh.index.all_views()].filter((view) => view.model.renderers && view.repainted)"
# A task posted from a paint runs once the browser has finished the frame that holds it.
_WATCH = f"""() => {{
  window.paints = []
  for (const type of ["keydown", "pointermove"]) {{
    addEventListener(type, (event) => window.moved = event.timeStamp, true)
  }}
  {_PLOTS}.forEach((view, plot) => view.repainted.connect(() => {{
    scheduler.postTask(() => paints.push([plot, performance.now()]), {{priority: "user-blocking"}})
  }}))
}}"""
_LAST_PAINT = """(quiet) => new Promise((done) => {
  const timer = setInterval(() => {
    const last = paints.at(-1)?.[1]
    if (!(last > moved && performance.now() - last > quiet)) return
    clearInterval(timer)
    done((last - moved) / 1000)
  }, 100)
})"""


def _moves(page: Page, slider: Locator, quiet_ms: int) -> float:
    slider.focus()
    times = []
    for _ in range(MOVES + 2):
        page.keyboard.press("ArrowRight")
        times.append(page.evaluate(_LAST_PAINT, quiet_ms))
    return statistics.median(times[2:])


def _drag(page: Page, handle: Locator, track: Locator, quiet_ms: int) -> tuple[float, float]:
    """Frames a second while the pointer sweeps to and fro, and the time to settle afterwards."""
    box = track.bounding_box()
    assert box
    handle.hover()
    page.mouse.down()
    page.evaluate("paints.length = 0")
    start = time.perf_counter()
    while (elapsed := time.perf_counter() - start) < DRAG_SECONDS:
        share = 0.05 + 0.9 * abs(1.3 * elapsed % 2 - 1)
        page.mouse.move(box["x"] + share * box["width"], box["y"] + box["height"] / 2)
    frames = page.evaluate("paints.filter(([plot]) => plot == 1).length")
    page.mouse.move(box["x"] + box["width"], box["y"] + box["height"] / 2)
    page.mouse.up()
    return frames / elapsed, page.evaluate(_LAST_PAINT, quiet_ms)


def measure(app: str, handle: str, track: str, quiet_ms: int) -> tuple[float, float, float]:
    """Seconds from slider to paint, frames a second in a drag, and seconds to settle after it."""
    with panel_serve(app) as address, sync_playwright() as playwright:
        page = chromium(playwright).new_page(viewport={"width": 1440, "height": 900})
        page.goto(address, timeout=60_000)
        page.wait_for_function(f"window.Bokeh?.index && {_PLOTS}.length == 6", timeout=60_000)
        page.wait_for_timeout(1500)
        page.evaluate(_WATCH)
        latency = _moves(page, page.locator(handle), quiet_ms)
        return latency, *_drag(page, page.locator(handle), page.locator(track), 3 * quiet_ms)


def main() -> None:
    slider = ".control-n [type=range]"
    ours = measure("dashboard", slider, slider, 300)
    plain = measure("benchmarks/dynamic_maps.py", ".noUi-handle", ".noUi-base", 700)
    report(
        "Slider to paint on Explore (target: 5 times quicker, 20 frames a second)",
        ("Page", "Slider to paint", "Times quicker", "Frames/s in a drag", "Settles after it in"),
        (
            (name, duration(latency), f"{plain[0] / latency:.1f}", f"{rate:.1f}", duration(rest))
            for name, (latency, rate, rest) in (("Limit Lab", ours), ("DynamicMaps", plain))
        ),
    )


if __name__ == "__main__":
    main()
