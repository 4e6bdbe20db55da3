"""One server and one browser for the whole run, and a `visit` that fails on anything untoward."""

import os

import pytest
from playwright.sync_api import Error, sync_playwright

from benchmarks.browser import chromium, panel_serve
from tests.browser.visitor import Visitor


@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        try:
            launched = chromium(playwright)
        except Error as error:
            give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
            cause = error.message.splitlines()[0]
            give_up(f"no Chromium ({cause}): run `uv run playwright install --with-deps chromium`")
        yield launched
        launched.close()


@pytest.fixture(scope="package")
def server_log(tmp_path_factory):
    return tmp_path_factory.mktemp("server") / "log"


@pytest.fixture(scope="package")
def server(browser, server_log):
    with server_log.open("wb") as log, panel_serve(log=log) as address:
        yield address


@pytest.fixture
def visit(browser, server, server_log):
    """`visit("n=5&view=explore")` opens a page. Keywords go to Playwright's `new_context`."""
    visitors, logged = [], server_log.stat().st_size

    def open_page(query="", size=(1440, 900), address=server, **options):
        options.setdefault("permissions", ["clipboard-read", "clipboard-write"])
        context = browser.new_context(viewport={"width": size[0], "height": size[1]}, **options)
        visitors.append(Visitor(context.new_page(), f"{address}?{query}"))
        return visitors[-1]

    yield open_page
    faults = [fault for visitor in visitors for fault in visitor.faults]
    for visitor in visitors:
        visitor.page.context.close()
    assert not faults
    assert "Traceback" not in server_log.read_bytes()[logged:].decode()
