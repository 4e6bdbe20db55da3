from pathlib import Path

import pytest

import limitlab as ll
from limitlab.formats.tables import (
    TABLES,
    Correlations,
    Counts,
    Effects,
    Nuisances,
    Yields,
    new_model,
)

DATA = Path(__file__).parents[2] / "data"


def build(a="a", top="top", jets="jets", n=6, rate=3):
    return ll.Model(
        [ll.channel(a, n, {"s": 2}, {top: rate}), ll.channel("b", 14, {"s": 1}, {top: 11})],
        [ll.nuisance(jets, {(a, top): (0.8, 1.3)}), ll.nuisance("lumi", {"s": 1.1, top: 1.1})],
        [(jets, "lumi", 0.4)],
    )


MODEL = build()


@pytest.mark.parametrize("file", ["version-1.toml", "every-line.txt", "every-modifier.json"])
def test_every_cell_reads_back_as_it_is_shown(file):
    model = ll.load(DATA / file)
    for table in (kind(model) for kind in TABLES.values()):
        for row in range(len(table)):
            column = len(table.columns) - 1
            assert table.change(row, column, table[row][column]) == model


def test_numbers_change_and_names_spread():
    assert Counts(MODEL).change(0, 1, " 7.5 ") == build(n=7.5)
    assert Yields(MODEL).change(1, 3, "4e0") == build(rate=4)
    assert Counts(MODEL).change(0, 0, "é $x$") == build(a="é $x$")
    assert Yields(MODEL).change(3, 1, "tt") == build(top="tt")
    assert Nuisances(MODEL).change(0, 0, "JES") == build(jets="JES")
    assert Correlations(MODEL).change(0, 2, "−0.2").correlations == (("jets", "lumi", -0.2),)
    effect = Effects(MODEL).change(1, 4, "0.7 / 1.2").nuisances[1].effects[0]
    assert effect == ll.Effect("s", ll.Exponential(up=1.2, down=0.7))


@pytest.mark.parametrize(
    "settings", ["m = 8, tau = 2", "m=8,tau=2", "TAU=2 m=8.0;", "m = 8,0, tau = 2,00, high = inf"]
)
def test_settings_as_people_type_them(settings):
    added = Nuisances(MODEL).add(["side", "control_region", settings])
    assert added.nuisances[-1] == ll.Nuisance("side", [], ll.ControlRegion(8, 2))


@pytest.mark.parametrize(
    ("kind", "cells"),
    [
        (Counts, ("c", "3")),
        (Yields, ("b", "fakes", "background", "0.5")),
        (Nuisances, ("new", "gamma", "width = 0.2")),
        (Effects, ("lumi", "b", "top", "shift", "-1/2")),
    ],
)
def test_an_added_row_shows_as_typed_survives_saving_and_can_be_removed(kind, cells):
    table = kind(kind(MODEL).add(cells))
    assert table[len(table) - 1] == cells
    assert ll.loads(ll.dumps(table.model)) == table.model
    assert table.remove(len(table) - 1) == MODEL


def test_what_refers_to_a_removed_row_goes_with_it():
    for fewer in Counts(MODEL).remove(0), Yields(MODEL).remove(1):
        assert [k.effects for k in fewer.nuisances] == [(), MODEL.nuisances[1].effects]
    assert Nuisances(MODEL).remove(0) == ll.Model(MODEL.channels, MODEL.nuisances[1:])
    bare = Correlations(MODEL).remove(0)
    assert Correlations(bare).add(["jets", "lumi", "0.4"]) == MODEL


@pytest.mark.parametrize(
    ("kind", "column", "text", "message"),
    [
        (Counts, 1, "-1", "at least 0"),
        (Counts, 1, "1,500", "ambiguous comma"),
        (Counts, 1, "nan", "must be a number"),
        (Counts, 0, "b", "used 2 times"),
        (Counts, 0, " ", "needs a name"),
        (Yields, 0, "b", "fixed"),
        (Yields, 1, "top", "already a process"),
        (Nuisances, 2, "sigma = inf", "must be finite"),
        (Nuisances, 2, "0.5", "NAME = NUMBER"),
        (Nuisances, 2, "sigm = 1", "did you mean 'sigma'"),
        (Nuisances, 2, "mean = 1 mean = 2", "twice"),
        (Nuisances, 1, "gamma", "cannot be correlated"),
        (Effects, 1, "c", "unknown channel"),
        (Effects, 2, "W", "no such process"),
        (Effects, 3, "power", "one number"),
        (Effects, 4, "0", "above 0"),
        (Correlations, 2, "1", "positive definite"),
    ],
)
def test_a_bad_cell_says_what_is_wrong(kind, column, text, message):
    with pytest.raises(ll.InputError, match=message):
        kind(MODEL).change(0, column, text)


def test_rows_are_found_by_name():
    assert list(Yields(MODEL).find("TOP")) == [1, 3]
    assert list(Effects(MODEL).find("lum")) == [1, 2]
    assert list(Effects(MODEL).find("")) == [0, 1, 2]


@pytest.mark.parametrize("kind", TABLES.values())
def test_every_column_is_searched(kind):
    table = kind(ll.load(DATA / "version-1.toml"))
    rows = [table[row] for row in range(len(table))]
    for text in {cell[start:].upper() for row in rows for cell in row for start in (0, 1, -1)}:
        expected = [i for i, row in enumerate(rows) if any(text in c.upper() for c in row)]
        assert list(table.find(text)) == expected


def test_a_new_model_is_one_count():
    assert new_model() == ll.Model(
        [ll.channel("signal region", 3, {"signal": 1}, {"background": 3})]
    )
