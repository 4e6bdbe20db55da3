"""Cells pasted from a spreadsheet. The expected models are built directly."""

import pytest

import limitlab as ll
from limitlab.formats.tables import TABLES, Correlations, Counts, Effects, Nuisances, Yields


def build(a="a", b="b", top="top", counts=(6, 14), rates=(3, 11)):
    return ll.Model(
        [
            ll.channel(name, n, {"s": 2}, {top: rate})
            for name, n, rate in zip((a, b), counts, rates, strict=True)
        ],
        [ll.nuisance("jets", {(a, top): (0.8, 1.3)}), ll.nuisance("lumi", {"s": 1.1, top: 1.1})],
        [("jets", "lumi", 0.4)],
    )


MODEL = build()


@pytest.mark.parametrize("kind", TABLES.values())
def test_a_table_pasted_over_itself_changes_nothing(kind):
    table = kind(MODEL)
    rows = range(len(table))
    lines = [[column.name.title() for column in table.columns], *(table[row] for row in rows)]
    assert table.paste(rows, 0, "".join("\t".join(line) + "\r\n" for line in lines)) == MODEL


@pytest.mark.parametrize("text", ["7,5\n2", "7.5\r\n2\r\n\r\n", 'observed\n"7,5"\t\n2\n'])
def test_lines_go_into_the_given_rows(text):
    assert Counts(MODEL).paste([1, 0], 1, text) == build(counts=(2, 7.5))


def test_every_changed_cell_of_a_row_takes_effect():
    renamed = build(top='t "t"', rates=(4, 11))
    assert Yields(MODEL).paste([1], 1, '"t ""t"""\tBackground\t4') == renamed
    both = Yields(MODEL).paste([1, 3], 0, "a\ttt\t\t4\nb\ttt\t\t5")
    assert both == build(top="tt", rates=(4, 5))
    bare = ll.Model(MODEL.channels, MODEL.nuisances)
    changed = Nuisances(bare).paste([0], 0, "JES\tUNIFORM\tlow = −2, high = 0,5").nuisances[0]
    assert changed == ll.Nuisance("JES", MODEL.nuisances[0].effects, ll.Uniform(-2, 0.5))


def test_only_the_end_result_has_to_be_valid():
    assert Counts(MODEL).paste([0, 1], 0, "b\na") == build(a="b", b="a")
    swapped = Yields(MODEL).paste(range(4), 2, "background\nbackground\nbackground\nsignal")
    assert [p.signal for _, p in swapped.columns] == [False, False, False, True]


def test_further_lines_become_rows():
    added = Nuisances(MODEL).paste([], 0, "plain\nside\tControl region\tm = 8, tau = 2,5\n")
    side = ll.Nuisance("side", [], ll.ControlRegion(8, 2.5))
    assert added.nuisances == (*MODEL.nuisances, ll.Nuisance("plain", []), side)
    added = Yields(MODEL).paste([1], 0, "a\ttop\t\t4\na\tW\t\t1")
    assert added.channels[0] == ll.channel("a", 6, {"s": 2}, {"top": 4, "W": 1})
    added = Effects(MODEL).paste([], 0, "jets\t\ts\t\t0,9/1,2")
    assert added.nuisances[0].effects[1] == ll.Effect("s", ll.Exponential(1.2, 0.9))


@pytest.mark.parametrize(
    ("kind", "rows", "column", "text", "message"),
    [
        (Counts, [0, 1], 1, "observed\n1\nmany", "line 3: .*must be a number"),
        (Counts, [0, 1], 1, "\n1", "line 1: .*must be a number"),
        (Counts, [0, 1], 1, "1\n2\n3", "line 3: .*first column"),
        (Counts, [0, 1], 1, "1\n2\t3", "line 2: .*beyond the last column"),
        (Counts, [], 0, "c\t1\nd\t1\na\t1\ne\t1", "line 3: .*used 2 times"),
        (Counts, [], 0, 'c\t1\n"d\t1\ne\t1', "line 2: .*quotes"),
        (Counts, [0], 0, "", "no cells"),
        (Counts, [], 0, "c\t1\n" * 2001, "at most 2,000 lines"),
        (Yields, [0, 1], 0, "a\ts\nb\ttop", "line 2: .*fixed as 'a'"),
        (Yields, [1, 3], 1, "tt\nW", "line 2: .*both 'tt' and 'W'"),
        (Yields, [0], 2, "sginal", "line 1: .*did you mean 'signal'"),
        (Effects, [], 0, "jets\t\tW\t\t1.1\njets\t\ts\t\t1.1", "line 1: .*no such process"),
        (Correlations, [], 0, "lumi\tjets\t0.1", "line 1: .*already set"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_an_error_names_the_pasted_line(kind, rows, column, text, message):
    with pytest.raises(ll.InputError, match=message):
        kind(MODEL).paste(rows, column, text)
