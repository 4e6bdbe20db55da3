"""The manual's example of the widgets and plots in someone else's Panel app."""

import re

import numpy as np

import limitlab as ll
from benchmarks.browser import ROOT, panel_serve
from tests.browser.visitor import Visitor

(EXAMPLE, *_) = re.findall(
    r"```python\n(.*?)```", (ROOT / "docs/panel.md").read_text("utf-8"), re.S
)
_HYBRID = """() => {
  const plot = [...Bokeh.index].find((view) => view.model.renderers)
  if (!plot?.el.parentNode.matches("[data-drawn]")) return NaN
  return plot.model.renderers.at(-1).data_source.data.x[0]
}"""


def shows_limit(page, **values):
    limit = ll.hybrid_cls(ll.counting(b=3.2, sigma_b=0.3, **values)).observed
    page.wait_for_function(f"Math.abs(({_HYBRID})() - {limit}) < 1e-5")


def use(page):
    """Our widget, and one of Panel's, each move the plot."""
    shows_limit(page, n=5)
    page.locator(".control-n [type=range]").press("ArrowRight")
    shows_limit(page, n=6)
    page.locator(".noUi-handle").press("ArrowRight")
    shows_limit(page, n=6, sigma_s=0.01)
    box = page.locator("[data-drawn]").bounding_box()
    np.testing.assert_array_less([350, 220], [box["width"], box["height"]])


def test_the_example_runs_under_panel_serve(browser, tmp_path):
    (tmp_path / "app.py").write_text(EXAMPLE, "utf-8")
    with panel_serve(str(tmp_path / "app.py")) as address, browser.new_context() as context:
        visitor = Visitor(context.new_page(), address, settle=False)
        visitor.page.wait_for_function("window.Bokeh?.index")
        use(visitor.page)
        assert not visitor.faults
