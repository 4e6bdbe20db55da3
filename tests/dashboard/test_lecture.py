import json

import numpy as np
import pytest

import limitlab as ll
from limitlab_dashboard.lecture.ghosts import MAX_PINS, with_ghosts
from limitlab_dashboard.lecture.presets import PRESETS
from limitlab_dashboard.live.regions import Regions
from limitlab_dashboard.live.session import Session
from limitlab_dashboard.plots.layers import Line
from limitlab_dashboard.results.experiment import limits, profile
from limitlab_dashboard.results.lab import Lab
from limitlab_dashboard.state.table import DEFAULTS
from limitlab_dashboard.views import PLOTS, VIEWS

PIN = "action", "pin", ""


def after(*events):
    session = Session()
    session.handle(events)
    return session


def figures(session):
    return Regions(session.lab, {}).figures


def ghosts(session, name):
    own = session.lab.get(PLOTS[name].draw).layers
    return [layer for layer in figures(session)[name].layers if layer not in own]


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_replaces_the_whole_experiment(name):
    clean = after(("action", "preset", name))
    used = after(("set", "sigma_s", "40"), ("set", "tau", "9"), ("action", "preset", name))
    assert used.lab.values == clean.lab.values
    assert len(limits(clean.lab)) == 3


def test_the_presets_are_what_they_say():
    labs = {name: Lab({**DEFAULTS, **preset.values}) for name, preset in PRESETS.items()}
    fits = {name: (profile(lab).mu_hat, profile(lab).b_hat) for name, lab in labs.items()}
    wanted = [(-3, 3), (-6, 10), (10, 5), (0, 400), (10, 1), (1, 10), (5, 5), (10, 10)]
    np.testing.assert_allclose(list(fits.values()), wanted, atol=1e-6)
    statistical = ll.hybrid_cls(ll.counting(n=400, b=400)).observed
    assert limits(labs["systematics"])["hybrid_cls"] > 3 * statistical


def test_a_preset_leaves_a_lesson_for_explore():
    session = after(("open", "", "?view=lessons&lesson=excess"), ("action", "preset", "deficit"))
    assert (session.lab["view"], session.lab["n"]) == ("explore", 4)


def test_a_ghost_stays_where_it_was_pinned_even_on_another_view():
    session = after(PIN, ("slide", "n", "9"), ("set", "view", "equivalence"))
    earlier = ll.hybrid_cls(ll.counting(n=3, m=8, sigma_b=0.1))
    found = ghosts(session, "both_tails")
    assert len(found) == 2
    for ghost in found:
        np.testing.assert_allclose(ghost.y, earlier.cls(ghost.x), atol=1e-6)
        assert ghost.alpha < 0.5
    assert figures(session)["both_tails"].note == "pinned: $n$ = 3"
    session.handle([("action", "unpin", "")])
    assert not ghosts(session, "both_tails")


@pytest.mark.parametrize("view", VIEWS)
def test_every_plot_has_ghosts(view):
    values = {**DEFAULTS, "view": view, "sigma_b": 0.0, "background": "estimate"}
    lab = Lab(values)
    lab.values = values | {"pins": (lab,)}
    for plot in VIEWS[view].plots:
        figure = lab.get(plot.draw)
        assert len(with_ghosts(lab, plot, figure).layers) > len(figure.layers), plot.name


def test_ghosts_follow_a_plot_s_options_but_not_onto_other_axes():
    session = after(PIN, ("set", "vary", "hypothesis"))
    assert any(isinstance(layer, Line) for layer in ghosts(session, "data_and_likelihood"))
    session.handle([("set", "vary", "data"), ("set", "background", "estimate")])
    assert not ghosts(session, "data_and_likelihood")


def test_the_oldest_pin_makes_room():
    session = after(*(event for n in range(5) for event in (("set", "n", str(n)), PIN)))
    assert [pinned["n"] for pinned in session.lab["pins"]] == list(range(5))[-MAX_PINS:]


def test_an_enlarged_plot_is_alone_until_the_view_changes():
    session = after(("action", "enlarge", "posterior"), ("action", "reset", ""))
    assert list(figures(session)) == ["posterior"]
    session.handle([("set", "view", "explore")])
    assert len(figures(session)) == 6


def test_presenter_mode_draws_thicker_lines_and_larger_ticks():
    def sizes(session):
        found = {"line_width": [], "major_label_text_font_size": []}
        blank = session.frame()[0]["plots"]["posterior"]["blank"]
        json.loads(blank, object_hook=lambda x: [found[k].append(x[k]) for k in found if k in x])
        return max(found["line_width"]), *set(found["major_label_text_font_size"])

    assert sizes(after()) == (4, "12px")
    assert sizes(after(("set", "presenter", "true"))) == (pytest.approx(5.6), "17px")
