from pathlib import Path

import pytest

import limitlab as ll
from limitlab_dashboard.components.widgets import Choice
from limitlab_dashboard.teaching.catalogue import LESSONS, read_lesson
from limitlab_dashboard.teaching.place import PAGES, Place, place_of
from limitlab_dashboard.teaching.setting import opening
from limitlab_dashboard.teaching.words import fill
from tests.dashboard.helpers import OPENING, Page, analysis_at

STEPS = pytest.mark.parametrize(
    "place", PAGES[1:-1], ids=lambda place: f"{place.lesson.name}-{place.number}"
)


def at(query):
    return Page(f"?view=lessons&{query}")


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
    page = at(f"lesson={place.lesson.name}&step={place.number}")
    assert list(page.figures) == list(place.step.plots)
    shown = page.controls.keys() - {"view", "presenter", "guess"}
    assert set(place.step.controls) <= shown <= set(opening(place))
    words = page.parts["story"] + page.parts.get("readouts", "")
    assert not any(sign in words for sign in ("notice", "{", "$", "\\", "…", "<dd>—"))


@STEPS
def test_a_step_has_words_at_both_ends_of_every_control(place, caplog):
    link = f"lesson={place.lesson.name}&step={place.number}"
    page = at(link)
    for name in place.step.controls:
        control = page.controls[name]
        if isinstance(control, Choice):
            moves = [("set", name, option) for option in control.options.values()]
        else:
            moves = [
                ("slide", name, str(control.position(x))) for x in (control.start, control.end)
            ]
        for move in moves:
            page.open(f"view=lessons&{link}")
            page.send(*move)
            assert not control.error
            assert "nan" not in page.parts["story"].split()
    assert not caplog.records


def test_turning_visits_every_page_and_each_has_a_short_link():
    page, seen = at(""), []
    for _ in PAGES[1:]:
        page.act("turn", "1")
        seen.append(place_of(page.values))
    assert seen == list(PAGES[1:])
    assert page.values == {**OPENING, "view": "lessons"}
    page.act("go", "bad-luck/3")
    assert page.address == "?view=lessons&lesson=bad-luck&step=3"


def test_a_link_keeps_the_sliders_and_the_guess_even_at_their_usual_defaults():
    page = at("lesson=bad-luck&step=3&guess=b")
    page.set(n="3", b="8", clsb="false")
    assert at(page.address[1:]).values == page.values


def test_a_step_holds_the_fields_that_it_does_not_show():
    page = at("lesson=same-number&step=2&sigma_s=0.4&n=7")
    assert (page.values["sigma_s"], page.values["n"]) == (0, 7)
    page.set(view="explore", sigma_s="40")
    assert (page.values["sigma_s"], page.values["n"]) == (0.4, 7)
    page.set(view="lessons")
    limit = ll.hybrid_cls(ll.counting(n=7, b=3, sigma_b=0.5)).observed
    assert page.parts["readouts"].count(f"{limit:#.4g}") == 2


def test_a_lesson_about_whole_counts_rounds_a_typed_one():
    page = at("lesson=excess&step=2")
    page.set(n="6.8")
    assert page.address == "?n=7&view=lessons&lesson=excess&step=2"


def test_the_manual_s_example_is_a_working_lesson(tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "teaching.md").read_text("utf-8")
    path = tmp_path / "11-nothing.toml"
    path.write_text(manual.split("```toml")[1].split("```")[0], "utf-8")
    place = Place(read_lesson(11, path), 2)
    assert "the limit is **2.996**" in fill(place.step.text, analysis_at(**opening(place)))


def test_sliders_and_the_guess_last_for_the_lesson():
    page = at("lesson=excess&step=3&guess=a")
    page.send("slide", "n", "9")
    page.act("turn", "1")
    assert (page.values["n"], page.values["guess"]) == (9, "a")
    assert "You predicted" in page.whole_html
    page.act("restart")
    assert page.values["n"] == 5
    page.act("turn", "1")
    assert (page.values["n"], page.values["guess"]) == (20, "none")


@pytest.mark.parametrize(
    ("query", "step"), [("lesson=nope&step=2", None), ("lesson=excess&step=99", 1)]
)
def test_a_bad_link_is_named_and_opens_the_nearest_page(query, step):
    page = at(query)
    assert "was not used" in page.html
    assert getattr(place_of(page.values), "number", None) == step


def test_a_rounded_count_is_also_what_its_box_shows():
    page = at("lesson=excess&step=2")
    for typed in "6.8", "7.2":
        page.set(n=typed)
        assert (page.values["n"], page.controls["n"].value) == (7, 7)
        assert 'name="n" value="7"' in page.controls["n"].html


@pytest.mark.parametrize(("b", "tau", "m"), [("1e12", "10", 1e12), ("1e-30", "0.1", 0)])
def test_a_count_that_follows_the_controls_stays_an_allowed_one(b, tau, m, caplog):
    page = at("lesson=unknown-background&step=4")
    page.set(b=b, tau=tau)
    assert page.values["m"] == at(page.address[1:]).values["m"] == m
    assert not caplog.records
