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

import pytest

import limitlab as ll
from limitlab_dashboard.cli import main
from limitlab_dashboard.plain_text import csv_cell

DATA = Path(__file__).parents[1] / "data"
CARD = DATA / "two-widths.txt"
# For two-widths.txt: by dense quadrature, and (asymptotic) from pyhf 0.7.6.
LIMITS = {"hybrid_cls": 3.2092477, "bayesian": 3.3177197, "asymptotic_cls": 2.99562}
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
    ],
)
def test_errors_are_one_line(run, words, cause):
    status, out, err = run(words)
    assert (bool(status), out, len(err.splitlines())) == (True, "", 1)
    assert cause in err


def test_serve_passes_its_options(run, monkeypatch):
    calls = []
    module = SimpleNamespace(serve=lambda **options: calls.append(options))
    monkeypatch.setitem(sys.modules, "limitlab_dashboard.serve", module)
    origins = "--allow-websocket-origin a.example --allow-websocket-origin b.example"
    assert run("")[0] == run(f"serve --port 80 --no-show --prefix /lab {origins}", CARD)[0] == 0
    defaults = {"model": None, "title": "", "address": "127.0.0.1", "port": 5006, "show": True}
    assert calls[0] == defaults | {"num_procs": None, "prefix": "", "origins": []}
    given = {"model": ll.load(CARD), "port": 80, "show": False, "prefix": "/lab"}
    given["title"] = CARD.name
    assert calls[1] == calls[0] | given | {"origins": ["a.example", "b.example"]}

    def busy(**_):
        raise OSError(errno.EADDRINUSE, "Address already in use")

    module.serve = busy
    status, _, err = run("--no-show")
    assert (status, "choose another with --port" in err) == (1, True)


@pytest.mark.parametrize(
    ("words", "printed", "unwanted"),
    [
        ("--version", f"limitlab {version('limitlab')}", {"numpy"}),
        (f"limit {TWO_WIDTHS}", "limits on mu", {"panel", "bokeh", "holoviews", "tqdm"}),
    ],
)
def test_imports_only_what_it_needs(words, printed, unwanted, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    script = "import sys, limitlab_dashboard.cli as cli; cli.main(); print(*sys.modules)"
    out = subprocess.check_output([sys.executable, "-c", script, *words.split()], text=True)
    assert printed in out
    assert not unwanted & set(out.split())
