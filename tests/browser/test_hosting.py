"""Restarts, lost connections, several processes, and the documented nginx configuration."""

import re
import shutil
import subprocess
from contextlib import ExitStack, contextmanager
from random import Random

import pytest

import limitlab as ll
from benchmarks.browser import ROOT, free_port, limitlab_serve, wait_for
from limitlab_dashboard.state.document import Document
from tests.browser import test_model as tables
from tests.browser.visitor import Visitor


@pytest.fixture
def page(browser):
    """A page whose console may complain, as it does of a server that has gone."""
    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        yield context.new_page()


def shown(visitor):
    return visitor.query(), visitor.text("main"), visitor.text("aside")


@contextmanager
def reopening(visitor):
    with visitor.page.expect_event("load", timeout=120_000):
        yield
    visitor.settle()


@contextmanager
def nginx(folder, port, replicas):
    """The configuration in the manual, with its hosts moved to loopback."""
    (site,) = re.findall(r"```nginx\n(.*?)```", (ROOT / "docs/hosting.md").read_text("utf-8"), re.S)
    site = site.replace("listen 80;", f"listen 127.0.0.1:{port};")
    site, moved = re.subn(
        r"server [\d.]+:5006", lambda _: f"server 127.0.0.1:{replicas.pop()}", site
    )
    assert moved == 2
    kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
    paths = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
    settings = "daemon off; master_process off; pid pid; events {}"
    (folder / "nginx.conf").write_text(f"{settings} http {{ access_log off; {paths} {site} }}")
    command = ["nginx", "-p", folder, "-c", "nginx.conf", "-e", "errors"]
    with subprocess.Popen(command) as process:
        try:
            wait_for(process, port)
            yield
        finally:
            process.terminate()


def test_the_page_comes_back_after_a_restart_with_its_pins_and_later_moves(page):
    port = free_port()
    with limitlab_serve(port=port) as (address, _):
        visitor = Visitor(page, f"{address}?view=equivalence")
        visitor.click("[data-action=pin]")
        visitor.type("n", "11")
        visitor.type("sigma_s", "25")
        before = shown(visitor)
        visitor.type("n", "4")
    page.get_by_text("Reconnecting…").wait_for()
    visitor.box("n").fill("11")
    visitor.box("n").press("Enter")
    with ExitStack() as servers:
        with reopening(visitor):
            servers.enter_context(limitlab_serve(port=port))
        assert shown(visitor) == before
        assert visitor.page.locator(".pins li").count() == 1


def test_edits_pins_and_undo_outlast_a_connection_that_drops_as_they_are_made(page, server):
    dropped = []

    def relay(socket):
        remote, born = socket.connect_to_server(), len(dropped)
        socket.on_message(lambda message: len(dropped) == born and remote.send(message))
        remotes.append(socket)

    remotes = []
    page.route_web_socket("**/ws*", relay)
    visitor = Visitor(page, f"{server}?{tables.TWO}")
    tables.enter(visitor, 2, "rate", "1")
    with reopening(visitor):
        dropped.append(True)
        tables.type_in(visitor, 4, "rate", "5")
        page.click("[data-action=pin]")
        tables.type_in(visitor, 1, "rate", "3")
        remotes[0].close()
    assert page.locator(".pins li").count() == 1
    for wanted in [3, 1, 2, 5], [1, 1, 2, 5], [1, 1, 2, 6]:
        assert tables.rates(tables.downloaded(visitor)) == wanted
        visitor.click("[data-action=model_undo]")
    assert visitor.query()["model"] == "two-channels"


def test_an_open_tab_shows_the_new_model_when_the_served_file_has_changed(page, tmp_path):
    port, file = free_port(), tmp_path / "model.toml"
    old, new = ll.counting(n=7, s=2, b=3), ll.counting(n=1, s=2, b=3)
    ll.save(old, file)
    with limitlab_serve(str(file), port=port) as (address, _):
        visitor = Visitor(page, address)
        tables.assert_shows(visitor, old)
    ll.save(new, file)
    with ExitStack() as servers:
        with reopening(visitor):
            servers.enter_context(limitlab_serve(str(file), port=port))
        tables.assert_shows(visitor, new)
        assert "has changed" in visitor.text(".notice")
        visitor.click("[data-action=model_undo]")
        tables.assert_shows(visitor, old)


def test_the_page_comes_back_when_its_connection_goes_silent(page, server):
    silent = []

    def relay(socket):
        remote, born = socket.connect_to_server(), len(silent)
        socket.on_message(lambda message: len(silent) == born and remote.send(message))

    page.route_web_socket("**/ws*", relay)
    page.clock.install()
    visitor = Visitor(page, f"{server}?m=12")
    with reopening(visitor):
        silent.append(True)
        visitor.box("n").fill("9")
        visitor.box("n").press("Enter")
        page.clock.run_for(20_000)
    assert (visitor.query()["n"], visitor.query()["m"]) == ("9", "12")


def longest_link():
    names = [Random(i).randbytes(20).hex() for i in range(108)]
    model = ll.Model([ll.channel("one", 3, {"s": 1}, dict.fromkeys(names, 0.01))])
    address = Document.of(model, "").address
    assert 3600 < len(address) <= 4002
    return address


@pytest.mark.skipif(not shutil.which("nginx"), reason="nginx is not installed")
def test_replicas_behind_nginx_serve_under_a_prefix_and_stand_in_for_each_other(page, tmp_path):
    port, first, second = free_port(), free_port(), free_port()
    options = "--prefix", "/limits", "--allow-websocket-origin", f"HTTP://127.0.0.1:{port}/"
    options += ("--num-procs",)
    with nginx(tmp_path, port, [first, second]), ExitStack() as spare:
        with ExitStack() as failing:
            failing.enter_context(limitlab_serve(*options, "2", port=first))
            visitor = Visitor(page, f"http://127.0.0.1:{port}/limits?n=6&model={longest_link()}")
            page.reload()  # which sends the link as the Referer too
            visitor.settle()
            visitor.type("m", "4")
            before = shown(visitor)
            assert not visitor.faults
            spare.enter_context(limitlab_serve(*options, "1", port=second))
            with reopening(visitor):
                failing.close()
        assert shown(visitor) == before
