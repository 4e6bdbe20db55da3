import asyncio
import gc
import weakref
from types import SimpleNamespace

import panel as pn
import param
import pytest
from bokeh.document import Document
from panel.io.state import set_curdoc

import limitlab as ll
from limitlab_dashboard.components.live import Live
from limitlab_dashboard.components.live_plot import LivePlot
from limitlab_dashboard.results.limits import model
from limitlab_dashboard.state.address import read_address
from limitlab_dashboard.state.experiment import VIEW_NAMES, opening_values
from limitlab_dashboard.teaching.place import PAGES
from limitlab_dashboard.text import literal, rich
from limitlab_dashboard.views import side_bar
from limitlab_dashboard.views.visit import Visit, address
from tests.dashboard.helpers import OPENING, PATIENCE, Page


def changes(page, *event):
    """What an event makes the page send: the new texts of each component that has any."""

    def texts():
        names = "html", "blank", "frame", "address", "kept"
        return {(x, name): getattr(x, name, "") for x in page.family() for name in names}

    before = texts()
    page.send(*event)
    return {key: text for key, text in texts().items() if text != before.get(key)}


def test_the_address_round_trips_exactly():
    changed = {"n": 1e9 + 1, "b": 0.1 + 0.2, "tau": 1e-3, "band": False, "view": "equivalence"}
    values, refusals = read_address(Visit, address({**OPENING, **changed}))
    assert {**OPENING, **values} == {**OPENING, **changed}
    assert not refusals


@pytest.mark.parametrize(
    "bad",
    [
        "n=nan",
        "n=inf",
        "n=-1",
        "n=1e999",
        "n=",
        "b=1,000",
        "tau=0",
        "cl=95",
        "band=2",
        "view=x",
        "b=1e-320",
    ],
)
def test_a_bad_value_in_the_address_is_named_and_the_rest_is_used(bad):
    page = Page(f"?{bad}&m=4&utm_source=x")
    assert page.values == {**OPENING, "m": 4}
    assert bad in page.whole_html


def test_a_refusal_spells_out_the_invisible_characters_of_a_link():
    [refusal] = read_address(Visit, "?n=1%E2%80%AE%0A2")[1].values()
    assert r"n=1\u202e\n2 was not used" in refusal


@pytest.mark.parametrize(
    ("event", "value"),
    [
        (("set", "sigma_b", " 7 % "), 0.07),
        (("set", "cl", "99.99999"), 0.9999999),
        (("set", "n", "1e9"), 1e9),
        (("set", "b", "3,2"), 3.2),
        (("slide", "sigma_s", "29"), 0.29),
        (("slide", "tau", "0.3"), 2),
        (("point", "s", "-3.2"), 0),
        (("point", "s", "1e-40"), 0),
    ],
)
def test_controls_are_read_in_their_own_units(event, value):
    page = Page()
    page.send(*event)
    assert page.values[event[1]] == value


def test_a_link_may_have_a_decimal_comma():
    assert read_address(Visit, "b=3,2") == ({"b": 3.2}, {})


@pytest.mark.parametrize("typed", ['"><script>', "1,000"])
def test_a_refused_value_changes_only_its_own_control(typed):
    page = Page()
    control = page.controls["n"]
    assert list(changes(page, "set", "n", typed)) == [(control, "html")]
    assert 'aria-invalid="true"' in control.html
    assert "<script>" not in control.html
    assert page.values == OPENING


def test_a_move_sends_only_what_changed():
    page = Page()
    moved = {x.plot.name for x, _ in changes(page, "slide", "b", "8.1") if isinstance(x, LivePlot)}
    assert moved == {"data_and_likelihood", "likelihood_ratio", "statistic"}


def test_a_move_of_the_count_sends_under_25_kilobytes():
    assert sum(map(len, changes(Page("b=8.1"), "slide", "n", "4").values())) < 25_000


def test_pseudo_data_follow_the_hypothesis():
    page = Page("s=3e6&b=1e6&tau=2")
    page.act("draw")
    assert (page.values["n"], page.values["m"]) == pytest.approx((4e6, 2e6), rel=0.01)


@pytest.mark.parametrize("view", VIEW_NAMES)
def test_nothing_outlives_a_visitor(view, monkeypatch):
    """They leave while their slow work is under way, on a server that goes on running."""

    async def visit():
        session, request = SimpleNamespace(connection_count=1), SimpleNamespace(arguments={})
        context = SimpleNamespace(session=session, request=request, destroyed=False)
        document = Document()
        with monkeypatch.context() as patch, set_curdoc(document):
            patch.setattr(Document, "session_context", context)
            page = Page(f"view={view}")
            await asyncio.sleep(0.15)
        root, live = page.get_root(document), Live.of(page.experiment)
        page._cleanup(root)
        del pn.state._views[root.ref["id"]]
        session.connection_count, context.destroyed = 0, True
        return [weakref.ref(x) for x in (*page.family(), page.experiment, live, live.work)]

    async def serve():
        left = await visit()
        async with asyncio.timeout(PATIENCE):
            while len(asyncio.all_tasks()) > 1:
                await asyncio.sleep(0.01)
        gc.collect()
        assert [ref() for ref in left if ref()] == []

    asyncio.run(serve())


def test_a_counting_model_opens_as_itself():
    given = ll.counting(n=20, m=5, tau=2, sigma_s=0.25, constraint="gamma")
    assert model(Page(start=opening_values(given)).analysis) == given


@pytest.mark.parametrize("view", VIEW_NAMES)
def test_every_control_in_the_side_bar_has_words(view):
    states = [{}, {"map_of": "ratio"}, {"background": "estimate"}]
    states += [
        {"lesson": place.lesson.name, "step": place.number, "enlarged": "posterior"}
        for place in PAGES[1:-1]
    ]
    groups = (x for state in states for x in side_bar.groups(OPENING | state | {"view": view}))
    parameters = [Visit.param[name] for *_, names in groups for name in names]
    assert parameters
    assert all(x.label and x.doc for x in parameters)
    assert all(x.label != param.parameterized.label_formatter(x.name) for x in parameters)


def test_pins_come_back_after_a_reload():
    page = Page("n=7&b=0.30000000000000004&background=estimate&cl=0.9")
    page.act("pin")
    page.set(n="2", background="control")
    page.act("pin")
    page.set(n="5")
    again = Page(page.address, kept=page.kept)
    assert len(again.values["pins"]) == 2
    assert (again.values, again.html, again.kept) == (page.values, page.html, page.kept)


def test_rich_text_typesets_symbols_and_leaves_other_people_s_words_alone():
    assert rich("**a** $σ_b$") == (
        '<strong>a</strong> <span class="math"><i>σ</i><sub><i class="tall">b</i></sub></span>'
    )
    assert rich(literal(r"<b>$x$ **y** \$")) == r"&lt;b&gt;$x$ **y** \$"
