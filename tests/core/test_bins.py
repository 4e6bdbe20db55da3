"""Channels of several bins, against the same models written with a channel for each bin."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import limitlab as ll
from limitlab import impacts
from limitlab.formats.tables import Counts, Effects, Yields, measure_in_sideband
from limitlab.sensitivity import at_exposure

DATA = Path(__file__).parents[1] / "data"
SR = ll.channel(
    "SR", [12, 7, 3], {"higgs": [0.5, 2, 1]}, {"top": [10, 5, 2], "fakes": np.array([1, 0.5, 0])}
)
CR = ll.channel("CR", 40, {}, {"top": 38})
SHAPE = ll.Shift(up=[0.6, 0, -0.1], down=[-0.5, 0, 0.2])
BINNED = ll.Model(
    [SR, CR],
    [
        ll.nuisance("jets", {"top": ll.Polynomial(1.2, 0.9), ("SR", "top"): SHAPE}),
        ll.nuisance("tilt", {"higgs": ll.Exponential([0.95, 1, 1.1]), "fakes": ll.Shift(0.05)}),
        ll.nuisance("stat[2]", [("SR[2]", "top"), ("SR[2]", "fakes")], ll.Normal(1, 0.2)),
    ],
)
SPLIT = ll.Model(
    [
        ll.channel("SR[0]", 12, {"higgs": 0.5}, {"top": 10, "fakes": 1}),
        ll.channel("SR[1]", 7, {"higgs": 2}, {"top": 5, "fakes": 0.5}),
        ll.channel("SR[2]", 3, {"higgs": 1}, {"top": 2, "fakes": 0}),
        CR,
    ],
    [
        ll.nuisance(
            "jets",
            {
                "top": ll.Polynomial(1.2, 0.9),
                ("SR[0]", "top"): ll.Shift(0.6, -0.5),
                ("SR[1]", "top"): ll.Shift(0, 0),
                ("SR[2]", "top"): ll.Shift(-0.1, 0.2),
            },
        ),
        ll.nuisance(
            "tilt",
            {(f"SR[{i}]", "higgs"): ratio for i, ratio in enumerate([0.95, 1, 1.1])}
            | {"fakes": ll.Shift(0.05)},
        ),
        BINNED.nuisances[2],
    ],
)


def assert_same_numbers(a, b):
    a, b = a.arrays, b.arrays
    assert (a.constraints, a.effects.keys()) == (b.constraints, b.effects.keys())
    for field in "counts", "rates", "is_signal", "bin", "low", "high":
        np.testing.assert_allclose(getattr(a, field), getattr(b, field), rtol=1e-12)
    for kind in a.effects:
        ours, theirs = (sorted(zip(*x.effects[kind], strict=True)) for x in (a, b))
        np.testing.assert_allclose(ours, theirs, rtol=1e-12)


def test_a_histogram_means_what_its_bins_do():
    assert_same_numbers(BINNED, SPLIT)
    assert BINNED.bins == SPLIT.bins == ("SR[0]", "SR[1]", "SR[2]", "CR")
    assert (BINNED.columns, BINNED.effect_count) == (SPLIT.columns, 15)
    assert BINNED.arrays.rates.tolist() == [0.5, 10, 1, 2, 5, 0.5, 1, 2, 0, 38]
    assert BINNED.arrays.effects[ll.Shift].column.tolist() == [1, 7, 2, 5, 8]
    assert ll.asymptotic_cls(BINNED).observed == pytest.approx(ll.asymptotic_cls(SPLIT).observed)


@pytest.mark.parametrize(
    "edit",
    [
        lambda m: impacts.hold(m, {"jets": 0.4}),
        lambda m: impacts.hold(m, {"stat[2]": 1.5, "tilt": 1.3}),
        lambda m: at_exposure(m, 4, control_grows=False, widths_shrink=True),
        lambda m: measure_in_sideband(m, "top", "SR[0]", "20", "2"),
        lambda m: measure_in_sideband(m, "fakes", "", "3", "2"),
        lambda m: Counts(m).change(1, 1, "9"),
        lambda m: Counts(m).add(["VR", "30"]),
        lambda m: Counts(m).remove(0),
        lambda m: Counts(m).remove(2),
        lambda m: Counts(Counts(m).remove(1)).remove(0),
        lambda m: Yields(m).paste([1, 4], 3, "11\n6"),
        lambda m: Yields(m).add(["CR", "higgs", "signal", "0.1"]),
        lambda m: Effects(m).change(2, 4, "-0.3/0.2"),
        lambda m: Effects(m).change(3, 4, "0.4"),
        lambda m: Effects(m).change(5, 3, "linear"),
        lambda m: Effects(m).remove(1),
    ],
)
def test_an_edit_does_the_same_to_both(edit):
    edited = edit(BINNED)
    assert_same_numbers(edited, edit(SPLIT))
    assert ll.loads(ll.dumps(edited)) == edited


@pytest.mark.parametrize("kind", [Counts, Yields, Effects])
def test_the_tables_have_a_row_for_each_bin(kind):
    binned, split = kind(BINNED), kind(SPLIT)
    assert list(binned) == list(split)
    for text in "sr[1", "R", "0.2", "-0.1", "TOP", "[2]":
        assert list(binned.find(text)) == list(split.find(text))


def test_what_belongs_to_a_channel_changes_in_all_its_bins():
    for typed in "mass", "mass[1]":
        renamed = Counts(BINNED).change(1, 0, typed)
        assert renamed.bins == ("mass[0]", "mass[1]", "mass[2]", "CR")
        assert_same_numbers(renamed, BINNED)
    assert Yields(BINNED).change(2, 2, "signal").arrays.is_signal.sum() == 6
    added = Yields(BINNED).paste([], 0, "SR[0]\tW\t\t4\nSR[2]\tW\t\t1\nSR\tZ\t\t2")
    assert added.channels[0].processes[3:] == (ll.Process("W", [4, 0, 1]), ll.Process("Z", [2] * 3))
    assert Yields(Yields(added).remove(8)).remove(3) == Counts(Counts(BINNED).add("V1")).remove(4)
    assert len(Effects(BINNED).change(2, 4, "-0.3/0.2").nuisances[0].effects) == 2


def test_histograms_are_values():
    rates = np.array([1.0, -0.0])
    process = ll.Process("top", rates)
    rates[0] = 5
    assert {process} == {ll.Process("top", (1, 0))} != {ll.Process("top", [1, 1e-300])}
    assert ll.channel("c", [3], {"s": np.array([1])}) == ll.channel("c", 3, {"s": 1})
    assert ll.Shift([1, 2]) not in (ll.Linear([1, 2]), ll.Shift([1, 2], [-1, -2]))
    copy = pickle.loads(pickle.dumps(BINNED))
    assert (copy, hash(copy)) == (BINNED, hash(BINNED))
    for model in BINNED, copy:
        with pytest.raises(ValueError, match="read-only"):
            model.channels[0].n[0] = 1


def test_version_3_keeps_its_meaning():
    text = (DATA / "version-3.toml").read_text(encoding="utf-8")
    assert ll.loads(text) == BINNED
    assert ll.dumps(BINNED) == text.partition("\n")[2]
    with pytest.raises(ll.InputError, match=r"line 2: .*must say version = 3"):
        ll.loads(text.replace("version = 3", "version = 2"))


def test_long_histograms_survive_saving():
    values = np.random.default_rng(0).uniform(1, 2, (3, 300)).round(1) * [[1], [1e-9], [1e11]]
    effects = {"s": ll.Shift(values[1]), ("s", "b"): ll.Shift(values[2], -values[0])}
    channels = [ll.channel("s", values[0], {"s": values[1]}, {"b": values[2]})]
    model = ll.Model(channels, [ll.nuisance(name, effects) for name in ("a", "effects")])
    assert ll.loads(ll.dumps(model)) == model


def test_bin_errors_are_those_of_a_workspace():
    loaded = ll.load(DATA / "every-modifier.json")
    region = ll.channel("SR", [31, 12], {}, {"top": [20, 9], "diboson": [5, 0]})
    made = ll.bin_errors("stat", region, {"top": [1.5, 0.9], "diboson": [0.8, 0]})
    assert made == [k for k in loaded.nuisances if k.name.startswith("stat")]
    assert [k.constraint.sigma for k in made] == pytest.approx([1.7 / 25, 0.1])
    assert [k.name for k in ll.bin_errors("mc", SR, {"fakes": [0, 0.1, 0.1]})] == ["mc[1]"]


def with_effects(effects):
    return ll.Model([SR, CR], [ll.nuisance("a", effects)])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ll.channel("c", [1, 2], {"s": 1}), "as many rates as there are counts, 2"),
        (lambda: ll.channel("c", [], {"s": []}), "one for each bin"),
        (lambda: ll.channel("c", [1.0, np.nan]), "must be finite"),
        (lambda: ll.channel("c", np.array([1, -2])), "at least 0"),
        (lambda: ll.channel("c", [1, True]), "must be a number"),
        (lambda: ll.channel("c", np.ones((2, 2))), "must be a number"),
        (lambda: ll.Shift([1, 2], [1, 2, 3]), "equally long"),
        (lambda: ll.Exponential([1, 0]), "at least 1e-09"),
        (lambda: ll.Model([SR, SPLIT.channels[1]]), r"'SR\[1\]' is used twice"),
        (lambda: ll.Model([ll.channel("c", [1, 1], {"s": [1, 0]})]), r"'c\[1\]' saw events"),
        (lambda: with_effects({"higgs": [1.1, 1.2, 1.3]}), "in a response"),
        (lambda: with_effects({"higgs": ll.Shift([1, 2])}), "of which it has 3"),
        (lambda: with_effects({("SR[0]", "top"): SHAPE}), "of which it has 1"),
        (lambda: with_effects({"top": SHAPE}), "several channels"),
        (lambda: with_effects({("SR[3]", "top"): 1.1}), "no such process"),
        (lambda: with_effects({("SR", "top"): 1.1, ("SR[1]", "top"): 1.2}), "acts twice"),
        (lambda: ll.bin_errors("mc", SR, {"top": [1, 2]}), "an error for each bin"),
        (lambda: ll.bin_errors("mc", SR, {"tpo": [1, 2, 3]}), "did you mean 'top'"),
        (lambda: Counts(BINNED).change(0, 0, "SR[1]"), r"must end in \[0\]"),
        (lambda: Counts(BINNED).paste([0, 1], 0, "a\nb"), "share its name"),
        (lambda: Yields(BINNED).add(["SR[1]", "top", "", "1"]), "used 2 times"),
        (lambda: Yields(BINNED).paste([0, 3], 2, "signal\nbackground"), "of one kind"),
    ],
)
def test_mistakes_with_bins_are_named(make, message):
    with pytest.raises(ll.InputError, match=message):
        make()
