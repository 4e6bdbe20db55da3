import re

import numpy as np
import pytest
from scipy import stats

import limitlab as ll
from limitlab.marginal.interface import Estimate
from limitlab_dashboard.live.session import Session
from limitlab_dashboard.plots.sampled import with_error
from limitlab_dashboard.results import repeated
from limitlab_dashboard.results.lab import Lab
from limitlab_dashboard.state.address import read_address
from limitlab_dashboard.state.table import DEFAULTS
from limitlab_dashboard.views import PARTS, PLOTS, VIEWS

VIEW = VIEWS["distributions"]
KNOWN = "background=estimate&sigma_b=0"


def lab_at(query):
    return Lab({**DEFAULTS, **read_address(query)[0]})


def layers(plot, lab):
    return {layer.label: layer for layer in PLOTS[plot].draw(lab).layers}


def readouts(part, lab):
    return dict(re.findall(r'data-readout="(\w+)">([^<]*)', PARTS[part](lab)))


def test_histogram_holds_each_count_s_probability_at_its_statistic():
    lab = lab_at(f"n=2&b=0&s=6&{KNOWN}")
    found = layers("q_tilde_distribution", lab)
    n = np.arange(3)
    q = 2 * (stats.poisson.logpmf(n, n) - stats.poisson.logpmf(n, 6))
    steps = found["$s + b$"]
    heights = steps.y[np.searchsorted(steps.x, q[1:])]
    np.testing.assert_allclose(heights, stats.poisson.pmf(n[1:], 6))
    shade = found[f"$p$ = {stats.poisson.cdf(2, 6):.3g}"]
    assert shade.x[0] == pytest.approx(q[2])


def test_more_toys_add_to_the_last_and_approach_the_exact_histogram():
    lab, case, gaps, last = lab_at("sigma_b=0"), ("q_tilde", False), [], 0
    for toys in 10, 100, 1000, 10_000:
        lab.values = {**lab.values, "toys": toys}
        counts = repeated.thrown(lab).counts[case]
        assert (counts >= last).all()
        gaps.append(np.abs(counts / toys - repeated.histograms(lab).heights[case]).sum())
        last = counts
    assert gaps == sorted(gaps, reverse=True)
    assert gaps[-1] < 0.06
    assert (repeated.thrown(lab_at("sigma_b=0&toys=10000")).counts[case] == last).all()


def test_belt_crosses_the_observed_count_at_the_published_interval():
    # Feldman and Cousins, physics/9711021, table IV.
    lab = lab_at(f"n=6&b=3&cl=0.9&{KNOWN}")
    np.testing.assert_allclose(layers("belt", lab)["interval"].x, [0.15, 8.47], atol=0.06)
    shown = readouts("interval_bars", lab)
    assert (shown["feldman_cousins_lower"], shown["feldman_cousins_upper"]) == ("0.1519", "8.469")


def test_belt_follows_the_background_but_is_kept_while_n_moves():
    lab = lab_at(f"n=4&b=3&s=9&{KNOWN}")
    first = layers("belt", lab)["accepted"]
    lab.values = {**lab.values, "n": 3.0}
    assert layers("belt", lab)["accepted"].x is first.x
    lab.values = {**lab.values, "b": 5.0}
    belt = layers("belt", lab)["accepted"]
    ends = ll.feldman_cousins(ll.counting(n=3, b=5), 0.95).belt(belt.x)
    np.testing.assert_array_equal([belt.base + 0.5, belt.y - 0.5], ends)


def test_coverage_shows_the_asymptotic_limit_failing_and_states_the_widths():
    curves = layers("coverage", lab_at(f"b=0&{KNOWN}"))
    assert curves["asymptotic"].y.min() == pytest.approx(1 - np.exp(-1.92), abs=0.004)
    assert curves["frequentist"].y.min() >= 0.95
    note = PLOTS["coverage"].draw(lab_at("b=1&sigma_b=1&sigma_s=0.2")).note
    assert note == "$σ_b$ counted as $τ′$ = 0.5, $σ_s$ left out"


def test_comparison_shows_the_core_s_numbers():
    shown = readouts("comparison", lab_at("n=20&m=5&s=24&sigma_b=0"))
    model = ll.counting(n=20, m=5)
    assert shown["cls_frequentist"] == "0.0536"
    for method in "frequentist", "hybrid", "asymptotic":
        assert shown[f"z_{method}"] == f"{ll.significance(model, method).z:.2f}"
        assert shown[f"{method}_cls"] == f"{getattr(ll, f'{method}_cls')(model).observed:.2f}"


def test_first_frame_is_coarse_and_shows_no_number_that_needs_toys():
    session = Session({"view": "distributions"})
    frame, _ = session.frame()
    assert frame["busy"]
    assert set(frame["plots"]) == {plot.name for plot in VIEW.plots}
    assert "<progress" in frame["regions"]["plot:q_tilde_distribution"]
    assert 'frequentist_cls">…' in frame["regions"]["part:comparison"]
    session.close()


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [(0.0904, 0.002, "0.090 ± 0.002"), (3.16e-9, 8e-11, "3.2×10⁻⁹ ± 3%"), (0.5, 0, "0.5")],
)
def test_a_probability_has_the_digits_that_its_error_allows(value, error, text):
    assert with_error(Estimate(value, error)) == text


@pytest.mark.parametrize(
    "query",
    [
        "n=0&m=0&s=0&b=0&sigma_b=0",
        f"n=0&b=0&s=0&{KNOWN}",
        f"n=0&b=800&{KNOWN}",
        f"n=1e9&b=0&s=3&{KNOWN}&coverage_of=intervals",
        f"n=1e12&b=1e12&s=1e12&cl=0.9999999&{KNOWN}",
        "n=1e9&m=1e9&b=1&sigma_b=0",
        "n=2.5&m=0.5&b=1&sigma_s=1&sigma_b=0&constraint=normal&cl=0.5",
    ],
)
def test_extreme_values_give_every_plot_and_part(query):
    lab = lab_at(f"{query}&toys=10")
    for plot in VIEW.plots:
        figure = plot.draw(lab)
        assert -np.inf < figure.x.low < figure.x.high < np.inf
        assert -np.inf < figure.y.low < figure.y.high < np.inf
        for layer in figure.layers:
            assert type(layer.shown) is bool
            assert np.isfinite([layer.x, layer.y]).all()
    for part in VIEW.parts:
        assert not re.search(r"…|\bnan\b|\binf\b", part(lab))
