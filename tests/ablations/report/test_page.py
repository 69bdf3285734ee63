import shutil
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from ablations.report import page as pages
from ablations.report.figures import save_figures
from ablations.report.printable import printable
from ablations.report.sheets import sheet_of
from tests.ablations.analysis.made_up import SCORE, row, table

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def render_page(result):
    return pages.render_page(sheet_of(result))


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
def test_the_page_reads_offline_on_a_laptop_and_a_phone(awkward_table, awkward_names, tmp_path):
    from playwright.sync_api import sync_playwright

    path = tmp_path / "report.html"
    path.write_text(render_page(awkward_table), encoding="utf-8")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)
        page = browser.new_context(offline=True).new_page()
        requests, complaints = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(path.as_uri())
        for width in (1280, 375):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert set(map(printable, awkward_names)) <= set(page.locator("th").all_text_contents())
        assert page.title() == awkward_names[1]
        assert page.locator("script, b, i").count() == 0
        assert "<b>ein</b> Hund" in page.locator("dd").all_text_contents()
        assert page.locator("h2").all_text_contents() == [
            "Findings",
            "The table",
            "Differences",
            "Training",
            "Quality against cost",
            "By sentence length",
            "Sample outputs",
            "To run it again",
        ]
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        browser.close()
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert not complaints


def test_a_page_needs_nothing_but_scores():
    page = render_page(table(row("base", [1.0, 1.1, 1.2]), row("b", [5.0, 5.1, 5.2])))
    assert "is better than the base: +4.00" in page
    assert "Sample outputs" not in page
    assert "provisional" in render_page(table(row("base", ["pending"]), row("b", ["pending"])))


def test_names_stay_text_in_figures(awkward_table, tmp_path):
    paths = {path.stem: path for path in save_figures(awkward_table, tmp_path, "svg")}
    assert {"curves-logit_variance", "curves-train_loss-2", "length-score"} <= paths.keys()
    for name in ("differences-score", "curves-logit_variance"):
        texts = set(ElementTree.parse(paths[name]).getroot().itertext())
        assert r"$\frac{a$ and $b$" in texts
        assert not any("mathdefault" in text for text in texts)


@pytest.mark.parametrize(("format", "magic"), [("pdf", b"%PDF"), ("png", b"\x89PNG")])
def test_figures_stay_in_their_folder(tmp_path, format, magic):
    rows = row("base", [1.0, 2.0], "../val/f1"), row("b", [2.0, 3.0], "../val/f1")
    result = table(*rows, metric=replace(SCORE, name="../val/f1"))
    [path] = save_figures(result, tmp_path / "new", format)
    assert path == tmp_path / "new" / f"differences-val-f1.{format}"
    assert path.read_bytes().startswith(magic)
