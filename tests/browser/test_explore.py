import numpy as np
import pytest

import limitlab as ll
from limitlab_dashboard.components.bokeh_figure import rendered
from limitlab_dashboard.plots.catalogue import PLOTS
from limitlab_dashboard.results.analysis import Analysis
from limitlab_dashboard.state.address import read_address
from limitlab_dashboard.state.experiment import DEFAULTS, Experiment

METHODS = ("hybrid_cls", "bayesian", "asymptotic_cls")


def assert_limits(visitor, model, cl=0.95):
    for name in METHODS:
        limit = getattr(ll, name)(model, cl=cl).observed
        assert visitor.readout(name) == float(f"{limit:.4g}")


def assert_no_stale_column(visitor, view):
    """After any run of updates in place, the browser holds what HoloViews would render afresh."""
    visitor.page.wait_for_timeout(400)  # the address follows a slider with a pause
    values, _ = read_address(Experiment, visitor.page.evaluate("location.search"))
    names = visitor.page.locator(".canvas").evaluate_all("all => all.map(x => x.dataset.canvas)")
    assert (values["view"], len(names) >= 5) == (view, True)
    analysis = Analysis({**DEFAULTS, **values})
    for name in names:
        figure, held = PLOTS[name].draw(analysis), visitor.figure(name)
        assert (*held["x"], *held["y"]) == (*figure.x.ends, *figure.y.ends)
        fresh = rendered(figure, "light", 1).renderers
        for layer, renderer, columns in zip(figure.layers, fresh, held["layers"], strict=True):
            assert (columns is not None) == layer.shown
            for key, wanted in renderer.data_source.data.items() if layer.shown else ():
                if key != "text":
                    np.testing.assert_allclose(columns[key], np.ravel(wanted), rtol=1e-5, atol=1e-7)


def curve(visitor, plot, label):
    labels = [layer.label for layer in PLOTS[plot].draw(Analysis(DEFAULTS)).layers]
    columns = visitor.figure(plot)["layers"][labels.index(label)]
    return columns["x"], columns["y"]


def test_sliders_move_the_curves_and_limits_to_those_of_the_core(visit):
    visitor = visit()
    assert_limits(visitor, ll.counting(n=3, m=8, sigma_b=0.1))
    for name, share in ("n", 0.4), ("m", 0.25), ("tau", 0.45), ("s", 0.3), ("sigma_s", 0.3):
        visitor.drag(name, share)
    n, m, tau, s, percent = (
        float(visitor.box(name).input_value()) for name in ("n", "m", "tau", "s", "sigma_s")
    )
    assert (n, m, percent) == pytest.approx((20, 12, 29), abs=2)
    model = ll.counting(n=n, m=m, tau=tau, sigma_s=percent / 100, sigma_b=0.1)
    assert_limits(visitor, model)
    fit, hybrid = ll.profile(model), ll.hybrid_cls(model)
    for plot, label, function in (
        ("likelihood_ratio", "$λ(s)$", fit.ratio),
        ("statistic", r"$\tilde{t}_s$", fit.t_tilde),
        ("cls_curve", "hybrid", hybrid.cls),
        ("cls_curve", "asymptotic", ll.asymptotic_cls(model).cls),
        ("posterior", "posterior", ll.bayesian(model).pdf),
    ):
        x, y = curve(visitor, plot, label)
        np.testing.assert_allclose(y, function(x), rtol=1e-4, atol=1e-6)
    assert visitor.readout("s_hat") == pytest.approx(n - m / tau, rel=1e-3)
    assert visitor.readout("t") == pytest.approx(fit.t(s), rel=1e-3)
    assert visitor.readout("cls") == pytest.approx(hybrid.cls(s), rel=5e-3)
    assert_no_stale_column(visitor, "explore")


def test_every_kind_of_control_reaches_the_plots_and_the_link_reopens_them(visit):
    visitor = visit()
    visitor.choose("background", "estimate")
    assert visitor.page.locator(".control-m").count() == 0
    visitor.type("b", "320")
    visitor.type("n", "350")
    visitor.type("sigma_b", "7%")
    visitor.choose("constraint", "gamma")
    visitor.choose("cl", "99")
    visitor.choose("vary", "hypothesis")
    visitor.click(".control-clsb input")
    visitor.click(".control-band input")
    model = ll.counting(n=350, b=320, sigma_b=0.07, constraint="gamma")
    assert_limits(visitor, model, cl=0.99)
    assert_no_stale_column(visitor, "explore")
    assert visitor.query()["sigma_b"] == "0.07"

    copy = visit(visitor.page.evaluate("location.search")[1:])
    assert copy.text(".app") == visitor.text(".app")
    copy.click("[data-action=reset]")
    assert_limits(copy, ll.counting(n=3, m=8, sigma_b=0.1))
    assert_no_stale_column(copy, "explore")
    assert_limits(visitor, model, cl=0.99)


def test_bad_values_get_a_message_and_leave_the_plots_up(visit):
    visitor = visit("n=nan&m=4&view=<b>nowhere</b>")
    assert "n=nan" in visitor.text(".control-n .refusal")
    assert "<b>nowhere</b>" in visitor.text(".notice")
    visitor.type("tau", "-1")
    assert "between" in visitor.text(".control-tau .refusal")
    assert_limits(visitor, ll.counting(n=3, m=4, sigma_b=0.1))
    visitor.type("tau", "2")
    assert visitor.text(".control-tau .refusal") == ""
    assert_limits(visitor, ll.counting(n=3, m=4, tau=2, sigma_b=0.1))


def test_a_method_without_an_answer_says_why_and_recovers(visit):
    visitor = visit("constraint=normal&sigma_s=0.35")
    assert "improper" in visitor.text(".plot-posterior .problem")
    assert visitor.text("[data-readout=bayesian]") == "—"
    assert visitor.readout("hybrid_cls") > 0
    visitor.choose("flat_in", "yield")
    assert visitor.readout("bayesian") == visitor.readout("hybrid_cls")
    assert_no_stale_column(visitor, "explore")


def test_a_billion_events_still_give_a_smooth_curve(visit):
    visitor = visit("n=1e9&b=0&s=0&sigma_b=0&background=estimate")
    assert_limits(visitor, ll.counting(n=1e9, b=0))
    x, y = curve(visitor, "cls_curve", "hybrid")
    assert (np.diff(x) > 0).all()
    assert ((y > 0.05) & (y < 0.95)).sum() > 15
    assert "1,000,000,000" in visitor.text(".plot-cls_curve .x-title")


def test_hover_reads_a_curve_and_a_click_moves_the_cursor(visit):
    visitor = visit()
    canvas, spot = "[data-canvas=cls_curve]", visitor.spot("cls_curve", 2, 0.5)
    visitor.page.locator(canvas).hover(position=spot)
    s, *_, cls = map(float, visitor.page.locator(".tip b").all_inner_texts())
    assert s == pytest.approx(2, abs=0.05)
    assert cls == pytest.approx(ll.hybrid_cls(ll.counting(n=3, m=8, sigma_b=0.1)).cls(s), rel=0.02)
    visitor.click(canvas, position=spot)
    assert float(visitor.query()["s"]) == pytest.approx(2, abs=0.05)
    assert "not excluded" in visitor.text(".part-verdict")


def test_equivalence_and_the_back_button(visit):
    visitor = visit("sigma_s=0.4")
    visitor.choose("view", "equivalence")
    ratio = visitor.readout("bayesian") / visitor.readout("hybrid_cls")
    assert ratio == pytest.approx(np.exp(np.log(1.4) ** 2), rel=1e-3)
    widths, ratios = curve(visitor, "ratio_by_signal_width", "ratio of the limits")
    np.testing.assert_allclose(ratios, np.exp(np.log1p(widths / 100) ** 2), rtol=1e-5)
    assert_no_stale_column(visitor, "equivalence")
    visitor.choose("flat_in", "yield")
    assert visitor.readout("bayesian") == visitor.readout("hybrid_cls")
    visitor.page.go_back()
    visitor.page.wait_for_selector(".view-explore")
    visitor.settle()
    assert visitor.readout("bayesian") > visitor.readout("hybrid_cls")
    assert_no_stale_column(visitor, "explore")


def test_a_view_left_before_its_figures_were_built_is_whole_on_return(visit):
    visitor = visit()
    # Bokeh builds a moment after it is asked to. Stretch that until the view has gone.
    visitor.page.evaluate("""() => {
      const embed = Bokeh.embed.embed_item
      const gate = new Promise((open) => window.release = open)
      const embed_item = (...args) => gate.then(() => embed(...args))
      window.Bokeh = Object.create(Bokeh, {embed: {value: {embed_item}}})
    }""")
    visitor.page.locator("[name=view][value=equivalence]").click()
    visitor.page.wait_for_selector(".plot-both_tails .canvas > div")
    assert visitor.page.locator(".plot-both_tails [data-drawn]").count() == 0
    visitor.page.locator("[name=view][value=explore]").click()
    visitor.page.wait_for_selector(".view-explore")
    visitor.page.evaluate("release()")
    visitor.settle()
    assert visitor.page.evaluate("[...Bokeh.index].filter((x) => x.model.renderers).length") == 6
    visitor.choose("view", "equivalence")
    assert_no_stale_column(visitor, "equivalence")
    assert visitor.figure("both_tails")["frame"]["width"] > 200


def test_a_link_copied_without_enter_holds_what_was_typed(visit):
    visitor = visit()
    visitor.box("n").fill("7")
    visitor.click("[data-link]")
    visitor.page.get_by_text("Link copied").wait_for()
    assert "?n=7&" in visitor.clipboard()


def test_a_slider_steps_from_a_value_beyond_its_usual_range(visit):
    visitor = visit("n=400&b=400&background=estimate")
    for key, wanted in ("ArrowLeft", "399"), ("ArrowLeft", "398"), ("ArrowRight", "399"):
        visitor.slider("n").press(key)
        visitor.settle()
        assert visitor.box("n").input_value() == wanted
    visitor.type("n", "3")
    assert visitor.slider("n").get_attribute("max") == "50.0"


def test_plots_work_when_bokeh_lacks_a_name_that_makes_them_quick(visit):
    visitor = visit()
    assert visitor.page.locator("[data-drawn][data-lean]").count() == 6
    visitor.page.evaluate("""() => {
      let holder = [...Bokeh.index].find((view) => view.model.renderers)
      while (!Object.hasOwn(holder, "base_font_size") || holder.model) holder = holder.__proto__
      delete holder.base_font_size
    }""")
    visitor.choose("view", "equivalence")
    visitor.drag("n", 0.4)
    assert visitor.page.locator("[data-lean]").count() == 0
    assert_no_stale_column(visitor, "equivalence")
