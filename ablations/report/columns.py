"""Which of a table's metrics are shown, and how."""

from dataclasses import replace

from ablations.analysis.averages import Breakdown
from ablations.analysis.table import JudgedColumn, Table


def judged_columns(table: Table) -> list[JudgedColumn]:
    """The metrics whose verdicts are printed. A cost is only listed, unless it has a margin."""
    if table.picked:
        by_name = {column.name: column for column in table.columns}
        return [by_name[name] for name in dict.fromkeys(table.picked) if name in by_name]
    shown = [column for column in table.columns if not column.metric.extra]
    return [
        column
        for column in shown
        if not column.metric.cost or column.margin or column.name in table.results.settle
    ] or shown


def listed_columns(table: Table) -> list[JudgedColumn]:
    """Those that show only their means."""
    judged = {column.name for column in judged_columns(table)}
    others = [x for x in table.columns if not x.metric.extra and x.name not in judged]
    return [column for column in others if any(score.n for score in table.scores(column))]


def tested_columns(table: Table) -> list[JudgedColumn]:
    """One for each label, the benchmarks' too."""
    tested: dict[str, JudgedColumn] = {}
    for own in with_benchmarks(table):
        for column in judged_columns(own):
            if any(score.p is not None for score in own.scores(column)):
                tested.setdefault(column.metric.label, column)
    return [*tested.values()]


def with_benchmarks(table: Table) -> list[Table]:
    """The table, and those of all its benchmarks."""
    others = (x for own in by_setting(table).values() for x in by_benchmark(own).values())
    return [table, *others]


def by_benchmark(table: Table) -> dict[str, Table]:
    return {name: replace(own, picked=table.picked) for name, own in table.benchmarks.items()}


def shown_breakdowns(table: Table) -> list[tuple[str | None, Breakdown]]:
    """The study's own, then those of each setting that they leave out."""
    judged = {column.name for own in with_benchmarks(table) for column in judged_columns(own)}
    whole = {(x.metric.name, x.over) for x in table.breakdowns}
    found: list[tuple[str | None, Breakdown]] = [(None, x) for x in table.breakdowns]
    for name, own in table.settings.items():
        found += [(name, x) for x in own.breakdowns if (x.metric.name, x.over) not in whole]
    return [(name, x) for name, x in found if x.over == "metrics" or x.metric.name in judged]


def main_average(table: Table) -> list[Breakdown]:
    """The breakdowns that stand for the table's own columns, or in place of any."""
    shown = [x for setting, x in shown_breakdowns(table) if setting is None and x.average]
    return [x for x in shown if x.over != "benchmarks" or not judged_columns(table)]


def direction(column: JudgedColumn | Breakdown) -> str:
    return f"{'higher' if column.metric.goal == 'max' else 'lower'} is better"


def by_setting(table: Table) -> dict[str | None, Table]:
    """Each setting's own table; or the table itself, under None."""
    if not table.settings:
        return {None: table}
    return {name: replace(own, picked=table.picked) for name, own in table.settings.items()}
