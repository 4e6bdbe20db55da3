"""Models that mislead an importance sampler, against dense grids, toys and quadrature."""

import math

import numpy as np
import pytest
from scipy import special, stats

import limitlab as ll
from limitlab.averaging import points
from limitlab.averaging.hybrid.tilting import Tilt
from tests.core.averaging.brute import assert_within_error, channels, one_channel_limit


def shifted(theta, up, down):
    """pyhf's code 4p."""
    x = np.clip(theta, -1, 1)
    return theta * ((up - down) / 2 + (up + down) / 16 * x * (15 - 10 * x**2 + 3 * x**4))


def normal_square(reach, nodes):
    """An even grid of two standard normal variables, and its weights."""
    x = np.linspace(-reach, reach, nodes)
    weights = np.outer(stats.norm.pdf(x), stats.norm.pdf(x))
    return x[:, None], x[None, :], weights / weights.sum()


def test_tilted_points_have_the_stated_density():
    tilt = Tilt(np.array([[1.5, -0.5, 0.3], [-2.0, 1.0, 0.3]]))
    scores = tilt.scores(points.normal_points(3, 4096))
    weights = np.exp(-(scores**2).sum(axis=1) / 2 - tilt.log_density(scores))
    assert weights.mean() == pytest.approx(1, rel=1e-2)
    assert weights @ (scores[:, 0] > 1) / len(scores) == pytest.approx(special.ndtr(-1), rel=1e-2)
    assert np.maximum(scores, 0).mean(axis=0) == pytest.approx(tilt.means()[1], rel=1e-2)


def test_a_ratio_that_rests_on_one_replicate_has_a_large_error():
    below = np.array([0.0] + [-50.0] * 7)
    assert points.ratio_error(below + np.array([-3.0] + [-4.0] * 7), below) > 1


@pytest.mark.parametrize("n", [9300, 8000])
def test_an_effect_that_lowers_the_background_on_both_sides(n):
    nuisances = [ll.nuisance("x", {"b": ll.Shift(-300, -500)}), ll.nuisance("y", {"b": 1.025})]
    x, y, weights = normal_square(8, 201)
    truth = one_channel_limit(n, 300, (1e4 + shifted(x, -300, -500)) * 1.025**y, weights)
    assert_within_error(ll.hybrid_cls(channels([300], [1e4], [n], nuisances)), truth, 1e-4)


@pytest.mark.parametrize("order", [1, -1])
def test_many_same_sided_effects_against_toys(order):
    rng = np.random.default_rng(0)
    up, down = -rng.uniform(20, 200, (2, 16))
    nuisances = [ll.nuisance(f"k{k}", {"b": ll.Shift(up[k], down[k])}) for k in range(16)]
    result = ll.hybrid_cls(channels([100], [1e4], [8300], nuisances[::order]))
    b = 1e4 + shifted(rng.normal(size=(400_000, 16)), up, down).sum(axis=1)
    with_signal, without = (special.gammaincc(8301, b + x) for x in (100 * result.observed, 0))
    miss = with_signal - 0.05 * without
    assert result.error < 1e-3 * result.observed
    assert abs(miss.mean()) < 3 * miss.std() / math.sqrt(len(miss))


@pytest.mark.parametrize(
    ("n", "effects", "background"),
    [
        (
            220,
            [{"a": ll.Shift(20, 25)}, {"b": 1.1}],
            lambda x, y: 50 + shifted(x, 20, 25) + 50 * 1.1**y,
        ),
        (800, [{"a": 1.5}, {"b": 1.5}], lambda x, y: 50 * 1.5**x + 50 * 1.5**y),
    ],
    ids=["on either side", "from either background"],
)
def test_an_excess_with_two_explanations(n, effects, background):
    channel = ll.channel("c", n, {"s": 1}, {"a": 50, "b": 50})
    model = ll.Model([channel], list(map(ll.nuisance, "xy", effects)))
    x, y, weights = normal_square(11, 601)
    truth = np.sum(weights * special.gammainc(n, background(x, y)))
    assert ll.significance(model, "hybrid").p_value == pytest.approx(truth, rel=1e-2, abs=0)


@pytest.mark.parametrize("counts", [4, 1e4])
@pytest.mark.parametrize(
    "signal",
    [
        ll.nuisance("f", ["s"], ll.Gamma(1.0)),
        ll.nuisance("f", {"s": ll.Linear(2.0)}),
        ll.nuisance("f", {"s": ll.Linear(1.2)}),
    ],
    ids=["gamma 100%", "linear 100%", "linear 20%"],
)
def test_a_wide_signal_meets_the_goal(signal, counts):
    """Two log-normal factors are one, and with that one the model is done by quadrature."""
    two = [ll.nuisance("x", {"b": math.exp(0.12)}), ll.nuisance("y", {"b": math.exp(0.16)})]
    one = [ll.nuisance("x", {"b": math.exp(0.2)})]
    model, same = (channels([1], [counts], [counts], [signal, *rest]) for rest in (two, one))
    truth = ll.hybrid_cls(same)
    assert truth.error < 1e-7 * truth.observed
    assert_within_error(ll.hybrid_cls(model), truth.observed, 1e-4)
    if signal.effects[0].response != ll.Linear(2.0) and counts < 10:
        # Near 20%, both errors hold the same dependence on the cut, which is no fault of either.
        result, truth = ll.bayesian(model), ll.bayesian(same)
        assert result.observed == pytest.approx(truth.observed, rel=3e-4)
        assert result.error < 1e-4 * truth.observed + 1.2 * truth.error


def test_a_real_count_in_a_lone_channel_is_not_rounded():
    """Toys would count N ≤ 5.36 as N ≤ 5, which gives 1.356 instead."""
    nuisances = [
        ll.nuisance("x", {"s": 1.15}),
        *(ll.nuisance(k, {"b": 1.3 ** (0.5**0.5)}) for k in "yz"),
    ]
    x, y, weights = normal_square(8, 101)
    truth = one_channel_limit(5.36, 4.92 * 1.15**x, 5.36 * 1.3**y, weights)
    assert truth == pytest.approx(1.428255, rel=1e-6)
    assert_within_error(ll.hybrid_cls(channels([4.92], [5.36], [5.36], nuisances)), truth, 1e-4)
