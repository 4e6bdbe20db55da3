"""Backgrounds measured in a sideband, against `counting` and against arithmetic."""

import pytest

import limitlab as ll
from limitlab.formats.tables import Effects, Nuisances, measure_in_sideband
from limitlab.impacts import hold, process_yields


def build(rates=(3, 1), nuisances=()):
    channels = [
        ll.channel(name, 5, {"s": 2}, {"top": rate, "W": 7})
        for name, rate in zip("ab", rates, strict=True)
    ]
    return ll.Model(channels, nuisances)


@pytest.mark.parametrize("method", [ll.hybrid_cls, ll.bayesian, ll.asymptotic_cls])
def test_one_channel_has_the_limits_of_counting(method):
    model = measure_in_sideband(ll.counting(n=15, s=2, b=3), "background", "", "14", "1,1")
    expected = method(ll.counting(n=15, s=2, m=14, tau=1.1)).observed
    assert method(model).observed == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(
    ("rates", "channel", "name", "expected"),
    [
        ((3, 1), "", "top sideband", [6, 2]),
        ((0, 0), "", "top sideband", [4, 4]),
        ((3, 1), " b ", "top sideband in b", [3, 8]),
    ],
)
def test_the_total_yield_is_m_over_tau(rates, channel, name, expected):
    model = measure_in_sideband(build(rates), "top", channel, "5", "1")
    model = measure_in_sideband(model, "top", channel, "16", "2")
    assert [k.name for k in model.nuisances] == [name]
    assert process_yields(model) == pytest.approx([2, expected[0], 7, 2, expected[1], 7])


@pytest.mark.parametrize(
    ("rates", "channel", "expected"),
    [((3, 1), "", [7, 3]), ((3, 1), "b", [3.5, 12]), ((0, 0), "", [4.5, 4.5])],
)
def test_shifts_are_scaled_with_their_rates(rates, channel, expected):
    shape = ll.nuisance("shape", {"top": ll.Shift(0.5), "W": ll.Shift(1)})
    model = measure_in_sideband(build(rates, [shape]), "top", channel, "16", "2")
    shifted = process_yields(hold(model, {"shape": 1}))
    assert shifted == pytest.approx([2, expected[0], 8, 2, expected[1], 8])
    assert model.nuisances[0].effects[-1] == shape.effects[-1]


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        (("s", "", "5", "1"), "is a signal"),
        (("tops", "", "5", "1"), "did you mean 'top'"),
        (("top", "c", "5", "1"), "unknown channel"),
        (("top", "a", "", "1"), "count m '': must be a number"),
        (("top", "a", "-1", "1"), "m must be at least 0"),
        (("top", "a", "5", "0"), "tau must be above 0"),
        (("top", "", "5", "1"), "'side' already scales 'top'"),
        (("W", "", "5", "1"), "rename it first"),
    ],
)
def test_what_cannot_be_measured_is_refused(typed, message):
    side = ll.nuisance("side", [("b", "top")], ll.ControlRegion(4))
    model = build(nuisances=[side, ll.nuisance("W sideband", {"W": 1.1})])
    with pytest.raises(ll.InputError, match=message):
        measure_in_sideband(model, *typed)


def test_the_tables_give_a_control_region_only_the_plain_factor():
    model = Nuisances(build()).add(["side", "control_region", "m = 14"])
    model = Effects(model).add(["side", "", "top", "power", "1"])
    for edit in (
        lambda: Effects(model).add(["side", "", "W", "exponential", "1.1"]),
        lambda: Effects(model).paste([], 0, "side\t\tW\t\t1"),
        lambda: Effects(model).change(0, 4, "1.1"),
        lambda: Nuisances(build(nuisances=[ll.nuisance("k", {"W": 1.1})])).change(
            0, 1, "control_region"
        ),
    ):
        with pytest.raises(ll.InputError, match="“Measured in a sideband” in the table of yields"):
            edit()
    assert Nuisances(Nuisances(model).change(0, 1, "gamma")).change(0, 1, "control_region")


def test_other_effects_from_a_file_stay_editable():
    divisor = ll.nuisance("D", {"top": ll.Power(-1)}, ll.ControlRegion(9))
    model = ll.loads(ll.dumps(build(nuisances=[divisor])))
    assert Nuisances(model).change(0, 2, "m = 4").nuisances[0].constraint == ll.ControlRegion(4)
    assert Effects(model).change(0, 1, "a").nuisances[0].effects[0].channel == "a"
