from random import Random
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

import limitlab as ll
from limitlab.formats.files import load_whole
from limitlab_dashboard.state.document import example

METHODS = ("hybrid_cls", "bayesian", "asymptotic_cls")
TWO = "view=model&model=two-channels&band=false"


def assert_shows(visitor, model):
    signal = sum(p.rate for _, p in model.columns if p.signal)
    for name in METHODS:
        limit = signal * getattr(ll, name)(model).observed
        assert visitor.readout(name) == pytest.approx(limit, rel=5e-4)


def cell(visitor, row, field):
    """Rows count from 1, as the table shows them."""
    number = visitor.page.locator(f"[tabulator-field=no]:text-is('{row}')")
    number = number.or_(visitor.page.locator(f"[data-remove='{row - 1}']"))
    return visitor.page.locator(".tabulator-row", has=number).locator(f"[tabulator-field={field}]")


def type_in(visitor, row, field, text):
    cell(visitor, row, field).click()
    cell(visitor, row, field).locator("input").fill(text)


def enter(visitor, row, field, text):
    type_in(visitor, row, field, text)
    visitor.page.keyboard.press("Enter")
    visitor.settle()


def new_row(visitor):
    return visitor.page.locator(".new-row:visible input").all()


def add(visitor, *cells):
    for box, text in zip(new_row(visitor), cells, strict=False):
        box.fill(text)
    visitor.click("[data-add]:visible")


def paste(visitor, text):
    visitor.page.evaluate("(text) => navigator.clipboard.writeText(text)", text)
    visitor.page.keyboard.press("ControlOrMeta+V")
    visitor.settle()


def rates(model):
    return [process.rate for _, process in model.columns]


def choose_file(visitor, path, content):
    path.write_bytes(content)
    visitor.page.set_input_files("[data-upload]", path)


def wait_for_text(visitor, selector, text):
    visitor.page.locator(selector, has_text=text).wait_for(timeout=60_000)


def wait_for_title(visitor, title):
    expect(visitor.page.locator(".model-title input")).to_have_value(title, timeout=60_000)


def downloaded(visitor, load=ll.load):
    with visitor.page.expect_download() as download:
        visitor.page.click("[data-action=model_download]")
    return load(download.value.path())


def test_tables_are_edited_and_the_edits_outlive_a_reload(visit):
    visitor = visit(TWO)
    assert "unequal" in visitor.text(".part-explanation")
    enter(visitor, 2, "rate", "1,500")
    assert visitor.text(".table-foot .refusal").startswith("Row 2")
    assert cell(visitor, 2, "rate").inner_text() == "1,500"
    assert_shows(visitor, example("two-channels").model)
    enter(visitor, 2, "rate", "1,5")
    assert (cell(visitor, 2, "rate").inner_text(), visitor.text(".table-foot .refusal")) == (
        "1.5",
        "",
    )
    for table, cells in ("nuisances", ["k"]), ("effects", ["k", "", "background", "1.3"]):
        visitor.choose("table", table)
        add(visitor, *cells)
    visitor.choose("table", "counts")
    visitor.click("[data-remove='1']")
    channels = [ll.channel("tight", 2, {"signal": 1}, {"background": 1.5})]
    model = ll.Model(channels, [ll.nuisance("k", {"background": 1.3})])
    assert_shows(visitor, model)
    assert "as they must" in visitor.text(".part-explanation")
    visitor.click(".ranking [data-nuisance='0']")
    visitor.page.reload()
    visitor.settle()
    assert_shows(visitor, ll.Model(channels))
    assert downloaded(visitor) == ll.Model(channels)
    assert downloaded(visitor, load_whole) == (model, {"k": 0})


def test_files_pasted_text_and_explore_open_and_names_stay_text(visit, tmp_path):
    visitor = visit(f"{TWO}&n=7&s=2&b=3&background=estimate&sigma_b=0")
    bad = {
        "no 'rate' line": b"imax one",
        "not UTF-8": Random(1).randbytes(16_000_000),  # more than one message can hold
        "limit of 100 MB": b" " * 100_000_001,
    }
    for message, content in bad.items():
        choose_file(visitor, tmp_path / "bad.txt", content)
        wait_for_text(visitor, ".source .refusal", message)
    visitor.settle()
    assert_shows(visitor, example("two-channels").model)
    name = "<i id='x'>$a$ **b**"
    model = ll.Model([ll.channel(name, 4, {name: 2}, {"b": 3})], [ll.nuisance(name, {"b": 1.2})])
    visitor.click("[popovertarget=model-paste]:not([data-paste])")
    visitor.page.fill("#model-paste textarea", ll.dumps(model))
    visitor.click("[data-paste]")
    wait_for_title(visitor, "Pasted text")
    visitor.settle()
    assert_shows(visitor, model)
    assert visitor.text(".ranking .name") == cell(visitor, 1, "process").inner_text() == name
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
    wait_for_title(visitor, "large.toml")
    visitor.settle()
    assert visitor.page.locator(".unlinked").is_visible()
    visitor.click("[data-link]")
    visitor.page.get_by_text("No link can hold this model").wait_for()
    visitor.page.reload()
    visitor.settle()
    assert_shows(visitor, model)
    assert downloaded(visitor) == model
    assert "too large for a link" in visit(urlencode(visitor.query())).text(".part-explanation")


def test_a_download_holds_an_edit_that_was_not_entered(visit):
    visitor = visit(TWO)
    type_in(visitor, 2, "rate", "7")
    assert rates(downloaded(visitor)) == [1, 7, 2, 6]


def test_typing_goes_on_in_the_next_cell_while_the_last_is_answered(visit):
    visitor = visit("view=model&table=counts&band=false")
    cell(visitor, 1, "observed").click()
    for text in "60,5", "Tab", "a slowly typed name", "Tab", "50", "Enter":
        if text in ("Tab", "Enter"):
            visitor.page.keyboard.press(text)
        else:
            visitor.page.keyboard.type(text, delay=40)
    first, second, *_ = downloaded(visitor).channels
    assert (first.n, second.name, second.n) == (60.5, "a slowly typed name", 50)


def test_a_double_click_removes_one_row(visit):
    visitor = visit("view=model&table=effects&band=false")
    visitor.page.locator("[data-remove='1']").dblclick(delay=120)
    visitor.settle()
    assert visitor.page.locator(".sheet").get_attribute("data-length") == "9"


def test_a_refused_cell_and_a_half_typed_row_outlast_other_edits(visit):
    visitor = visit(TWO)
    new_row(visitor)[1].fill("fakes")
    enter(visitor, 2, "rate", "many")
    enter(visitor, 4, "rate", "5")
    visitor.choose("table", "counts")
    assert "Yields, row 2" in visitor.text(".table-foot .refusal")
    visitor.choose("table", "yields")
    expect(cell(visitor, 2, "rate")).to_have_text("many")
    expect(cell(visitor, 2, "rate")).to_contain_class("refused")
    assert "The model keeps 0.5" in visitor.text(".table-foot .refusal")
    assert new_row(visitor)[1].input_value() == "fakes"


def test_a_new_row_comes_into_sight_and_find_searches_every_column(visit):
    visitor = visit("view=model&band=false")
    visitor.page.fill("[type=search]", "8.1")
    visitor.settle()
    expect(visitor.page.locator(".tabulator-row")).to_have_count(1)
    add(visitor, "140-150 GeV", "fakes", "2")
    expect(cell(visitor, 11, "process")).to_have_text("fakes")
    expect(cell(visitor, 11, "process")).to_be_in_viewport(ratio=0.9)
    assert [box.input_value() for box in new_row(visitor)] == ["", "", ""]


def test_cells_and_rows_are_pasted_from_a_spreadsheet(visit):
    visitor = visit(TWO)
    cell(visitor, 2, "rate").click()
    paste(visitor, "0,75\r\n3\r\n")
    visitor.choose("table", "counts")
    new_row(visitor)[0].click()
    paste(visitor, "third\t9\nfourth\t1\n")
    model = downloaded(visitor)
    assert rates(model)[:4] == [1, 0.75, 3, 6]
    assert [(c.name, c.n) for c in model.channels[2:]] == [("third", 9), ("fourth", 1)]
    visitor.click("[data-action=model_undo]")
    assert len(downloaded(visitor).channels) == 2
    visitor.click("[data-action=model_redo]")
    assert downloaded(visitor) == model


def test_a_new_model_is_named_and_measured_in_a_sideband(visit):
    visitor = visit(TWO)
    visitor.click("[data-action=model_new]")
    visitor.page.fill(".model-title input", "Dijet search")
    visitor.click("[popovertarget=sideband]")
    boxes = visitor.page.locator("#sideband input").all()
    for box, text in zip(boxes, ["background", "", "14", "1.1"], strict=True):
        box.fill(text)
    visitor.click("#sideband button")
    assert_shows(visitor, ll.counting(n=3, m=14, tau=1.1))
    expect(cell(visitor, 2, "yield")).to_have_text("12.73")
    assert visitor.page.locator(":popover-open").count() == 0
    wait_for_title(visit(urlencode(visitor.query())), "Dijet search")


def test_a_list_and_a_switch_in_a_table_change_the_model(visit):
    visitor = visit("view=model&table=nuisances&band=false")
    visitor.click(".tabulator-row [data-row='1']")
    assert visitor.query()["off"] == "2"
    visitor.choose("table", "effects")
    cell(visitor, 1, "response").click()
    visitor.click(".tabulator-edit-list-item:text-is('linear')")
    model, _ = downloaded(visitor, load_whole)
    assert isinstance(model.nuisances[0].effects[0].response, ll.Linear)
