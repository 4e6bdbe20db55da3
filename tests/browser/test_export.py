import pytest


def test_the_dialog_saves_files_and_copies_lines_that_give_the_readouts(visit):
    visitor = visit("n=5&b=3.2&background=estimate")
    page = visitor.page
    visitor.click("[data-action=export]")
    assert page.locator("dialog[open] tr").count() == 6
    starts = {"svg": b"<?xml", "pdf": b"%PDF", "png": b"\x89PNG", "csv": b"\xef\xbb\xbfseries,"}
    for kind, start in starts.items():
        with page.expect_download(timeout=120_000) as saved:
            page.get_by_label(f"CLs as {kind.upper()}", exact=True).click()
        assert saved.value.suggested_filename == f"cls_curve.{kind}"
        assert saved.value.path().read_bytes().startswith(start)

    visitor.click("[data-copy]")
    found = {}
    exec(visitor.clipboard(), {"print": found.__setitem__})
    for name in "hybrid_cls", "bayesian", "asymptotic_cls":
        assert found[name] == pytest.approx(visitor.readout(name), abs=5e-4)

    page.keyboard.press("Escape")
    visitor.choose("view", "equivalence")
    assert not page.locator("dialog[open]").count()
    visitor.click("[data-action=export]")
    assert page.locator("dialog[open] tr").count() == 5
