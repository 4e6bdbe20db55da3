"""Hybrid CLs and the posterior of counting models, against slow references and identities."""

import math

import mpmath
import numpy as np
import pytest
from scipy import integrate, special, stats

import limitlab as ll
from tests.core import slow_reference as slow
from tests.core.experiments import SHAPES, experiment

LEVELS = (0.5, 0.68, 0.95, 0.999)


@pytest.mark.parametrize("seed", range(40))
def test_hybrid_limit_against_a_plain_sum(seed):
    rng, cl = np.random.default_rng(seed), LEVELS[seed % 4]
    setup = {"n": int(rng.integers(12)), "constraint": SHAPES[seed % 3]}
    setup |= {"sigma_s": rng.choice([0, 0.1, 0.4, 1]), "sigma_b": rng.choice([0, 0.2, 0.6, 1])}
    setup |= {"b": rng.uniform(0, 12)} if seed % 5 else {"m": int(rng.integers(9)), "tau": 1.7}
    limit = ll.hybrid_cls(ll.counting(**setup), cl).observed
    curve = slow.cls_curve(**setup, panels=12 if "m" in setup else 40)
    assert limit == pytest.approx(slow.root_near(curve, 1 - cl, limit), rel=1e-7)


@pytest.mark.parametrize("constraint", SHAPES)
@pytest.mark.parametrize(("n", "b"), [(1e7, 1.1e7), (1e9, 1e9), (1e9, 7e8)])
@pytest.mark.parametrize(("sigma_s", "sigma_b"), [(0, 0.02), (0.3, 0.1), (0, 0.18)])
def test_hybrid_limit_at_large_counts(constraint, n, b, sigma_s, sigma_b):
    setup = {"n": n, "b": b, "sigma_s": sigma_s, "sigma_b": sigma_b, "constraint": constraint}
    limit = ll.hybrid_cls(ll.counting(**setup)).observed
    assert limit == pytest.approx(
        slow.root_near(slow.large_count_cls(**setup), 0.05, limit), rel=1e-7
    )


@pytest.mark.parametrize(
    ("n", "b"), [(2.5, 0), (3, 5000), (10**4, 2 * 10**4), (10**5, 10**5 - 900)]
)
def test_known_background_against_mpmath(n, b):
    result = ll.hybrid_cls(ll.counting(n=n, b=b))
    for mu in result.observed * np.array([0.5, 1, 3]):
        exact = mpmath.gammainc(n + 1, b + mu) / mpmath.gammainc(n + 1, b)
        assert result.cls(mu) == pytest.approx(float(exact), rel=1e-7, abs=0)


@pytest.mark.parametrize(
    ("n", "m", "tau"), [(0, 0, 1), (7, 0, 0.01), (4, 9000, 0.5), (600, 3, 0.02)]
)
def test_a_control_region_gives_a_negative_binomial(n, m, tau):
    result, k = ll.hybrid_cls(ll.counting(n=n, m=m, tau=tau)), np.arange(n + 1)
    background = stats.nbinom(m + 1, tau / (1 + tau))
    log_clsb = special.logsumexp(
        background.logpmf(k) + stats.poisson.logcdf(n - k, result.observed)
    )
    assert log_clsb - special.logsumexp(background.logpmf(k)) == pytest.approx(
        math.log(0.05), abs=1e-7
    )
    assert result.clb == pytest.approx(background.cdf(n), rel=1e-8, abs=1e-300)
    levels = stats.norm.cdf([-2, -1, 0, 1, 2]) - 1e-12
    assert result.expected_counts == tuple(background.ppf(levels))


@pytest.mark.parametrize(
    "setup",
    [
        {"n": 5, "b": 3.2, "sigma_b": 0.6, "constraint": "normal"},
        {"n": 4, "m": 6, "sigma_b": 0.3},
        {"n": 5, "b": 3.2, "sigma_s": 0.3, "sigma_b": 0.3, "constraint": "gamma"},
        {"n": 0, "b": 1, "sigma_s": 0.5},
    ],
)
def test_posterior_against_the_integrated_likelihood(setup):
    result, likelihood = ll.bayesian(ll.counting(**setup)), slow.marginal_likelihood(**setup)
    below = integrate.quad(likelihood, 0, result.observed, epsabs=0, epsrel=1e-10)[0]
    above = integrate.quad(likelihood, result.observed, np.inf, epsabs=0, epsrel=1e-10)[0]
    assert above / (above + below) == pytest.approx(0.05, rel=1e-7)
    for mu in 0, 2, 15:
        assert result.pdf(mu) == pytest.approx(likelihood(mu) / (above + below), rel=1e-7)


@pytest.mark.parametrize("seed", range(60))
def test_identities_over_the_whole_range(seed):
    setup, cl = experiment(seed), LEVELS[seed % 4]

    def limit(method, flat_in=None, **changes):
        options = {"flat_in": flat_in} if flat_in else {}
        return method(ll.counting(**setup | changes), cl, **options).observed

    assert limit(ll.hybrid_cls, n=0, sigma_s=0) == pytest.approx(-math.log1p(-cl), rel=1e-7)
    assert limit(ll.bayesian, sigma_s=0) == pytest.approx(limit(ll.hybrid_cls, sigma_s=0), rel=1e-9)
    assert limit(ll.bayesian, "yield") == pytest.approx(limit(ll.hybrid_cls), rel=1e-9)
    ratio = limit(ll.bayesian, constraint="lognormal") / limit(
        ll.hybrid_cls, constraint="lognormal"
    )
    assert ratio == pytest.approx(math.exp(math.log1p(setup["sigma_s"]) ** 2), rel=1e-7)


def test_a_truncated_normal_signal_makes_the_posterior_improper():
    def model(sigma_s):
        return ll.counting(n=5, b=3.2, sigma_s=sigma_s, constraint="normal")

    nearly = ll.bayesian(model(0.2))
    assert 1e-5 < nearly.error / nearly.observed < 1e-3
    assert nearly.tail(nearly.observed) == pytest.approx(0.05, rel=1e-7)
    with pytest.raises(ll.NoAnswerError, match=r"improper.*log-normal.*yield"):
        ll.bayesian(model(0.25))


@pytest.mark.parametrize("setup", [{"b": 4, "sigma_b": 0.3}, {"m": 3, "sigma_b": 0.2}, {"b": 700}])
@pytest.mark.parametrize("sigma_s", [0, 0.3])
def test_count_distribution(setup, sigma_s):
    result = ll.hybrid_cls(ll.counting(n=3, sigma_s=sigma_s, **setup))
    counts = np.linspace(*result.count_range(6), 5).round()
    exact = [slow.marginal_likelihood(k, sigma_s=sigma_s, **setup)(6) for k in counts]
    assert result.count_probability(counts, 6) == pytest.approx(exact, rel=1e-6)


def test_the_band_is_the_limits_at_its_counts():
    setup = {"m": 40, "tau": 0.5, "sigma_s": 0.2, "sigma_b": 0.3}
    result = ll.hybrid_cls(ll.counting(n=1, **setup))
    for sigma, n, limit in zip(range(-2, 3), result.expected_counts, result.expected, strict=True):
        at, below = (ll.hybrid_cls(ll.counting(n=k, **setup)) for k in (n, n - 1))
        assert below.clb < stats.norm.cdf(sigma) <= at.clb
        assert limit == pytest.approx(at.observed, rel=1e-8)
    assert result.expected_cls(result.expected).diagonal() == pytest.approx(0.05, rel=1e-7)


@pytest.mark.parametrize("constraint", SHAPES)
def test_signal_priors_are_densities_in_the_ratio_one_over_s(constraint):
    result = ll.bayesian(ll.counting(n=3, b=2, sigma_s=0.15, constraint=constraint))
    f = np.linspace(0.05, 4, 4000)
    plain, weighted = result.signal_prior(f), result.weighted_signal_prior(f)
    assert np.trapezoid(plain, f) == pytest.approx(1, rel=1e-6)
    assert weighted == pytest.approx(plain / f / np.trapezoid(plain / f, f), rel=1e-5)
