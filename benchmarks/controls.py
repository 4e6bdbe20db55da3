"""The first paint, and every control of every view, in Chromium at small and large counts."""

import statistics
import time
from collections.abc import Iterator

from playwright.sync_api import Page, sync_playwright

from benchmarks.browser import chromium, limitlab_serve, settle
from benchmarks.harness import duration, report

VIEWS = ("explore", "equivalence", "sensitivity", "distributions")
STATES = {
    "opening": "",
    "0": "n=0&m=0&b=0",
    "10⁴": "n=1e4&m=1e4&b=1e4&s=300&sigma_s=0.2",
    "10⁹": "n=1e9&m=1e9&b=1e9&s=1e5&sigma_s=0.2",
}
PAGES = {
    **{f"{v.title()}, {k}": f"view={v}&{query}" for v in VIEWS for k, query in STATES.items()},
    "A lesson": "view=lessons&lesson=bad-luck&step=2",
    "Model, opening": "view=model",
}
_CONTROLS = "[class*=control-] input:is([type=range], [type=checkbox], [type=radio]:not(:checked))"
# Seconds from using a control to the painted answer. A slider beyond its range is left there, and
# the number in its box is nudged instead, so that the counts stay as large as they were.
_USE = """(input) => new Promise((done) => {
  const root = input.closest("[data-state]"), start = performance.now()
  if (input.type != "range") input.click()
  else if (input.valueAsNumber < input.max) {
    input.stepUp()
    input.dispatchEvent(new Event("input", {bubbles: true}))
  } else {
    const box = input.closest("[class*=control-]").querySelector("[type=text]")
    box.value = 0.99 * parseFloat(box.value)
    box.dispatchEvent(new Event("change", {bubbles: true}))
  }
  const wait = () => requestAnimationFrame(root.dataset.state == "waiting" ? wait : () =>
    setTimeout(() => done((performance.now() - start) / 1000)))
  queueMicrotask(wait)
})"""


def _open(page: Page, address: str) -> float:
    start = time.perf_counter()
    page.goto(address)
    page.locator("[data-drawn]").first.wait_for(state="attached")
    return time.perf_counter() - start


def _use_each(page: Page) -> Iterator[tuple[float, float, str]]:
    """For each control, the seconds to its first paint and to the end of any slow work."""
    found = page.locator(_CONTROLS).evaluate_all("(all) => all.map((x) => [x.name, x.type])")
    for name, kind in dict(found).items():
        control = page.locator(_CONTROLS).and_(page.locator(f"[name={name}][type={kind}]")).first
        if control.count():
            start = time.perf_counter()
            first = control.evaluate(_USE)
            settle(page)
            yield first, time.perf_counter() - start, name


def _rows(page: Page, address: str) -> Iterator[tuple[object, ...]]:
    for title, query in PAGES.items():
        opened = _open(page, f"{address}?{query}")
        settle(page)
        times = list(_use_each(page))
        slowest, longest = max(times), max(times, key=lambda each: each[1])
        yield (
            title,
            duration(opened),
            len(times),
            duration(statistics.median(first for first, _, _ in times)),
            f"{duration(slowest[0])} (`{slowest[2]}`)",
            f"{duration(longest[1])} (`{longest[2]}`)",
        )


def main() -> None:
    start = time.perf_counter()
    with limitlab_serve() as (address, _), sync_playwright() as playwright:
        listening = time.perf_counter() - start
        page = chromium(playwright).new_page(viewport={"width": 1440, "height": 900})
        first = _open(page, address)
        rows = [("`limitlab` to listening", duration(listening)), ("First paint", duration(first))]
        report("Start-up", ("What", "Time"), rows)
        header = (
            "View, counts",
            "Opens in",
            "Controls",
            "Median paint",
            "Slowest",
            "Slowest to finish",
        )
        report("Each control, used once", header, _rows(page, address))


if __name__ == "__main__":
    main()
