"""Switched-off nuisances in a file: the [held] table of version 2."""

from pathlib import Path

import pytest

import limitlab as ll
from limitlab.formats.files import load_whole, loads_whole
from limitlab.impacts import peaks, without

DATA = Path(__file__).parents[2] / "data"
FROZEN = DATA / "version-2.toml"
LUMI = ll.nuisance("lumi", {"higgs": 1.05})
WHOLE = ll.Model(
    [ll.channel("SR", 7, {"higgs": 3}, {"top": 2, "fakes": 0.25})],
    [
        LUMI,
        ll.nuisance("jet scale", {"top": 1.5}),
        ll.nuisance("shape", {"top": ll.Shift(0.5)}),
        ll.nuisance("sideband", ["fakes"], ll.ControlRegion(5, 2)),
    ],
    [("lumi", "jet scale", 0.4), ("lumi", "shape", -0.2)],
)


def test_version_2_keeps_its_meaning():
    assert load_whole(FROZEN) == (WHOLE, {"jet scale": 1, "sideband": 2.5})
    model = ll.load(FROZEN)
    lumi, shape = model.nuisances
    assert [p.rate for _, p in model.columns] == pytest.approx([3, 2 * 1.5, 0.25 * 2.5], rel=1e-14)
    assert shape.effects[0].response.up == pytest.approx(0.5 * 1.5, rel=1e-14)
    assert (lumi, model.correlations) == (LUMI, (("lumi", "shape", -0.2),))


def test_a_switched_off_nuisance_stays_off_and_is_not_lost(tmp_path):
    model = ll.load(DATA / "version-1.toml")
    for names in [*([k.name] for k in model.nuisances), [k.name for k in model.nuisances]]:
        text = ll.dumps(model, held=peaks(model, names))
        assert text.startswith("version = 2\n")
        assert loads_whole(text) == (model, peaks(model, names))
        assert ll.loads(text) == without(model, names)
    ll.save(model, tmp_path / "model.toml", held={"lumi": -0.5})
    assert load_whole(tmp_path / "model.toml") == (model, {"lumi": -0.5})


def test_with_nothing_held_the_file_is_of_version_1():
    text = "version = 1\n\n[channels.SR]\nn = 3\nsignals = { higgs = 2 }\n"
    assert ll.dumps(ll.loads(text), held={}) == ll.dumps(ll.loads(text)) == text


@pytest.mark.parametrize("file", ["version-1.toml", "every-line.txt", "every-modifier.json"])
def test_other_files_hold_nothing(file):
    assert load_whole(DATA / file) == (ll.load(DATA / file), {})


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("version = 2", "version = 1", 27, "must say version = 2"),
        ("sideband = 2.5", "sidebands = 2.5", 29, "did you mean 'sideband'"),
        ("sideband = 2.5", 'sideband = "2.5"', 29, "must be a number"),
        ("sideband = 2.5", "sideband = true", 29, "must be a number"),
        ("sideband = 2.5", "sideband = [1]", 29, "must be a number"),
        ("sideband = 2.5", "sideband = nan", 29, "must be finite"),
        ("sideband = 2.5", "sideband = -1", 29, "must be at least 0"),
        ("tau = 2", "high = 2", 29, "must be at most 2"),
        ("sideband = 2.5", "shape = -9", 27, "the rate of 'top' must be at least 0"),
        ("sideband = 2.5", "lumi = 1e308", 27, "infinite"),
        ("[held]", "[[held]]", 27, "must be a table"),
    ],
)
def test_mistakes_name_their_line(old, new, line, cause):
    with pytest.raises(ll.InputError, match=f"^model.toml, line {line}: .*{cause}"):
        loads_whole(FROZEN.read_text().replace(old, new), name="model.toml")


@pytest.mark.parametrize("held", [{"jets": 0}, {"sideband": -1}, {"shape": -9}, ["lumi"]])
def test_what_could_not_be_read_back_is_not_written(held):
    with pytest.raises(ll.InputError):
        ll.dumps(WHOLE, held=held)
