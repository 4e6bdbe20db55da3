import numpy as np
import pytest

import limitlab as ll
from tests.browser.test_explore import assert_no_stale_column

VIEW = "view=distributions"


def dots(visitor):
    """The shares of the toys without a signal, or None before any are thrown."""
    layer = visitor.figure("q_tilde_distribution")["layers"][6]
    return layer and layer["y"]


def test_numbers_and_curves_settle_on_the_last_state(visit):
    visitor = visit(VIEW)
    assert "seeded toys" in visitor.text(".part-how_computed")
    for name, share in ("n", 0.4), ("m", 0.1), ("s", 0.8), ("b", 0.05), ("sigma_b", 0):
        visitor.drag(name, share)
    assert "exact sums" in visitor.text(".part-how_computed")
    n, m, s = (float(visitor.box(name).input_value()) for name in "nms")
    model = ll.counting(n=n, m=m)
    exact, interval = ll.frequentist_cls(model), ll.feldman_cousins(model, 0.95)
    for name, value, digits in (
        ("frequentist_cls", exact.observed, 4),
        ("cls_frequentist", exact.cls(s), 3),
        ("feldman_cousins_lower", interval.lower, 4),
        ("feldman_cousins_upper", interval.upper, 4),
        ("z_frequentist", ll.significance(model, "frequentist").z, 3),
    ):
        assert visitor.readout(name) == float(f"{value:.{digits}g}")
    visitor.choose("coverage_of", "intervals")
    assert "Feldman–Cousins" in visitor.text(".plot-coverage .legend")
    assert_no_stale_column(visitor, "distributions")


@pytest.mark.parametrize("size", [(1440, 900), (390, 844)])
def test_throwing_toys_adds_dots_and_clearing_removes_them(visit, size):
    visitor = visit(f"{VIEW}&sigma_b=0&b=1", size)
    assert dots(visitor) is None
    for total in 10, 100:
        visitor.click(".control-throw:visible")
        assert f"{total} toys" in visitor.text(".plot-q_tilde_distribution .remark")
        counts = dots(visitor) * total
        np.testing.assert_allclose(counts, counts.round(), atol=1e-4)
        assert 0.9 * total <= counts.round().sum() <= total
    assert visitor.query()["toys"] == "100"
    visitor.click("[data-action=clear_toys]")
    assert dots(visitor) is None


def test_everything_fits_a_projector(visit):
    visitor = visit(f"{VIEW}&n=40&b=1&toys=10", (1280, 720))
    overflowing = """(elements) => elements.filter((x) =>
      x.scrollHeight > x.clientHeight + 1 || x.scrollWidth > x.clientWidth + 1
    ).map((x) => x.className)"""
    boxes = visitor.page.locator("main, .legend, .prose, .strip, .part-explanation")
    assert boxes.evaluate_all(overflowing) == []


def test_a_tap_on_a_dash_gives_its_reason(visit):
    query = f"{VIEW}&sigma_s=0.7&constraint=normal&sigma_b=0"
    visitor = visit(query, size=(390, 844), has_touch=True)
    for name in "credible_interval_upper", "asymptotic_cls":
        assert visitor.text(f"[data-readout={name}]") == "—"
        visitor.page.locator(f"[data-readout={name}] button").tap()
        assert "normal" in visitor.text(":popover-open")
        visitor.page.keyboard.press("Escape")
