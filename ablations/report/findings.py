"""What the report opens with: each row, what it changes, and how it did."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ablations.analysis.rounding import Rounding
from ablations.analysis.table import JudgedColumn, JudgedRow, Table
from ablations.report.numbers import as_published
from ablations.report.panels import (
    group_starts,
    judged_columns,
    own_names,
    seed_count,
    verdict,
)
from ablations.report.printable import printable, settings


@dataclass(frozen=True)
class Cell:
    mean: str = ""
    verdict: str = ""
    difference: str = ""
    seeds: str = ""


@dataclass(frozen=True)
class Line:
    name: str
    changes: str
    remarks: Sequence[str]
    cells: Sequence[Cell]
    group: str = ""
    """The one that starts here."""


@dataclass(frozen=True)
class Findings:
    title: str
    headings: Sequence[tuple[str, str]]
    """Each with an aside."""
    lines: Sequence[Line]


def findings(table: Table) -> list[Findings]:
    """A column per metric; or with settings, a table per metric and a column per setting."""
    columns = judged_columns(table)
    if table.settings:
        return [_across(table, column) for column in columns]
    roundings = {column.name: Rounding.of(table, column.name) for column in columns}
    lines = [
        Line(
            printable(row.name),
            _changes([row]),
            list(filter(None, [_against(row), _seeds(table, row)])),
            [_cell(row, metric, rounding) for metric, rounding in roundings.items()],
            group,
        )
        for row, group in zip(table.rows, group_starts(table.rows), strict=True)
    ]
    return [Findings("", [(printable(x.metric.label), _goal(x)) for x in columns], lines)]


def _across(table: Table, column: JudgedColumn) -> Findings:
    rounding, lines = Rounding.of(table, column.name), []
    for name in own_names(table):
        rows = [own.row(name) for own in table.settings.values()]
        present = list(filter(None, rows))
        cells = [_cell(x, column.name, rounding, _seeds(table, x)) if x else Cell() for x in rows]
        cells.append(Cell(verdict=table.across.get(name, {}).get(column.name, "")))
        remarks = list(filter(None, [_against(present[0])]))
        lines.append(Line(printable(name), _changes(present), remarks, cells))
    headings = [(printable(name), "") for name in (*table.settings, "across settings")]
    return Findings(printable(f"{column.metric.label} ({_goal(column)})"), headings, lines)


def _cell(row: JudgedRow, metric: str, rounding: Rounding, seeds: str = "") -> Cell:
    score = row.scores[metric]
    if row.quoted:
        return Cell(as_published(score.paper), "quoted" * (score.paper is not None))
    return Cell(rounding.mean(score), verdict(score), rounding.difference(score), seeds)


def _goal(column: JudgedColumn) -> str:
    return f"{'higher' if column.metric.goal == 'max' else 'lower'} is better"


def _changes(rows: Iterable[JudgedRow]) -> str:
    """A row's values may differ between settings, where a size is matched or a key is tuned."""
    each = (settings({**row.result.changes, **row.result.tuned}) for row in rows)
    return printable(" | ".join(filter(None, dict.fromkeys(each))))


def _against(row: JudgedRow) -> str:
    return printable(f"against '{row.result.against}'") if row.result.against else ""


def _seeds(table: Table, row: JudgedRow) -> str:
    """Nothing, where the page's title has it for every row."""
    counts = {seed_count(other) for other in table.rows if not other.quoted}
    if row.quoted or (len(counts) == 1 and counts.pop().isdecimal()):
        return ""
    return f"seeds: {seed_count(row)}"
