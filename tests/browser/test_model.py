from random import Random
from urllib.parse import urlencode

import pytest

import limitlab as ll
from limitlab_dashboard.state.document import example

METHODS = ("hybrid_cls", "bayesian", "asymptotic_cls")
TWO = "view=model&model=two-channels&band=false"


def assert_shows(visitor, model):
    signal = sum(p.rate for _, p in model.columns if p.signal)
    for name in METHODS:
        limit = signal * getattr(ll, name)(model).observed
        assert visitor.readout(name) == pytest.approx(limit, rel=5e-4)


def cell(visitor, row, column):
    return visitor.page.locator(f"[data-row='{row}'] [data-column='{column}'] > *")


def enter(visitor, box, text):
    box.fill(text)
    box.press("Enter")
    visitor.settle()


def choose_file(visitor, path, content):
    path.write_bytes(content)
    visitor.page.set_input_files("[data-upload]", path)


def wait_for_text(visitor, selector, text):
    visitor.page.locator(selector, has_text=text).wait_for(timeout=60_000)


def downloaded(visitor):
    with visitor.page.expect_download() as download:
        visitor.page.click("[data-action=model_download]")
    return ll.load(download.value.path())


def test_tables_are_edited_and_the_edits_outlive_a_reload(visit):
    visitor = visit(TWO)
    assert "unequal" in visitor.text(".part-explanation")
    enter(visitor, cell(visitor, 1, 3), "1,500")
    assert "ambiguous comma" in visitor.text(".tables .refusal")
    assert cell(visitor, 1, 3).input_value() == "1,500"
    assert_shows(visitor, example("two-channels").model)
    enter(visitor, cell(visitor, 1, 3), "1.5")
    for table, cells in ("nuisances", ["k"]), ("effects", ["k", "", "background", "1.3"]):
        visitor.click(f"[data-action=model_table][value={table}]")
        for box, text in zip(visitor.page.locator("tfoot input").all(), cells, strict=False):
            box.fill(text)
        visitor.click("[data-add]")
    visitor.click("[data-action=model_table][value=counts]")
    visitor.click("[data-row='1'] [data-remove]")
    channels = [ll.channel("tight", 2, {"signal": 1}, {"background": 1.5})]
    model = ll.Model(channels, [ll.nuisance("k", {"background": 1.3})])
    assert_shows(visitor, model)
    assert "as they must" in visitor.text(".part-explanation")
    visitor.click(".ranking [data-nuisance='0']")
    visitor.page.reload()
    visitor.settle()
    assert_shows(visitor, ll.Model(channels))
    assert downloaded(visitor) == model


def test_files_pasted_text_and_explore_open_and_names_stay_text(visit, tmp_path):
    visitor = visit(f"{TWO}&n=7&s=2&b=3&background=estimate&sigma_b=0")
    bad = {
        "no 'rate' line": b"imax one",
        "not UTF-8": Random(1).randbytes(10_000_000),  # the longest message that a page sends
        "limit of 10 MB": b" " * 30_000_000,
    }
    for message, content in bad.items():
        choose_file(visitor, tmp_path / "bad.txt", content)
        wait_for_text(visitor, ".source .refusal", message)
    assert_shows(visitor, example("two-channels").model)
    name = "<i id='x'>$a$ **b**"
    model = ll.Model([ll.channel(name, 4, {name: 2}, {"b": 3})], [ll.nuisance(name, {"b": 1.2})])
    visitor.click("[popovertarget=model-paste]:not([data-paste])")
    visitor.page.fill("#model-paste textarea", ll.dumps(model))
    visitor.click("[data-paste]")
    wait_for_text(visitor, ".model-title", "Pasted text")
    visitor.settle()
    assert_shows(visitor, model)
    assert visitor.text(".ranking .name") == cell(visitor, 0, 1).input_value() == name
    assert visitor.page.locator("#x").count() == 0
    visitor.click("[data-action=model_from_explore]")
    assert_shows(visitor, ll.counting(n=7, s=2, b=3))
    visitor.page.select_option("[data-examples]", "abcd")
    visitor.settle()
    assert visitor.query()["model"] == "abcd"


def test_a_model_too_large_for_a_link_outlives_a_reload(visit, tmp_path):
    backgrounds = {Random(i).randbytes(40).hex(): 0.01 for i in range(100)}
    visitor, model = visit(TWO), ll.Model([ll.channel("one", 3, {"s": 1}, backgrounds)])
    choose_file(visitor, tmp_path / "large.toml", ll.dumps(model).encode())
    wait_for_text(visitor, ".model-title", "large.toml")
    visitor.settle()
    assert visitor.page.locator(".unlinked").is_visible()
    visitor.page.reload()
    visitor.settle()
    assert_shows(visitor, model)
    assert downloaded(visitor) == model
    assert "too large for a link" in visit(urlencode(visitor.query())).text(".part-explanation")
