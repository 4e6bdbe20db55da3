import json
from dataclasses import replace

import numpy as np
import pytest

import limitlab as ll
from limitlab_dashboard.plots.axes import Axis
from limitlab_dashboard.plots.catalogue import PLOTS
from limitlab_dashboard.plots.figure import Figure
from limitlab_dashboard.plots.ghosts import MAX_PINS, describe_pin, pin, with_ghosts
from limitlab_dashboard.plots.layers import Labels, Line
from limitlab_dashboard.results.limits import limits, profile
from limitlab_dashboard.teaching.presets import PRESETS
from limitlab_dashboard.text import rich
from tests.dashboard.helpers import KNOWN, OPENING, Page, analysis_at

PIN = "action", "pin", ""


def after(*events):
    page = Page()
    for event in events:
        page.send(*event)
    return page


def ghosts(figure, number=1):
    return [layer for layer in figure.layers if layer.colour == f"pin{number}"]


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_replaces_the_whole_experiment(name):
    clean = after(("action", "preset", name))
    used = after(("set", "sigma_s", "40"), ("set", "tau", "9"), ("action", "preset", name))
    assert used.values == clean.values
    assert len(limits(clean.analysis)) == 3


def test_the_presets_are_what_they_say():
    analyses = {name: analysis_at(**preset.values) for name, preset in PRESETS.items()}
    fits = {
        name: (profile(analysis).mu_hat, profile(analysis).b_hat)
        for name, analysis in analyses.items()
    }
    wanted = [(-3, 3), (-6, 10), (10, 5), (0, 400), (10, 1), (1, 10), (5, 5), (10, 10)]
    np.testing.assert_allclose(list(fits.values()), wanted, atol=1e-6)
    statistical = ll.hybrid_cls(ll.counting(n=400, b=400)).observed
    assert limits(analyses["systematics"])["hybrid_cls"] > 3 * statistical


def test_a_preset_leaves_a_lesson_for_explore():
    page = Page("?view=lessons&lesson=excess")
    page.act("preset", "deficit")
    assert (page.values["view"], page.values["n"]) == ("explore", 4)


def test_a_ghost_stays_where_it_was_pinned_even_on_another_view():
    page = after(PIN, ("slide", "n", "9"), ("set", "view", "equivalence"))
    earlier, figure = ll.hybrid_cls(ll.counting(n=3, m=8, sigma_b=0.1)), page.figures["both_tails"]
    *found, number = ghosts(figure)
    assert len(found) == 2
    own = {layer.label: layer for layer in figure.layers}
    for ghost in found:
        np.testing.assert_allclose(ghost.y, earlier.cls(ghost.x), atol=1e-6)
        assert ghost.size < own[ghost.name.removesuffix(", pin 1")].size
    assert (number.texts, figure.note) == ([" 1"], "")
    said = describe_pin(page.values["pins"][0], page.values)
    assert said == ["$n$ = 3", "$m$ = 8", "$τ$ = 1", "$b$ = 8", "$σ_s$ = 0%", "$σ_b$ = 10%"]
    assert f"<b>1</b> {rich(', '.join(said))}" in page.html
    page.act("unpin")
    assert not ghosts(page.figures["both_tails"])
    assert 'class="pins" hidden' in page.html


def test_each_pin_has_its_own_colour_and_number_and_the_axes_hold_them_all():
    page = after(("set", "n", "40"), PIN, ("set", "n", "20"), PIN, ("set", "n", "0"))
    figure, alone = page.figures["posterior"], PLOTS["posterior"].draw(page.analysis)
    for number, n in (1, 40), (2, 20):
        curve, *_, tag = ghosts(figure, number)
        assert (type(tag), tag.texts) == (Labels, [f" {number}"])
        assert all(x in figure.x and y in figure.y for x, y in zip(curve.x, curve.y, strict=True))
        limit = ll.bayesian(ll.counting(n=n, m=8, sigma_b=0.1)).observed
        assert limit in figure.x
        assert limit not in alone.x


@pytest.mark.parametrize("name", PLOTS)
def test_every_plot_has_ghosts(name):
    analysis = analysis_at(KNOWN)
    analysis = analysis.changed(pins=pin(analysis.values))
    assert len(with_ghosts(analysis, PLOTS[name]).layers) > len(PLOTS[name].draw(analysis).layers)


@pytest.mark.parametrize("results", [[], [Line([], [])], [Line([0], [0]).when(False)]])
def test_a_pin_with_nothing_to_show_has_no_number(results):
    axis = Axis("x", 0, 1)
    empty = replace(PLOTS["posterior"], function=lambda _: Figure(axis, axis, results))
    figure = with_ghosts(analysis_at(pins=pin(OPENING)), empty)
    assert not any(isinstance(layer, Labels) for layer in figure.layers)


def test_ghosts_follow_a_plot_s_options_but_not_onto_other_axes():
    page = after(PIN, ("set", "vary", "hypothesis"))
    assert any(isinstance(layer, Line) for layer in ghosts(page.figures["data_and_likelihood"]))
    page.set(vary="data", background="estimate")
    assert not ghosts(page.figures["data_and_likelihood"])


def test_the_oldest_pin_makes_room():
    page = after(*(event for n in range(5) for event in (("set", "n", str(n)), PIN)))
    assert [pinned["n"] for pinned in page.values["pins"]] == list(range(5))[-MAX_PINS:]


@pytest.mark.parametrize("view", ["equivalence", "explore"])
def test_an_enlarged_plot_is_alone_until_a_view_is_chosen(view):
    page = after(("action", "enlarge", "posterior"), ("action", "reset", ""))
    assert list(page.figures) == ["posterior"]
    page.set(view=view)
    assert len(page.figures) == {"equivalence": 5, "explore": 6}[view]


def test_presenter_mode_draws_thicker_lines_and_larger_ticks():
    def sizes(page):
        found = {"line_width": [], "major_label_text_font_size": []}
        blank = page.plots["posterior"].blank
        json.loads(blank, object_hook=lambda x: [found[k].append(x[k]) for k in found if k in x])
        return max(found["line_width"]), *set(found["major_label_text_font_size"])

    assert sizes(after()) == (4, "12px")
    assert sizes(after(("set", "presenter", "true"))) == (pytest.approx(5.6), "17px")
