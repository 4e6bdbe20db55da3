import asyncio
import base64
import json
import re
import zlib
from functools import wraps
from pathlib import Path

import numpy as np
import pytest

import limitlab as ll
from limitlab.formats.files import load_whole
from limitlab.formats.tables import Effects
from limitlab.impacts import impacts, without
from limitlab_dashboard.results import pool
from limitlab_dashboard.results.analysis import Analysis
from limitlab_dashboard.results.general import found_rows, ranking
from limitlab_dashboard.results.inference import Inference
from limitlab_dashboard.state.address import read_address
from limitlab_dashboard.state.document import EXAMPLES, Document, example
from limitlab_dashboard.state.edits import Version, saved
from limitlab_dashboard.state.experiment import opening_values
from limitlab_dashboard.text import headline
from limitlab_dashboard.views.visit import Visit
from tests.core.generated import generated
from tests.dashboard.helpers import PATIENCE, Page, analysis_at, layers, printed_by

TWO = example("two-channels").model
# Written by commit 703f886, for the model below at 90%, with its first nuisance switched off.
OLD_LINK = (
    "?n=3&background=control&m=8&tau=1&s=5&b=8&sigma_s=0&sigma_b=0.1&constraint=lognormal&cl=0.9"
    "&flat_in=mu&model=z.eJxtjt0KgzAMhe_zFMEHKFTx0rfYncioNdQyl47Gn8HYu6_TMcHtLifnfDk5LQEX3429wExRfG"
    "CsUAPUtjfMNIjKxDs2A0Zyyc0aeCdK2LaS5gd-EhXmqsQntMZeXAwTd5u96yQLlacI1Dx5MWxJVKKv5tw2QPdbYOLRr7cO"
    "nFbFX05-ue87eu16AYiXSxA&off=1&control_grows=true&widths_shrink=false&map_method=hybrid&view=model"
)
OLD_MODEL = ll.counting(n=5, s=2.5, b=3.2, sigma_s=0.2, sigma_b=0.3)
OLD_FILE = b"""version = 1

[channels."signal region"]
n = 5
signals = { signal = 2.5 }
backgrounds = { background = 3.2 }

[nuisances.sigma_b]
exponential = { background = 1.3 }

[nuisances.sigma_s]
exponential = { signal = 1.2 }
"""


def opened(query="model=two-channels", start=None):
    return Page(f"view=model&band=false&{query}", start)


def live(test):
    """Run a test on an event loop, where the page leaves its slow work to the pool."""

    @wraps(test)
    def run(*args, **keywords):
        asyncio.run(test(*args, **keywords))

    return run


async def edited(page):
    """Wait for the changes to the model, but not for its limits."""
    async with asyncio.timeout(PATIENCE):
        while page.editor.waiting:
            await asyncio.sleep(0.01)
    return page.model


def set_count(page, n):
    page.edit("counts", len(page.model.channels), "change", row=0, column=1, text=str(n))


def test_every_example_has_a_link():
    for name in EXAMPLES:
        values, refusals = read_address(Visit, f"model={name}")
        assert (values["model"].model, refusals) == (ll.loads(example(name).toml), {})


def test_the_plots_cross_alpha_at_the_limits_and_the_projection_is_that_of_a_count():
    analysis = analysis_at("model=two-channels&band=false")
    curves = layers("model_cls", analysis) | layers("model_posterior", analysis)
    asymptotic, tail = curves["asymptotic"], curves["tail $α$"]
    crossing = np.interp(-0.05, -asymptotic.y, asymptotic.x)
    assert crossing == pytest.approx(ll.asymptotic_cls(TWO).observed)
    assert tail.x[0] == pytest.approx(2.466, abs=5e-4)
    count = Document.of(ll.counting(n=1, s=2, b=4, sigma_b=0.2), "")
    curves = layers("model_projection", analysis_at(model=count))
    for label, width in ("expected", 0.2), ("widths shrink", 0.02):
        limit = ll.asymptotic_cls(ll.counting(n=400, s=200, b=400, sigma_b=width)).observed
        assert (curves[label].x[-1], curves[label].y[-1]) == pytest.approx((100, limit))


@pytest.mark.parametrize("bins", [2, 8])
def test_a_histogram_is_drawn_bin_by_bin(bins, caplog):
    counts = np.arange(5.0, 5 + bins)
    model = ll.Model([ll.channel("SR", counts, {"s": np.ones(bins)}, {"b": counts})])
    page = opened("", {"model": Document.of(model, "")})
    assert layers("model_yields", page.analysis)["observed"].y.tolist() == counts.tolist()
    assert f"1 channel, {bins} bins" in re.sub("<.*?>", "", page.whole_html)
    assert not caplog.records


def test_a_count_reads_the_same_in_explore_and_in_model():
    page = Page("n=15&b=12&sigma_b=0.3&background=estimate")
    said, shown = page.parts["explanation"], page.readouts
    page.set(view="model")
    page.act("model_from_explore")
    assert page.model == ll.counting(n=15, s=5, b=12, sigma_b=0.3)
    assert "agree exactly" in said
    assert page.parts["explanation"] == said
    for method in "hybrid_cls", "bayesian", "asymptotic_cls":
        for name in method, f"{method}_mu":
            assert page.readouts[name] == shown[name]


def test_a_switch_moves_the_limit_as_ranked_and_the_exported_lines_agree():
    page = opened("model=shared-control-region")
    before, change = page.readouts, ranking(page.analysis)["Z control region"]
    page.act("model_switch", "-0")
    after = page.readouts
    ratio = float(after["asymptotic_cls"]) / float(before["asymptotic_cls"])
    assert ratio == pytest.approx(1 + change, abs=2e-4)
    assert printed_by(page.lines) == pytest.approx(
        {k: float(x.replace("−", "-")) for k, x in after.items()}, rel=5e-4
    )


@live
async def test_a_long_ranking_waits_for_the_limits_and_is_kept_through_a_switch(monkeypatch):
    started, call = [], pool.call
    monkeypatch.setattr(pool, "call", lambda *args: started.append(args[0]) or call(*args))
    page = opened("", {"model": Document.of(generated(2, 14), "")})
    assert re.findall('class="change">(.*?)<', page.parts["model_ranking"]) == [""] * 14
    await page.settled()
    names = [function.__name__ for function in started]
    before = started[: names.index("_rank")]
    assert (before.count(Inference.limit), before.count(Inference.posterior)) == (2, 1)
    ranked = ranking(page.analysis)
    assert ranked == dict(impacts(page.model))
    page.act("model_switch", "-3")
    assert ranking(page.analysis) == ranked


@live
async def test_a_rough_bayesian_limit_stands_in_and_the_posterior_is_found_once(monkeypatch):
    started, call, release = [], pool.call, asyncio.Event()

    async def held(function, *args):
        started.append((function, *args[1:2]))
        if function is Inference.posterior:
            await release.wait()
        return await call(function, *args)

    monkeypatch.setattr(pool, "call", held)
    page = opened()
    async with asyncio.timeout(PATIENCE):
        while not (rough := re.findall('data-rough="bayesian_mu">(.*?)<', page.whole_html)):
            await asyncio.sleep(0.01)
    assert rough == ["≈2.5"]
    assert "bayesian" not in page.readouts
    release.set()
    await page.settled()
    assert "data-rough" not in page.whole_html
    assert page.readouts["bayesian_mu"] == "2.466"
    assert started.count((Inference.posterior,)) == 1
    assert (Inference.curve, "bayesian") not in started


@live
async def test_a_switch_stays_with_its_nuisance_when_another_is_removed():
    page = opened("model=abcd&off=4")
    page.edit("nuisances", 5, "remove", row=4)
    page.edit("nuisances", 4, "remove", row=0)
    assert len(page.model.nuisances) == 3
    assert [page.model.nuisances[i].name for i in page.values["off"]] == ["closure"]


@live
async def test_a_second_click_on_remove_takes_no_other_row():
    page = opened()
    page.edit("yields", 4, "remove", row=1)
    once = page.model
    page.edit("yields", 4, "remove", row=1)
    assert page.model is once is not TWO
    assert "was not made" in page.tables.html


@pytest.mark.parametrize(
    ("data", "message"),
    [(b"", "empty"), (b"\xff\xfe", "UTF-8"), (b" " * 100_000_001, "100 MB")],
    ids=["empty", "binary", "large"],
)
@live
async def test_a_bad_file_leaves_the_model(data, message):
    page = opened()
    page.upload(data)
    assert await edited(page) is TWO
    assert message in page.editor.problem
    assert "The model is unchanged" in page.whole_html


@live
async def test_a_file_may_come_in_parts_and_one_that_lacks_its_start_is_dropped():
    text = f"a.toml/{base64.b64encode(zlib.compress(OLD_FILE)).decode()}"
    page = opened()
    page.act("model_last_part", text[50:])
    assert (await edited(page), page.editor.problem) == (TWO, "")
    page.act("model_first_part", "of a file that was given up")
    page.act("model_first_part", text[:20])
    page.act("model_part", text[20:50])
    assert "Reading the file" in page.whole_html
    page.act("model_last_part", text[50:])
    assert await edited(page) == OLD_MODEL


@live
async def test_a_model_too_large_for_the_tab_is_edited_searched_saved_and_undone():
    ones = np.ones(2000)
    shifts = [ll.nuisance(f"k{k}", {"b": ll.Shift(ones / (k + 2))}) for k in range(150)]
    model = ll.Model([ll.channel("SR", 9 * ones, {"s": ones}, {"b": 9 * ones})], shifts)
    document = Document.of(model, "large")
    assert (document.toml, document.packed, document.linked) == ("", "", False)
    analysis = Analysis({"model": document, "table": "effects"})
    assert list(found_rows(analysis, Effects(model), "0.125")) == list(range(12_000, 14_000))
    added = Effects(Effects(model).add(["k140", "SR[7]", "s", "", "1.1"]))
    assert added.first_change(Effects(model)) == 282_000
    page = Page("view=explore", {"model": document})  # where no limit of it is computed
    page.edit("counts", 2000, "change", row=7, column=1, text="3")
    assert (await edited(page)).channels[0].n[6:9].tolist() == [9, 3, 9]
    assert page.values["model"].title == "large"
    assert saved(Version(page.values["model"])) == ll.dumps(page.model).encode()
    page.act("model_undo")
    assert page.model is model


@live
async def test_what_the_reader_remarks_on_is_shown():
    workspace = json.loads((Path(__file__).parents[1] / "data" / "one-channel.json").read_text())
    workspace["observations"].append({"name": "forgotten", "data": [1]})
    page = opened()
    page.upload(json.dumps(workspace).encode())
    assert await edited(page) is not TWO
    assert "forgotten" in page.whole_html


@live
async def test_an_edit_outlives_reset_and_back_and_can_be_undone():
    page = opened()
    assert not page.editor.earlier
    set_count(page, 5)
    changed = page.model
    page.act("reset")
    page.open("view=explore")
    assert page.model is changed
    assert opened(page.address[1:]).model == changed
    page.act("model_example", "abcd")
    assert page.model != changed
    for wanted in changed, TWO:
        page.act("model_undo")
        assert page.model == wanted


@live
async def test_redo_retraces_undo_with_the_switches_until_another_change():
    def enabled():
        return re.findall(r'data-action="model_(\w+do)" title="[^"]*">', page.whole_html)

    page = opened("model=abcd&off=2")
    assert enabled() == []
    states = [(page.model, page.values["off"])]
    for change in lambda: set_count(page, 9), lambda: page.edit("nuisances", 5, "remove", row=0):
        change()
        states.append((page.model, page.values["off"]))
    assert [off for _, off in states] == [{1}, {1}, {0}]
    for action, index, buttons in (
        *(("undo", 1, ["undo", "redo"]), ("undo", 0, ["redo"]), ("undo", 0, ["redo"])),
        *(("redo", 1, ["undo", "redo"]), ("redo", 2, ["undo"]), ("redo", 2, ["undo"])),
        ("undo", 1, ["undo", "redo"]),
    ):
        page.act(f"model_{action}")
        assert ((page.model, page.values["off"]), enabled()) == (states[index], buttons)
    set_count(page, 11)
    page.act("model_redo")
    assert (page.model.channels[0].n, enabled()) == (11, ["undo"])


@live
async def test_only_an_example_s_title_says_that_it_was_edited():
    page = opened()
    for n in 5, 6:
        set_count(page, n)
        assert page.values["model"].title == EXAMPLES["two-channels"] + " (edited)"
    page.act("model_rename", "Mine")
    set_count(page, 7)
    assert page.values["model"].title == "Mine"


def test_a_download_keeps_a_switch_off_for_the_core_and_for_the_page(tmp_path):
    page = opened("model=shared-control-region&off=1")
    whole, path = page.model, tmp_path / "saved.toml"
    page.act("model_download")
    [content] = page.downloads.values()
    path.write_bytes(content)
    assert b"[held]" in content
    limit = ll.asymptotic_cls(ll.load(path)).observed
    assert limit == pytest.approx(ll.asymptotic_cls(without(whole, ["Z control region"])).observed)
    assert page.readouts["asymptotic_cls_mu"] == headline(limit)
    assert headline(limit) != headline(ll.asymptotic_cls(whole).observed)
    uploaded, (model, held) = opened(), load_whole(path)
    uploaded.upload(content, path.name)
    for again in uploaded, opened("", opening_values(model, path.name, held)):
        assert (again.model, again.values["off"], again.readouts) == (whole, {0}, page.readouts)


@pytest.mark.parametrize("model", [TWO, generated(60, 150)], ids=["small", "large"])
@live
async def test_a_download_right_after_an_edit_holds_that_edit(model):
    page = opened("", {"model": Document.of(model, "mine.toml")})
    set_count(page, 77)
    page.act("model_download")
    set_count(page, 78)
    assert len(page.editor.waiting) == 3 * page.values["model"].large
    assert (await edited(page)).channels[0].n == 78
    assert ll.loads(page.downloads["mine.toml"]).channels[0].n == 77


@live
async def test_the_history_comes_back_after_a_reload():
    page = opened()
    for n in 5, 6, 7:
        set_count(page, n)
    page.act("model_undo")
    again = Page(page.address, kept=page.kept)
    counts = [again.model.channels[0].n]
    for action in "redo", "undo", "undo", "undo":
        again.act(f"model_{action}")
        counts.append(again.model.channels[0].n)
    assert (counts[:-1], again.model) == ([6, 7, 6, 5], TWO)


@live
async def test_edits_that_were_waiting_at_a_reload_are_made_once_the_tab_has_sent_the_model():
    page = opened()
    page.upload(ll.dumps(generated(60, 150)).encode())
    await edited(page)
    set_count(page, 77)
    address, kept, [(_, packed)] = page.address, page.kept, page.told_as("model_kept")
    page.act("model_undo")  # which drops the edit from this page
    assert not page.editor.waiting
    again = Page(address, kept=kept)
    assert again.model is None
    again.act("model_restore", packed)
    assert (await edited(again)).channels[0].n == 77
    again.act("model_undo")
    assert again.model == page.model


@pytest.mark.parametrize("large", [False, True], ids=["in the link", "in the tab"])
@live
async def test_a_changed_file_on_the_server_replaces_the_old_one_and_undo_gives_that(large):
    old, new = generated(60, 150) if large else TWO, example("abcd").model
    page = Page(start=opening_values(old, "card.txt"))
    same = Page(page.address, opening_values(old, "card.txt"), page.kept)
    assert (same.model, same.editor.earlier) == (old, [])
    assert "has changed" not in same.html
    again = Page(page.address, opening_values(new, "card.txt"), page.kept)
    assert again.model == new
    assert "has changed" in again.html
    again.act("model_undo")
    for key in again.told_as("model_wanted"):
        again.act("model_restore", dict(page.told_as("model_kept"))[key])
    assert await edited(again) == old


@live
async def test_a_changed_file_on_the_server_leaves_a_visitor_s_own_edits():
    page = Page(start=opening_values(TWO, "card.txt"))
    set_count(page, 9)
    again = Page(page.address, opening_values(example("abcd").model, "card.txt"), page.kept)
    assert again.model == page.model


@live
async def test_a_large_model_is_kept_by_its_tab_and_another_tab_says_so():
    large, page = generated(60, 150), opened()
    page.upload(ll.dumps(large).encode())
    assert await edited(page) == large
    assert len(page.address) < 300
    [(key, packed)] = page.told_as("model_kept")
    other = opened(page.address[1:] + "&off=2")
    assert other.told_as("model_wanted") == [key]
    other.act("model_restore", "")  # this tab has no copy
    assert "too large for a link" in other.parts["explanation"]
    assert not other.readouts
    other.act("model_restore", packed)
    assert await edited(other) == large
    assert other.values["off"] == {1}
    assert opened(page.address[1:], {"model": page.values["model"]}).model == large


@pytest.mark.parametrize("query", ["model=z.eJw", "model=z.é", "model=../x", "off=0", "off=a"])
def test_a_damaged_link_is_reported(query):
    assert "was not used" in next(iter(read_address(Visit, query)[1].values()))


def test_a_link_and_a_file_of_an_earlier_release_still_open():
    page = Page(OLD_LINK)
    assert "was not used" not in page.whole_html
    assert (page.model, page.values["model"].title) == (OLD_MODEL, "Two widths")
    limit = ll.hybrid_cls(ll.counting(n=5, s=2.5, b=3.2, sigma_s=0.2), cl=0.9).observed
    assert page.readouts["hybrid_cls_mu"] == headline(limit) == "2.595"
    page.upload(OLD_FILE, "old.toml")
    assert (page.model, page.values["model"].title) == (OLD_MODEL, "old.toml")
