"""The report: one HTML file that loads nothing and runs nothing."""

import base64
import json
import random
from collections import defaultdict
from dataclasses import dataclass

from ablations.analysis.measurements import finished
from ablations.analysis.table import Table
from ablations.report import wording
from ablations.report.brief import essentials
from ablations.report.findings import findings
from ablations.report.formats.html import render_template
from ablations.report.panels import judged_columns
from ablations.report.plots.canvas import Section
from ablations.report.plots.figures import draw
from ablations.report.printable import printable
from ablations.report.sheets import Sheet

SAMPLES = 5
SECTIONS: dict[Section, tuple[str, str]] = {
    "differences": (
        "Differences",
        wording.INTERVALS,
    ),
    "curves": (
        "Training",
        "A line is the mean over seeds, and its band their range. A thin line is a seed that "
        "diverged.",
    ),
    "cost": (
        "Quality against cost",
        "▲ is better than the base and ▼ worse. Unstable rows are left out.",
    ),
    "length": (
        "By sentence length",
        "Means over seeds, with no test. A group of few sentences is noisy.",
    ),
}


@dataclass(frozen=True)
class SampleSentence:
    title: str
    given: list[tuple[str, str]]
    """The source and the reference, each after its label."""
    outputs: list[tuple[str, str]]


def render_page(sheet: Sheet, with_figures: bool = True) -> str:
    if (table := sheet.table) is None:
        return render_template("sheet.html", sheet)
    figures: dict[Section, dict[str, list[tuple[str, str]]]] = defaultdict(dict)
    for drawing in draw(table, "svg") if with_figures else ():
        figure = drawing.description, base64.b64encode(drawing.content).decode()
        figures[drawing.section].setdefault(printable(drawing.setting), []).append(figure)
    results = table.results
    config = json.dumps(dict(results.base_config), indent=2, ensure_ascii=False, default=str)
    return render_template(
        "page.html",
        sheet,
        provisional=any(row.count("pending") or row.count("running") for row in table.rows),
        claims=[(printable(claim.says), claim.verdict) for claim in results.claims],
        findings=findings(table),
        references=printable(wording.references(table)),
        essentials=list(map(printable, essentials(table, judged_columns(table)))),
        words=wording.findings(table),
        with_figures=with_figures,
        sections=[(*SECTIONS[name], figures[name]) for name in SECTIONS if figures[name]],
        samples=[
            x for name, own in (table.settings or {"": table}).items() for x in _samples(own, name)
        ],
        command=printable(results.command),
        study_text=_printable_lines(results.study_text),
        base_config=_printable_lines(config) if results.base_config else "",
        environment=_environment(table),
        runs=[
            (printable(row.name), [printable(run.id) for run in row.result.runs if run.id])
            for row in table.rows
            if not row.quoted
        ],
    )


def _samples(table: Table, setting: str) -> list[SampleSentence]:
    outputs = [
        (printable(row.name), lines)
        for row in table.rows
        if row.twin is None and (runs := finished(row.result)) and (lines := runs[0].outputs())
    ]
    if not outputs:
        return []
    given = [("source", table.results.sources()), ("reference", table.results.references())]
    sentences = min(len(lines) for _, lines in outputs)
    # Drawn blind to the scores, so that the samples flatter no row.
    chosen = sorted(random.Random(0).sample(range(sentences), min(SAMPLES, sentences)))
    return [
        SampleSentence(
            printable(f"{setting}, line {i + 1}" if setting else f"Line {i + 1}"),
            [(name, printable(lines[i])) for name, lines in given if i < len(lines)],
            [(name, printable(lines[i])) for name, lines in outputs],
        )
        for i in chosen
    ]


def _environment(table: Table) -> list[tuple[str, str]]:
    values: dict[str, set[str]] = defaultdict(set)
    for row in table.rows:
        for run in finished(row.result):
            for key, value in run.environment.items():
                values[key].add(str(value))
    return [(printable(key), printable("; ".join(sorted(seen)))) for key, seen in values.items()]


def _printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.expandtabs().splitlines()))
