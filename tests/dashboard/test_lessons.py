from pathlib import Path

import pytest

import limitlab as ll
from limitlab_dashboard.lessons.catalogue import LESSONS, read_lesson
from limitlab_dashboard.lessons.place import PAGES, Place, place_of
from limitlab_dashboard.lessons.setting import opening
from limitlab_dashboard.lessons.words import fill
from limitlab_dashboard.live.regions import Regions
from limitlab_dashboard.live.session import Session
from limitlab_dashboard.results.lab import Lab
from limitlab_dashboard.state.fields import Choice
from limitlab_dashboard.state.table import DEFAULTS, FIELDS

STEPS = pytest.mark.parametrize(
    "place", PAGES[1:-1], ids=lambda place: f"{place.lesson.name}-{place.number}"
)


def at(query):
    session = Session()
    session.handle([("open", "", f"?view=lessons&{query}")])
    return session


def address(session):
    return session.frame()[0]["address"]


@pytest.mark.parametrize("lesson", LESSONS.values(), ids=LESSONS)
def test_a_lesson_predicts_then_tries_then_explains(lesson):
    first, *middle, last = lesson.steps
    assert sum(answer.right for answer in lesson.answers.values()) == 1
    assert not first.plots  # which would give the answer away
    assert middle
    assert all(step.task for step in middle)
    assert all(step.controls and step.plots and step.readouts for step in (*middle, last))


@STEPS
def test_a_step_shows_what_it_lists_and_nothing_fails(place):
    values = at(f"lesson={place.lesson.name}&step={place.number}").lab.values
    page = Regions(Lab(values), {})
    assert list(page.figures) == list(place.step.plots)
    shown = {name.removeprefix("control:") for name in page.html if name.startswith("control:")}
    assert set(place.step.controls) <= shown <= set(opening(place))
    words = page.html["part:story"] + page.html.get("part:readouts", "")
    assert not any(sign in words for sign in ("notice", "{", "$", "\\", "…", "<dd>—"))


@STEPS
def test_a_step_has_words_at_both_ends_of_every_control(place, caplog):
    link = f"lesson={place.lesson.name}&step={place.number}"
    for field in (FIELDS[name] for name in place.step.controls):
        if isinstance(field, Choice):
            moves = [("set", field.name, option) for option in field.options]
        else:
            moves = [("slide", field.name, str(field.position(x))) for x in field.slider[:2]]
        for move in moves:
            session = at(link)
            session.handle([move])
            assert not session.refusals
            assert "nan" not in session.frame()[0]["regions"]["part:story"].split()
    assert not caplog.records


def test_turning_visits_every_page_and_each_has_a_short_link():
    session, seen = at(""), []
    for _ in PAGES[1:]:
        session.handle([("action", "turn", "1")])
        seen.append(place_of(session.lab.values))
    assert seen == list(PAGES[1:])
    assert session.lab.values == {**DEFAULTS, "view": "lessons"}
    session.handle([("action", "go", "bad-luck/3")])
    assert address(session) == "?lesson=bad-luck&step=3&view=lessons"


def test_a_link_keeps_the_sliders_and_the_guess_even_at_their_usual_defaults():
    session = at("lesson=bad-luck&step=3&guess=b")
    session.handle([("set", "n", "3"), ("set", "b", "8"), ("set", "clsb", "false")])
    assert at(address(session)[1:]).lab.values == session.lab.values


def test_a_step_holds_the_fields_that_it_does_not_show():
    session = at("lesson=same-number&step=2&sigma_s=0.4&n=7")
    assert (session.lab["sigma_s"], session.lab["n"]) == (0, 7)
    session.handle([("set", "view", "explore"), ("set", "sigma_s", "40")])
    assert (session.lab["sigma_s"], session.lab["n"]) == (0.4, 7)
    session.handle([("set", "view", "lessons")])
    limit = ll.hybrid_cls(ll.counting(n=7, b=3, sigma_b=0.5)).observed
    assert session.frame()[0]["regions"]["part:readouts"].count(f"{limit:#.4g}") == 2


def test_a_lesson_about_whole_counts_rounds_a_typed_one():
    session = at("lesson=excess&step=2")
    session.handle([("set", "n", "6.8")])
    assert address(session) == "?n=7&lesson=excess&step=2&view=lessons"


def test_the_manual_s_example_is_a_working_lesson(tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "teaching.md").read_text("utf-8")
    path = tmp_path / "11-nothing.toml"
    path.write_text(manual.split("```toml")[1].split("```")[0], "utf-8")
    place = Place(read_lesson(11, path), 2)
    assert "the limit is **2.996**" in fill(place.step.text, Lab({**DEFAULTS, **opening(place)}))


def test_sliders_and_the_guess_last_for_the_lesson():
    session = at("lesson=excess&step=3&guess=a")
    session.handle([("slide", "n", "9"), ("action", "turn", "1")])
    assert (session.lab["n"], session.lab["guess"]) == (9, "a")
    assert "You predicted" in session.frame()[0]["regions"]["view:lessons"]
    session.handle([("action", "restart", "")])
    assert session.lab["n"] == 5
    session.handle([("action", "turn", "1")])
    assert (session.lab["n"], session.lab["guess"]) == (20, "none")


@pytest.mark.parametrize(
    ("query", "step"), [("lesson=nope&step=2", None), ("lesson=excess&step=99", 1)]
)
def test_a_bad_link_is_named_and_opens_the_nearest_page(query, step):
    session = at(query)
    assert "was not used" in session.frame()[0]["regions"]["notices:"]
    assert getattr(place_of(session.lab.values), "number", None) == step
