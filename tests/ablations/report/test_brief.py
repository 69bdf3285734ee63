import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from ablations.analysis.table import build_table
from ablations.records.results import Metric, RowResult, RunResult, StudyResults
from ablations.report.advice import next_step
from tests.ablations.analysis.made_up import COUNTED, render, row, table
from tests.in_process import call

METRICS = [
    Metric(name, name, "max", from_counts=COUNTED.from_counts)
    for name in ("first", "second", "third")
]


def eight_rows(**more):
    generator = np.random.default_rng(0)

    def run(n, seed):
        values = generator.normal(20 + n * 0.4, 9, 200)
        counts = {x.name: np.column_stack([values, np.ones(200)]) for x in METRICS}
        scores = dict.fromkeys(counts, values.mean()) | {"seconds": 80}
        return RunResult(f"{n}{seed}", seed, "finished", metrics=scores, counts=lambda: counts)

    names = ["base", *(f"a rather long name {n}" for n in range(7))]
    rows = [
        RowResult(name, [run(n, seed) for seed in (1, 2, 3)], parameters=100 + 50 * (n == 7))
        for n, name in enumerate(names)
    ]
    margins = {"first": 1.0}
    results = StudyResults("study", "valid", METRICS, rows, margins=margins, study_text="x", **more)
    return build_table(results)


def test_eight_rows_are_one_table_with_at_most_five_lines_under_it():
    head, grid, under = render(eight_rows(), "text", 80, False).split("\n\n")
    assert len(grid.splitlines()) == 2 + 8
    assert len(under.splitlines()) <= 5
    assert max(map(len, f"{head}\n{grid}\n{under}".splitlines())) <= 80
    assert "inconclusive" in grid and "better" in grid
    assert all(
        x in " ".join(under.split())
        for x in ("1.50× the baseline's parameters", "--seeds 3..", "has third")
    )


def test_a_base_alone_has_no_difference_to_explain():
    many = eight_rows()
    alone = build_table(replace(many.results, rows=many.results.rows[:1]))
    assert "Δ is from the baseline" in render(many, "text", 80, False)
    assert "Δ" not in render(alone, "text", 80, False)


def test_a_wide_terminal_gets_intervals_and_a_narrow_one_keeps_what_was_asked():
    assert render(eight_rows(), "text", 200, False).count("[") == 3 * 7
    assert "third" in render(eight_rows(settle=["third"]), "text", 60, False).split("\n\n")[1]
    picked = replace(eight_rows(), picked=["second"])
    for format in ("text", "markdown", "latex"):
        assert "first" not in render(picked, format, 80, False)
    assert "first_mean" in render(picked, "csv", 80, False)


@pytest.mark.parametrize("width", [60, 80, 100, 130])
def test_a_table_in_blocks_never_puts_a_verdict_beside_another_metric(width):
    _, *blocks, _ = render(eight_rows(), "text", width, False, True).split("\n\n")
    headings = [block.splitlines()[0].split()[1:] for block in blocks]
    assert sum(x.count("verdict") for x in headings) == 3 and len(blocks) > 1
    assert all(re.fullmatch(r"(\w+ Δ verdict ?)+|\w+ Δ|verdict", " ".join(x)) for x in headings)


def test_a_long_verdict_wraps_only_to_stay_beside_its_difference():
    rows = row("base", [28.25, 28.38, 28.51]), row("a rather long name 1", [27.74, 27.87, 28.0])
    small_loss = table(*rows, margins={"score": 1.0})
    _, grid, _ = render(small_loss, "text", 76, False, True).split("\n\n")
    *_, line, rest = grid.splitlines()
    assert "-0.51" in line and line.endswith("worse,") and rest.strip() == "within the margin"
    assert max(map(len, grid.splitlines())) <= 76
    assert "worse, within the margin" in render(small_loss, "text", 100, False, True)


def test_a_narrow_table_keeps_the_metric_that_the_paper_reports():
    results = eight_rows().results
    rows = [*results.rows, RowResult("theirs", [], paper={"third": 91.3})]
    grid = render(build_table(replace(results, rows=rows)), "text", 80, False).split("\n\n")[1]
    assert "third" in grid and "first" not in grid
    assert grid.splitlines()[-1].split() == ["theirs", "quoted", "–", "91.3"]


def test_the_next_step_is_more_sentences_or_nothing_where_seeds_cannot_help():
    generator = np.random.default_rng(0)
    lean, quiet = generator.normal(0, 10, 100), generator.normal(0, 0.1, (2, 3, 100))
    rows = row("base", quiet[0]), row("x", quiet[1] + lean - lean.mean() + 0.5)
    advice = next_step(table(*rows, metric=COUNTED, base_config={"data.hold_out": 0}))
    assert "--set data.hold_out=300 halves their noise, for 6 runs" in advice
    equal = table(row("base", [1, 2, 3]), row("x", [2, 3, 1.001]))
    assert next_step(equal).startswith("A conclusive verdict on 'x' would take over 100 seeds")
    assert next_step(table(row("base", [1, 2, 3]), row("x", [21, 22, 23]))) is None


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_a_design_across_settings_is_a_papers_table(toy, tmp_path):
    parts = {"A & co": {"toy.a": 5}, "B_2": {"toy.b": -9}}
    across = {"50% up": {"toy.width": 10}, "down": {"toy.sign": -1}}
    study = toy(parts=parts, design="leave-one-out", across=across)
    latex = call("run", study, "--format", "latex").stdout
    [line] = [x for x in latex.splitlines() if x.startswith(r"without B\_2")]
    _, has_a, has_b, up, down, finding = line.split(" & ")
    assert ("checkmark" in has_a, has_b) == (True, "")
    assert "textbf" in up and "^{*}" in up and "textbf" not in down and "holds" in finding
    assert len(re.findall(r"\\cmidrule", latex)) == 2
    assert r"\label{tab:toy-a-board}" in latex
    for packages in ("booktabs", "booktabs,amssymb"):
        head = rf"\documentclass{{article}}\usepackage{{{packages}}}"
        body = rf"{head}\begin{{document}}{latex}\end{{document}}"
        (tmp_path / "paper.tex").write_text(body)
        done = subprocess.run(
            ["pdflatex", "-halt-on-error", "paper.tex"],
            capture_output=True,
            text=True,
            stdin=subprocess.DEVNULL,
        )
        assert done.returncode == 0, done.stdout


def test_the_last_line_sets_the_table_against_the_paper():
    near = np.array([-0.01, 0, 0.01])
    figures = [(10, 20), (12, 22), (8, 18), (14, 19), (7, 17)]
    rows = [row(f"{x}", x + near, paper={"score": y}) for x, y in figures]
    rows.append(row("noisy", 10.1 + 900 * near, paper={"score": 21}))
    *_, pointer, last = render(table(*rows, pointer="Go on."), "text", 200, False).splitlines()
    assert pointer == "Go on."
    assert last.endswith(
        "paper: 3 agree, 1 disagrees, 1 inconclusive; rank correlation 0.66 [-0.43, 0.97]."
    )
