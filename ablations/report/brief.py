"""The answer at a glance: one table of verdicts, and the few lines that must stay with it."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import replace

from ablations.analysis.flags import listed
from ablations.analysis.table import JudgedColumn, Table
from ablations.report.advice import next_step
from ablations.report.columns import main_average
from ablations.report.model import TableModel, aside, paper_column
from ablations.report.notes import against_paper, essential_notes
from ablations.report.panels import (
    MARKS_KEY,
    Field,
    Panel,
    across_panel,
    claim_panels,
    variant_panel,
)
from ablations.report.summaries import breakdown_panels, contrast_panels
from ablations.report.wording import references

EXTRAS = ("interval", "sd", "paper")
"""In the order in which a narrow table gives them up."""


def brief(model: TableModel, fits: Callable[[Panel], bool]) -> tuple[list[Panel], list[str]]:
    """The richest table that fits, the scorecard if there is one, and the notes."""
    table, judged = model.table, model.columns
    published = [x for x in judged if any(x.name in row.result.paper for row in table.rows)]
    needed = table.picked or table.results.settle or [x.name for x in (published or judged)[:1]]
    optional = [column for column in judged if column.name not in needed]
    optional.sort(key=lambda column: column.margin is None)

    def with_optional(count: int) -> list[JudgedColumn]:
        dropped = {column.name for column in optional[count:]}
        return [column for column in judged if column.name not in dropped]

    def is_too_many(count: int) -> bool:
        return not fits(_panel(model, with_optional(count), ()))

    if main_average(table) or not judged:
        columns, first, has_marks = judged, [], False
    elif table.settings:
        columns = with_optional(0)
        has_marks = not fits(across_panel(model, columns))
        first = [across_panel(model, columns, words=not has_marks)]
    else:
        counts = range(1, len(optional) + 1)
        columns = with_optional(bisect_left(counts, True, key=is_too_many))
        layouts = (EXTRAS[n:] for n in range(len(EXTRAS)))
        extras = next((x for x in layouts if fits(_panel(model, columns, x))), ())
        first, has_marks = [_panel(model, columns, extras)], False
    shown = {column.name for column in columns}
    left_out = [column for column in judged if column.name not in shown]
    has_marks |= any(x.score.verdict for own in model.breakdowns for x in own.cells)
    first += [*breakdown_panels(model, fits), *contrast_panels(model, [x.name for x in left_out])]
    scorecard = claim_panels(table)[:1]
    notes = [*essential_notes(table, columns), next_step(table), _key(table, left_out, has_marks)]
    notes += [table.results.pointer, " ".join(against_paper(table, columns))]
    panels = scorecard if scorecard and len(table.rows) == 1 else [*first, *scorecard]
    return panels, list(filter(None, notes))


def _panel(model: TableModel, columns: Sequence[JudgedColumn], extras: Sequence[str]) -> Panel:
    has_quoted = any(line.row.quoted for line in model.lines)
    seeds = Field("seeds", [line.seeds.partition(",")[0] for line in model.lines])
    fields = [seeds] if has_quoted or not model.has_even_seeds else []
    for column in columns:
        cells = [line.cells[column.name] for line in model.lines]
        means = [x.mean_sd if "sd" in extras else x.mean for x in cells]
        others = [
            Field("Δ", [x.difference if "interval" in extras else x.delta for x in cells]),
            # The seeds' field says which lines are quoted.
            Field(
                "verdict", [x.verdict.removeprefix("quoted") for x in cells], False, aside(cells)
            ),
        ]
        if "paper" in extras or has_quoted:
            others.append(Field(*paper_column(cells)))
        fields += [Field(column.metric.label, means), *(replace(x, follows=True) for x in others)]
    return variant_panel("", model.lines, fields)


def _key(table: Table, left_out: Sequence[JudgedColumn], has_marks: bool) -> str:
    marks = f"{MARKS_KEY} " if has_marks else ""
    origin = f"Δ is from {references(table)}. " if len(table.rows) > 1 else ""
    labels = [column.metric.label for column in left_out[:3]]
    return f"{marks}{origin}--details has {listed([*labels, 'the rest'])}."
