"""Combine datacards. The meanings are those of Combine's DatacardParser and ModelTools."""

from pathlib import Path

import pytest

import limitlab as ll

DATA = Path(__file__).parents[2] / "data"
HEAD = """\
imax 2 channels
jmax 1
kmax *
----------
bin SR CR
observation 5 40
bin SR SR CR
process sig bkg bkg
process 0 1 1
rate 2.5 3.2 32
"""
CARD = HEAD + "lumi lnN 1.1 - 0.9/1.2\nnorm rateParam * bkg 1 [0,5]\n"


def nuisances(lines):
    return ll.loads(HEAD + lines).nuisances


def test_header():
    assert ll.loads(HEAD) == ll.Model(
        [ll.channel("SR", 5, {"sig": 2.5}, {"bkg": 3.2}), ll.channel("CR", 40, {}, {"bkg": 32})]
    )


@pytest.mark.parametrize(
    ("lines", "effects", "constraint"),
    [
        ("k lnN 1.1 1.2 1.2", {"sig": 1.1, "bkg": 1.2}, None),
        ("k lnN 1 0 0.8/0.9", {("CR", "bkg"): (0.8, 0.9)}, None),
        ("k lnN -- 1.2 - 20% from theory", {("SR", "bkg"): 1.2}, None),
        ("k lnU - 2 2", {"bkg": 2}, ll.Uniform(-1, 1)),
        ("k trG -0.25 - -", {"sig": ll.Linear(0.75)}, None),
        ("k gmM - 0.5 0.5", ["bkg"], ll.ControlRegion(3, 4, 0.01, 3.5)),
        ("k rateParam * bkg 2", ["bkg"], ll.Free(2)),
        ("k flatParam\nk rateParam SR bkg 2\nk rateParam CR bkg 2", ["bkg"], ll.Free(2)),
        ("k rateParam S? b* 2 [-1, 5]", [("SR", "bkg")], ll.Uniform(0, 5, 2)),
        (
            "k param 1 0.125\nk rateParam * bkg 2 [0,9]",
            ["bkg"],
            ll.Normal(1, 0.125, None, 0.5, 1.5),
        ),
        ("k rateParam * bkg 1\nk param 1 -0.5/+0.25", ["bkg"], ll.Normal(1, 0.25, 0.5, 0, 2)),
        ("k rateParam * bkg 1\nk param 1 0.1 [0.2,3]", ["bkg"], ll.Normal(1, 0.1, None, 0.2, 3)),
        (
            "f rateParam * sig 1/@0 k\nk param 2 0.25",
            {"sig": ll.Power(-1)},
            ll.Normal(2, 0.25, None, 1, 3),
        ),
    ],
)
def test_kinds_of_nuisance(lines, effects, constraint):
    assert nuisances(lines) == (ll.nuisance("k", effects, constraint),)


def test_gmn_replaces_the_rate_by_the_weight():
    model = ll.loads(HEAD + "k gmN 16 - 0.2 2")
    assert [p.rate for _, p in model.columns] == [2.5, 0.2, 2]
    assert model.nuisances == (ll.nuisance("k", ["bkg"], ll.ControlRegion(16)),)


def test_gmn_with_an_empty_sideband_revives_a_zero_rate():
    model = ll.loads(HEAD.replace("3.2", "0") + "k gmN 0 - 0.5 -")
    assert (model.columns[1][1].rate, model.nuisances[0].constraint.m) == (0.5, 0)


def test_formulas_nest_hold_constants_and_precede_their_inputs():
    model = ll.loads(
        HEAD
        + "f rateParam SR bkg (0.5*@0/(@1/@2)) g,a,b\n"
        + "g rateParam SR sig (@0*@0*@1/4) a,fixed\n"
        + "a rateParam CR bkg 2\nb rateParam CR bkg 3\nfixed rateParam CR bkg 2 [2,2]"
    )
    assert [p.rate for _, p in model.columns] == [2.5 * 0.5, 3.2 * 0.25, 64]
    assert model.nuisances == (
        ll.nuisance("a", {"bkg": ll.Power(1), "sig": ll.Power(2)}, ll.Free(2)),
        ll.nuisance("b", ["bkg"], ll.Free(3)),
    )


def test_lines_without_effect_count_for_kmax_but_add_no_parameter():
    card = HEAD.replace("kmax *", "kmax 1").replace("3.2", "0")
    assert ll.loads(card + "k lnN - 1.5 1\nall group = k").nuisances == ()


def test_every_kind_of_line_together():
    model = ll.load(DATA / "every-line.txt")
    kinds = " ".join(type(k.constraint).__name__ for k in model.nuisances)
    assert (
        kinds == "Normal Uniform ControlRegion ControlRegion Normal Free Uniform Free Normal Normal"
    )
    assert ll.loads(ll.dumps(model)) == model


@pytest.mark.parametrize(
    ("name", "observed", "median"),
    [
        ("two-widths", 2.9956, 2.2209),
        ("one-channel", 2.8637, 2.0956),
        ("three-channel", 1.7961, 1.6823),
    ],
)
def test_asymptotic_limits_are_those_of_combine(name, observed, median):
    # From Combine 10.6's AsymptoticLimits at tight tolerance, to its five digits.
    result = ll.asymptotic_cls(ll.load(DATA / f"{name}.txt"))
    assert (result.observed, result.expected[2]) == pytest.approx((observed, median), rel=1e-4)


def test_numbers_as_names_and_no_first_bin_line():
    model = ll.loads("Observation 6 7\nbin 2 2 1\nprocess 2l2v B B\nprocess -1 1 1\nrate 1 5 4")
    assert [(c.name, c.n) for c in model.channels] == [("2", 6), ("1", 7)]
    assert model.columns[0][1] == ll.Process("2l2v", 1, signal=True)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (" ", "\t"),
        (" ", "\u00a0 "),
        ("\n", "\r\n"),
        ("\n", "\r"),
        ("\n", " \n\n  "),
        ("\n", " # remarque à part\n"),
        ("imax", "\ufeffimax"),
        ("imax", "Observation of a boson\nProcess yields\nShapes ignored\nBin by bin\nimax"),
        ("imax", "Rate study\nversion = 3\nshapes * * FAKE\nIMAX"),
        ("observation", "Observation"),
        ("process", "Process"),
        ("bin", "BIN"),
        ("rate ", "Rate "),
        ("lnN", "LNN"),
        ("rateParam", "rateparam"),
        (" - ", " – "),
        ("lumi", "=======\nlumi"),
        ("process sig bkg bkg\nprocess 0 1 1", "process 0 1 1\nprocess sig bkg bkg"),
    ],
)
def test_cards_as_people_save_them(old, new):
    assert ll.loads(CARD.replace(old, new).encode()) == ll.loads(CARD)


def test_names_stay_as_written():
    model = ll.loads(CARD.replace("bkg", "t#bar{t}_é").replace("* t#bar{t}_é", "* t*"))
    assert model.channels[1].processes[0].name == "t#bar{t}_é"


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("imax 2", "imax 3", 1, "the number of channels is 2"),
        ("jmax 1", "jmax 2", 2, "jmax is 2"),
        ("kmax *", "kmax 2", 3, "the number of nuisances is 1"),
        ("----------", "shapes * * in.root $PROCESS", 4, "shape files are not supported"),
        ("----------", "xs lnN - 1.2 1.2", 4, "must come after the 'rate' line"),
        ("bin SR CR", "bins CR SR", 5, "write 'bin' in place of 'bins'"),
        ("bin SR CR", "bin SR SR", 5, "listed twice"),
        ("5 40", "5", 6, "expected 2 entries"),
        ("5 40", "5 40 7", 6, "'7' follows"),
        ("5 40", "5 -1", 6, "at least 0"),
        ("5 40", "5 40\nObservation 6 40", 7, "one 'observation' line too many"),
        ("observation 5 40", "", 10, "'observation'"),
        ("SR SR CR", "SR SR cr", 7, "unknown bin 'cr'"),
        ("sig bkg bkg", "sig bkg", 8, "has 2 entries"),
        ("SR SR CR", "SR CR CR", 8, "listed twice"),
        ("0 1 1", "2 1 1", 9, "no signal"),
        ("0 1 1", "0 1 0", 9, "signal in one bin and background in another"),
        ("2.5 3.2", "2,5 3,2", 10, "write decimals with a point"),
        ("2.5 3.2", "2.5 inf", 10, "finite"),
        ("2.5 3.2", "0 3.2", 10, "no signal"),
        ("0.9/1.2", "0.9/1.2 1.3", 11, "'1.3' follows"),
        ("0.9/1.2", "0.9/1.2 -", 11, "'-' follows"),
        ("0.9/1.2", "", 11, "expected 3 entries"),
        ("0.9/1.2", "0/1.2", 11, "for 'bkg' in 'CR'"),
        ("1.1", "-1.1", 11, "at least 0"),
        ("1.1", "10%", 11, "must be a number"),
        ("lnN", "lnM", 11, "unknown nuisance type"),
        ("lnN", "shape", 11, "not supported"),
        ("norm", "lumi", 12, "used twice"),
    ],
)
def test_mistakes_name_their_line(old, new, line, cause):
    with pytest.raises(ll.InputError, match=f"^line {line}: ") as error:
        ll.loads(CARD.replace(old, new))
    assert cause in str(error.value)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("nuisance edit drop * * lumi", "'nuisance edit' is not supported"),
        ("* autoMCStats 10", "not supported"),
        ("stray", "needs a type"),
        ("rate 1 2 3", "before the first 'rate'"),
        ("lumi lnN 1.1 - -", "used twice"),
        ("k gmN 4 - 2 -", "does not match the rate"),
        ("k gmM - 0.1 0.2", "the same for all"),
        ("k rateParam * sig xs.root:w", "ROOT file"),
        ("k rateParam * top 1", "unknown process 'top'"),
        ("k rateParam * sig -1", "at least 0"),
        ("k rateParam * sig 1 [5,0]", "must run upwards"),
        ("k rateParam * sig (@0+1) norm", "only products and quotients"),
        ("k rateParam * sig __import__('os') norm", "only products and quotients"),
        ("k rateParam * sig (@0*@1) norm", "uses @1"),
        ("k rateParam * sig (@0/0) norm", "divides by zero"),
        ("k rateParam * sig " + "(" * 5000 + "@0 norm", "incomplete"),
        ("k rateParam * sig (2*@0) lumi", "unknown rateParam 'lumi'"),
        ("k rateParam * sig (2*@0) k", "uses itself"),
        ("norm rateParam SR sig 1 [0,9]", "another range or formula on line 12"),
        ("norm rateParam SR bkg 1 [0,5]", "would be squared"),
        ("k param 1 0.1", "acts on nothing"),
        ("norm param 1 0.1/0.2", "-0.1/+0.2"),
        ("k flatParam", "unknown rateParam"),
    ],
    ids=lambda text: text[:40],
)
def test_nothing_is_skipped(line, cause):
    with pytest.raises(ll.InputError, match=r"^line 13: ") as error:
        ll.loads(CARD + line)
    assert cause in str(error.value)
