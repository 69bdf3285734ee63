"""The table as grids of plain strings, which text, Markdown and HTML each set in their own way."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from ablations.analysis.power import MOST_SEEDS
from ablations.analysis.rounding import Rounding
from ablations.analysis.scores import JudgedScore
from ablations.analysis.table import JudgedColumn, JudgedRow, Table
from ablations.records.results import Status
from ablations.report.grid import grid_of
from ablations.report.numbers import abbreviated, as_published, p_value, scientific
from ablations.report.printable import printable, setting

ID_PREFIX = 8
MARKS = {"better": "▲", "worse": "▼", "equivalent": "=", "inconclusive": "?"}
UNFINISHED: tuple[Status, ...] = ("diverged", "failed", "running", "pending")


@dataclass(frozen=True)
class Field:
    heading: str
    cells: tuple[str, ...]
    numeric: bool = True


@dataclass(frozen=True)
class Panel:
    """The first field names the lines."""

    title: str
    fields: tuple[Field, ...]
    groups: tuple[str, ...]
    """Per line, the name of the group that starts there, or an empty string."""

    @property
    def lines(self) -> list[tuple[str, ...]]:
        return list(zip(*(field.cells for field in self.fields), strict=True))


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
    judged = judged_columns(table)
    return [column for column in table.columns if not column.metric.extra and column not in judged]


def panels(table: Table) -> list[Panel]:
    judged = judged_columns(table)
    if table.settings:
        each = [
            replace(panel, title=printable(": ".join(filter(None, [name, panel.title]))))
            for name, own in settings_of(table).items()
            for panel in panels(own)
        ]
        return [across_panel(table, judged), *each, *claim_panels(table)]
    rows = overview(table)
    # One seed count for every row, and nothing else, is said in the title.
    seeds = str(len(table.rows[0].result.runs))
    repeats_title = len(rows.fields) == 2 and set(rows.fields[1].cells) == {seeds}
    return [
        *([] if repeats_title and judged else [rows]),
        *_tuning(table),
        *(metric_panel(table, column) for column in judged),
        *(panel for column in judged for panel in _grid(table, column)),
        *_beside_paper(table),
        *_seeds_needed(table),
        *claim_panels(table),
    ]


def settings_of(table: Table) -> dict[str, Table]:
    return {name: replace(own, picked=table.picked) for name, own in table.settings.items()}


def own_names(table: Table) -> list[str]:
    """The rows of all settings, each once."""
    tables = table.settings.values() or [table]
    return list(dict.fromkeys(row.name for own in tables for row in own.rows))


def across_panel(table: Table, columns: Sequence[JudgedColumn], words: bool = True) -> Panel:
    """A column for each setting: the base's mean, and under it the differences."""
    names = own_names(table)

    def cell(own: Table, name: str, metric: str) -> str:
        if (row := own.row(name)) is None or row.quoted:
            return ""
        score, rounding = row.scores[metric], Rounding.of(table, metric)
        if row is own.rows[0]:
            return rounding.mean(replace(score, sd=None)) + "  " * (not words)
        said = verdict(score) if words else MARKS.get(score.verdict or "", "–")
        return f"{rounding.signed(score.delta)} {said}".strip()

    lines = [(column.name, name) for column in columns for name in names]
    fields = [
        Field("row", tuple(name for _, name in lines), False),
        *(
            Field(setting, tuple(cell(own, name, metric) for metric, name in lines), not words)
            for setting, own in table.settings.items()
        ),
        Field("across", tuple(table.across.get(x, {}).get(y, "") for y, x in lines), False),
    ]
    groups = [printable(x.metric.label) * (n == 0) for x in columns for n in range(len(names))]
    return Panel("", tuple(map(_printable, fields)), tuple(groups))


def claim_panels(table: Table) -> Iterator[Panel]:
    """The scorecard, then its evidence."""
    claims = list(enumerate(table.results.claims, 1))
    if not claims:
        return
    says = Field("claim", tuple(f"{n}. {claim.says}" for n, claim in claims), False)
    verdicts = Field("verdict", tuple(claim.verdict for _, claim in claims), False)
    yield Panel("Claims", (_printable(says), verdicts), ("",) * len(claims))
    lines = [(f"{n}. {x.finding}", x.verdict) for n, claim in claims for x in claim.evidence]
    findings, verdicts = (
        Field(x, cells, False)
        for x, cells in zip(("test", "verdict"), zip(*lines, strict=True), strict=True)
    )
    yield Panel("The claims' evidence", (_printable(findings), verdicts), ("",) * len(lines))


def overview(table: Table) -> Panel:
    rows = table.rows
    fields = [
        _field("seeds", rows, seed_count, numeric=False),
        _field("against", rows, lambda row: row.result.against or "", numeric=False),
        _field("run", rows, _run_prefix, numeric=False),
        _field("params", rows, lambda row: abbreviated(row.result.parameters)),
        _field("FLOPs", rows, lambda row: scientific(row.result.flops)),
    ]
    for column in listed_columns(table):
        rounding = Rounding.of(table, column.name)
        scores = [row.scores[column.name] for row in rows]
        if any(score.n for score in scores):
            fields.append(Field(column.metric.label, tuple(map(rounding.mean, scores))))
    return row_panel("", rows, fields)


def metric_panel(table: Table, column: JudgedColumn) -> Panel:
    rounding = Rounding.of(table, column.name)
    scores = [row.scores[column.name] for row in table.rows]
    verdicts = ("quoted" if row.quoted else verdict(row.scores[column.name]) for row in table.rows)
    fields = [
        Field("mean ± sd", tuple(map(rounding.mean, scores))),
        Field("Δ", tuple(rounding.signed(score.delta) for score in scores)),
        Field("≥95% interval", tuple(map(rounding.interval, scores))),
        Field("p", tuple(p_value(score.p) for score in scores)),
        Field("verdict", tuple(verdicts), numeric=False),
    ]
    return row_panel(heading(column), table.rows, fields)


def heading(column: JudgedColumn) -> str:
    direction = "higher" if column.metric.goal == "max" else "lower"
    margin = "" if column.margin is None else f"; margin {column.margin}"
    return f"{column.metric.label} ({direction} is better{margin})"


def verdict(score: JudgedScore) -> str:
    return score.in_words


def seed_count(row: JudgedRow) -> str:
    """Such as `3`, or `2 of 3, 1 diverged`."""
    if row.quoted:
        return "quoted"
    done, planned = row.count("finished"), len(row.result.runs)
    if done == planned:
        return str(done)
    others = (f"{n} {status}" for status in UNFINISHED if (n := row.count(status)))
    return ", ".join([f"{done} of {planned}", *others])


def group_starts(rows: Sequence[JudgedRow]) -> tuple[str, ...]:
    groups = [row.result.group for row in rows]
    return tuple(
        printable(group or "other rows") if group != previous else ""
        for previous, group in zip([None, *groups], groups, strict=False)
    )


def _beside_paper(table: Table) -> Iterator[Panel]:
    fields = []
    for column in judged_columns(table):
        rounding = Rounding.of(table, column.name)
        scores = [row.scores[column.name] for row in table.rows]
        if any(score.paper is not None for score in scores):
            means = (rounding.mean(replace(score, sd=None)) for score in scores)
            fields += [
                Field(column.metric.label, tuple(means)),
                Field("paper", tuple(as_published(score.paper) for score in scores)),
                Field("direction", tuple(score.agreement or "" for score in scores), False),
            ]
    if fields:
        yield row_panel("Beside the paper", table.rows, fields)


def _seeds_needed(table: Table) -> Iterator[Panel]:
    columns = judged_columns(table)
    rows = [row for row in table.rows if any(_needs(row.scores[c.name]) for c in columns)]
    fields = [
        Field(column.metric.label, tuple(_needs(row.scores[column.name]) for row in rows))
        for column in columns
    ]
    if rows:
        title = "About how many seeds would settle an inconclusive row, if its difference holds"
        yield replace(row_panel(title, rows, fields), groups=("",) * len(rows))


def _needs(score: JudgedScore) -> str:
    if score.obstacle == "too many seeds":
        return f"over {MOST_SEEDS}"
    return score.obstacle or str(score.seeds_needed or "")


def _run_prefix(row: JudgedRow) -> str:
    stored = (run for run in row.result.runs if run.status == "finished" and run.folder)
    return next((run.id[:ID_PREFIX] for run in stored), "")


def _tuning(table: Table) -> Iterator[Panel]:
    rows = [row for row in table.rows if row.result.tuned]
    fields = []
    for key in dict.fromkeys(key for row in rows for key in row.result.tuned):
        cells = []
        for row in rows:
            value, share = row.result.tuned.get(key, ""), row.result.importances.get(key)
            shown = f"{value:.3g}" if isinstance(value, float) else setting(value)
            # The only key of a search has all the importance, which says nothing.
            weighed = share is not None and len(row.result.importances) > 1
            cells.append(f"{shown} ({share:.0%})" if weighed else shown)
        fields.append(Field(key, tuple(cells)))
    if rows:
        weighed = any(len(row.result.importances) > 1 for row in rows)
        yield row_panel("Tuned values" + " (and their importance)" * weighed, rows, fields)


def _grid(table: Table, column: JudgedColumn) -> Iterator[Panel]:
    if not (grid := grid_of(table)):
        return
    down, across = ", ".join(grid.keys[:-1]), grid.keys[-1]
    rounding = Rounding.of(table, column.name)
    fields = [Field(down, tuple(map(", ".join, grid.lines)), False)]
    for value in grid.across:
        means = (rounding.mean(x.scores[column.name]) if x else "–" for x in grid.column(value))
        fields.append(Field(value, tuple(means)))
    title = f"{column.metric.label} by {down} (down) and {across} (across)"
    yield Panel(printable(title), tuple(map(_printable, fields)), ("",) * len(grid.lines))


def _field(
    heading: str, rows: Sequence[JudgedRow], cell: Callable[[JudgedRow], str], numeric: bool = True
) -> Field:
    return Field(heading, tuple(map(cell, rows)), numeric)


def row_panel(title: str, rows: Sequence[JudgedRow], fields: Sequence[Field]) -> Panel:
    names = _field("row", rows, lambda row: row.name, numeric=False)
    filled = [names, *(field for field in fields if any(field.cells))]
    return Panel(printable(title), tuple(map(_printable, filled)), group_starts(rows))


def _printable(field: Field) -> Field:
    return Field(printable(field.heading), tuple(map(printable, field.cells)), field.numeric)
