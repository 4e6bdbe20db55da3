import gc
import json
import weakref

import panel as pn
import pytest
from bokeh.document import Document

import limitlab as ll
from limitlab_dashboard.live.page import Explorer
from limitlab_dashboard.live.session import Session
from limitlab_dashboard.results.experiment import model
from limitlab_dashboard.serve import opening_values
from limitlab_dashboard.state.address import read_address, write_address
from limitlab_dashboard.state.table import DEFAULTS, FIELDS
from limitlab_dashboard.text import literal, rich
from limitlab_dashboard.views import VIEWS


def test_the_address_round_trips_exactly():
    changed = {"n": 1e9 + 1, "b": 0.1 + 0.2, "tau": 1e-3, "band": False, "view": "equivalence"}
    values, refusals = read_address(write_address({**DEFAULTS, **changed}))
    assert {**DEFAULTS, **values} == {**DEFAULTS, **changed}
    assert not refusals


@pytest.mark.parametrize(
    "bad",
    [
        "n=nan",
        "n=inf",
        "n=-1",
        "n=1e999",
        "n=",
        "b=3,2",
        "tau=0",
        "cl=95",
        "band=2",
        "view=x",
        "b=1e-320",
    ],
)
def test_a_bad_value_in_the_address_is_named_and_the_rest_is_used(bad):
    session = Session()
    session.handle([("open", "", f"?{bad}&m=4&utm_source=x")])
    assert session.lab.values == {**DEFAULTS, "m": 4}
    assert bad in "".join(session.frame()[0]["regions"].values())


def test_a_refusal_spells_out_the_invisible_characters_of_a_link():
    [refusal] = read_address("?n=1%E2%80%AE%0A2")[1].values()
    assert r"n=1\u202e\n2 was not used" in refusal.message


@pytest.mark.parametrize(
    ("event", "value"),
    [
        (("set", "sigma_b", " 7 % "), 0.07),
        (("set", "cl", "99.99999"), 0.9999999),
        (("set", "n", "1e9"), 1e9),
        (("slide", "sigma_s", "29"), 0.29),
        (("slide", "tau", "0.3"), 2),
        (("point", "s", "-3.2"), 0),
    ],
)
def test_controls_are_read_in_their_own_units(event, value):
    session = Session()
    session.handle([event])
    assert session.lab[event[1]] == value


def test_a_refused_value_changes_only_its_own_control():
    session = Session()
    session.frame()
    session.handle([("set", "n", '"><script>')])
    frame, arrays = session.frame()
    assert (list(frame["regions"]), frame["plots"], arrays) == (["control:n"], {}, b"")
    assert "<script>" not in frame["regions"]["control:n"]


def test_a_frame_holds_only_what_changed():
    session = Session()
    session.frame()
    session.handle([("slide", "b", "8.1")])
    assert set(session.frame()[0]["plots"]) == {
        "data_and_likelihood",
        "likelihood_ratio",
        "statistic",
    }
    session.handle([("slide", "n", "4")])
    frame, arrays = session.frame()
    assert len(json.dumps(frame)) + len(arrays) < 25_000


def test_pseudo_data_follow_the_hypothesis():
    session = Session({"s": 3e6, "b": 1e6, "tau": 2.0})
    session.handle([("action", "draw", "")])
    assert (session.lab["n"], session.lab["m"]) == pytest.approx((4e6, 2e6), rel=0.01)


@pytest.mark.parametrize("view", VIEWS)
def test_nothing_outlives_a_visitor(view):
    explorer, document = Explorer({"view": view}), Document()
    root = explorer.get_root(document)
    explorer._handle_msg(json.dumps({"id": 1, "fresh": True, "events": []}))
    lab = weakref.ref(explorer._session.lab)
    explorer._cleanup(root)
    del pn.state._views[root.ref["id"]], explorer, root, document
    gc.collect()
    assert lab() is None


def test_a_counting_model_opens_as_itself():
    given = ll.counting(n=20, m=5, tau=2, sigma_s=0.25, constraint="gamma")
    assert model(Session(opening_values(given)).lab) == given


def test_every_control_in_the_side_bar_has_words():
    assert all(field.label and field.help for field in FIELDS.values() if field.group)


def test_rich_text_typesets_symbols_and_leaves_other_people_s_words_alone():
    assert rich("**a** $σ_b$") == (
        '<strong>a</strong> <span class="math"><i>σ</i><sub><i class="tall">b</i></sub></span>'
    )
    assert rich(literal(r"<b>$x$ **y** \$")) == r"&lt;b&gt;$x$ **y** \$"
