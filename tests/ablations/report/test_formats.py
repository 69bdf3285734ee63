import csv
import io
import json
import re
import shutil
import subprocess
from dataclasses import replace
from html import unescape

import pytest
from markdown_it import MarkdownIt
from rich.cells import cell_len

from ablations.analysis.table import build_table
from ablations.records.results import Metric, RowResult, StudyResults
from ablations.report.notebook import Result
from ablations.report.numbers import abbreviated, p_value
from ablations.report.printable import printable
from ablations.report.sheets import sheet_of
from tests.ablations.analysis.made_up import SCORE, render, row, table

FORMATS = ["text", "markdown", "latex", "csv", "json"]
BASE = row("base", [20.0, 20.5, 21.3])
LOW = row("low", [17.0, 17.4, 18.1])


def test_every_format_has_the_same_numbers():
    result = table(BASE, LOW)
    score = json.loads(render(result, "json"))["rows"][1]["metrics"]["score"]
    assert (score["mean"], score["delta"]) == pytest.approx((17.5, -3.1))
    line = list(csv.DictReader(io.StringIO(render(result, "csv"))))[1]
    frame = Result(sheet_of(result)).to_pandas()
    for key in ("mean", "sd", "n", "delta", "low", "high", "p"):
        assert float(line[f"score_{key}"]) == frame[f"score_{key}"][1] == score[key]
    printed = [render(result, format) for format in FORMATS[:3]] + [
        Result(sheet_of(result))._repr_html_()
    ]
    for text in printed:
        text = text.replace("$-$", "-").replace(r"$\pm$", "±").replace("\xa0", " ")
        assert "17.50 ± 0.56" in text
        assert "-3.10" in text
        assert f"{score['low']:+.2f}, {score['high']:+.2f}" in text
    assert Result(sheet_of(result)).to_dict() == json.loads(render(result, "json"))
    assert str(Result(sheet_of(result))) + "\n" == render(result, "text", 80, False)


def test_json_has_every_key_on_every_row(awkward_table, awkward_names):
    data = json.loads(render(awkward_table, "json"), parse_constant=pytest.fail)
    base, *others, broken = data["rows"]
    assert [other["name"] for other in others] == awkward_names
    assert (data["study"], data["split"], base["changes"]) == ("study", "valid", {})
    assert base.keys() == broken.keys() >= {"parameters", "diverged", "tuned", "flops", "flags"}
    assert base["metrics"]["score"].keys() == broken["metrics"]["score"].keys()
    assert (broken["diverged"], broken["metrics"]["score"]["n"]) == (1, 0)
    assert broken["runs"][2].keys() >= {"id", "training_id", "seed", "status", "folder", "error"}
    assert broken["runs"][2]["metrics"] == {"score": None}
    assert len(base["by_length"]["score"]) == len(data["length_bins"]) > 1


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("values", [[], ["pending"], [float("nan")], [0.0, 0.0], [1e-9, 1e30]])
def test_bare_tables_print(format, values):
    text = render(table(row("first", values), row("second", values)), format)
    assert "second" in text
    assert not re.search(r"\b(nan|inf|None)\b", text, re.IGNORECASE)


@pytest.mark.parametrize("format", FORMATS)
def test_no_format_lets_an_escape_reach_the_terminal(awkward_table, format):
    assert "\x1b" not in render(awkward_table, format)


@pytest.mark.parametrize("width", [40, 60, 80, 120])
def test_text_keeps_within_its_width(awkward_table, width):
    assert max(map(cell_len, render(awkward_table, "text", width).splitlines())) <= width


def test_text_explains_unfinished_rows_and_shows_run_ids(awkward_table):
    text = render(awkward_table, "text", 200)
    assert "0 of 3, 1 diverged, 1 failed, 1 pending" in text
    assert "'broken', seed 2, failed: <i>out</i> of room" in text
    assert text.count("provisional") == 1
    assert awkward_table.rows[0].result.runs[0].id[:8] in text


def test_survivors_are_marked():
    text = render(table(BASE, row("b", [17.0, 18.0, "diverged"])), "text")
    assert "2 of 3, 1 diverged" in text
    assert re.search(r"17.50 ± 0.71† +-3.10 +unstable", text)


def test_a_grid_gets_a_two_way_table():
    cells = [("dot", True), ("dot", False), ("additive", True), ("additive", False)]
    rows = [row(str(i), [i, i + 1.0], cell=cell) for i, cell in enumerate(cells)]
    text = render(table(*rows, grid={"kind": ["dot", "additive"], "scaled": [True, False]}), "text")
    assert re.search(r"kind +true +false\n.*\ndot +0.50 ± 0.71 +1.50 ± 0.71\nadditive +2.50", text)


def test_tuned_values_and_quoted_rows_are_shown():
    tuned = replace(BASE, tuned={"lr": 0.0012345, "n": 4}, importances={"lr": 0.9, "n": 0.1})
    text = render(table(tuned, RowResult("GNMT", [], paper={"score": 24.6})), "text")
    assert re.search(r"base +0.00123 \(90%\) +4 \(10%\)", text)
    assert re.search(r"GNMT +quoted", text)
    assert re.search(r"GNMT +– +24.6", text)


def test_an_extra_metric_is_only_in_the_data_formats():
    result = table(BASE, LOW, metric=replace(SCORE, extra=True))
    assert ["17.5" in render(result, format) for format in FORMATS] == [False] * 3 + [True] * 2


@pytest.mark.parametrize(("margins", "judged"), [({}, False), ({"seconds": 5}, True)])
def test_a_cost_shows_its_verdicts_once_it_has_a_margin(margins, judged):
    metrics = [SCORE, Metric("seconds", "seconds", "min", cost=True)]
    rows = [row("base", [60, 61, 62], "seconds"), row("slow", [90, 91, 92], "seconds")]
    text = render(build_table(StudyResults("s", None, metrics, rows, margins=margins)), "text")
    assert "91.00 ± 1.00" in text
    assert ("worse" in text) == judged


def test_small_scores_keep_their_digits():
    result = table(row("base", [0.00120, 0.00124, 0.00128]), row("b", [0.00150, 0.00154, 0.00158]))
    assert "0.001540 ± 0.000040" in render(result, "text")


def test_rounding_does_not_mislead():
    assert [p_value(p) for p in (0.0004, 0.04996, 0.05)] == ["<0.001", "0.049", "0.050"]
    counts = (950, 604_160, 999_999, 65_110_016)
    assert list(map(abbreviated, counts)) == ["950", "604k", "1.00M", "65.1M"]


def test_names_stay_text_in_markdown(awkward_table, awkward_names):
    html = MarkdownIt("commonmark").enable("table").render(render(awkward_table, "markdown"))
    cells = [unescape(cell) for cell in re.findall(r"<td[^>]*>([^<]*)</td>", html)]
    assert set(map(printable, awkward_names)) <= set(cells)
    assert not re.search("<(script|img|a|i|code)[ >]", html)


def test_a_spreadsheet_runs_no_name(awkward_table):
    names = [line["name"] for line in csv.DictReader(io.StringIO(render(awkward_table, "csv")))]
    assert len(names) == len(awkward_table.rows)
    assert "'=1+1" in names


def test_the_caption_is_short_and_the_details_have_the_method(awkward_table):
    caption = re.search(r"\\caption.*", render(awkward_table, "latex"))[0]
    assert all(fact in caption for fact in ("validation split", "3 seeds", "Holm"))
    assert "bootstrap" not in render(awkward_table, "latex", 80, False)
    assert all(fact in render(awkward_table, "latex") for fact in ("tok:13a", "bootstrap"))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
@pytest.mark.parametrize("packages", ["booktabs", "booktabs,graphicx"])
def test_latex_compiles(awkward_table, tmp_path, packages):
    long = table(*(row(f"*[{i}]", [i, i + 0.5, i + 0.7]) for i in range(45)))
    body = render(awkward_table, "latex") + render(long, "latex")
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{{packages}}}\begin{{document}}"
        f"\n{body}\\end{{document}}",
        encoding="utf-8",
    )
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-draftmode", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout
    assert "Float too large" not in done.stdout
