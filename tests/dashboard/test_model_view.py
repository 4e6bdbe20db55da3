import base64
import json
import threading
import time
import zlib
from pathlib import Path

import numpy as np
import pytest

import limitlab as ll
from benchmarks.models import generated
from limitlab.impacts import impacts
from limitlab_dashboard.export.script import readouts, script
from limitlab_dashboard.live.session import Session
from limitlab_dashboard.plots.general import model_cls, model_posterior, model_projection
from limitlab_dashboard.results.general import ranking
from limitlab_dashboard.results.jobs import Job, Stage
from limitlab_dashboard.results.lab import Lab
from limitlab_dashboard.state.address import read_address, write_address
from limitlab_dashboard.state.document import EXAMPLES, Document, example
from limitlab_dashboard.state.table import DEFAULTS
from limitlab_dashboard.views.model import model_source

TWO = example("two-channels").model


def opened(query="model=two-channels", start=None):
    session = Session(start)
    session.handle([("open", "address", f"view=model&band=false&{query}")])
    return session


def act(session, name, value=""):
    """Run an action to its end, without drawing the page."""
    session.handle([("action", f"model_{name}", value)])
    while session.editor.advance():
        time.sleep(0.002)
    return session.lab["model"].model


def upload(session, data, name="card.txt"):
    return act(session, "open", f"{name}/{base64.b64encode(zlib.compress(data)).decode()}")


def edit(session, *change):
    return act(session, "edit", json.dumps(change))


def shown(session):
    while session.frame()[0]["busy"]:
        time.sleep(0.02)
    return session.page.html


def test_every_example_has_a_link():
    for name in EXAMPLES:
        values, refusals = read_address(f"model={name}")
        assert (values["model"].model, refusals) == (ll.loads(example(name).toml), {})


def test_the_plots_cross_alpha_at_the_limits_and_the_projection_is_that_of_a_count():
    lab = Lab({**DEFAULTS, "model": example("two-channels"), "band": False})
    curves = {x.label: x for x in (*model_cls.draw(lab).layers, *model_posterior.draw(lab).layers)}
    asymptotic, tail = curves["asymptotic"], curves["tail $α$"]
    crossing = np.interp(-0.05, -asymptotic.y, asymptotic.x)
    assert crossing == pytest.approx(ll.asymptotic_cls(TWO).observed)
    assert tail.x[0] == pytest.approx(2.466, abs=5e-4)
    count = Document.of(ll.counting(n=1, s=2, b=4, sigma_b=0.2), "")
    curves = {x.label: x for x in model_projection.draw(Lab({**DEFAULTS, "model": count})).layers}
    for label, width in ("expected", 0.2), ("widths shrink", 0.02):
        limit = ll.asymptotic_cls(ll.counting(n=400, s=200, b=400, sigma_b=width)).observed
        assert (curves[label].x[-1], curves[label].y[-1]) == pytest.approx((100, limit))


def test_a_switch_moves_the_limit_as_ranked_and_the_exported_lines_agree(capsys):
    session = opened("model=shared-control-region")
    before = readouts(shown(session))
    change = ranking(session.lab)["Z control region"]
    act(session, "switch", "-0")
    after = readouts(shown(session))
    ratio = float(after["asymptotic_cls"]) / float(before["asymptotic_cls"])
    assert ratio == pytest.approx(1 + change, abs=2e-4)
    exec(script(session.lab, session.page.html), {})
    printed = dict(line.split() for line in capsys.readouterr().out.splitlines())
    assert {k: float(x) for k, x in printed.items()} == pytest.approx(
        {k: float(x.replace("−", "-")) for k, x in after.items()}, rel=5e-4
    )


def test_a_long_ranking_waits_for_the_limits_and_is_kept_through_a_switch():
    session = opened(start={"model": Document.of(generated(2, 14), "")}, query="")
    session.frame()
    assert ranking(session.lab) == {}
    ranked = shown(session) and ranking(session.lab)
    assert ranked == dict(impacts(session.lab["model"].model))
    act(session, "switch", "-3")
    assert ranking(session.lab) == ranked


def test_a_switch_stays_with_its_nuisance_when_another_is_removed():
    session = opened("model=abcd&off=4")
    model = edit(session, "nuisances", 5, 4, None, [])
    model = edit(session, "nuisances", 4, 0, None, [])
    assert [model.nuisances[i].name for i in session.lab["off"]] == ["closure"]


def test_a_second_click_on_remove_takes_no_other_row():
    session = opened()
    once = edit(session, "yields", 4, 1, None, [])
    assert edit(session, "yields", 4, 1, None, []) is once
    assert "was not made" in session.lab["model_mistake"].message


@pytest.mark.parametrize(
    ("data", "message"),
    [(b"", "empty"), (b"\xff\xfe", "UTF-8"), (b" " * 10_000_001, "10 MB")],
    ids=["empty", "binary", "large"],
)
def test_a_bad_file_leaves_the_model(data, message):
    session = opened()
    assert upload(session, data) is TWO
    assert message in session.lab["model_mistake"].message


def test_what_the_reader_remarks_on_is_shown():
    workspace = json.loads((Path(__file__).parents[1] / "data" / "one-channel.json").read_text())
    workspace["observations"].append({"name": "forgotten", "data": [1]})
    session = opened()
    assert upload(session, json.dumps(workspace).encode()) is not TWO
    assert "forgotten" in model_source(session.lab)


def test_an_edit_outlives_reset_and_back_and_can_be_undone():
    session = opened()
    session.editor.advance()
    assert not session.lab["model_undo"]
    edited = edit(session, "counts", 2, 0, 1, ["5"])
    session.handle([("action", "reset", ""), ("open", "address", "view=explore")])
    assert session.lab["model"].model is edited
    assert opened(write_address(session.lab.values)[1:]).lab["model"].model == edited
    assert act(session, "example", "abcd") != edited
    assert (act(session, "undo"), act(session, "undo")) == (edited, TWO)


def test_a_large_model_is_kept_by_its_tab_and_another_tab_says_so():
    large, session = generated(60, 150), opened()
    assert upload(session, ll.dumps(large).encode()) == large
    frame = session.frame()[0]
    session.close()
    assert len(frame["address"]) < 300
    other = opened(frame["address"][1:] + "&off=2")
    assert other.frame()[0]["model_wanted"]["key"] == frame["model_kept"]["key"]
    assert "too large for a link" in shown(other)["part:model_explanation"]
    assert not readouts(other.page.html)
    assert act(other, "restore", frame["model_kept"]["packed"]) == large
    assert other.lab["off"] == {1}
    served = opened(frame["address"][1:], {"model": session.lab["model"]})
    served.editor.advance()
    assert served.lab["model"].model == large


@pytest.mark.parametrize("query", ["model=z.eJw", "model=z.é", "model=../x", "off=0", "off=a"])
def test_a_damaged_link_is_reported(query):
    assert "was not used" in next(iter(read_address(query)[1].values())).message


def test_long_steps_hold_up_no_short_one():
    release = threading.Event()

    def stages(long):
        yield Stage(None, 0, long)
        yield Stage(not long or release.wait(20), 1)

    jobs = [Job(stages(long)) for long in (True, True, True, False)]
    for job in jobs:
        job.start()
    while not jobs[-1].done:
        time.sleep(0.002)
    assert not any(job.done for job in jobs[:-1])
    release.set()
