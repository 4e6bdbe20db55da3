"""Samples through the general fitter, against sums and integrals that need no toys."""

import numpy as np
import pytest
from scipy import special, stats

import limitlab as ll
from tests.core.frequentist.brute_force import Grid


def _nearly_counts(**given):
    """A width too small to matter sends a model to the toys."""
    return ll.counting(**given, sigma_b=1e-5), ll.counting(**given)


@pytest.mark.parametrize("given", [{"n": 20, "m": 5}, {"n": 70, "m": 100}, {"n": 300, "m": 600}])
def test_limit_agrees_with_the_exact_sum_within_its_error(given):
    toys, exact = (ll.frequentist_cls(model, toys=5000) for model in _nearly_counts(**given))
    assert toys.computed_by == "toys"
    assert abs(toys.observed - exact.observed) < 3.5 * toys.error < 0.2 * exact.observed
    mu = exact.observed
    assert abs(toys.cls(mu) - exact.cls(mu)) < 3.5 * toys.cls_error(mu) < 0.03


def test_bands_and_interval_agree_with_the_exact_sums():
    models = _nearly_counts(n=60, m=50, tau=1.7)
    toys, exact = (ll.frequentist_cls(model, toys=4000) for model in models)
    assert toys.expected == pytest.approx(exact.expected, rel=0.06)
    toys, exact = (ll.feldman_cousins(model, toys=4000) for model in models)
    assert (toys.lower, toys.upper) == pytest.approx((exact.lower, exact.upper), abs=3 * toys.error)
    assert toys.error < 0.5


@pytest.mark.parametrize("given", [{"n": 17, "m": 40, "tau": 10}, {"n": 300, "m": 100}])
def test_reweighting_reaches_far_tails(given):
    toys, exact = (ll.significance(model, "frequentist") for model in _nearly_counts(**given))
    assert abs(toys.z - exact.z) < 3.5 * toys.error < 0.1


def test_a_normal_width_matches_an_integral_over_its_measurement():
    n, b, width, s = 22, 20, 3, 12

    def fitted(n, centre, s):
        linear = centre + s - width**2
        return (linear + np.sqrt(linear**2 + 4 * n * width**2)) / 2 - s

    def deviance(n, centre, s):
        b = fitted(n, centre, s)
        return 2 * (s + b - special.xlogy(n, s + b)) + ((b - centre) / width) ** 2

    def q(n, centre):
        best = np.maximum(n - centre, 0)
        return np.where(best < s, deviance(n, centre, s) - deviance(n, centre, best), 0)

    def tail(true):
        counts, pulls, mean = np.arange(100)[:, None], np.linspace(-5, 5, 2001), fitted(n, b, true)
        weights = stats.poisson.pmf(counts, true + mean) * stats.norm.pdf(pulls) * 0.005
        return weights[q(counts, mean + width * pulls) >= q(n, b)].sum()

    model = ll.counting(n=n, b=b, sigma_b=width / b, constraint="normal")
    result = ll.frequentist_cls(model)
    assert abs(result.cls(s) - tail(s) / tail(0)) < 3 * result.cls_error(s) < 0.1 * result.cls(s)
    assert ll.frequentist_cls(model).cls(s) == result.cls(s)


def test_a_few_channels_of_counts_are_summed_exactly():
    # With s/b the same in both, only the total count matters.
    model = ll.Model(
        [ll.channel("a", 1, {"s": 1}, {"b": 0.5}), ll.channel("b", 4, {"s": 2}, {"b": 1})]
    )
    result, total = ll.frequentist_cls(model), ll.counting(n=5, s=3, b=1.5)
    assert result.computed_by == "exact sum"
    assert result.cls(3) == pytest.approx(Grid(b=1.5).cls(5, 0, 9), rel=1e-6)
    assert result.observed == pytest.approx(ll.hybrid_cls(total).observed, rel=1e-4)
    p_value = ll.significance(model, "frequentist").p_value
    assert p_value == pytest.approx(stats.poisson.sf(4, 1.5), rel=1e-6)
    with pytest.raises(ll.NoAnswerError, match="one count"):
        ll.feldman_cousins(model).belt(1)


def test_a_limit_just_below_where_the_likelihood_levels_off_is_found():
    model = ll.counting(n=300, b=100, sigma_s=0.48, constraint="normal")
    result = ll.frequentist_cls(model)
    assert abs(result.observed - ll.asymptotic_cls(model).observed) < 3 * result.error


def test_a_signal_that_can_vanish_has_no_limit():
    model = ll.counting(n=30, b=20, sigma_s=1.0, constraint="normal")
    with pytest.raises(ll.NoAnswerError, match="levels off"):
        _ = ll.frequentist_cls(model, toys=1000).observed


def test_reweighted_and_plain_toys_agree_for_correlated_and_lopsided_constraints():
    # They agree only if toys are drawn from the very density that the likelihood states.
    def width(name, process, constraint):
        return ll.Nuisance(name, [ll.Effect(process, ll.Exponential(1.2))], constraint)

    model = ll.Model(
        [ll.channel("a", 70, {"s": 1}, {"x": 30, "y": 30, "z": 30})],
        [
            width("p", "x", ll.Normal()),
            width("q", "y", ll.Normal()),
            width("r", "z", ll.Normal(sigma=0.5, sigma_down=2)),
        ],
        [("p", "q", -0.8)],
    )
    found = ll.sampling(model, 20).distribution("q_tilde", signal=True)
    values = np.array([0.1, 1, 3])
    plain = (found.throw(20_000)[:, None] >= values).mean(axis=0)
    assert found.tail(values) == pytest.approx(plain, abs=0.012)
