import subprocess
import sys

import pytest
from playwright.sync_api import expect

import limitlab as ll
from benchmarks.browser import free_port, wait_for


@pytest.mark.parametrize("size", [(1440, 900), (1280, 720)])
def test_explore_fits_the_screen(visit, size):
    page = visit(size=size).page
    assert page.locator("main").evaluate("e => e.scrollHeight <= e.clientHeight")
    assert page.locator("aside").evaluate("e => e.scrollWidth <= e.clientWidth")
    boxes = [canvas.bounding_box() for canvas in page.locator("[data-drawn]").all()]
    assert len(boxes) == 6
    assert min(box["height"] for box in boxes) > 140


def test_a_phone_shows_the_controls_above_one_plot(visit):
    visitor = visit(size=(390, 844))
    slider = visitor.slider("n").bounding_box()
    first, second = (plot.bounding_box() for plot in visitor.page.locator(".plot").all()[:2])
    assert slider["y"] < first["y"] < first["y"] + first["height"] <= 844
    assert 300 < first["width"] < second["x"]
    assert visitor.page.evaluate("document.documentElement.scrollWidth") == 390


def test_a_phone_shows_the_fit_the_verdict_and_a_mistake_and_takes_a_comma(visit):
    visitor = visit("background=estimate", size=(390, 844), has_touch=True)
    for selector in "[data-readout=s_hat]", "[data-readout=t]", "[data-readout=t_tilde]", ".badge":
        expect(visitor.page.locator(selector)).to_be_in_viewport(ratio=1)
    visitor.type("b", "3,2")
    assert visitor.query()["b"] == "3.2"
    visitor.box("sigma_b").evaluate("box => box.scrollIntoView({block: 'end'})")
    visitor.type("sigma_b", "1,000")
    expect(visitor.page.locator(".control-sigma_b .refusal")).to_be_in_viewport(ratio=0.99)


def test_a_narrow_header_keeps_the_present_view_in_sight(visit):
    visitor = visit("view=model", size=(390, 844))
    for width in 390, 280, 770:
        visitor.page.set_viewport_size({"width": width, "height": 844})
        visitor.settle()
        row, word = (visitor.page.locator(x).bounding_box() for x in ("nav", "nav [aria-current]"))
        assert row["x"] <= word["x"] < word["x"] + word["width"] <= row["x"] + row["width"] + 1


def test_the_keyboard_works_every_control_and_keeps_its_place(visit):
    visitor = visit()
    page = visitor.page
    page.get_by_role("slider", name="Signal region's count").focus()
    for key in "ArrowRight", "ArrowRight", "Tab", "Enter":
        page.keyboard.press(key)
    assert "second count" in visitor.text(":popover-open")
    for key in "Escape", "Tab", "ArrowRight":
        page.keyboard.press(key)
    visitor.settle()
    assert visitor.query().items() >= {"n": "5", "background": "estimate"}.items()
    page.keyboard.press("ArrowLeft")
    visitor.settle()
    assert visitor.query()["background"] == "control"


def test_the_theme_follows_the_system_until_it_is_switched(visit):
    visitor = visit(color_scheme="dark")
    assert visitor.page.locator(".app").get_attribute("data-theme") == "dark"
    visitor.click("[data-action=theme]")
    assert visitor.page.locator(".app").get_attribute("data-theme") == "light"
    visitor.click("[data-link]")
    visitor.page.get_by_text("Link copied").wait_for()
    assert "theme=light" in visitor.clipboard()


def test_the_launcher_opens_a_model_under_a_prefix_from_any_folder(visit, tmp_path):
    model, port = ll.counting(n=7, s=2, b=3.5, sigma_b=0.2), free_port()
    ll.save(model, tmp_path / "model.toml")
    command = [sys.executable, "-c", "from limitlab.cli import main; main()", "serve"]
    command += ["model.toml", "--no-show", "--port", str(port), "--prefix", "/lab"]
    with subprocess.Popen(command, cwd=tmp_path) as process:
        try:
            wait_for(process, port)
            visitor = visit(address=f"http://127.0.0.1:{port}/lab/")
            limit = 2 * ll.hybrid_cls(model).observed
            assert visitor.readout("hybrid_cls") == pytest.approx(limit, rel=5e-4)
            visitor.page.close()
        finally:
            process.terminate()


def test_a_page_that_was_left_alone_still_answers(visit):
    visitor = visit("n=3&b=3&background=estimate")
    before = visitor.readout("hybrid_cls")
    # What BokehJS does after 30 s without a change.
    visitor.page.evaluate("Bokeh.documents[0]._recompute_all_models()")
    visitor.type("n", "9")
    assert visitor.readout("hybrid_cls") > 1.5 * before
