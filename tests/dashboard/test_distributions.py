import asyncio
import re

import numpy as np
import pytest
from scipy import stats

import limitlab as ll
from limitlab.numerics.estimate import Estimate
from limitlab_dashboard.plots.catalogue import PLOTS
from limitlab_dashboard.plots.sampled import with_error
from limitlab_dashboard.results import repeated
from limitlab_dashboard.views import distributions
from tests.dashboard.helpers import KNOWN, Page, analysis_at, layers

SHOWN = ["t_tilde_distribution", "q_tilde_distribution", "q_zero_distribution", "belt", "coverage"]
PARTS = ["interval_bars", "trust", "how_computed", "comparison"]


def readouts(part, analysis):
    return dict(re.findall(r'data-readout="(\w+)">([^<]*)', getattr(distributions, part)(analysis)))


def test_histogram_holds_each_count_s_probability_at_its_statistic():
    analysis = analysis_at(f"n=2&b=0&s=6&{KNOWN}")
    found = layers("q_tilde_distribution", analysis)
    n = np.arange(3)
    q = 2 * (stats.poisson.logpmf(n, n) - stats.poisson.logpmf(n, 6))
    steps = found["$s + b$"]
    heights = steps.y[np.searchsorted(steps.x, q[1:])]
    np.testing.assert_allclose(heights, stats.poisson.pmf(n[1:], 6))
    shade = found[f"$p$ = {stats.poisson.cdf(2, 6):.3g}"]
    assert shade.x[0] == pytest.approx(q[2])


def test_more_toys_add_to_the_last_and_approach_the_exact_histogram():
    analysis, case, gaps, last = analysis_at("sigma_b=0"), ("q_tilde", False), [], 0
    for toys in 10, 100, 1000, 10_000:
        analysis = analysis.changed(toys=toys)
        counts = repeated.thrown(analysis).counts[case]
        assert (counts >= last).all()
        gaps.append(np.abs(counts / toys - repeated.histograms(analysis).heights[case]).sum())
        last = counts
    assert gaps == sorted(gaps, reverse=True)
    assert gaps[-1] < 0.06
    assert (repeated.thrown(analysis_at("sigma_b=0&toys=10000")).counts[case] == last).all()


def test_belt_crosses_the_observed_count_at_the_published_interval():
    # Feldman and Cousins, physics/9711021, table IV.
    analysis = analysis_at(f"n=6&b=3&cl=0.9&{KNOWN}")
    np.testing.assert_allclose(layers("belt", analysis)["interval"].x, [0.15, 8.47], atol=0.06)
    shown = readouts("interval_bars", analysis)
    assert (shown["feldman_cousins_lower"], shown["feldman_cousins_upper"]) == ("0.1519", "8.469")


def test_belt_follows_the_background_but_is_kept_while_n_moves():
    analysis = analysis_at(f"n=4&b=3&s=9&{KNOWN}")
    first = layers("belt", analysis)["accepted"]
    analysis.work.end_round()
    analysis = analysis.changed(n=3.0)
    assert layers("belt", analysis)["accepted"].x is first.x
    analysis = analysis.changed(b=5.0)
    belt = layers("belt", analysis)["accepted"]
    ends = ll.feldman_cousins(ll.counting(n=3, b=5), 0.95).belt(belt.x)
    np.testing.assert_array_equal([belt.base + 0.5, belt.y - 0.5], ends)


def test_coverage_shows_the_asymptotic_limit_failing_and_states_the_widths():
    curves = layers("coverage", analysis_at(f"b=0&{KNOWN}"))
    assert curves["asymptotic"].y.min() == pytest.approx(1 - np.exp(-1.92), abs=0.004)
    assert curves["frequentist"].y.min() >= 0.95
    note = PLOTS["coverage"].draw(analysis_at("b=1&sigma_b=1&sigma_s=0.2")).note
    assert note == "$σ_b$ counted as $τ′$ = 0.5, $σ_s$ left out"


def test_comparison_shows_the_core_s_numbers():
    shown = readouts("comparison", analysis_at("n=20&m=5&s=24&sigma_b=0"))
    model = ll.counting(n=20, m=5)
    assert shown["cls_frequentist"] == "0.0536"
    for method in "frequentist", "hybrid", "asymptotic":
        assert shown[f"z_{method}"] == f"{ll.significance(model, method).z:.2f}"
        assert shown[f"{method}_cls"] == f"{getattr(ll, f'{method}_cls')(model).observed:.2f}"


def test_first_frame_is_coarse_and_shows_no_number_that_needs_toys():
    async def visit():
        page = Page("view=distributions")
        assert page.busy
        assert (list(page.figures), list(page.parts)) == (SHOWN, ["experiment", *PARTS])
        assert "<progress" in page.plots["q_tilde_distribution"].html
        assert 'frequentist_cls">…' in page.parts["comparison"]

    asyncio.run(visit())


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
    analysis = analysis_at(f"{query}&toys=10")
    for name in SHOWN:
        figure = PLOTS[name].draw(analysis)
        assert -np.inf < figure.x.low < figure.x.high < np.inf
        assert -np.inf < figure.y.low < figure.y.high < np.inf
        for layer in figure.layers:
            assert type(layer.shown) is bool
            assert np.isfinite([layer.x, layer.y]).all()
    for part in PARTS:
        assert not re.search(r"…|\bnan\b|\binf\b", getattr(distributions, part)(analysis))
