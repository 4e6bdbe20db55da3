import numpy as np
import pytest

import limitlab as ll
from limitlab_dashboard.teaching.catalogue import LESSONS

_OVERFLOWING = """(app) => [...app.querySelectorAll("header, nav, aside, main, .story")]
  .filter((x) => x.scrollHeight > x.clientHeight + 1 || x.scrollWidth > x.clientWidth + 1)
  .map((x) => x.className || x.tagName)"""


def press(visitor, *keys):
    for key in keys:
        visitor.page.keyboard.press(key)
        visitor.settle()


def focused(visitor):
    return visitor.page.locator(".app :focus")


def test_a_student_predicts_tries_and_reads_why(visit):
    visitor = visit("view=lessons")
    visitor.click("[value='excess/1']")
    assert focused(visitor).inner_text() == "Two events too many"
    visitor.choose("guess", "c")
    press(visitor, "ArrowRight")
    assert visitor.query() == {"view": "lessons", "lesson": "excess", "step": "2", "guess": "c"}
    assert visitor.page.locator(".dials .control").count() == 2
    assert "18.5%" in visitor.text(".story")

    visitor.slider("n").focus()
    before = visitor.slider("n").bounding_box()
    press(visitor, *["ArrowRight"] * 5)
    visitor.box("n").focus()
    press(visitor, "ArrowLeft")
    visitor.page.wait_for_url(lambda url: "n=10" in url)
    assert visitor.query()["step"] == "2"
    assert "passes 3σ" in visitor.text(".story")
    assert visitor.slider("n").bounding_box() == before

    visitor.click(".onward")
    press(visitor, "ArrowRight")
    assert "You were right" in visitor.text(".outcome")
    words = visitor.text(".story")
    visitor.page.reload()
    visitor.settle()
    assert visitor.text(".story") == words
    for step in "3", "2", "1":
        visitor.page.go_back()
        visitor.page.wait_for_selector(f"[data-place='excess/{step}']")
    assert visitor.page.locator("[name=guess][aria-pressed=true]").get_attribute("value") == "c"


def test_a_projector_shows_every_lesson_s_longest_step_without_scrolling(visit):
    visitor = visit("presenter=true", size=(1280, 720))
    app = visitor.page.locator(".app")
    visitor.click("[data-action=pin]")
    assert app.evaluate(_OVERFLOWING) == []
    visitor.click("[data-action=unpin]")
    visitor.choose("view", "lessons")
    press(visitor, "PageDown")
    for lesson in LESSONS.values():
        wrong = next(letter for letter, answer in lesson.answers.items() if not answer.right)
        visitor.choose("guess", wrong)
        visitor.click(f"[value='{lesson.name}/{len(lesson.steps)}']")
        assert app.evaluate(_OVERFLOWING) == [], lesson.name
        press(visitor, "PageDown")


def test_a_plot_is_enlarged_by_keyboard_and_stays_live(visit):
    visitor = visit(size=(1280, 720))
    visitor.page.get_by_role("button", name="Enlarge Posterior").focus()
    press(visitor, "Enter")
    assert focused(visitor).inner_text() == "Back"
    visitor.type("n", "12")
    limit = ll.bayesian(ll.counting(n=12, m=8, sigma_b=0.1)).observed
    assert visitor.figure("posterior")["layers"][-1]["x"][0] == pytest.approx(limit, rel=1e-6)
    visitor.click("[name=controls]")
    box = visitor.page.locator(".plot").bounding_box()
    assert box["width"] * box["height"] > 0.95 * 1280 * 720
    press(visitor, "Escape")
    assert visitor.page.locator("[data-drawn]:visible").count() == 6
    assert focused(visitor).get_attribute("value") == "posterior"
    visitor.page.go_back()
    visitor.page.wait_for_selector(".stage")


def test_pinned_curves_outlast_a_preset_until_they_are_cleared(visit):
    visitor = visit()
    before = visitor.figure("posterior")["layers"]
    visitor.click("[data-action=pin]")
    visitor.click(".tool[popovertarget=presets]")
    visitor.click("[data-action=preset][value=nothing]")
    assert visitor.page.locator(":popover-open").count() == 0
    assert visitor.readout("hybrid_cls") == 2.996
    np.testing.assert_array_equal(visitor.figure("posterior")["layers"][2]["y"], before[2]["y"])
    visitor.click("[data-action=unpin]")
    assert len(visitor.figure("posterior")["layers"]) == len(before)
    assert focused(visitor).get_attribute("data-action") == "pin"


def test_three_pins_on_a_projector_are_told_apart_and_hide_nothing(visit):
    visitor = visit("presenter=true", size=(1280, 720))
    page, presets = visitor.page, visitor.page.locator(".tool[popovertarget=presets]")
    place = presets.bounding_box()
    for name in "nothing", "deficit", "excess":
        visitor.click(".tool[popovertarget=presets]")
        visitor.click(f"[data-action=preset][value={name}]")
        visitor.click("[data-action=pin]")
    visitor.click("[data-action=reset]")
    assert presets.bounding_box() == place
    assert page.locator(".app").evaluate(_OVERFLOWING) == []
    assert page.locator(".remark:visible").count() == 0
    captions = ["".join(text.split()) for text in page.locator(".pins li").all_text_contents()]
    assert captions[1] == "2n=4,b=10,σs=0%,σb=10%"
    figure = visitor.figure("posterior")
    ghosts = [layer for layer in figure["layers"] if layer and len(layer["x"]) > 20][1:]
    assert max(layer["x"].max() for layer in ghosts) == figure["x"][1] > 20
    assert max(layer["y"].max() for layer in ghosts) <= figure["y"][1]
    clipped = "(x) => x.scrollWidth > x.clientWidth"
    assert not page.locator(".control-background .caption").evaluate(clipped)


def test_ticks_keep_apart_on_a_projector(visit):
    visitor = visit("presenter=true", size=(1280, 720))
    visitor.click(".tool[popovertarget=presets]")
    visitor.click("[data-action=preset][value=systematics]")
    gaps = visitor.page.evaluate("""() => [...Bokeh.index].filter((v) => v.frame).map((v) => {
      const axis = v.views.get_one(v.model.below[0]), [ticks] = axis.tick_coords.major
      const pen = document.createElement("canvas").getContext("2d")
      pen.font = `${axis.model.major_label_text_font_size} Helvetica`
      const widest = Math.max(...ticks.map((x) => pen.measureText(`${x}`.replace("-", "−")).width))
      return v.frame.x_scale.compute(ticks[1]) - v.frame.x_scale.compute(ticks[0]) - widest
    })""")
    assert len(gaps) == 6
    assert min(gaps) > 4


def test_an_enlarged_equivalence_plot_has_the_prior(visit):
    visitor = visit("view=equivalence&sigma_s=0.4&enlarged=tail_difference")
    visitor.choose("flat_in", "yield")
    assert "below 10⁻⁶" in visitor.text(".legend")
