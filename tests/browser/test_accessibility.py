"""Every view in both themes, by axe-core and by keyboard."""

import pytest
from axe_playwright_python.sync_playwright import Axe

from limitlab_dashboard.state.experiment import VIEW_NAMES
from limitlab_dashboard.teaching.catalogue import LESSONS

_UNEXPLAINED = """(app) => [...app.querySelectorAll("input")].filter((input) => {
  if (!input.matches(".control :not([type=search])")) return false
  const ids = input.closest("[aria-describedby]")?.getAttribute("aria-describedby") ?? ""
  return !ids.split(" ").some((id) => id && app.getRootNode().getElementById(id)?.textContent)
}).map((input) => input.name)"""

_WATCH_FOCUS = """(app) => {
  const wanted = "button, a[href], input:not([type=radio]), input:checked, select, textarea"
  const usable = (x) => x.checkVisibility({visibilityProperty: true}) && !x.disabled
  window.unreached = new Set([...app.querySelectorAll(wanted)].filter(usable))
  window.unmarked = []
  app.addEventListener("focusin", ({target}) => {
    const outlined = (x) => getComputedStyle(x).outlineStyle != "none"
    const marked = outlined(target) || outlined(target.parentNode)
    if (unreached.delete(target) && !marked) unmarked.push(target.outerHTML)
  })
  return unreached.size
}"""


def audit(visitor):
    found = Axe().run(visitor.page).response
    assert "color-contrast" in {rule["id"] for rule in found["passes"]}  # it saw into the page
    faults = "".join(
        f"\n{rule['id']} at {node['html'][:120]}: {node['failureSummary']}"
        for rule in found["violations"]
        for node in rule["nodes"]
    )
    assert not faults, faults


def audit_both_themes(visitor):
    audit(visitor)
    visitor.click("[data-action=theme]")
    audit(visitor)


@pytest.mark.parametrize("view", VIEW_NAMES)
def test_a_view_passes_axe_explains_its_controls_and_works_by_keyboard(visit, view):
    visitor = visit(f"view={view}")
    page, app = visitor.page, visitor.page.locator(".app")
    count = app.evaluate(_WATCH_FOCUS)
    assert count > len(VIEW_NAMES)
    for _ in range(2 * count):
        if page.evaluate("unreached.size"):
            page.keyboard.press("Tab")
    assert page.evaluate("[...unreached].map((element) => element.outerHTML)") == []
    assert page.evaluate("unmarked") == []
    assert app.evaluate(_UNEXPLAINED) == []
    audit_both_themes(visitor)


def test_each_kind_of_step_passes_axe(visit):
    visitor = visit(f"view=lessons&lesson={next(iter(LESSONS))}&guess=a")
    audit_both_themes(visitor)
    for step in 2, 4:
        visitor.click(f"[data-action=go][value$='/{step}']")
        assert visitor.page.locator(".app").evaluate(_UNEXPLAINED) == []
        audit_both_themes(visitor)


def test_the_lecture_features_pass_axe(visit):
    visitor = visit("presenter=true", size=(1280, 720))
    visitor.click("[data-action=pin]")
    visitor.type("n", "many")
    audit_both_themes(visitor)
    visitor.click(".plot-cls_curve .enlarge")
    visitor.click(".tool[popovertarget=presets]")
    audit(visitor)
    visitor.page.keyboard.press("Escape")
    visitor.click("[name=controls]")
    audit(visitor)


@pytest.mark.parametrize("query", ["view=explore", "view=lessons&lesson=excess&step=3"])
def test_a_phone_passes_axe(visit, query):
    audit(visit(query, size=(390, 844)))
