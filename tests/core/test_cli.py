"""The command line, as a user runs it."""

import csv
import errno
import io
import json
import math
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlparse

import pytest
from bokeh.server.util import check_allowlist, create_hosts_allowlist

import limitlab as ll
from limitlab.cli import main
from limitlab.plain_text import csv_cell

DATA = Path(__file__).parents[1] / "data"
CARD = DATA / "two-widths.txt"
# For two-widths.txt: by dense quadrature, and (asymptotic) from pyhf 0.7.6.
LIMITS = {"hybrid_cls": 3.2092477, "bayesian": 3.3177197, "asymptotic_cls": 2.99562}
SERVER = "limitlab_dashboard.server.serve"
MAIN = "from limitlab.cli import main; main()"
TWO_WIDTHS = "--n 5 --s 2.5 --b 3.2 --sigma-s 0.2 --sigma_b 0.3"


@pytest.fixture
def run(capsys):
    def command(words, *files):
        try:
            status = main([*words.split(), *map(str, files)])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return command


@pytest.fixture
def calls(monkeypatch):
    """The options of each call to a stand-in for the server."""
    made = []
    monkeypatch.setitem(sys.modules, SERVER, SimpleNamespace(serve=lambda **x: made.append(x)))
    return made


@pytest.mark.parametrize("source", [[TWO_WIDTHS], ["", CARD]])
def test_json(run, source):
    status, out, err = run(f"limit --json {source[0]}", *source[1:])
    (record,) = json.loads(out)
    assert (status, err, record["signal_events"]) == (0, "", pytest.approx(2.5))
    assert {m: record[m]["observed"] for m in LIMITS} == pytest.approx(LIMITS, rel=1e-5)
    band = [1.02349, 1.45713, 2.22088, 3.54072, 5.61966]
    assert record["asymptotic_cls"]["expected"] == pytest.approx(band, rel=1e-4)


def test_table_shows_widths_and_limits_in_events(run):
    status, out, _ = run(f"limit {TWO_WIDTHS}")
    rows = {line[:14].strip(): line[14:].split() for line in out.splitlines()}
    assert status == 0
    assert "b = 3.2 ± 0.96 (30%, lognormal)" in out
    assert rows["Hybrid CLs"][:3:2] == ["3.209", "8.023"]
    assert rows["Asymptotic CLs"][:3] == ["2.996", "7.489", "1.023"]


def test_level_and_prior(run):
    _, out, _ = run("limit --n 0 --m 4 --tau 2 --cl 0.9 --format json")
    assert json.loads(out)[0]["hybrid_cls"]["observed"] == pytest.approx(math.log(10))
    _, out, _ = run(f"limit {TWO_WIDTHS} --flat-in yield --json")
    assert json.loads(out)[0]["bayesian"]["observed"] == pytest.approx(LIMITS["hybrid_cls"])


def test_a_method_without_an_answer_says_why(run):
    status, out, err = run("limit --n 5 --b 3 --sigma-s 0.25 --constraint normal")
    assert (status, err) == (0, "")
    assert "Bayesian has no answer: " in out
    assert "Hybrid CLs has no" not in out


def test_a_bad_file_loses_no_other_result(run, tmp_path):
    (tmp_path / "bad.txt").write_text(CARD.read_text().replace("3.2", "3,2"))
    status, out, err = run("limit", tmp_path / "bad.txt", CARD, "--csv", tmp_path / "missing")
    bad, good, missing = csv.DictReader(io.StringIO(out))
    assert (status, len(err.splitlines()), bad["hybrid_cls_observed"]) == (1, 2, "")
    assert "bad.txt, line 9: " in bad["notes"]
    assert "cannot be read" in missing["notes"]
    assert {m: float(good[f"{m}_observed"]) for m in LIMITS} == pytest.approx(LIMITS, rel=1e-5)


@pytest.mark.parametrize(("fault", "expected"), [(KeyboardInterrupt, 130), (MemoryError, 1)])
def test_an_interruption_keeps_what_is_finished(run, monkeypatch, fault, expected):
    results = [ll.bayesian(ll.load(CARD))]

    def once(*_, **__):
        if not results:
            raise fault
        return results.pop()

    monkeypatch.setattr(ll, "bayesian", once)
    status, out, _ = run("limit", CARD, CARD)
    assert (status, out.count("3.318")) == (expected, 1)


def test_progress_bar_only_on_a_terminal(run, monkeypatch):
    assert run("limit", CARD, CARD)[2] == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "0/2" in run("limit", CARD, CARD)[2]


def test_names_stay_text(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = shutil.copy(CARD, "=1+1\x1b[2J[bold].txt")
    for form, spelt in ("table", r"=1+1\x1b[2J[bold]"), ("csv", "\n'=1+1"), ("json", r"\u001b"):
        _, out, err = run(f"limit --format {form}", name, name + "x")
        assert spelt in out
        assert "\x1b" not in out + err
    assert [csv_cell(x) for x in (" @x", "\t=x", "a-b", -1)] == ["' @x", r"\t=x", "a-b", -1]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("limit", "give files, or --n"),
        ("limit --n 5", "the background is missing"),
        ("limit --n -1 --b 1", "n must be at least 0"),
        ("limit --n nan --b 1", "finite"),
        ("limit --n 5 --b 3,2", "'3,2'"),
        ("limit --n 5 --b 3 --sigma-b 30", "0.3 for 30%"),
        ("limit --n 5 --b 3 --sigma-b 30%", "0.3 for 30%"),
        ("limit card.txt --cl 95", "write 95% as 0.95"),
        ("limit card.txt --sigma-b 0.3", "not both"),
        ("limit card.txt --json --csv", "not allowed"),
        ("limit missing.txt", "missing.txt: cannot be read"),
        ("serve missing.txt", "missing.txt: cannot be read"),
        ("limits", "unknown command"),
        ("--port 99999", "between 0 and 65535"),
        ("--allow-websocket-origin lab.test:http", "from 1 to 65535"),
        ("--allow-websocket-origin lab.test:70000", "from 1 to 65535"),
        ("--allow-websocket-origin lab.test:", "from 1 to 65535"),
        ("--allow-websocket-origin :5006", "needs one host"),
        ("--allow-websocket-origin=", "needs one host"),
        ("--allow-websocket-origin https://", "needs one host"),
        ("--allow-websocket-origin a.test,b.test", "needs one host"),
        ("--allow-websocket-origin a..test", "needs one host"),
        ("--allow-websocket-origin ftp://lab.test", "must begin with"),
        ("--allow-websocket-origin http://[::1]:5006", "IPv6"),
        ("--allow-websocket-origin ::1", "IPv6"),
    ],
)
def test_errors_are_one_line(run, calls, words, cause):
    status, out, err = run(words)
    assert not calls
    assert (bool(status), out, len(err.splitlines())) == (True, "", 1)
    assert cause in err


@pytest.mark.parametrize(
    ("typed", "accepted", "refused"),
    [
        ("MyLaptop.local:5871", "http://mylaptop.local:5871", "http://mylaptop.local"),
        ("lab.test", "https://lab.test", "http://lab.test:5006"),
        ("lab.test:443", "https://lab.test", "https://other.test"),
        ("lab.test:443", "http://lab.test:443", "http://lab.test:8443"),
        ("https://lab.test", "https://lab.test", "https://sub.lab.test"),
        ("HTTPS://lab.test:443/", "https://lab.test", "http://lab.test:443"),
        ("http://lab.test:443", "http://lab.test:443", "https://lab.test"),
        ("http://lab.test:8080/path/?n=3", "http://lab.test:8080", "http://lab.test"),
        ("bücher.test:05006", "http://xn--bcher-kva.test:5006", "http://bucher.test:5006"),
        ("*.lab.test:5006", "http://a.lab.test:5006", "http://a.other.test:5006"),
        ("*", "https://any.test:8443", None),
    ],
)
def test_bokeh_accepts_the_browsers_at_a_typed_origin(run, calls, typed, accepted, refused):
    assert run(f"--allow-websocket-origin {typed}")[0] == 0
    allowlist = create_hosts_allowlist(calls[0]["origins"], 5006)
    # Bokeh's check_origin passes on this part of the browser's Origin header.
    assert check_allowlist(urlparse(accepted).netloc, allowlist)
    assert not (refused and check_allowlist(urlparse(refused).netloc, allowlist))


def test_held_nuisances_are_fixed_in_limits_and_kept_for_the_dashboard(run, calls):
    _, out, _ = run("limit --json", DATA / "version-2.toml")
    assert json.loads(out)[0]["nuisances"] == 2
    run("serve", DATA / "version-2.toml")
    assert len(calls[0]["model"].nuisances) == 4
    assert calls[0]["held"] == {"jet scale": 1, "sideband": 2.5}


def test_serve_passes_its_options(run, calls):
    origins = "--allow-websocket-origin a.example --allow-websocket-origin b.example"
    assert run("")[0] == run(f"serve --port 80 --no-show --prefix /lab {origins}", CARD)[0] == 0
    defaults = {"model": None, "title": "", "address": "127.0.0.1", "port": 5006, "show": True}
    assert calls[0] == defaults | {"held": {}, "num_procs": None, "prefix": "", "origins": []}
    given = {"model": ll.load(CARD), "port": 80, "show": False, "prefix": "/lab"}
    given["title"] = CARD.name
    assert calls[1] == calls[0] | given | {"origins": ["a.example:80", "b.example:80"]}

    def busy(**_):
        raise OSError(errno.EADDRINUSE, "Address already in use")

    sys.modules[SERVER].serve = busy
    status, _, err = run("--no-show")
    assert (status, "choose another with --port" in err) == (1, True)


@pytest.mark.parametrize(
    ("words", "printed", "unwanted"),
    [
        ("--version", f"limitlab {version('limitlab')}", {"numpy"}),
        ("--help", "open the dashboard", {"numpy"}),
        ("limit --help", "events seen", {"numpy"}),
        (
            f"limit {TWO_WIDTHS}",
            "limits on mu",
            {"panel", "bokeh", "holoviews", "limitlab_dashboard", "tqdm"},
        ),
    ],
)
def test_imports_only_what_it_needs(words, printed, unwanted, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    script = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); " + MAIN
    out = subprocess.check_output([sys.executable, "-c", script, *words.split()], text=True)
    assert printed in out
    assert not unwanted & set(out.split())


def test_serve_limits_the_threads_before_numpy_loads(monkeypatch):
    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    script = f"""
import os, sys, types
def report(event, arguments):
    if event == "import" and arguments[0] == "numpy":
        print(os.environ.get("OPENBLAS_NUM_THREADS"))
sys.addaudithook(report)
sys.modules["{SERVER}"] = types.SimpleNamespace(serve=lambda **_: None)
"""
    out = subprocess.check_output([sys.executable, "-c", script + MAIN, "serve", CARD], text=True)
    assert out.split() == ["1"]
