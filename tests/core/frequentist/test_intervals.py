"""Feldman–Cousins intervals, their belt, and every method's coverage."""

import numpy as np
import pytest
from scipy import special, stats

import limitlab as ll
from limitlab import scan
from limitlab.methods.coverage import METHODS
from tests.core.frequentist.brute_force import Grid, unified_acceptance

# Feldman and Cousins, physics/9711021, table IV (90%): n, b, lower end if quoted, upper end.
TABLE_IV = [
    (0, 0, 0, 2.44),
    (1, 0, 0.11, 4.36),
    (3, 0, 1.10, 7.42),
    (4, 0, 1.47, 8.60),
    (6, 0, 2.21, 11.47),
    (7, 0, 3.56, 12.53),
    (9, 0, 4.36, 15.30),
    (10, 0, 5.50, 16.50),
    (1, 1, None, 3.36),
    (2, 1, None, 4.91),
    (4, 1, None, 7.60),
    (0, 0.5, 0, 1.94),
    (10, 0.5, 5.00, 16.00),
    (6, 3, 0.15, 8.47),
    (0, 2, 0, 1.26),
]


@pytest.mark.parametrize(("n", "b", "lower", "upper"), TABLE_IV)
def test_published_table(n, b, lower, upper):
    result = ll.feldman_cousins(ll.counting(n=n, b=b))
    assert result.upper == pytest.approx(upper, abs=0.011)
    assert lower is None or result.lower == pytest.approx(lower, abs=0.011)


def test_control_region_matches_kansal():
    # R. Kansal, Statistics for HEP, the chapter on intervals, from toys.
    result = ll.feldman_cousins(ll.counting(n=20, m=5), 0.95)
    assert (result.lower, result.upper) == pytest.approx((6.0, 25.8), abs=0.5)


def _upper_ends(n, backgrounds, cl):
    """The largest s on a grid of step 0.004 whose acceptance region holds n."""
    s, k = np.arange(0.002, 10, 0.004)[:, None], np.arange(60)
    for b in backgrounds:
        log = k * np.log(s + b) - s - b
        rank = log - (k * np.log(np.maximum(k, b)) - np.maximum(k, b))
        ahead = (np.exp(log - special.gammaln(k + 1)) * (rank > rank[:, [n]])).sum(axis=1)
        yield s[ahead < cl].max()


@pytest.mark.parametrize(("n", "cl"), [(0, 0.9), (1, 0.6827), (3, 0.95)])
def test_upper_end_is_the_largest_at_any_greater_background(n, cl):
    backgrounds = np.arange(0.5, 9, 0.02)
    raw = np.array(list(_upper_ends(n, backgrounds, cl)))
    tabulated = np.maximum.accumulate(raw[::-1])[::-1]
    for b, upper in zip(backgrounds[:350:14], tabulated[:350:14], strict=True):
        # The grids of b and s can only miss the top of a tooth.
        assert upper - 1e-6 <= ll.feldman_cousins(ll.counting(n=n, b=b), cl).upper < upper + 0.05


@pytest.mark.parametrize(("n", "m", "tau"), [(20, 5, 1), (3, 8, 1), (0, 0, 1), (12, 30, 10)])
def test_ends_are_the_outermost_accepted_signals(n, m, tau):
    result, grid = ll.feldman_cousins(ll.counting(n=n, m=m, tau=tau)), Grid(tau, size=90)
    for end, side in (result.lower, -1), (result.upper, 1):
        assert grid.tail("t_tilde", n, m, *[end * (1 - side * 1e-7)] * 2) > 0.1
        beyond = end + side * np.geomspace(1e-6, 2, 100)
        assert all(grid.tail("t_tilde", n, m, s, s) < 0.1 for s in beyond[beyond > 0])


def test_there_is_no_hidden_upper_bound():
    result = ll.feldman_cousins(ll.counting(n=60, b=3))
    for s, inside in (result.lower, 1), (result.upper, -1):
        for step, holds in (1e-5, True), (-1e-5, False):
            low, high = unified_acceptance(s + inside * step, 3, 0.9)
            assert (low <= 60 <= high) == holds
    # Their table X gives 1.64σ for a Gaussian measurement of 0.
    for count in 1e4, 1e9:
        result = ll.feldman_cousins(ll.counting(n=count, b=count))
        assert (result.lower, result.upper / count**0.5) == pytest.approx((0, 1.645), abs=0.02)


@pytest.mark.parametrize("b", [0, 3, 15.5])
def test_belt_matches_the_construction(b):
    signals = np.linspace(0.013, 30, 61)
    belt = ll.feldman_cousins(ll.counting(n=1, b=b, s=2)).belt(signals / 2)
    assert belt.T.tolist() == [list(unified_acceptance(s, b, 0.9)) for s in signals]


def test_belt_with_a_control_region_is_read_at_the_observed_m():
    grid, result = Grid(2, size=80), ll.feldman_cousins(ll.counting(n=1, m=6, tau=2))
    for s in 0, 1.3, 9.1:
        kept = [n for n in range(40) if grid.tail("t_tilde", n, 6, s, s) > 0.1]
        assert result.belt(s).tolist() == [kept[0], kept[-1]]


def test_a_width_enters_as_a_smaller_control_region():
    wide = ll.feldman_cousins(ll.counting(n=3, m=8, sigma_b=0.5))
    smaller = ll.feldman_cousins(ll.counting(n=3, m=8 / 3, tau=1 / 3))
    assert wide.belt([1, 7]).tolist() == smaller.belt([1, 7]).tolist()
    assert ll.coverage(8, tau=1, sigma_b=0.5).tau == pytest.approx(1 / 3)
    assert ll.coverage(8, sigma_b=0.5).tau == pytest.approx(1 / 2)


def _holds(method, grid, n, m, s):
    given = {"m": m, "tau": grid.tau} if grid.tau else {"b": grid.b}
    if method == "frequentist_cls":
        return [grid.cls(n, m, x) >= 0.1 for x in s]
    if method == "feldman_cousins":
        return [grid.tail("t_tilde", n, m, x, x) > 0.1 for x in s]
    if method == "likelihood_interval":
        return grid.statistic("t_tilde", n, m, s) <= stats.chi2.ppf(0.9, 1)
    low, high = ll.bayesian(ll.counting(n=n, **given), 0.9).interval
    return (low <= s) & (s <= high)


@pytest.mark.parametrize("tau", [None, 1.5])
@pytest.mark.parametrize("method", METHODS)
def test_coverage_matches_a_sum_over_each_outcome_s_own_interval(method, tau):
    b, s, grid = 1.2, np.array([0, 0.9, 3.1, 4.7]), Grid(tau, 1.2, size=50)
    weights = np.array([grid.probability(x, b) for x in s])
    n, m = np.nonzero(weights.max(axis=0) > 3e-6)
    limits = {
        "hybrid_cls": scan.hybrid_limit,
        "bayesian": scan.bayesian_limit,
        "asymptotic_cls": scan.asymptotic_limit,
    }
    if method in limits:
        holds = s <= limits[method](n, cl=0.9, **{"m": m, "tau": tau} if tau else {"b": b})[:, None]
    else:
        holds = np.array([_holds(method, grid, *outcome, s) for outcome in zip(n, m, strict=True)])
    result = ll.coverage(b, tau=tau, cl=0.9)
    assert result.computed_by == "exact sum"
    assert result.probability(method, s) == pytest.approx(
        (weights[:, n, m] * holds.T).sum(axis=1), abs=1e-4
    )


def test_exact_methods_never_undercover_and_the_asymptotic_one_does():
    result, s = ll.coverage(0.5), np.linspace(0, 20, 400)
    for method in "hybrid_cls", "frequentist_cls", "feldman_cousins":
        assert result.probability(method, s).min() >= 0.95
    assert result.probability("asymptotic_cls", s).min() < 0.92


@pytest.mark.parametrize("method", METHODS)
def test_coverage_is_nominal_at_large_counts(method):
    result = ll.coverage(1e9, tau=1)
    assert result.computed_by == "thinned sum"
    assert result.probability(method, 4e5) == pytest.approx(0.95, abs=5e-4)
