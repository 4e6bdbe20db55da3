"""A visitor who never waits. For other visits, set RESTLESS_SEEDS to a list such as "1 2 3"."""

import os
import random
from urllib.parse import urlsplit

import numpy as np
import pytest

import limitlab as ll
from limitlab.sensitivity import Plan
from limitlab_dashboard.state.address import read_address
from limitlab_dashboard.state.experiment import DEFAULTS, VIEW_NAMES, Experiment
from limitlab_dashboard.text import headline
from tools.fuzz_session import TYPED

# Finding a control and using it are one step, since the next frame may take it away.
_FIDGET = """(app, [selector, pick, share, text]) => {
  const usable = [...app.querySelectorAll(selector)].filter((x) => x.checkVisibility())
  const control = usable[Math.floor(pick * usable.length)]
  if (!control?.matches("[type=text], [type=range]")) return control?.click()
  control.focus()
  control.value = control.type == "text" ? text : +control.min + share * (control.max - control.min)
  for (const kind of ["input", "change"]) control.dispatchEvent(new Event(kind, {bubbles: true}))
}"""
_CONTROLS = (
    *[".control [type=text]", "[type=range]"] * 2,
    ":is(aside, main) :is([type=radio], [type=checkbox], button[name])",
    "[data-action=go], [data-action=turn], [data-action=draw], [data-action=model_from_explore]",
    "[data-action=theme], [name=presenter]",
)
_SHOWN = """(app) => ({
  readouts: Object.fromEntries(
    [...app.querySelectorAll("[data-readout]")].map((x) => [x.dataset.readout, x.innerText])),
  words: [...app.querySelectorAll(".part-explanation, .story, .readouts, .legend, .problem")]
    .map((x) => x.textContent),
  boxes: [...app.querySelectorAll(".control:not(:has([aria-invalid=true])) [type=text]")]
    .map((x) => [x.name, x.value]),
  plots: [...app.querySelectorAll(".chart:not(.failed) .canvas")].map((x) => x.dataset.canvas),
  waiting: app.querySelectorAll(".chart.waiting").length,
})"""
_INKED = """(host) => {
  const plot = [...Bokeh.index].find((view) => view.el.parentNode == host)
  const {canvas} = plot.canvas_view.primary.ctx
  const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d")
  copy.drawImage(canvas, 0, 0)  // Chromium warns of a canvas that is read twice
  const {data} = copy.getImageData(0, 0, canvas.width, canvas.height)
  return data.some((red, i) => i % 4 == 0 && data[i + 3] > 60 && Math.abs(red - data[i + 2]) > 40)
}"""


def fidget(visitor, rng, moves):
    for _ in range(moves):
        move = [rng.choice(_CONTROLS), rng.random(), rng.random(), rng.choice(TYPED)]
        visitor.page.locator(".app").evaluate(_FIDGET, move)
        visitor.page.wait_for_timeout(rng.choice([0, 0, 20, 80]))


def from_the_core(values):
    """The read-outs that the core gives for the values of an address."""
    widths = {name: values[name] for name in ("sigma_s", "sigma_b", "constraint")}
    control, cl = values["background"] == "control", values["cl"]
    if values["view"] == "sensitivity":
        plan = Plan(1.0, values["b"], tau=values["tau"] if control else None, **widths)
        return {"median_limit": plan.limit(cl=cl) / values["s"]} if values["s"] > 1e-30 else {}
    if values["view"] in ("lessons", "model"):
        return {}
    background = {name: values[name] for name in (("m", "tau") if control else ("b",))}
    methods = {"hybrid_cls": {}, "asymptotic_cls": {}, "bayesian": {"flat_in": values["flat_in"]}}
    found = {}
    for name, options in methods.items():
        try:
            model = ll.counting(n=values["n"], **background, **widths)
            found[name] = getattr(ll, name)(model, cl=cl, **options).observed
        except ll.LimitLabError:
            found[name] = None
    return found


def check(visitor, other):
    """The page shows the core's numbers, and all that another tab shows at its address."""
    visitor.settle()
    visitor.page.wait_for_timeout(350)  # a slider's last position reaches the address
    query = urlsplit(visitor.page.evaluate("location.href")).query
    other.page.evaluate(
        "(q) => { history.pushState(null, '', q); dispatchEvent(new Event('popstate')) }",
        f"?{query}",
    )
    other.settle()
    shown, wanted = (tab.page.locator(".app").evaluate(_SHOWN) for tab in (visitor, other))
    assert [box for box in shown["boxes"] if box not in wanted["boxes"]] == [], query
    assert shown | {"boxes": []} == wanted | {"boxes": [], "waiting": 0}, query
    for name, value in from_the_core(DEFAULTS | read_address(Experiment, query)[0]).items():
        text = shown["readouts"].get(name)
        if text and name != "median_limit":
            assert text == ("—" if value is None else headline(value)), query
        elif text and "×" not in text and np.isfinite(value):
            assert visitor.readout(name) == pytest.approx(value, rel=5e-4), query
    for plot in shown["plots"]:
        ours, theirs = visitor.figure(plot), other.figure(plot)
        assert ours["x"] + ours["y"] == pytest.approx(theirs["x"] + theirs["y"]), (plot, query)
        for layer, twin in zip(ours["layers"], theirs["layers"], strict=True):
            assert (layer is None) == (twin is None), (plot, query)
            if layer:
                np.testing.assert_allclose(layer["y"], twin["y"], 1e-5, 1e-9, err_msg=query)
        assert visitor.page.locator(f"[data-canvas={plot}] > [data-drawn]").evaluate(_INKED), query


@pytest.mark.parametrize("seed", os.environ.get("RESTLESS_SEEDS", "0").split())
def test_a_restless_visitor_sees_only_what_the_address_holds(visit, seed):
    rng = random.Random(int(seed))
    visitor, other = visit(), visit()
    page = visitor.page
    for view in rng.sample(VIEW_NAMES, len(VIEW_NAMES)):
        page.locator(f"nav [value={rng.choice(VIEW_NAMES)}]").click()
        fidget(visitor, rng, 3)
        page.locator(f"nav [value={view}]").click()
        page.locator(f"[data-view={view}]").wait_for()
        fidget(visitor, rng, 7)
        if rng.random() < 0.5 and page.evaluate("navigation.canGoBack"):
            page.go_back()
            fidget(other, rng, 2)
            if rng.random() < 0.7:
                page.go_forward()
        check(visitor, other)


def test_edits_that_are_undone_within_a_frame_leave_their_controls(visit):
    visitor = visit()
    visitor.page.locator(".app").evaluate("""(app) => {
      for (const [selector, value] of [["[name=n][type=text]", 77], ["[name=m][type=range]", 30]]) {
        const input = Object.assign(app.querySelector(selector), {value})
        for (const x of ["input", "change"]) input.dispatchEvent(new Event(x, {bubbles: true}))
      }
      for (const selector of ["[value=gamma]", "[name=band]", "[data-action=reset]"]) {
        app.querySelector(selector).click()
      }
    }""")
    visitor.settle()
    assert (visitor.box("n").input_value(), visitor.slider("m").input_value()) == ("3", "8")
    assert visitor.page.locator("[value=lognormal]:checked, [name=band]:checked").count() == 2
