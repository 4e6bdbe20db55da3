import base64
import csv
import io
import math
import re
import time
from decimal import Decimal
from xml.etree import ElementTree

import numpy as np
import pytest

import limitlab as ll
from limitlab_dashboard.export import paper
from limitlab_dashboard.export.script import quoted, readouts, script
from limitlab_dashboard.export.table import as_csv
from limitlab_dashboard.export.words import caption, plain
from limitlab_dashboard.lessons.catalogue import LESSONS
from limitlab_dashboard.lessons.quantities import QUANTITIES
from limitlab_dashboard.live.regions import Regions
from limitlab_dashboard.live.session import Session
from limitlab_dashboard.plots.axes import Axis
from limitlab_dashboard.plots.figure import Figure
from limitlab_dashboard.plots.layers import Band, Labels, Line, Map
from limitlab_dashboard.results.lab import Lab
from limitlab_dashboard.state.document import Document
from limitlab_dashboard.text import literal
from limitlab_dashboard.views import PLOTS, VIEWS

NAMES = ["=1+1", r"$\bad{$", "_hidden", "a**b**", '"""); 1/0 #', "<b>&amp;", "end\\"]
OTHER = "n=7&b=3.2&s=4.5&background=estimate&sigma_s=0.2&sigma_b=0&constraint=gamma&cl=0.9"
_DIGITS = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹−", "-0123456789-", ",")


def opened(query):
    session = Session()
    session.handle([("open", "address", query)])
    assert not session.refusals
    return session


def finished(query, **values):
    return Lab({**opened(query).lab.values, **values})


def printed_by(lab):
    found = {}
    exec(script(lab, Regions(lab, {}).html), {"print": found.__setitem__})
    return found


def check_readouts(lab):
    shown, found = readouts(Regions(lab, {}).html), printed_by(lab)
    assert set(found) == {*shown, *quoted(lab)}
    for name, text in shown.items():
        value = {"never": "inf", "∞": "inf", "any": "0"}.get(text, text)
        digits = Decimal(value.translate(_DIGITS).replace("×10", "e"))
        # Half of the last digit shown, and never looser than the page's two significant digits.
        slack = 0 if digits.is_infinite() else 0.5001 * 10.0 ** digits.as_tuple().exponent
        slack = min(slack, 0.05 * abs(float(digits)) or (0.005 if "." in text else 1e-9))
        assert found[name] == pytest.approx(float(digits), abs=slack, rel=0), name
    for name in quoted(lab):
        assert found[name] == pytest.approx(QUANTITIES[name](lab), rel=1e-6, abs=1e-9), name
    return found


def rows(content):
    return list(csv.reader(io.StringIO(content.decode("utf-8-sig"))))


def downloads(session, *names):
    session.handle([("action", "save_plot", name) for name in names])
    files, deadline = {}, time.monotonic() + 120
    while time.monotonic() < deadline:
        frame, _ = session.frame()
        if file := frame.get("download"):
            files[file["name"]] = base64.b64decode(file["base64"])
        if not frame["busy"]:
            return files
        time.sleep(0.02)
    raise TimeoutError


@pytest.fixture
def words_of(monkeypatch):
    """The characters that a figure's SVG shows."""
    monkeypatch.setitem(paper._STYLE, "svg.fonttype", "none")

    def read(figure, phrases):
        svg = ElementTree.fromstring(paper.printed(figure, phrases, "svg"))
        texts = svg.iter("{http://www.w3.org/2000/svg}text")
        return re.sub(r"\s", "", "".join(part for text in texts for part in text.itertext()))

    return read


@pytest.mark.parametrize("query", ["", f"{OTHER}&flat_in=yield&widths_shrink=true&off=1"])
@pytest.mark.parametrize("view", [name for name in VIEWS if name != "lessons"])
def test_the_lines_print_every_readout(view, query):
    assert len(check_readouts(finished(f"view={view}&{query}"))) >= 4


@pytest.mark.parametrize("lesson", LESSONS)
def test_the_lines_print_what_each_lesson_quotes(lesson):
    steps = range(1, len(LESSONS[lesson].steps) + 1)
    labs = (finished(f"view=lessons&lesson={lesson}&step={i}") for i in steps)
    assert sum(len(check_readouts(lab)) for lab in labs) > 0


def test_the_lines_leave_out_a_method_that_has_no_answer():
    found = check_readouts(finished("sigma_s=0.5&constraint=normal"))
    assert "hybrid_cls" in found
    assert "bayesian" not in found


@pytest.mark.parametrize("name", PLOTS)
def test_every_plot_has_a_figure_and_data(name, words_of):
    lab = finished(OTHER)
    figure = lab.get(PLOTS[name].draw)
    phrases = caption(PLOTS[name], figure, lab)
    assert len(phrases) > 2
    assert "\\" not in words_of(figure, phrases) + plain(" ".join(phrases))
    header, *points = rows(as_csv(figure))
    assert len(points) > 1
    assert "\\" not in "".join([*header, *(point[0] for point in points)])


def test_powers_of_ten_are_typeset_beside_mathematics(caplog, words_of):
    axis = Axis("$s$", 0, 5e6)
    figure = Figure(axis, axis, [Line([0, 1], [0, 1], label="$p$ = 2×10⁻⁴⁵")])
    assert "⁶" not in words_of(figure, ["$s$ = 10⁷⁸⁹"])
    assert not caplog.records  # where Matplotlib reports a missing glyph


def test_a_caption_has_the_parameters_that_matter_and_no_others():
    lab, plot = finished(OTHER), PLOTS["posterior"]
    said = plain(" ".join(caption(plot, lab.get(plot.draw), lab)))
    for setting in "n = 7;", "b = 3.2;", "σ_s = 20%;", "gamma", "level 90%", "flat in μ":
        assert setting in said
    assert "τ" not in said


def test_data_keep_full_precision_and_lie_where_they_belong():
    _, *points = rows(
        downloads(opened("n=0&b=3&sigma_b=0&background=estimate"), "cls_curve.csv").popitem()[1]
    )
    s, cls = np.array([point[1:3] for point in points if point[0] == "hybrid"], dtype=float).T
    np.testing.assert_array_equal(cls, ll.hybrid_cls(ll.counting(n=0, b=3)).cls(s))
    axis = Axis("x", 0, 1)
    layers = [
        Map([1, 2], [3, 4], z=[[5, 6], [7, math.nan]], label="map"),
        Band([1e300], [1 / 3], base=-1, name="band"),
        Line([0], [0], label="hidden").when(False),
    ]
    assert rows(as_csv(Figure(axis, axis, layers)))[2:] == [
        ["map", "2.0", "3.0", "", "6.0"],
        ["map", "1.0", "4.0", "", "7.0"],
        ["map", "2.0", "4.0", "", ""],
        ["band", "1e+300", repr(1 / 3), "-1.0", ""],
    ]


def test_empty_bins_are_not_raised_to_the_foot_of_a_logarithmic_axis():
    figure = PLOTS["q_zero_distribution"].draw(finished("n=1&b=0.5&sigma_b=0&background=estimate"))
    assert min(float(row[2]) for row in rows(as_csv(figure)) if row[0] == "b alone") == 0


def test_names_stay_text_in_figures_and_data(words_of):
    axis = Axis("x", 0, 1)
    layers = [Line([0, 1], [0, 1], label=literal(name) + "$b$") for name in NAMES]
    layers.append(Labels([0.5] * len(NAMES), [0.5] * len(NAMES), texts=NAMES))
    figure = Figure(axis, axis, layers)
    shown = words_of(figure, [literal(name) for name in NAMES])
    assert [shown.count(name.replace(" ", "")) for name in NAMES] == [3] * len(NAMES)
    assert [row[0] for row in rows(as_csv(figure))[1::2]] == [
        f"{x}b" for x in ["'=1+1", *NAMES[1:]]
    ]


def test_names_stay_text_in_the_lines():
    channels = [ll.channel(name, 3, {"signal": 1}, {name: 2}) for name in NAMES]
    document = Document.of(ll.Model(channels), NAMES[4])
    assert check_readouts(finished("view=model", model=document))["signal_events"] == len(NAMES)


def test_visitors_at_once_each_get_their_own_finished_figures():
    sessions = [opened(f"view=equivalence&n={n}") for n in (1, 2)]
    name = "ratio_by_signal_width"
    for session in sessions:
        session.handle([("action", "save_plot", "both_tails.png")])
        session.frame()
    for session in sessions:
        files = downloads(session, f"{name}.pdf", f"{name}.svg", f"{name}.csv")
        lab = Lab(session.lab.values)
        assert files[f"{name}.csv"] == as_csv(PLOTS[name].draw(lab))
        for file in "both_tails.png", f"{name}.pdf", f"{name}.svg":
            stem, kind = file.split(".")
            figure = lab.get(PLOTS[stem].draw)
            assert files[file] == paper.printed(figure, caption(PLOTS[stem], figure, lab), kind)


def test_pinned_curves_are_exported_under_their_own_names():
    session = opened("")
    session.handle([("action", "pin", ""), ("set", "n", "9")])
    series = {row[0] for row in rows(downloads(session, "posterior.csv")["posterior.csv"])}
    assert {"posterior", "posterior, pin 1"} <= series


def test_a_plot_without_an_answer_gives_the_reason_and_no_file():
    session = opened("sigma_s=0.5&constraint=normal")
    session.handle([("action", "save_plot", "posterior.pdf"), ("action", "save_plot", "../x.pdf")])
    frame, _ = session.frame()
    assert "improper" in frame["exported"]
    assert "no file called" in frame["regions"]["notices:"]
    assert "download" not in frame
