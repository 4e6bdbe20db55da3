import numpy as np
import pytest

from limitlab.sensitivity import Plan, exposure_needed, signal_needed

OPENING = Plan(5, 8, tau=1, sigma_b=0.1)


def test_it_plans_without_data_and_follows_the_controls(visit):
    visitor = visit("view=sensitivity")
    assert visitor.page.locator(".control-n, .control-m").count() == 0
    assert visitor.readout("median_limit") == pytest.approx(OPENING.limit(), rel=1e-3)
    needed = exposure_needed(OPENING, 5).value, signal_needed(OPENING, 3, "asymptotic").value
    shown = [visitor.readout(x) for x in ("hybrid_exposure_5_sigma", "asymptotic_signal_3_sigma")]
    assert shown == pytest.approx(needed, rel=1e-3)

    visitor.drag("sigma_b", 0.3)
    plan = Plan(5, 8, tau=1, sigma_b=float(visitor.box("sigma_b").input_value()) / 100)
    median = visitor.figure("hybrid_limit_by_exposure")["layers"][-1]
    assert median["y"][[0, -1]] == pytest.approx(plan.limit([0.1, 1000]), rel=1e-5)
    assert visitor.text("[data-readout=hybrid_exposure_5_sigma]") == "never"
    assert "the background's uncertainty" in visitor.text(".part-outlook")

    visitor.click("[data-readout=hybrid_exposure_5_sigma] button")
    assert "the significance levels off at" in visitor.text(":popover-open")
    visitor.page.keyboard.press("Escape")

    visitor.click("[name=widths_shrink]")
    assert visitor.readout("hybrid_exposure_5_sigma") > 1
    assert "no floor" in visitor.text(".part-outlook")
    visitor.click("[name=control_grows]")
    assert "control region's fixed size" in visitor.text(".part-outlook")


def test_a_click_on_the_map_moves_the_experiment(visit):
    visitor = visit("view=sensitivity&map_of=significance")
    frame = visitor.figure("sensitivity_map")["frame"]
    middle = {"x": frame["x"] + frame["width"] / 2, "y": frame["y"] + frame["height"] / 3 * 2}
    visitor.click("[data-canvas=sensitivity_map]", position=middle)
    moved = [float(visitor.query().get(name)) for name in ("s", "b")]
    assert moved == pytest.approx([10, 1], rel=0.05)
    cells, *_, marker = visitor.figure("sensitivity_map")["layers"]
    assert cells["image"].size == 3600
    assert np.append(marker["x"], marker["y"]) == pytest.approx(moved)

    visitor.choose("map_over", "sigma_s-sigma_b")
    spot = visitor.spot("sensitivity_map", 40, 70)
    visitor.click("[data-canvas=sensitivity_map]", position=spot)
    widths = [float(visitor.query()[name]) for name in ("sigma_s", "sigma_b")]
    assert widths == pytest.approx([0.4, 0.7], abs=0.01)
