"""The posterior by sequential Monte Carlo, and the choice between it and importance sampling."""

import json
import math
import pickle
from pathlib import Path

import numpy as np
import pytest
from scipy import optimize, special, stats

import limitlab as ll
from limitlab.averaging.bayes.chains import Chains
from limitlab.averaging.bayes.joint import JointPosterior
from limitlab.averaging.bayes.logspline import logspline
from limitlab.averaging.bayes.mass_matrix import MassMatrix, information
from limitlab.averaging.bayes.rough import rough_limit
from limitlab.likelihood.likelihood import Likelihood
from tests.core.averaging.brute import assert_within_error, channels, upper_quantile
from tests.core.generated import binned
from tests.core.independent.families import reordered, workspace

DATA = Path(__file__).parents[2] / "data"
EVERY_KIND = channels(
    (2, 1, 0),
    (4, 9, 30),
    (5, 7, 41),
    [
        ll.nuisance("x", {"s": ll.Linear(1.1), "b": ll.Shift(0.5, 0.3)}),
        ll.nuisance("y", {("0", "b"): ll.Polynomial(10.4, 0.01)}),
        ll.nuisance("free", [("0", "b"), ("2", "b")], ll.Free()),
        ll.nuisance("ranged", [("1", "b")], ll.Uniform(0.5, 2)),
        ll.nuisance("gamma", ["s"], ll.Gamma(0.3)),
        ll.nuisance("split", {"b": 1.1}, ll.Normal(0, 1, sigma_down=2, high=1.5)),
        ll.Nuisance("idle", [], ll.Free()),
    ],
    [("x", "y", 0.5)],
)


def sampled(model, alpha=0.05, size=32, draws=30, by_yield=False):
    chains = Chains(JointPosterior(Likelihood(model), by_yield), alpha, size, 1)
    chains.extend(draws)
    return chains


def limit_on_a_grid(model, thetas, mu):
    """By the rectangle rule over the nuisances, whose priors are standard normal."""
    theta = np.stack(np.meshgrid(*thetas), axis=-1).reshape(-1, len(thetas))
    likelihood, prior = Likelihood(model), stats.norm.pdf(theta).prod(axis=1)
    (s, b), n = likelihood.totals(theta, likelihood.data), model.arrays.counts
    # No count is 0 here, so a mean near zero has as little likelihood as a negative one.
    means = (np.maximum(x * s + b, 1e-9) for x in mu)
    logs = [np.log(mean / n) @ n - (mean - n).sum(axis=1) for mean in means]
    return upper_quantile(mu, np.exp(logs - np.max(logs)) @ prior)


@pytest.mark.parametrize("by_yield", [False, True])
def test_the_gradient_is_the_slope_of_the_density(by_yield):
    posterior = JointPosterior(Likelihood(EVERY_KIND), by_yield)
    normal = np.random.default_rng(0).normal(size=(20, len(posterior.centres)))
    for x in posterior.centres + posterior.widths * normal:
        if (posterior.means(x[None]) < 0).any():
            assert posterior.log_density(x[None])[0] == -np.inf
            continue
        up, down = (posterior.log_density(x + h * np.eye(len(x)))[0] for h in (1e-6, -1e-6))
        gradient = posterior.log_density(x[None])[1][0]
        assert gradient == pytest.approx((up - down) / 2e-6, rel=1e-4, abs=1e-5)


def test_the_mass_matrix_by_bins_is_the_dense_one():
    likelihood = Likelihood(ll.loads(json.dumps(binned(70, shared=4))))
    assert likelihood.blocks.n_local
    point = np.append(1.0, likelihood.nominal)[None]
    known, precision = information(likelihood, point, 0 * point + 1), np.linspace(1, 9, point.size)
    mass = MassMatrix(likelihood, known, precision, 0.5, np.arange(point.size) % 3 == 1)
    (s,), (b,) = likelihood.yields(point[:, 1:])
    slopes = np.column_stack([s, likelihood.jacobian(np.ones(1), point[:, 1:])[0]])
    dense = np.diag(precision) + 0.5 * slopes.T @ (slopes / (s + b + 1)[:, None])
    assert mass.covariance(np.arange(point.size)) == pytest.approx(np.linalg.inv(dense), abs=1e-10)


@pytest.mark.parametrize(
    ("arguments", "alpha", "flat_in"),
    [
        ({"n": 5, "s": 2.5, "b": 3.2, "sigma_s": 0.2, "sigma_b": 0.3}, 0.5, "mu"),
        ({"n": 5, "s": 2.5, "b": 3.2, "sigma_s": 0.2, "sigma_b": 0.3}, 1e-7, "mu"),
        ({"n": 0, "b": 0, "sigma_s": 0.5, "constraint": "gamma"}, 0.05, "mu"),
        ({"n": 3, "b": 0, "sigma_s": 0.4, "constraint": "normal"}, 0.05, "yield"),
        ({"n": 2, "m": 0, "tau": 0.25, "sigma_b": 0.23, "constraint": "normal"}, 0.05, "mu"),
        ({"n": 3, "b": 500, "sigma_s": 0.1, "sigma_b": 0.2}, 0.05, "mu"),
        ({"n": 1e9, "b": 1, "sigma_b": 0.1}, 0.05, "mu"),
    ],
    ids=str,
)
def test_agrees_with_quadrature(arguments, alpha, flat_in):
    model = ll.counting(**arguments)
    truth = ll.bayesian(model, 1 - alpha, flat_in=flat_in)
    chains = sampled(model, alpha, size=128, by_yield=flat_in == "yield")  # as many as by default
    value, error = chains.limit
    assert abs(value - truth.observed) < 3 * error < 0.03 * value
    draws = chains.posterior.mu(chains.draws.x), chains.draws.weights, chains.draws.ratios
    curves = logspline(*map(np.ravel, draws))
    mu = np.linspace(truth.interval[0], value, 20)
    assert curves.tail(mu) == pytest.approx(truth.tail(mu), rel=0.1)
    if alpha > 1e-3:  # else few of the draws lie near the top
        assert curves.pdf(mu) == pytest.approx(truth.pdf(mu), abs=0.05 * truth.pdf(mu).max())


def test_the_stated_error_is_the_scatter():
    model = ll.load(DATA / "three-channel.txt")
    limits = np.array([sampled(model, size=size, draws=12).limit for size in range(8, 38)])
    pulls = (limits[:, 0] - 1.914153) / limits[:, 1]  # by dense quadrature
    assert abs(pulls.mean()) < 0.6
    assert 0.6 < pulls.std() < 1.3


def test_two_narrow_modes_close_together_both_count():
    shifts = {("0", "b"): ll.Shift(-21660, -65030), ("1", "b"): ll.Shift(-10680, -22220)}
    model = channels((4164, 36150), (662000, 239800), (661154, 239102), [ll.nuisance("x", shifts)])
    truth = limit_on_a_grid(model, [np.linspace(-1, 1, 4001)], np.linspace(0, 0.2, 201))
    assert_within_error(ll.bayesian(model), truth, 1e-3)


def test_three_same_sided_effects_at_high_counts():
    sizes = ((60, 30), (20, 50)), ((40, 55), (-30, -20)), ((-15, -40), (70, 35))
    nuisances = [
        ll.nuisance(f"x{k}", {(str(i), "b"): ll.Shift(*size) for i, size in enumerate(pair)})
        for k, pair in enumerate(sizes)
    ]
    model = channels((20, 3), (1000, 2000), (1090, 2150), nuisances)
    truth = limit_on_a_grid(model, [np.linspace(-4.5, 4.5, 46)] * 3, np.linspace(0, 25, 51))
    result = ll.bayesian(model)
    assert_within_error(result, truth, 9e-3)
    assert result.tail(result.observed) == pytest.approx(0.05, rel=0.03)
    assert pickle.loads(pickle.dumps(result)).pdf(2.0) == result.pdf(2.0)


def test_a_steep_factor_on_a_tiny_sample_gives_a_second_mode():
    made = ll.channel("0", 50, {"s": 20}, {"b": 42, "tiny": 0.03})
    effects = {("0", "tiny"): ll.Polynomial(10.4, 0.01)}, {("0", "tiny"): ll.Shift(-0.1)}
    model = ll.Model([made], list(map(ll.nuisance, "xy", effects)))
    truth = limit_on_a_grid(model, [np.linspace(-5, 5, 501)] * 2, np.linspace(0, 6, 61))
    value, error = sampled(model, size=64).limit
    assert abs(value - truth) < 3 * error < 0.05 * truth


def test_a_steep_factor_on_a_negative_yield_gives_a_heavy_tail():
    """The tail is a thin ridge, along which μ makes up for the yield."""
    made = ll.channel("0", 50, {"s": 20}, {"b": 42, "tiny": 0.03})
    effects = {("0", "tiny"): ll.Polynomial(10.4, 0.01)}, {("0", "tiny"): ll.Shift(-0.5)}
    model = ll.Model([made], list(map(ll.nuisance, "xy", effects)))
    x, y = np.meshgrid(np.linspace(-6, 6, 601), np.linspace(-6, 6, 601))
    likelihood = Likelihood(model)
    b = likelihood.totals(np.column_stack([x.ravel(), y.ravel()]), likelihood.data)[1][:, 0]
    prior = np.exp(-(x**2 + y**2) / 2).ravel()

    def tail(mu):
        return prior @ special.gammaincc(51, np.maximum(20 * mu + b, 0))

    level = 0.05 * tail(0)
    truth = optimize.brentq(lambda mu: tail(mu) - level, 0.5, 10, xtol=1e-4)
    assert_within_error(ll.bayesian(model), truth, 3e-3)
    value, error = sampled(model, size=128).limit
    assert abs(value - truth) < 3 * error < 0.05 * truth


def shifted_below_zero(s, b, shifts, n):
    """A model with one shift of the backgrounds, and its limit by quadrature above the wall."""
    effects = {(str(i), "b"): ll.Shift(size) for i, size in enumerate(shifts)}
    mu, (nodes, weights) = np.linspace(0, 12, 601), np.polynomial.legendre.leggauss(200)
    unshifted = mu[:, None] * s + b
    wall = np.maximum((-unshifted / shifts).max(axis=1, keepdims=True), -9)
    theta = wall + (9 - wall) * (1 + nodes) / 2
    likelihood = stats.poisson.pmf(n, unshifted[:, None] + theta[..., None] * shifts).prod(axis=2)
    density = ((9 - wall) * likelihood * stats.norm.pdf(theta)) @ weights
    return channels(s, b, n, [ll.nuisance("x", effects)]), upper_quantile(mu, density)


BELOW_ZERO = [
    ((2.0,), (1.0,), (1.5,), (3,)),
    ((2.0,), (1.0,), (1.5,), (0,)),
    ((2.0, 1.0), (1.0, 6.0), (1.5, 1.0), (3, 4)),
    ((2.0, 1.0), (1.0, 6.0), (1.5, 1.0), (0, 4)),
    ((2.0, 0.0), (3.0, 0.5), (1.5, 1.0), (2, 0)),
]


@pytest.mark.parametrize("arguments", BELOW_ZERO, ids=str)
def test_a_background_may_be_negative_while_the_mean_is_not(arguments):
    model, truth = shifted_below_zero(*arguments)
    assert_within_error(ll.bayesian(model), truth, 3e-3)
    value, error = sampled(model, size=128, draws=100).limit
    assert abs(value - truth) < 3 * error < 0.02 * truth


def test_the_start_finds_positive_means_among_many_bins():
    effects = ({(str(i), "b"): ll.Shift(2.0)} for i in range(40))
    nuisances = [ll.nuisance(f"x{i}", effect) for i, effect in enumerate(effects)]
    chains = sampled(channels([0.1] * 40, [1] * 40, [2] * 40, nuisances), size=4, draws=12)
    assert (chains.posterior.means(chains.particles.x) > 0).all()


def test_an_improper_posterior_is_refused_by_the_sampler_too():
    nuisances = [ll.nuisance(name, {("0", "b"): ll.Shift(30, 20)}) for name in "xyz"]
    nuisances.append(ll.nuisance("efficiency", {"s": ll.Linear(1.3)}))
    with pytest.raises(ll.NoAnswerError, match="improper"):
        ll.bayesian(channels((5, 2), (100, 50), (130, 45), nuisances))


@pytest.mark.parametrize(
    ("seed", "limit", "error"),
    [
        (13, 2.1091, 0.0046),
        (15, 3.5668, 0.012),
        (22, 0.4572, 0.0024),
        (23, 4.3121, 0.0048),
        (85, 0.41434, 0.0011),
    ],
)
def test_agrees_with_an_independent_sampler(seed, limit, error):
    """The values are those of `independent.campaign.bayesian_reference`, which is slow."""
    result = ll.bayesian(ll.loads(json.dumps(workspace(seed))))
    assert result.error < 0.01 * limit
    assert abs(result.observed - limit) < 3 * math.hypot(result.error, error)


def test_order_changes_nothing_beyond_the_error_in_a_model_like_the_published():
    written = workspace(24)
    first, second = (ll.bayesian(ll.loads(json.dumps(w))) for w in (written, reordered(written)))
    assert first.error < 0.01 * first.observed
    assert abs(first.observed - second.observed) < 3 * math.hypot(first.error, second.error)


@pytest.mark.parametrize("name", ["one-channel.txt", "three-channel.txt", "two-widths.txt"])
def test_the_rough_limit_is_near(name):
    model = ll.load(DATA / name)
    assert rough_limit(Likelihood(model), 0.95) == pytest.approx(ll.bayesian(model).observed, 0.1)
