"""Remake the screenshots: ``uv run python -m tools.screenshots [FOLDER]``.

Without a folder, this remakes those in the README and the manual. With one, it fills the folder
with every view at three screen sizes in both themes, to be looked through.
"""

import itertools
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.browser import ROOT, chromium, panel_serve, settle
from limitlab_dashboard.state.experiment import VIEW_NAMES

SIZES = {"laptop": (1440, 900), "projector": (1280, 720), "phone": (390, 844)}
PUBLISHED = {
    "explore": ("laptop", "view=explore"),
    "sensitivity": ("laptop", "view=sensitivity"),
    "equivalence": ("laptop", "view=equivalence&sigma_s=0.4&theme=dark"),
    "distributions": ("laptop", "view=distributions&n=9&tau=2&b=1&s=10&sigma_b=0&toys=1000"),
    "model": ("laptop", "view=model"),
}
EVERY = {
    f"{view}-{size}-{theme}": (size, f"view={view}&theme={theme}")
    for view, size, theme in itertools.product(VIEW_NAMES, SIZES, ("light", "dark"))
}


def main(folder: str | None = None) -> None:
    target = Path(folder) if folder else ROOT / "assets" / "screenshots"
    with panel_serve() as address, sync_playwright() as playwright:
        browser = chromium(playwright)
        for name, (size, query) in (EVERY if folder else PUBLISHED).items():
            width, height = SIZES[size]
            page = browser.new_page(viewport={"width": width, "height": height})
            page.goto(f"{address}?{query}")
            settle(page)
            page.screenshot(path=target / f"{name}.png")
            page.close()
            print(target / f"{name}.png")


if __name__ == "__main__":
    main(*sys.argv[1:])
