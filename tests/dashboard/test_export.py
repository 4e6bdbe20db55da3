import asyncio
import csv
import io
import math
import re
from decimal import Decimal
from xml.etree import ElementTree

import numpy as np
import pytest

import limitlab as ll
from limitlab_dashboard.export import figure_file
from limitlab_dashboard.export.table import as_csv
from limitlab_dashboard.export.words import caption, plain
from limitlab_dashboard.plots.axes import Axis
from limitlab_dashboard.plots.catalogue import PLOTS
from limitlab_dashboard.plots.figure import Figure
from limitlab_dashboard.plots.ghosts import pin
from limitlab_dashboard.plots.layers import Band, Labels, Line, Map
from limitlab_dashboard.results.analysis import Analysis, answer
from limitlab_dashboard.results.quantities import QUANTITIES, quantity
from limitlab_dashboard.state.document import Document
from limitlab_dashboard.state.experiment import VIEW_NAMES
from limitlab_dashboard.teaching.catalogue import LESSONS
from limitlab_dashboard.teaching.place import place_of
from limitlab_dashboard.teaching.words import names_in
from limitlab_dashboard.text import literal
from tests.dashboard.helpers import KNOWN, Page, analysis_at, printed_by

NAMES = ["=1+1", r"$\bad{$", "_hidden", "a**b**", '"""); 1/0 #', "<b>&amp;", "end\\"]
OTHER = "n=7&b=3.2&s=4.5&background=estimate&sigma_s=0.2&sigma_b=0&constraint=gamma&cl=0.9"
_DIGITS = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹−", "-0123456789-", ",")


def quoted(page):
    """The quantities that a lesson's step names, and that have a value."""
    if not (place := place_of(page.values)):
        return {}
    names = names_in(" ".join([place.step.text, *place.step.readouts.values()]))
    found = {name: answer(quantity, page.analysis, name) for name in names & QUANTITIES.keys()}
    return {name: x for name, x in found.items() if not isinstance(x, ll.LimitLabError | None)}


def check_readouts(page):
    assert "was not used" not in page.whole_html
    shown, found = page.readouts, printed_by(page.lines)
    assert set(found) == {*shown, *quoted(page)}
    for name, text in shown.items():
        value = {"never": "inf", "∞": "inf", "any": "0"}.get(text, text)
        digits = Decimal(value.translate(_DIGITS).replace("×10", "e"))
        # Half of the last digit shown, and never looser than the page's two significant digits.
        slack = 0 if digits.is_infinite() else 0.5001 * 10.0 ** digits.as_tuple().exponent
        slack = min(slack, 0.05 * abs(float(digits)) or (0.005 if "." in text else 1e-9))
        assert found[name] == pytest.approx(float(digits), abs=slack, rel=0), name
    for name, value in quoted(page).items():
        assert found[name] == pytest.approx(value, rel=1e-6, abs=1e-9), name
    return found


def rows(content):
    return list(csv.reader(io.StringIO(content.decode("utf-8-sig"))))


def download(page, name):
    page.act("save_plot", name)
    return page.downloads[name]


@pytest.fixture
def words_of(monkeypatch):
    """The characters that a figure's SVG shows."""
    monkeypatch.setitem(figure_file._STYLE, "svg.fonttype", "none")

    def read(figure, phrases):
        svg = ElementTree.fromstring(figure_file.printed(figure, phrases, "svg"))
        texts = svg.iter("{http://www.w3.org/2000/svg}text")
        return re.sub(r"\s", "", "".join(part for text in texts for part in text.itertext()))

    return read


@pytest.mark.parametrize("query", ["", f"{OTHER}&flat_in=yield&widths_shrink=true&off=1"])
@pytest.mark.parametrize("view", [name for name in VIEW_NAMES if name != "lessons"])
def test_the_lines_print_every_readout(view, query):
    assert len(check_readouts(Page(f"view={view}&{query}"))) >= 4


@pytest.mark.parametrize("lesson", LESSONS)
def test_the_lines_print_what_each_lesson_quotes(lesson):
    steps = range(1, len(LESSONS[lesson].steps) + 1)
    pages = (Page(f"view=lessons&lesson={lesson}&step={i}") for i in steps)
    assert sum(len(check_readouts(page)) for page in pages) > 0


def test_the_lines_leave_out_a_method_that_has_no_answer():
    found = check_readouts(Page("sigma_s=0.5&constraint=normal"))
    assert "hybrid_cls" in found
    assert "bayesian" not in found


@pytest.mark.parametrize("name", PLOTS)
def test_every_plot_has_a_figure_and_data(name, words_of):
    analysis = analysis_at(OTHER)
    figure = PLOTS[name].draw(analysis)
    phrases = caption(PLOTS[name], analysis)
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
    analysis, plot = analysis_at(OTHER), PLOTS["posterior"]
    said = plain(" ".join(caption(plot, analysis)))
    for setting in "n = 7;", "b = 3.2;", "σ_s = 20%;", "gamma", "level 90%", "flat in μ":
        assert setting in said
    assert "τ" not in said


def test_data_keep_full_precision_and_lie_where_they_belong():
    _, *points = rows(download(Page(f"n=0&b=3&{KNOWN}"), "cls_curve.csv"))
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
    figure = PLOTS["q_zero_distribution"].draw(
        analysis_at("n=1&b=0.5&sigma_b=0&background=estimate")
    )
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
    assert check_readouts(Page("view=model", {"model": document}))["signal_events"] == len(NAMES)


def test_visitors_at_once_each_get_their_own_finished_figures():
    name = "ratio_by_signal_width"

    async def visit():
        pages = [Page(f"view=equivalence&n={n}") for n in (1, 2)]
        for file in "both_tails.png", f"{name}.pdf", f"{name}.svg", f"{name}.csv":
            for page in pages:
                page.act("save_plot", file)
        await asyncio.gather(*(page.settled() for page in pages))
        return pages

    for page in asyncio.run(visit()):
        files, analysis = page.downloads, Analysis(page.values)
        assert files[f"{name}.csv"] == as_csv(PLOTS[name].draw(analysis))
        for file in "both_tails.png", f"{name}.pdf", f"{name}.svg":
            stem, kind = file.split(".")
            plot = PLOTS[stem]
            assert files[file] == figure_file.printed(
                plot.draw(analysis), caption(plot, analysis), kind
            )


def test_pinned_curves_are_exported_under_their_own_names():
    page = Page()
    page.act("pin")
    page.set(n="9")
    series = {row[0] for row in rows(download(page, "posterior.csv"))}
    assert {"posterior", "posterior, pin 1"} <= series


def test_a_caption_describes_each_pin():
    pinned = analysis_at(OTHER)
    analysis = pinned.changed(n=9.0, cl=0.95, pins=pin(pinned.values))
    now, _, then = plain(" ".join(caption(PLOTS["posterior"], analysis))).partition("Pin 1: ")
    assert "n = 9;" in now
    assert then == "n = 7; b = 3.2; σ_s = 20%; σ_b = 0%; confidence level 90%."


def test_a_plot_without_an_answer_gives_the_reason_and_no_file():
    page = Page("sigma_s=0.5&constraint=normal")
    page.act("export")
    for name, reason in ("posterior.pdf", "improper"), ("../x.pdf", "no file called"):
        page.act("save_plot", name)
        assert reason in page.export.html
    assert not page.downloads


def test_mu_has_four_digits_on_the_page_and_in_the_lines():
    # With no events seen, CLs is exp(−s), so the limit is ln 20 events.
    for s, mu in (1, "2.996"), (2.987, "1.003"), (3.005, "0.9969"):
        verdict = "excluded" if s > math.log(20) else "not excluded"
        page = Page(f"n=0&b=3&s={s}&{KNOWN}")
        assert page.readouts["hybrid_cls_mu"] == page.readouts["bayesian_mu"] == mu
        assert f">{verdict} at 95%" in page.parts["verdict"]
        found = check_readouts(page)["hybrid_cls_mu"]
        assert (found, f"{found:.4g}") == (pytest.approx(math.log(20) / s), mu)
