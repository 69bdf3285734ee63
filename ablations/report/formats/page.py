"""The report: one HTML file that loads nothing and runs nothing."""

import base64
import json
import random
from collections import defaultdict

from ablations.analysis.flags import environments
from ablations.analysis.measurements import finished
from ablations.analysis.table import Table
from ablations.report import wording
from ablations.report.columns import by_setting
from ablations.report.findings import average_in_words, findings, in_words
from ablations.report.formats.html import render_template
from ablations.report.model import group_starts
from ablations.report.notes import PROVISIONAL, against_paper, essential_notes
from ablations.report.plots.canvas import Section
from ablations.report.plots.figures import draw
from ablations.report.sheets import Sheet

Texts = list[tuple[str, str]]
"""Each after its label."""
SAMPLES = 5
SECTIONS: dict[Section, tuple[str, str]] = {
    "differences": (
        "Differences",
        wording.INTERVALS,
    ),
    "sensitivity": (
        "Sensitivity",
        "The variants that change one number. A mark is the verdict against the baseline.",
    ),
    "curves": (
        "Training",
        "A line is the mean over seeds, and its band their range. A thin line is a seed that "
        "diverged.",
    ),
    "cost": (
        "Quality against cost",
        "▲ is better than the baseline and ▼ worse. Unstable variants are left out.",
    ),
    "length": (
        "By sentence length",
        "Means over seeds, with no test. A group of few sentences is noisy.",
    ),
}


def render_page(sheet: Sheet, with_figures: bool = True) -> str:
    if (model := sheet.model) is None:
        return render_template("sheet.html", **vars(sheet))
    table = model.table
    figures: dict[Section, dict[str, list[tuple[str, str]]]] = defaultdict(dict)
    for drawing in draw(table, "svg") if with_figures else ():
        figure = drawing.description, base64.b64encode(drawing.content).decode()
        figures[drawing.section].setdefault(drawing.setting, []).append(figure)
    config = dict(table.results.base_config)
    return render_template(
        "page.html",
        **vars(sheet),
        results=table.results,
        provisional=PROVISIONAL if table.runs_to_go else "",
        against_paper=against_paper(table, model.columns),
        findings=findings(model),
        groups=group_starts(model.first_lines),
        references=wording.references(table),
        essentials=essential_notes(table, model.columns),
        noise=wording.noise(table),
        words=[
            *((column.metric.label, in_words(model, column)) for column in model.columns),
            *(
                (f"{x.title}: {x.averaged}", average_in_words(model, x))
                for x in model.breakdowns
                if x.average
            ),
        ],
        with_figures=with_figures,
        sections=[(*SECTIONS[name], figures[name]) for name in SECTIONS if figures[name]],
        samples=[x for name, own in by_setting(table).items() for x in _samples(own, name)],
        base_config=json.dumps(config, indent=2, ensure_ascii=False, default=str) if config else "",
        environment=environments(table.results.rows),
    )


def _samples(table: Table, setting: str | None) -> list[tuple[str, Texts, Texts]]:
    """For a few sentences: a title, the source and the reference, and each variant's output."""
    outputs = [
        (row.name, lines)
        for row in table.rows
        if row.twin is None and (runs := finished(row.result)) and (lines := runs[0].outputs())
    ]
    if not outputs:
        return []
    given = [("source", table.results.sources()), ("reference", table.results.references())]
    sentences = min(len(lines) for _, lines in outputs)
    # Drawn blind to the scores, so that the samples flatter no variant.
    chosen = sorted(random.Random(0).sample(range(sentences), min(SAMPLES, sentences)))
    return [
        (
            f"{setting}, line {i + 1}" if setting else f"Line {i + 1}",
            [(name, lines[i]) for name, lines in given if i < len(lines)],
            [(name, lines[i]) for name, lines in outputs],
        )
        for i in chosen
    ]
