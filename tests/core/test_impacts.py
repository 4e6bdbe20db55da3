import math
from dataclasses import replace

import numpy as np
import pytest

import limitlab as ll
from limitlab.impacts import (
    Causes,
    causes,
    hold,
    impacts,
    nominal_yields,
    peaks,
    process_yields,
    without,
)
from limitlab.likelihood.likelihood import Likelihood

CHANNELS = [
    ll.channel("a", 6, {"s": 2}, {"top": 3, "fakes": 0.5}),
    ll.channel("b", 14, {"s": 1}, {"top": 11}),
]
MODEL = ll.Model(
    CHANNELS,
    [
        ll.nuisance("jets", {"top": (0.8, 1.3)}, ll.Normal(0.3, 1)),
        ll.nuisance("shape", {"top": ll.Shift(0.6, -0.2)}, ll.Normal(-0.5, 1)),
        ll.nuisance("lumi", {"s": 1.1, ("b", "top"): ll.Linear(1.1)}),
        ll.nuisance("sideband", ["fakes"], ll.ControlRegion(9, 2)),
        ll.nuisance("scale", [("a", "top")], ll.Uniform(0.5, 3, start=2)),
    ],
    [("jets", "lumi", 0.4), ("shape", "lumi", -0.2)],
)
PEAKS = {"jets": 0.3, "shape": -0.5, "lumi": 0.0, "sideband": 4.5, "scale": 2.0}


@pytest.mark.parametrize("off", [*([name] for name in PEAKS), ["jets", "scale"], list(PEAKS)])
def test_switching_off_is_holding_at_the_peak(off):
    theta = np.random.default_rng(1).uniform(0.6, 1.8, (4, 5))
    held = np.array([name in off for name in PEAKS])
    theta[:, held] = np.array(list(PEAKS.values()))[held]
    fewer = without(MODEL, off)
    found = Likelihood(fewer).yields(theta[:, ~held])
    np.testing.assert_allclose(found, Likelihood(MODEL).yields(theta), rtol=1e-13)
    kept = MODEL.correlation_matrix()[np.ix_(~held, ~held)]
    np.testing.assert_array_equal(fewer.correlation_matrix(), kept)


def test_holding_anywhere_gives_the_yields_of_the_whole_model_there():
    assert peaks(MODEL, PEAKS) == PEAKS
    theta = np.array([[-1.2, 0.7, 0.4, 3.0, 0.6]])
    fewer = hold(MODEL, {"scale": 0.6, "jets": -1.2, "lumi": 0.4})
    found = Likelihood(fewer).yields(theta[:, [1, 3]])
    np.testing.assert_allclose(found, Likelihood(MODEL).yields(theta), rtol=1e-13)
    with pytest.raises(ll.InputError, match="'lumi' must be at least -10"):
        hold(MODEL, {"lumi": -11})  # where its linear factor would be negative


def test_process_yields_take_every_nuisance_at_its_peak():
    jets = ll.nuisance("jets", {"top": 1.3}, ll.Normal(0.3, 1))
    model = ll.Model(CHANNELS, [jets, *MODEL.nuisances[2:]])
    expected = [2, 3 * 1.3**0.3 * 2, 0.5 * 9 / 2, 1, 11 * 1.3**0.3]
    np.testing.assert_allclose(process_yields(model), expected, rtol=1e-13)


def test_switching_off_refuses_a_wrong_name_and_an_infinite_yield():
    with pytest.raises(ll.InputError, match="did you mean 'jets'"):
        without(MODEL, ["jet"])
    divided = ll.nuisance("D", {"top": ll.Power(-1)}, ll.ControlRegion(0))
    with pytest.raises(ll.InputError, match="infinite"):
        without(ll.Model(CHANNELS, [divided]), ["D"])


def test_an_impact_is_the_change_in_the_limit_and_the_largest_comes_first():
    widths = {"sigma_b": 0.02, "sigma_s": 0.4}
    found = dict(impacts(ll.counting(n=9, b=9, **widths), 0.9, method=ll.hybrid_cls))
    assert list(found) == ["sigma_s", "sigma_b"]
    whole = ll.hybrid_cls(ll.counting(n=9, b=9, **widths), 0.9).observed
    for name, change in found.items():
        less = ll.hybrid_cls(ll.counting(n=9, b=9, **widths | {name: 0}), 0.9).observed
        assert change == pytest.approx(less / whole - 1, rel=1e-9)
    assert not list(impacts(ll.Model(CHANNELS)))


def test_an_impact_is_nan_where_no_limit_is_left():
    empty = ll.nuisance("efficiency", ["s"], ll.ControlRegion(0))
    found = impacts(ll.Model(CHANNELS, [empty]), method=ll.hybrid_cls, cl=0.68)
    assert math.isnan(dict(found)["efficiency"])


def test_nominal_yields_take_a_control_region_at_its_count():
    np.testing.assert_allclose(nominal_yields(ll.counting(n=3, s=2, m=8, tau=2)), [[2], [4]])


ALIKE = [ll.channel("a", 8, {"s": 1}, {"b": 2}), ll.channel("b", 2, {"s": 3}, {"b": 6})]
CONTROLLED = [ALIKE[0], ll.channel("control", 30, {}, {"b": 20})]


@pytest.mark.parametrize(
    ("channels", "effects", "expected"),
    [
        (CHANNELS[:1], {"top": 1.4}, Causes(False, False, False)),
        (CHANNELS[:1], {"s": 1.4}, Causes(True, False, False)),
        (ALIKE, {"b": 1.4}, Causes(False, False, False)),
        (ALIKE, {("a", "b"): 4.0}, Causes(False, True, False)),
        (CHANNELS, {}, Causes(False, True, False)),
        (CONTROLLED, {"b": 1.4}, Causes(False, False, True)),
        (CONTROLLED, {("a", "b"): 1.4}, Causes(False, False, False)),
    ],
)
def test_the_limits_part_exactly_when_there_is_a_cause(channels, effects, expected):
    model = replace(ll.Model(channels), nuisances=[ll.nuisance("k", effects)] * bool(effects))
    assert causes(model) == expected
    hybrid, bayes = ll.hybrid_cls(model), ll.bayesian(model)
    margin = 3 * math.hypot(hybrid.error, bayes.error) + 1e-6 * bayes.observed
    assert (abs(hybrid.observed - bayes.observed) > margin) == any(expected)
