"""What the report opens with: each variant and how it did, as a table and in words."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ablations.analysis.averages import Breakdown
from ablations.analysis.flags import listed
from ablations.analysis.scores import SIGNIFICANT
from ablations.analysis.table import JudgedColumn
from ablations.records.margins import Margin
from ablations.report.columns import direction, main_average, with_benchmarks
from ablations.report.model import BreakdownCells, TableCell, TableLine, TableModel, aside

FindingsColumn = tuple[str, str, list[TableCell]]
"""A heading, an aside, and each variant's cell."""


def findings(model: TableModel) -> Iterator[tuple[str, list[FindingsColumn]]]:
    """Titled tables: a column per metric, or a table per metric and a column per setting."""

    def cells(column: JudgedColumn, setting: str | None) -> list[TableCell]:
        return [_cell(variant.get(setting), column) for variant in model.variants]

    def headed(heading: str, own: Sequence[TableCell], remark: str = "") -> FindingsColumn:
        return heading, "; ".join(filter(None, [remark, aside(own)])), list(own)

    def remarks(of: JudgedColumn | Breakdown) -> str:
        margins = (own.results.margins.get(of.metric.name) for own in with_benchmarks(model.table))
        margin = next((Margin.parse(x) for x in margins if x is not None), None)
        return f"{direction(of)}; margin {margin}" if margin else direction(of)

    columns = [] if main_average(model.table) else model.columns
    # What the paper reports comes first, because a wide table scrolls.
    columns = sorted(columns, key=lambda x: not any(y.cells[x.name].paper for y in model.lines))
    if columns and not model.table.settings:
        yield "", [headed(x.metric.label, cells(x, None), remarks(x)) for x in columns]
    for column in columns if model.table.settings else ():
        each = [headed(name, cells(column, name)) for name in model.table.settings]
        across = [TableCell(verdict=x.first.cells[column.name].across) for x in model.variants]
        title = f"{column.metric.label} ({remarks(column)})"
        yield title, [*each, ("across settings", "", across)]
    for own in model.breakdowns:
        # The Average comes first, because a wide table scrolls.
        each = [headed(own.averaged, own.average)] if own.average else []
        each += [headed(heading, x) for heading, x in own.columns.items()]
        yield f"{own.title} ({remarks(own.breakdown)})", each


def average_in_words(model: TableModel, own: BreakdownCells) -> Iterator[str]:
    for line, cell in zip(model.first_lines, own.average, strict=True):
        if cell.score.tally:
            said = "; ".join(filter(None, [cell.difference, aside([cell])]))
            yield f"'{line.name}' is {cell.verdict} on average ({said}); {cell.outcomes}."


def _cell(line: TableLine | None, column: JudgedColumn) -> TableCell:
    cell = line.cells[column.name] if line else TableCell()
    if line and line.row.quoted:
        score = "" if cell.paper_delta else cell.paper
        return replace(cell, mean_sd=score, verdict=cell.verdict if cell.paper else "")
    return cell


def in_words(model: TableModel, column: JudgedColumn) -> Iterator[str]:
    if model.table.settings:
        yield from _words_across(model, column)
        return

    def names(lines: Sequence[TableLine]) -> str:
        return listed([f"'{line.name}'" for line in lines])

    metric, (baseline, *variants) = column.name, model.lines
    if baseline.cells[metric].score.n:
        yield f"'{baseline.name}' scores {baseline.cells[metric].mean_sd}."
    by_verdict: dict[str | None, list[TableLine]] = defaultdict(list)
    for line in variants:
        if not line.row.quoted:
            by_verdict[line.cells[metric].score.verdict].append(line)
    for verdict in SIGNIFICANT:
        for line in sorted(
            by_verdict[verdict], key=lambda x: -abs(x.row.scores[metric].delta or 0)
        ):
            cell, other = line.cells[metric], line.row.result.against
            than = f"'{other}'" if other else "the baseline"
            small = ", within the margin" if cell.score.within_margin else ""
            yield f"'{line.name}' is {verdict} than {than}{small}: {cell.difference}."
    if lines := by_verdict["equivalent"]:
        other = "the variant it is against" if any(x.against for x in lines) else "the baseline"
        yield f"Equivalent to {other} within {column.margin}: {names(lines)}."
    if lines := by_verdict["inconclusive"]:
        yield f"Inconclusive, which does not mean equal: {names(lines)}."
    if lines := by_verdict["unstable"]:
        yield f"Unstable, because a seed diverged: {names(lines)}."
    if reasons := [f"'{x.name}' ({x.cells[metric].verdict})" for x in by_verdict[None]]:
        yield f"No verdict: {listed(reasons)}."


def _words_across(model: TableModel, column: JudgedColumn) -> Iterator[str]:
    for variant in model.variants:
        first, where = variant.first, defaultdict(list)
        for setting, line in variant.items():
            cell = line.cells[column.name]
            where[cell.verdict if cell.score.verdict else "without a verdict"].append(str(setting))
        said = "; ".join(f"{verdict} in {listed(names)}" for verdict, names in where.items())
        if (across := first.cells[column.name].across) == "holds":
            said = f"{first.cells[column.name].score.verdict} in every setting"
        if across:
            yield f"'{first.name}' {'flips: it ' if across == 'flips' else ''}is {said}."
