"""Several channels, against sums over all counts, toys and exact identities."""

import math
from pathlib import Path

import numpy as np
import pytest
from scipy import special, stats

import limitlab as ll
from limitlab.averaging.hybrid.cls import SampledHybrid
from limitlab.likelihood.likelihood import Likelihood
from tests.core.averaging.brute import (
    Sums,
    assert_within_error,
    channels,
    normal_grid,
    upper_quantile,
)
from tests.core.generated import generated

DATA = Path(__file__).parents[2] / "data"
LEVELS = special.ndtr([-2, -1, 0, 1, 2])
TWO = (1, 2), (0.5, 6), (2, 4)


def test_a_second_channel_parts_the_limits():
    hybrid, bayes, sums = ll.hybrid_cls(channels(*TWO)), ll.bayesian(channels(*TWO)), Sums(*TWO)
    assert (round(hybrid.observed, 3), round(bayes.observed, 3)) == (2.398, 2.466)
    assert_within_error(hybrid, sums.hybrid_limit(2.4), 1e-4)
    assert_within_error(bayes, sums.bayesian_limit(25), 1e-4)


def test_equal_signal_to_background_restores_the_equality():
    model = channels((1, 2, 0.1), (3, 6, 0.3), (2, 8, 0), [ll.nuisance("x", {"b": 1.3})])
    truth = ll.hybrid_cls(ll.counting(n=10, s=3.1, b=9.3, sigma_b=0.3)).observed
    assert_within_error(ll.hybrid_cls(model), truth, 1e-3)
    assert_within_error(ll.bayesian(model), truth, 1e-3)


def test_three_channels_and_five_nuisances():
    """The values are from dense quadrature, and agree with Combine and OpTHyLiC."""
    model = ll.load(DATA / "three-channel.txt")
    assert_within_error(ll.hybrid_cls(model), 1.792543, 1e-3)
    assert_within_error(ll.bayesian(model), 1.914153, 1e-3)


@pytest.mark.parametrize("n", [(2, 4), (0, 0), (0, 9), (5, 1), (0.5, 6.3)], ids=str)
def test_low_counts_with_their_jumps_and_bands(n):
    s0, b0 = np.array([1, 2]), np.array([0.5, 6])
    nuisances = [ll.nuisance("x", {"b": 1.3}), ll.nuisance("y", {"s": 1.2, ("0", "b"): 0.8})]
    model, ((x, y), weights) = channels(s0, b0, n, nuisances), normal_grid(2, 14)
    s, b = np.outer(1.2**y, s0), np.outer(1.3**x, b0) * np.power([0.8, 1], y[:, None])
    sums, result = Sums(s0, b0, n, s, b, weights, top=45), ll.hybrid_cls(model)
    assert_within_error(result, sums.hybrid_limit(result.observed), 3e-3)
    assert_within_error(ll.bayesian(model), sums.bayesian_limit(40), 1e-3)
    assert_within_error(ll.bayesian(model, flat_in="yield"), sums.bayesian_limit(40, True), 1e-3)
    mu = np.linspace(0.1, 1.1, 7) * result.observed
    assert result.cls(mu) == pytest.approx([sums.cls(x) for x in mu], rel=5e-3)
    assert result.clb == pytest.approx(sums.null[sums.statistic(1) <= 0].sum(), rel=3e-3)
    p_value = math.exp(SampledHybrid(model).log_p_value())
    assert p_value == pytest.approx(sums.null[sums.statistic(1) >= 0].sum(), rel=1e-2)
    if n == (2, 4):
        pairs = zip(result.expected, LEVELS, strict=True)
        assert result.expected == pytest.approx([sums.hybrid_limit(*p) for p in pairs], rel=5e-3)
        assert result.expected_cls(1.5) == pytest.approx([sums.cls(1.5, p) for p in LEVELS], 2e-2)


@pytest.mark.parametrize(
    ("s", "b", "n"),
    [
        ((4, 3, 4.2, 3.7), (9.7, 5.4, 8.2, 7.1), (9, 12, 12, 9)),
        ((4, 3, 4.2, 3.7), (8.01, 6, 8.39, 7.42), (9, 4, 12, 9)),
        ((1, 2, 2.2, 2.5), (0.05, 11, 12, 14), (1, 9, 12, 15)),
    ],
    ids=["unequal weights", "nearly equal weights", "one heavy channel"],
)
def test_too_many_outcomes_to_list(s, b, n):
    """Here the saddlepoint alone is off by up to a percent."""
    result, sums = ll.hybrid_cls(channels(s, b, n)), Sums(s, b, n, top=36)
    assert result.error < 3e-3 * result.observed
    low, high = result.observed + 3 * result.error * np.array([-1, 1])
    assert sums.cls(low) >= 0.05 > max(sums.cls(high), sums.cls(1.01 * high))


def test_channels_without_background_rank_first():
    result = ll.hybrid_cls(channels((0.5, 0.25, 2), (0, 0, 3), (1, 0, 2)))

    def cls(mu):
        first = stats.poisson(0.75 * mu)
        return first.pmf(0) + first.pmf(1) * stats.poisson.cdf(2, 2 * mu + 3)

    assert result.clb == pytest.approx(1)
    assert cls(result.observed) == pytest.approx(0.05, rel=1e-3)
    assert SampledHybrid(result.model).log_p_value() == -math.inf
    at_median = ll.hybrid_cls(ll.counting(n=3, s=2, b=3)).cls(result.expected[2])
    assert at_median * math.exp(-0.75 * result.expected[2]) == pytest.approx(0.05, rel=1e-2)


def test_only_bayes_learns_from_a_channel_without_signal():
    model = channels((2, 0), (4, 400), (5, 300), [ll.nuisance("x", {"b": 1.3})])
    alone = ll.hybrid_cls(ll.counting(n=5, s=2, b=4, sigma_b=0.3))
    assert_within_error(ll.hybrid_cls(model), alone.observed, 1e-3)
    x, mu = np.linspace(-3, 1, 801), np.linspace(0, 20, 401)
    weights = stats.norm.pdf(x) * stats.poisson.pmf(300, 400 * 1.3**x)
    density = stats.poisson.pmf(5, 2 * mu[:, None] + 4 * 1.3**x) @ weights
    assert_within_error(ll.bayesian(model), upper_quantile(mu, density), 1e-3)


@pytest.mark.parametrize(("m", "start"), [(0, 1), (7, 0), (10**8, 1)])
def test_free_parameter_with_a_control_channel_is_a_control_region(m, start):
    tau = m / 4 or 1.0
    model = channels((2, 0), (1, tau), (5, m), [ll.nuisance("x", ["b"], ll.Free(start))])
    truth = ll.bayesian(ll.counting(n=5, s=2, m=m, tau=tau)).observed
    assert_within_error(ll.bayesian(model), truth, 1e-3)


def test_abcd():
    model = channels(
        (3, 0, 0, 0),
        (1, 1, 1, 1),
        (16, 50, 100, 500),
        [
            ll.nuisance("B", [("0", "b"), ("1", "b")], ll.Free()),
            ll.nuisance("C", [("0", "b"), ("2", "b")], ll.Free()),
            ll.nuisance("D", {("0", "b"): ll.Power(-1), ("3", "b"): ll.Power()}, ll.Free()),
        ],
    )
    priors = [ll.ControlRegion(m) for m in (50, 100, 500)]
    effects = [{"b": ll.Power(p)} for p in (1, 1, -1)]
    same = channels([3], [1], [16], list(map(ll.nuisance, "BCD", effects, priors)))
    assert_within_error(ll.bayesian(model), ll.hybrid_cls(same).observed, 1e-3)


def test_both_modes_of_a_two_sided_parameter_count():
    effects = {("1", "b"): ll.Shift(100, 60), ("0", "b"): ll.Exponential(1.6)}
    model = channels((2, 0), (4, 1000), (5, 1140), [ll.nuisance("x", effects)])
    x, mu = np.linspace(-6, 6, 1201), np.linspace(0, 20, 401)
    b = Likelihood(model).yields(x[:, None])[1]
    weights = stats.norm.pdf(x) * stats.poisson.pmf(1140, b[:, 1])
    density = stats.poisson.pmf(5, 2 * mu[:, None] + b[:, 0]) @ weights
    assert_within_error(ll.bayesian(model), upper_quantile(mu, density), 1e-3)


@pytest.mark.parametrize(("size", "counts"), [((22, 58), 10), ((5, 84), 10), ((6, 14), 1e7)])
def test_large_models_against_toys(size, counts):
    model, rng, toys = generated(*size, counts), np.random.default_rng(0), 100_000
    result, likelihood = ll.hybrid_cls(model), Likelihood(model)
    (s0,), (b0,) = likelihood.yields(likelihood.nominal[None])
    s, b = likelihood.yields(rng.normal(size=(toys, size[1])))
    for mu, level in (result.observed, None), (result.expected[3], LEVELS[3]):
        weights = np.log1p(mu * s0 / b0)
        signal, null = (rng.poisson(x * s + b) @ weights for x in (mu, 0))
        threshold = likelihood.counts @ weights if level is None else np.quantile(null, level)
        hits = (signal <= threshold).sum()
        assert hits / (null <= threshold).sum() == pytest.approx(0.05, rel=3.5 / math.sqrt(hits))


@pytest.mark.parametrize(
    "case", [(1, 10, 1e4), (3, 10, 0.01), (3, 10, 3), (3, 10, 1e9), (22, 58, 10), (60, 5, 0.1)]
)
@pytest.mark.parametrize("method", [ll.hybrid_cls, ll.bayesian])
def test_order_changes_nothing_beyond_the_error(case, method):
    model = generated(*case)
    turned = [ll.Channel(c.name, c.n, c.processes[::-1]) for c in model.channels[::-1]]
    first, second = method(model), method(ll.Model(turned, model.nuisances[::-1]))
    assert first.error < 3e-3 * first.observed
    assert abs(first.observed - second.observed) < 3 * math.hypot(first.error, second.error)


@pytest.mark.parametrize(
    ("s", "b", "n"),
    [
        ((1, 200), (0.1, 1e6), (1, 1e6)),
        ((1, 2), (800, 500), (0, 1)),
        ((1, 2), (1, 5), (1e9, 2e9)),
        ((1e-20, 2e-20), (1, 5), (2, 4)),
        ((1, 2), (0, 0), (3, 1)),
    ],
    ids=["low and high counts", "deep deficit", "vast excess", "tiny signal", "no background"],
)
def test_extreme_models_give_sound_curves_and_bands(s, b, n):
    result = ll.hybrid_cls(channels(s, b, n, [ll.nuisance("x", {"b": 1.2, "s": 1.1})]))
    curve = result.cls(result.observed * np.array([0, 1, 1e3, 1e100]))
    assert curve == pytest.approx([1, 0.05, 0, 0], abs=5e-4)
    assert result.expected[0] > 0
    assert sorted(result.expected) == list(result.expected)


def test_free_parameter_without_an_effect_changes_nothing():
    model = channels(*TWO, [ll.Nuisance("idle", [], ll.Free())])
    for method in ll.hybrid_cls, ll.bayesian:
        assert_within_error(method(model), method(channels(*TWO)).observed, 1e-3)


def test_bands_with_a_rare_heavy_channel_beside_a_busy_one():
    s, b = np.array([1, 10]), np.array([0.1, 3000])
    result, heavy = ll.hybrid_cls(channels(s, b, (0, 3000))), np.arange(30)
    busy = np.arange(2500, 3500)
    null = np.outer(stats.poisson.pmf(heavy, b[0]), stats.poisson.pmf(busy, b[1])).ravel()
    for mu, level in zip(result.expected, LEVELS, strict=True):
        w, means = np.log1p(mu * s / b), mu * s + b
        order = np.argsort(np.add.outer(w[0] * heavy, w[1] * busy).ravel())
        tail = order[: np.searchsorted(null[order].cumsum(), level) + 1]
        signal = np.outer(stats.poisson.pmf(heavy, means[0]), stats.poisson.pmf(busy, means[1]))
        assert signal.ravel()[tail].sum() / null[tail].sum() == pytest.approx(0.05, rel=0.03)
