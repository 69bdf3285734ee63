import io
import re
from dataclasses import replace
from html import unescape
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from playwright.sync_api import expect

from ablations.analysis.table import build_table
from ablations.planning.results import combined
from ablations.records.results import RowResult, StudyResults
from ablations.report.formats import page as pages
from ablations.report.plots.canvas import BLUE, VERMILION
from ablations.report.plots.figures import draw, save_figures
from ablations.report.plots.labels import labels
from ablations.report.printable import printable
from ablations.report.sheets import sheet_of
from tests.ablations.analysis.made_up import SCORE, render, row, table
from tests.browsers import LAPTOP, PHONE, offline_page


def render_page(result):
    return pages.render_page(sheet_of(result))


def test_the_page_reads_offline_on_a_laptop_and_a_phone(awkward_table, awkward_names, tmp_path):
    def hints():
        sizes = """boxes => boxes.map(x =>
            [x.scrollWidth > x.clientWidth, getComputedStyle(x, '::before').fontSize != '0px'])"""
        page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
        return {tuple(pair) for pair in page.locator(".scroll").evaluate_all(sizes)}

    def brightness():
        return np.asarray(Image.open(io.BytesIO(page.locator("img").first.screenshot()))).mean()

    path = tmp_path / "report.html"
    path.write_text(render_page(awkward_table), encoding="utf-8")
    with offline_page(path) as page:
        for width in (LAPTOP, PHONE):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            line = page.locator("tr", has_text=f"key={awkward_names[0]}")
            expect(line.get_by_text("better")).to_be_in_viewport(ratio=1)
            assert hints() <= {(True, True), (False, False)}
        page.set_viewport_size({"width": 240, "height": 800})
        assert (True, True) in hints()
        assert set(map(printable, awkward_names)) <= set(page.locator("th").all_text_contents())
        assert page.title() == awkward_names[1]
        assert page.locator("script, b, i").count() == 0
        assert "<b>ein</b> Hund" in page.locator("dd").all_text_contents()
        headings = page.locator("h2").all_text_contents()
        assert page.locator("nav a").all_text_contents() == headings
        page.locator("nav a").last.press("Enter")
        expect(page.locator("h2").last).to_be_in_viewport()
        assert headings == [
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
        assert brightness() > 200
        page.emulate_media(color_scheme="dark")
        assert brightness() < 50
        expect(page.locator("body")).to_have_css("background-color", "rgb(20, 20, 20)")


def test_the_findings_say_what_a_row_changes_and_what_it_is_tested_against():
    def setting(shift):
        rows = [
            row("base", [1.0, 1.1, 1.2]),
            row("all", [5.0, 5.1, 5.2], changes={"a": 1, "b": 2}),
            row("without a", [x + shift for x in (5.0, 5.1, 5.2, 5.1)], against="all"),
        ]
        return StudyResults("study", "valid", [SCORE], rows)

    result = build_table(combined({"small": setting(-2), "large": setting(3)}))
    page = pages.render_page(sheet_of(result), False).partition("</table>")[0]
    head, _, everything, without = (
        " ".join(unescape(re.sub("<[^>]*>", " ", line)).split()) for line in page.split("<tr>")[1:]
    )
    assert head.endswith("small large across settings")
    assert everything.startswith("all a=1, b=2 5.10")
    assert re.fullmatch(
        r"without a against 'all' 3.10 ± \S+ worse -2.00 \[.*\] seeds: 4 "
        r"8.10 ± \S+ better \+3.00 \[.*\] seeds: 4 flips",
        without,
    )
    drawn = {x.name: "|".join(ElementTree.XML(x.content).itertext()) for x in draw(result, "svg")}
    assert "without a" in next(iter(drawn.values())) and "small" in next(iter(drawn.values()))
    assert "against all" in drawn["differences-score-large"]
    assert "from the base" not in drawn["differences-score-large"]


def test_the_findings_give_the_margin_the_tuning_and_the_papers_differences():
    rows = [
        row("base", [18.0, 18.1, 18.2], paper={"score": 27.3}, tuned={"lr": 0.0012345}),
        row("LSTM", [15.0, 15.1, 15.2], paper={"score": 24.6}),
        RowResult("MoE", [], paper={"score": 26.03}),
        RowResult("conv", [], paper={"score": 25.16}, trials_diverged=True),
    ]
    result = table(*rows, margins={"score": 1.0})
    page = pages.render_page(sheet_of(result), False).partition("</table>")[0]
    before, head, base, lstm, quoted, lost = (
        " ".join(unescape(re.sub("<[^>]*>", " ", line)).split()) for line in page.split("<tr>")
    )
    assert "score against the paper: 1 agrees, 0 disagree" in before
    assert head.endswith("higher is better; margin 1")
    assert base.startswith("base tuned: lr=0.00123 ") and lstm.startswith("LSTM not tuned")
    assert lstm.endswith("paper's Δ -2.7: agrees") and quoted == "MoE quoted paper's Δ -1.27"
    assert "trials diverged" in lost
    # The paper's scores are of other data.
    for brief in (page, *(render(result, x, 120, False) for x in ("text", "markdown", "latex"))):
        assert "1.27" in brief and not re.search(r"27\.3|24\.6|26\.03", brief)
    assert re.search(r"LSTM +-3.00 +-2.7 +agrees +24.6", render(result, "text"))


@pytest.mark.parametrize(
    ("names", "told_by"),
    [
        ("a long name for a model with {} positions and a long ending", ["rotary", "learned"]),
        ("model.d_model=128, model.heads={}, model.positions=learned", ["4", "16"]),
        ("とても長い名前のモデルで位置は{}でありさらに長い終わりが続く", ["回転", "学習"]),
        ("x" * 40 + "{}" + "x" * 40, ["a", "b"]),
    ],
)
def test_long_names_that_differ_in_the_middle_get_labels_that_say_how(names, told_by):
    short = labels(map(names.format, told_by))
    assert all(part in short[names.format(part)] for part in told_by)


@given(
    st.lists(st.text("ab ,", max_size=12).map(lambda x: f"{'a' * 20}{x}{'b ' * 9}"), unique=True)
)
@settings(derandomize=True, max_examples=50, deadline=None)
def test_different_names_never_share_a_label(names):
    short = labels(names, 24)
    assert len(set(short.values())) == len(names) and all(len(x) <= 24 for x in short.values())


def test_every_figure_tells_long_names_apart_and_no_line_has_a_verdicts_colour():
    history = [{"step": step, "train_loss": 1.0} for step in (1, 2)]
    kinds = ["rotary", "alibi", "learned", "no", "fixed", "relative"]
    rows = [
        row(
            f"a long name for a model with {kind} positions and a long ending",
            [n, n + 0.1],
            each={"history": lambda: history},
            parameters=n,
        )
        for n, kind in enumerate(kinds, 1)
    ]
    drawn = {x.section: x.content.decode() for x in draw(table(*rows), "svg")}
    assert set(drawn) == {"differences", "curves", "cost"}
    assert all(kind in figure for figure in drawn.values() for kind in kinds[1:])
    assert BLUE in drawn["differences"] and BLUE not in drawn["curves"]
    assert VERMILION not in drawn["curves"]


def test_a_page_needs_nothing_but_scores():
    page = render_page(table(row("base", [1.0, 1.1, 1.2]), row("b", [5.0, 5.1, 5.2])))
    assert "is better than the baseline: +4.00" in page
    assert "Sample outputs" not in page
    assert "provisional" in render_page(table(row("base", ["pending"]), row("b", ["pending"])))


def test_names_stay_text_in_the_page(awkward_table, awkward_names):
    page = pages.render_page(sheet_of(awkward_table), False)
    assert all(printable(name) in unescape(page) for name in awkward_names)
    assert not re.search("<(script|img|b|i)[ >]|\x1b", page)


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
