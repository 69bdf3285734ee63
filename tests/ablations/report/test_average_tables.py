import csv
import io
import json
import shutil
import subprocess

import numpy as np
import pytest

from ablations.analysis.table import build_table
from ablations.report.formats.page import render_page
from ablations.report.plots.figures import draw
from ablations.report.sheets import sheet_of
from tests.ablations.analysis.made_up import COUNTED, benchmarked, render, row, study
from tests.ablations.report.test_brief import eight_rows
from tests.in_process import call
from tests.support import table_json

NAMES = [f"task_{n} & co" for n in range(11)]
FACTORIAL = {
    "parts": {"A": {"toy.a": 5}, "B": {"toy.sign": -1}},
    "design": "factorial",
    "across": {"small": {"toy.width": 10}, "large": {"toy.width": 20}},
    "average": True,
}


def checkpoints():
    generator = np.random.default_rng(0)
    chances = {"old": 0.3, "new": 0.8}
    answers = {
        name: {x: [1.0 * (generator.random(100) < p)] for x, p in chances.items()} for name in NAMES
    }
    return build_table(benchmarked(answers, COUNTED, unit="examples", warnings=["Beware."]))


def test_every_format_has_every_benchmark_and_the_average():
    table = checkpoints()
    data = json.loads(render(table, "json"))
    cell = data["rows"][1]["average"]["score"]
    means = [x["rows"][1]["metrics"]["score"]["mean"] for x in data["benchmarks"]]
    assert [x["name"] for x in data["benchmarks"]] == NAMES
    assert (cell["mean"], cell["covers"]) == (pytest.approx(np.mean(means)), ["examples"])
    shown = {x: render(table, x, 80, False) for x in ("text", "markdown", "latex")}
    assert max(map(len, shown["text"].splitlines())) <= 80
    assert "Beware" in shown["text"] and "Beware" not in shown["latex"]
    for text in (*shown.values(), page := render_page(sheet_of(table))):
        assert "seed noise not measured" in text and "11/0/0" in text
        assert all(f"{mean:.4f}" in text for mean in (*means, cell["mean"]))
    line = list(csv.DictReader(io.StringIO(render(table, "csv"))))[1]
    assert float(line["score_average_low"]) == cell["low"]
    assert [float(line[f"{name}/score_mean"]) for name in NAMES] == means
    assert page.count('<img alt="Average differences in score"') == 1


def test_a_factorial_study_over_sizes_has_effects_trends_and_an_average(toy):
    data = table_json("run", toy(**FACTORIAL))
    assert [x["name"] for x in data["rows"]] == ["base", "with A", "with B", "with A + B"]
    effects = {" × ".join(x["of"]): x["metrics"]["points"] for x in data["effects"]}
    deltas = {name: x["delta"] for name, x in effects.items()}
    assert deltas == pytest.approx({"A": 0, "B": -5, "A × B": -10}, abs=0.6)
    both = data["rows"][3]
    assert both["average"]["points"]["tally"] == {"better": 0, "worse": 2, "inconclusive": 0}
    assert both["trend"]["points"]["verdict"] == "inconclusive"
    for format in ("text", "markdown", "latex"):
        text = call("table", "toy", "--format", format).stdout
        assert all(x in text for x in ("Average", "main effects", "ln parameters"))
    line = list(csv.DictReader(io.StringIO(call("table", "toy", "--format", "csv").stdout)))[3]
    assert float(line["points_effect_delta"]) == deltas["A × B"]
    assert "within each seed" in " ".join(call("methods", "toy").stdout.split())


def test_sequential_testing_stops_on_the_average_with_the_same_seeds_everywhere(toy):
    # Each setting alone would stop 'flips' at once, but its Average is 0.
    variants = {"far": {"toy.b": 1.5}, "flips": {"toy.a": 9}}
    settings = {"up": {"toy.noise": 0.01}, "down": {"toy.sign": -1, "toy.noise": 0.02}}
    data = table_json("run", toy(variants=variants, across=settings, average=True, seeds="3..5"))
    for setting in data["settings"]:
        assert [len(x["runs"]) for x in setting["rows"]] == [5, 3, 5]
    assert [x["average"]["points"]["verdict"] for x in data["rows"]] == [
        None,
        "better",
        "inconclusive",
    ]


def test_a_swept_number_has_a_sensitivity_plot():
    rows = {x: row(str(x), [x, x + 1], changes={"lr": x} if x > 1 else {}) for x in (1, 3, 10)}
    table = build_table(study(rows, base_config={"lr": 1}))
    assert "sensitivity-lr-score" in [x.name for x in draw(table, "svg")]


def test_piped_text_keeps_every_column():
    narrow, whole = (render(eight_rows(), "text", 80, False, x) for x in (False, True))
    assert narrow.count("[") < whole.count("[") == 3 * 7
    assert max(map(len, whole.splitlines())) <= 80


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_table_of_benchmarks_compiles(tmp_path):
    latex = render(checkpoints(), "latex", 80, True)
    head = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "paper.tex").write_text(rf"{head}{latex}\end{{document}}")
    command = ["pdflatex", "-halt-on-error", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stdout
