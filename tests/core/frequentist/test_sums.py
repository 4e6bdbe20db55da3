"""Exact sums against brute force, closed forms and published values."""

import pickle

import mpmath
import numpy as np
import pytest
from scipy import special, stats

import limitlab as ll
from tests.core.frequentist.brute_force import Grid

CONTROL = [(20, 5, 1), (3, 8, 1), (0, 0, 1), (0, 9, 2), (7, 0, 0.5), (4, 40, 10), (2.5, 3.3, 1.7)]


def test_cls_at_one_signal_matches_the_sum_over_all_counts():
    result = ll.frequentist_cls(ll.counting(n=20, m=5, s=24))
    assert result.cls(1) == pytest.approx(0.0536473, abs=5e-8)
    assert (result.computed_by, result.cls_error(1)) == ("exact sum", 0)
    assert "_limit" not in vars(result)


def test_limit_matches_kansal():
    # R. Kansal, Statistics for HEP, the chapter on intervals, from toys.
    limit = ll.frequentist_cls(ll.counting(n=70, m=100, s=10)).observed
    assert limit == pytest.approx(1.3, abs=0.05)


@pytest.mark.parametrize(("n", "m", "tau"), CONTROL)
@pytest.mark.parametrize("statistic", ["t_tilde", "q_tilde", "q_zero"])
def test_distributions_match_brute_force(n, m, tau, statistic):
    grid, values = Grid(tau), [0, 0.3, 1.1, 5.7]
    for s in 0.7, 6.3, 24:
        sampling = ll.sampling(ll.counting(n=n, m=m, tau=tau, s=2), s / 2)
        for true in 0, s:
            found = sampling.distribution(statistic, signal=bool(true))
            assert found.observed == pytest.approx(grid.statistic(statistic, n, m, s), abs=1e-10)
            assert found.p_value == pytest.approx(grid.tail(statistic, n, m, s, true), rel=1e-8)
            tails = [grid.tail(statistic, n, m, s, true, value) for value in values]
            assert found.tail(values) == pytest.approx(tails, abs=1e-9)


@pytest.mark.parametrize(("n", "m", "tau"), CONTROL)
def test_limit_is_the_largest_signal_not_excluded(n, m, tau):
    grid, limit = Grid(tau, size=90), ll.frequentist_cls(ll.counting(n=n, m=m, tau=tau)).observed
    assert grid.cls(n, m, limit * (1 - 1e-7)) >= 0.05
    assert max(grid.cls(n, m, s) for s in limit + np.geomspace(1e-6, 2, 150)) < 0.05


def test_expected_limits_match_brute_force():
    grid = Grid(1, size=70)
    expected = ll.frequentist_cls(ll.counting(n=3, m=8)).expected
    for sigmas, limit in zip(range(-2, 3), expected, strict=True):
        assert grid.expected_cls(3, 8, limit * (1 - 1e-6), sigmas) >= 0.05
        beyond = limit + np.geomspace(1e-4, 1, 40)
        assert max(grid.expected_cls(3, 8, s, sigmas) for s in beyond) < 0.05


@pytest.mark.parametrize(("n", "b"), [(0, 0), (0, 800), (3, 3), (60, 3), (1e4, 1e4), (1e9, 1e9)])
def test_known_background_gives_the_counting_limit(n, b):
    model = ll.counting(n=n, b=b)
    result, hybrid = ll.frequentist_cls(model), ll.hybrid_cls(model)
    assert result.computed_by == "exact sum"
    assert result.observed == pytest.approx(hybrid.observed, rel=1e-6)
    assert result.expected == pytest.approx(hybrid.expected, rel=1e-6 if b < 1e6 else 1e-3)


@pytest.mark.parametrize("m", [0, 8, 1e3, 1e9])
def test_no_events_exclude_about_three(m):
    assert ll.frequentist_cls(ll.counting(n=0, m=m)).observed == pytest.approx(3, rel=0.35)


@pytest.mark.parametrize(
    ("n", "m", "tau", "computed_by"),
    [(1e4, 1e4, 1, "exact sum"), (1e9, 1e9, 1, "thinned sum"), (1e7, 2.0004e7, 2, "thinned sum")],
)
def test_large_counts_reach_the_asymptotic_limit(n, m, tau, computed_by):
    model = ll.counting(n=n, m=m, tau=tau)
    result, asymptotic = ll.frequentist_cls(model), ll.asymptotic_cls(model)
    assert result.computed_by == computed_by
    assert result.observed == pytest.approx(asymptotic.observed, abs=1)


def test_huge_control_region_is_summed_exactly_and_acts_as_a_known_background():
    result = ll.frequentist_cls(ll.counting(n=3, m=3e9, tau=1e9))
    assert result.computed_by == "exact sum"
    # m splits the tie among the outcomes with n = 3, so half of them count.
    tail = lambda mean: stats.poisson.cdf(2, mean) + stats.poisson.pmf(3, mean) / 2  # noqa: E731
    assert result.cls(5) == pytest.approx(tail(8) / tail(3), rel=1e-3)


def test_gamma_width_on_an_estimate_is_a_control_region():
    result = ll.frequentist_cls(ll.counting(n=5, b=4, sigma_b=0.25, constraint="gamma"))
    assert result.computed_by == "exact sum"
    assert result.cls(6) == pytest.approx(Grid(4).cls(5, 16, 6), rel=1e-8)


@pytest.mark.parametrize(("n", "b"), [(60, 3), (1000, 3), (3, 1e-20), (1_000_300_000, 1e9)])
def test_significance_far_out_matches_mpmath(n, b):
    with mpmath.workdps(30):
        first = mpmath.mpf(n) * mpmath.log(b) - b - mpmath.loggamma(n + 1)
        rest = np.cumprod(b / (n + np.arange(1, 400_000))).sum()
        log_p = float(first + mpmath.log1p(rest))
    result = ll.significance(ll.counting(n=n, b=b), "frequentist")
    assert result.z > 8
    assert result.log_p_value == pytest.approx(log_p, rel=1e-9)


@pytest.mark.parametrize(("n", "m", "tau"), [(4, 5, 5), (100, 10, 1), (60, 0, 3), (17, 40, 10.56)])
def test_significance_with_a_control_region_matches_brute_force(n, m, tau):
    result = ll.significance(ll.counting(n=n, m=m, tau=tau, sigma_s=0.2), "frequentist")
    assert (result.computed_by, result.error) == ("exact sum", 0)
    p_value = Grid(tau, size=500).tail("q_zero", n, m, 0, 0)
    assert result.p_value == pytest.approx(p_value, rel=1e-8, abs=0)


@pytest.mark.parametrize(("n", "m"), [(498426, 493434), (1.001e9, 1e9), (1e9, 10), (2e9, 1e9)])
def test_significance_at_large_counts_is_the_asymptotic_one(n, m):
    model = ll.counting(n=n, m=m)
    assert ll.significance(model, "frequentist").z == pytest.approx(
        ll.significance(model).z, rel=1e-4
    )


@pytest.mark.parametrize("given", [{"n": 2, "b": 9}, {"n": 0, "m": 0}, {"n": 0, "b": 0}])
def test_a_deficit_is_no_discovery(given):
    result = ll.significance(ll.counting(**given), "frequentist")
    assert (result.z, result.p_value) == (0, 1)


def test_events_without_background_are_a_certain_discovery():
    assert ll.significance(ll.counting(n=2, b=0), "frequentist").z == np.inf


@pytest.mark.parametrize("statistic", ["t_tilde", "q_tilde", "q_zero"])
@pytest.mark.parametrize("signal", [False, True])
def test_asymptotic_forms_hold_at_large_counts(statistic, signal):
    sampling = ll.sampling(ll.counting(n=1e6, m=2e6, tau=2), 1500)
    found, values = sampling.distribution(statistic, signal=signal), [0, 0.01, 0.8, 2, 5, 9]
    assert found.asymptotic_tail(values) == pytest.approx(found.tail(values), abs=1e-3)


def test_thrown_toys_follow_the_exact_distribution_and_repeat():
    found = ll.sampling(ll.counting(n=3, m=8), 5).distribution("t_tilde", signal=True)
    values, toys = np.array([0.5, 2, 4]), found.throw(40_000, seed=1)
    assert (toys[:, None] >= values).mean(axis=0) == pytest.approx(found.tail(values), abs=0.008)
    assert (found.throw(50, seed=2) == found.throw(50, seed=2)).all()


def test_results_print_and_pickle():
    model = ll.counting(n=0, b=0)
    result = pickle.loads(pickle.dumps(ll.frequentist_cls(model)))
    assert result.observed == pytest.approx(-np.log(0.05))
    assert result.clsb([0, 3]) == pytest.approx([1, np.exp(-3)])
    assert result.clb(3) == 1
    assert "2.995732" in repr(result)
    assert "exact sum" in ll.feldman_cousins(model)._repr_html_()
    z = -special.ndtri(stats.poisson.sf(8, 3))
    assert f"{z:.5g}" in repr(ll.significance(ll.counting(n=9, b=3), "frequentist"))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: ll.frequentist_cls(model, 95), "write 95% as 0.95"),
        (lambda model: ll.frequentist_cls(3), "expected a Model"),
        (lambda model: ll.frequentist_cls(model).cls(-1), "mu must be at least 0"),
        (lambda model: ll.feldman_cousins(model, toys=1e9), "toys must be at most"),
        (lambda model: ll.sampling(model).distribution("q", signal=True), "one of 't_tilde'"),
        (lambda model: ll.coverage(-1), "b must be at least 0"),
        (lambda model: ll.coverage(3).probability("cls", 1), "one of 'hybrid_cls'"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ll.InputError, match=message):
        call(ll.counting(n=3, b=3))
