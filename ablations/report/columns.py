"""Which of a table's metrics are shown, and how."""

from dataclasses import replace

from ablations.analysis.table import JudgedColumn, Table


def judged_columns(table: Table) -> list[JudgedColumn]:
    """The metrics whose verdicts are printed. A cost is only listed, unless it has a margin."""
    if table.picked:
        by_name = {column.name: column for column in table.columns}
        return [by_name[name] for name in dict.fromkeys(table.picked)]
    shown = [column for column in table.columns if not column.metric.extra]
    return [
        column
        for column in shown
        if not column.metric.cost or column.margin or column.name in table.results.settle
    ] or shown


def listed_columns(table: Table) -> list[JudgedColumn]:
    """Those that show only their means."""
    others = [x for x in table.columns if not x.metric.extra and x not in judged_columns(table)]
    return [column for column in others if any(score.n for score in table.scores(column))]


def tested_columns(table: Table) -> list[JudgedColumn]:
    return [x for x in judged_columns(table) if any(y.p is not None for y in table.scores(x))]


def direction(column: JudgedColumn) -> str:
    return f"{'higher' if column.metric.goal == 'max' else 'lower'} is better"


def by_setting(table: Table) -> dict[str | None, Table]:
    """Each setting's own table; or the table itself, under None."""
    if not table.settings:
        return {None: table}
    return {name: replace(own, picked=table.picked) for name, own in table.settings.items()}
