"""One channel with many nuisances, against quadrature, product rules and exact identities."""

import math
import pickle
from pathlib import Path

import numpy as np
import pytest
from scipy import special, stats

import limitlab as ll
from limitlab.averaging import choose
from limitlab.averaging.bayes.posterior import posterior as sampled_posterior
from limitlab.averaging.hybrid.cls import SampledHybrid
from tests.core.averaging.brute import assert_within_error, normal_grid, one_channel_limit

DATA = Path(__file__).parents[2] / "data"


def two_backgrounds(n, nuisances, correlations=(), scale=1.0):
    backgrounds = {"a": 3 * scale, "b": 2 * scale}
    return ll.Model([ll.channel("c", n, {"s": 2}, backgrounds)], nuisances, correlations)


@pytest.mark.parametrize(
    "arguments",
    [
        {"n": 5, "s": 2.5, "b": 3.2, "sigma_s": 0.2, "sigma_b": 0.3},
        {"n": 5.36, "b": 5.36, "sigma_s": 0.15, "sigma_b": 0.3},
        {"n": 1e4, "b": 1e4, "sigma_s": 0.2, "sigma_b": 0.1},
        {"n": 1e9, "b": 1e9, "sigma_s": 0.1, "sigma_b": 0.1},
        {"n": 3, "b": 500, "sigma_s": 0.1, "sigma_b": 0.2},
        {"n": 500, "b": 2, "sigma_s": 0.4},
        {"n": 2, "m": 0, "tau": 0.25, "sigma_b": 0.23, "constraint": "normal"},
        {"n": 39, "m": 30, "tau": 0.75, "sigma_s": 0.95, "constraint": "gamma"},
        {"n": 15, "b": 12, "sigma_s": 0.18, "sigma_b": 0.6, "constraint": "normal"},
        {"n": 2.4e7, "b": 2.4e7, "sigma_b": 0.3, "constraint": "normal"},
        {"n": 3, "b": 0, "sigma_s": 0.3},
    ],
    ids=str,
)
def test_agrees_with_quadrature(arguments):
    model = ll.counting(**arguments)
    hybrid, posterior = SampledHybrid(model), sampled_posterior(model, "mu")
    cls, bayes = ll.hybrid_cls(model), ll.bayesian(model)
    for (value, error), truth in (hybrid.limit(0.05), cls), (posterior.limit(0.05), bayes):
        assert error < 1e-4 * value
        assert abs(value - truth.observed) < 3 * math.hypot(error, truth.error)
    mu = np.linspace(0, 1.2 * cls.observed, 40)
    assert hybrid.cls(mu) == pytest.approx(cls.cls(mu), rel=3e-3)
    assert hybrid.clsb(mu) == pytest.approx(cls.clsb(mu), rel=3e-3)
    assert posterior.tail(mu) == pytest.approx(bayes.tail(mu), rel=3e-3)
    assert posterior.pdf(mu) == pytest.approx(bayes.pdf(mu), abs=3e-3 * bayes.pdf(mu).max())
    assert hybrid.expected_limits(0.05) == pytest.approx(cls.expected, rel=3e-3)
    assert hybrid.log_p_value() == pytest.approx(choose.hybrid(model).log_p_value(), 1e-3, 1e-3)


def test_three_backgrounds_and_six_nuisances():
    """The values are from dense quadrature, and agree with Combine and OpTHyLiC."""
    model = ll.load(DATA / "one-channel.txt")
    assert_within_error(ll.hybrid_cls(model), 3.013519, 1e-4)
    assert_within_error(ll.bayesian(model), 3.064261, 1e-4)


@pytest.mark.parametrize(("n", "scale"), [(4, 1), (0, 1), (7.5, 1), (20, 100), (5e6, 1e6)])
def test_limits_are_equal_for_a_known_signal(n, scale):
    rng = np.random.default_rng(0)
    names = [f"b{i}" for i in range(8)]
    rates = dict(zip(names, rng.dirichlet(np.ones(8)) * 5 * scale, strict=True))
    model = ll.Model(
        [ll.channel("c", n, {"s": 2}, rates)],
        [ll.nuisance(name, {name: rng.uniform(1.1, 1.4)}) for name in names],
        ll.correlations(names, 0.4 + 0.6 * np.eye(8)),
    )
    hybrid, bayes = ll.hybrid_cls(model), ll.bayesian(model)
    assert hybrid.error < 1e-4 * hybrid.observed
    assert bayes.observed == pytest.approx(hybrid.observed, rel=1e-9)
    # The density comes from the likelihood, by a route that shares nothing with the CLs sum.
    mu = np.linspace(0, hybrid.observed, 2001)
    assert 1 - np.trapezoid(bayes.pdf(mu), mu) == pytest.approx(0.05, rel=1e-2)


def test_no_events_give_three_signal_events_whatever_the_background():
    model = two_backgrounds(0, [ll.nuisance("x", {"a": 1.3, "b": 0.9})], scale=160)
    assert_within_error(ll.hybrid_cls(model), -math.log(0.05) / 2, 1e-4)


def test_prior_flat_in_the_yield_restores_the_equality():
    model = ll.load(DATA / "one-channel.txt")
    flat = ll.bayesian(model, flat_in="yield")
    assert flat.observed == pytest.approx(ll.hybrid_cls(model).observed, rel=1e-9)


def test_correlated_normals():
    nuisances = [ll.nuisance("x", {"a": 1.5, "s": 1.1}), ll.nuisance("y", {"b": 1.4})]
    model = two_backgrounds(6, nuisances, [("x", "y", -0.6)])
    (x, z), weights = normal_grid(2, 60)
    s, b = 2 * 1.1**x, 3 * 1.5**x + 2 * 1.4 ** (-0.6 * x + 0.8 * z)
    assert_within_error(ll.hybrid_cls(model), one_channel_limit(6, s, b, weights), 1e-4)
    assert_within_error(ll.bayesian(model), one_channel_limit(6, s, b, weights / s), 1e-4)


def square(first, second, nodes=200):
    """A Gauss–Legendre product rule on two ranges."""
    x, w = special.roots_legendre(nodes)
    x, y = (low + (high - low) * (x + 1) / 2 for low, high in (first, second))
    return x[:, None], y[None, :], np.outer(w, w)


def test_correlated_normals_cut_where_their_yields_vanish():
    nuisances = [ll.nuisance("x", {"a": ll.Linear(1.8)}), ll.nuisance("y", {"b": ll.Linear(1.6)})]
    model = two_backgrounds(4, nuisances, [("x", "y", -0.7)])
    x, y, weights = square((-1 / 0.8, 8), (-1 / 0.6, 8))
    weights = weights * np.exp(-(x * x + 1.4 * x * y + y * y) / (2 * 0.51))
    b, result = 3 * (1 + 0.8 * x) + 2 * (1 + 0.6 * y), ll.hybrid_cls(model)
    assert_within_error(result, one_channel_limit(4, 2, b, weights), 1e-4)
    clb = np.average(special.gammaincc(5, b), weights=weights)
    assert result.clb == pytest.approx(clb, rel=1e-3)


@pytest.mark.parametrize(
    ("constraint", "ends", "density"),
    [
        (ll.Uniform(0.2, 3), (0.2, 3), np.ones_like),
        (ll.Gamma(0.5, 0.4, 1.5), (0.4, 1.5), lambda x: x**4 * np.exp(-4 * x)),
        (ll.ControlRegion(0, 0.5), (0, 80), lambda x: np.exp(-0.5 * x)),
        (ll.Normal(1, 0.5, low=1.2, high=2), (1.2, 2), stats.norm(1, 0.5).pdf),
        (
            ll.Normal(1, 0.2, sigma_down=0.6, high=1.3),
            (0, 1.3),
            lambda x: np.exp(-(((x - 1) / np.where(x < 1, 0.6, 0.2)) ** 2) / 2),
        ),
    ],
)
def test_each_prior(constraint, ends, density):
    model = two_backgrounds(4, [ll.nuisance("x", ["a"], constraint), ll.nuisance("y", {"b": 1.4})])
    x, y, weights = square(ends, (-8, 8), 400)
    weights, b = weights * density(x) * stats.norm.pdf(y), 3 * x + 2 * 1.4**y
    result = ll.hybrid_cls(model)
    assert_within_error(result, one_channel_limit(4, 2, b, weights), 1e-4)
    clb = np.average(special.gammaincc(5, b), weights=weights)
    assert result.clb == pytest.approx(clb, rel=1e-3)


def test_large_counts_with_two_wide_backgrounds():
    """Counting is exact beside the widths, so CLs is a ratio of areas under a curved edge."""
    nuisances = [ll.nuisance("x", {"a": 1.3}), ll.nuisance("y", {"b": 1.2})]
    result = ll.hybrid_cls(two_backgrounds(4e9, nuisances, scale=1e9))
    y = np.linspace(-9, 9, 20001)

    def area(mu):
        room = np.maximum(4 - 2e-9 * mu - 2 * 1.2**y, 1e-300)
        return stats.norm.pdf(y) @ special.ndtr(np.log(room / 3) / np.log(1.3))

    assert result.error < 1e-4 * result.observed
    below, above = (area(result.observed + side * 3 * result.error) for side in (1, -1))
    assert below < 0.05 * area(0) < above


def test_free_background_is_flat_for_bayes_and_refused_by_hybrid_cls():
    model = two_backgrounds(4, [ll.nuisance("scale", ["a"], ll.Free())])
    x, _, weights = square((0, 20), (0, 1))
    assert_within_error(ll.bayesian(model), one_channel_limit(4, 2, 3 * x + 2, weights), 1e-4)
    with pytest.raises(ll.NoAnswerError, match=r"'scale'.*range"):
        ll.hybrid_cls(model)


@pytest.mark.parametrize(
    ("nuisances", "remedy"),
    [
        ([ll.nuisance("x", {"s": ll.Linear(1.3), "a": 1.2})], "log-normal"),
        ([ll.nuisance("x", ["s", "a"], ll.Uniform(0, 2))], "log-normal"),
        ([ll.nuisance("x", ["s"], ll.Free())], "range"),
        ([ll.nuisance("x", {"a": ll.Power(-1)}, ll.Free())], "range"),
        ([ll.nuisance(name, ["a"], ll.Free()) for name in "xy"], "range"),
    ],
)
def test_improper_posteriors_are_refused(nuisances, remedy):
    with pytest.raises(ll.NoAnswerError, match=f"improper.*{remedy}"):
        ll.bayesian(two_backgrounds(4, nuisances))


@pytest.mark.parametrize("width", [0.26, 0.9])
def test_improper_posterior_is_refused_at_large_counts(width):
    model = ll.counting(n=1.6e6, b=1.5e6, sigma_b=0.08, sigma_s=width, constraint="normal")
    with pytest.raises(ll.NoAnswerError, match="improper"):
        sampled_posterior(model, "mu")


def test_vanishing_signal_has_a_posterior_flat_in_the_yield():
    model = two_backgrounds(4, [ll.nuisance("x", {"s": ll.Linear(1.3), "a": 1.2})])
    x, _, weights = square((-1 / 0.3, 8), (0, 1))
    truth = one_channel_limit(4, 2 + 0.6 * x, 3 * 1.2**x + 2, weights * stats.norm.pdf(x))
    assert_within_error(ll.bayesian(model, flat_in="yield"), truth, 1e-4)
    assert_within_error(ll.hybrid_cls(model), truth, 1e-4)


def test_results_repeat_and_pickle():
    model = ll.load(DATA / "one-channel.txt")
    first, second = ll.hybrid_cls(model), ll.hybrid_cls(pickle.loads(pickle.dumps(model)))
    assert first.observed == second.observed
    assert pickle.loads(pickle.dumps(first)).cls(2.0) == first.cls(2.0)
    bayes = ll.bayesian(model)
    assert pickle.loads(pickle.dumps(bayes)).pdf(2.0) == bayes.pdf(2.0)
