"""The model's cells laid out as grids of strings, which each format sets in its own way."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ablations.analysis.table import JudgedColumn, Table
from ablations.report.columns import by_benchmark, by_setting, direction, listed_columns
from ablations.report.grid import grid_of
from ablations.report.model import (
    TableCell,
    TableLine,
    TableModel,
    aside,
    group_starts,
    paper_column,
)
from ablations.report.numbers import abbreviated, scientific
from ablations.report.printable import printable, setting

ID_PREFIX = 8
MARKS = {"better": "▲", "worse": "▼", "equivalent": "=", "inconclusive": "?"}
MARKS_KEY = ", ".join(f"{mark} {word}" for word, mark in MARKS.items()) + "."


@dataclass
class Field:
    heading: str
    cells: Sequence[str]
    numeric: bool = True
    aside: str = ""
    """A second line of the heading."""
    follows: bool = False
    """It is about the field before it, and would be misread beside another."""

    def __post_init__(self) -> None:
        self.heading, self.cells = printable(self.heading), list(map(printable, self.cells))

    @property
    def full_heading(self) -> str:
        return f"{self.heading} ({self.aside})" if self.aside else self.heading


@dataclass
class Panel:
    """The first field names the lines."""

    title: str
    fields: Sequence[Field]
    groups: Sequence[str] = ()
    """Per line, the name of the group that starts there, or an empty string."""
    legend: str = ""
    """For a caption, which must stand without the notes."""

    def __post_init__(self) -> None:
        self.title = printable(self.title)
        self.groups = list(map(printable, self.groups or [""] * len(self.lines)))

    @property
    def lines(self) -> list[tuple[str, ...]]:
        return list(zip(*(field.cells for field in self.fields), strict=True))


def variant_panel(title: str, lines: Sequence[TableLine], fields: Sequence[Field]) -> Panel:
    """A line a variant, with the fields that are not empty."""
    names = Field("variant", [line.name for line in lines], numeric=False)
    return Panel(title, [names, *(x for x in fields if any(x.cells))], group_starts(lines))


def mean_field(cells: Sequence[TableCell]) -> Field:
    heading = "mean ± sd" if any(cell.score.sd is not None for cell in cells) else "mean"
    return Field(heading, [cell.mean_sd for cell in cells])


def verdict_field(cells: Sequence[TableCell]) -> Field:
    return Field("verdict", [cell.verdict for cell in cells], False, aside(cells))


def detailed_panels(model: TableModel) -> Iterator[Panel]:
    def within(panel: Panel, *places: str | None) -> Panel:
        return replace(panel, title=": ".join(filter(None, [*places, panel.title])))

    if model.table.settings and model.columns:
        yield across_panel(model, model.columns)
    for name, own in by_setting(model.table).items():
        yield from (within(x, name) for x in _one_setting(own, model.settings[name], model.columns))
        for benchmark, table in by_benchmark(own).items():
            scored = TableModel(table)
            yield from (within(_verdicts(scored.lines, x), name, benchmark) for x in scored.columns)
    yield from claim_panels(model.table)


def across_panel(model: TableModel, columns: Sequence[JudgedColumn], words: bool = True) -> Panel:
    """A field for each setting: the baseline's mean, and under it the differences."""

    def text(line: TableLine | None, metric: str) -> str:
        if line is None or line.row.quoted:
            return ""
        cell = line.cells[metric]
        if line is model.settings[line.setting][0]:
            return cell.mean if words else f"{cell.mean}  "
        said = cell.verdict if words else MARKS.get(cell.score.verdict or "", "–")
        return f"{cell.delta} {said}".strip()

    lines = [(variant, column.name) for column in columns for variant in model.variants]
    fields = [
        Field("variant", [variant.first.name for variant, _ in lines], numeric=False),
        *(
            Field(name, [text(variant.get(name), metric) for variant, metric in lines], not words)
            for name in model.table.settings
        ),
        Field("across", [x.first.cells[metric].across for x, metric in lines], numeric=False),
    ]
    groups = ["" if n else x.metric.label for x in columns for n in range(len(model.variants))]
    return Panel(aside(x.cells[y.name] for x in model.lines for y in columns), fields, groups)


def claim_panels(table: Table) -> list[Panel]:
    """The scorecard, then its evidence."""

    def panel(title: str, heading: str, lines: Sequence[tuple[str, str]]) -> Panel:
        texts, verdicts = zip(*lines, strict=True)
        return Panel(title, [Field(heading, texts, False), Field("verdict", verdicts, False)])

    if not (claims := list(enumerate(table.results.claims, 1))):
        return []
    evidence = [(f"{n}. {x.finding}", x.verdict) for n, claim in claims for x in claim.evidence]
    return [
        panel("Claims", "claim", [(f"{n}. {claim.says}", claim.verdict) for n, claim in claims]),
        panel("The claims' evidence", "test", evidence),
    ]


def _one_setting(
    table: Table, lines: Sequence[TableLine], columns: Sequence[JudgedColumn]
) -> Iterator[Panel]:
    overview = _overview(table, lines)
    # One seed count for every variant, and nothing else, is said in the title.
    seeds = str(len(table.rows[0].result.runs))
    if not columns or [set(field.cells) for field in overview.fields[1:]] != [{seeds}]:
        yield overview
    yield from _tuning([line for line in lines if line.row.result.tuned])
    yield from (_verdicts(lines, column) for column in columns)
    yield from _grids(table, lines, columns)
    yield from _beside_paper(lines, columns)
    yield from _seeds_needed(lines, columns)


def _overview(table: Table, lines: Sequence[TableLine]) -> Panel:
    results = [line.row.result for line in lines]
    stored = [(x.id for x in own.runs if x.status == "finished" and x.folder) for own in results]
    fields = [
        Field("seeds", [line.seeds for line in lines], numeric=False),
        Field("against", [result.against or "" for result in results], numeric=False),
        Field("run", [next(ids, "")[:ID_PREFIX] for ids in stored], numeric=False),
        Field("params", [abbreviated(result.parameters) for result in results]),
        Field("FLOPs", [scientific(result.flops) for result in results]),
        *(
            Field(column.metric.label, [line.cells[column.name].mean_sd for line in lines])
            for column in listed_columns(table)
        ),
    ]
    return variant_panel("", lines, fields)


def _verdicts(lines: Sequence[TableLine], column: JudgedColumn) -> Panel:
    cells = [line.cells[column.name] for line in lines]
    fields = [
        mean_field(cells),
        Field("Δ", [cell.delta for cell in cells]),
        Field("≥95% interval", [cell.interval for cell in cells]),
        Field("p", [cell.p for cell in cells]),
        verdict_field(cells),
    ]
    margin = f"; margin {column.margin}" if column.margin else ""
    return variant_panel(f"{column.metric.label} ({direction(column)}{margin})", lines, fields)


def _beside_paper(lines: Sequence[TableLine], columns: Sequence[JudgedColumn]) -> Iterator[Panel]:
    for column in columns:
        cells, label = [line.cells[column.name] for line in lines], column.metric.label
        scores = Field("paper", [cell.paper for cell in cells])
        if any(cell.paper_delta for cell in cells):
            fields = [
                Field("our Δ", [cell.delta for cell in cells]),
                Field(*paper_column(cells)),
                Field("direction", [cell.agreement for cell in cells], numeric=False),
                replace(scores, aside="on its own data"),
            ]
            yield variant_panel(f"Beside the paper: differences in {label}", lines, fields)
        elif any(scores.cells):
            ours = Field(label, [cell.mean for cell in cells])
            yield variant_panel("Beside the paper", lines, [ours, scores])


def _seeds_needed(lines: Sequence[TableLine], columns: Sequence[JudgedColumn]) -> Iterator[Panel]:
    lines = [line for line in lines if any(line.cells[x.name].seeds_needed for x in columns)]
    fields = [
        Field(column.metric.label, [line.cells[column.name].seeds_needed for line in lines])
        for column in columns
    ]
    if lines:
        title = "About how many seeds a conclusive verdict would take, if the difference holds"
        yield replace(variant_panel(title, lines, fields), groups=())


def _tuning(lines: Sequence[TableLine]) -> Iterator[Panel]:
    results, fields = [line.row.result for line in lines], []
    for key in dict.fromkeys(key for result in results for key in result.tuned):
        cells = []
        for result in results:
            value, share = result.tuned.get(key, ""), result.importances.get(key)
            shown = f"{value:.3g}" if isinstance(value, float) else setting(value)
            # The only key of a search has all the importance, which says nothing.
            weighed = share is not None and len(result.importances) > 1
            cells.append(f"{shown} ({share:.0%})" if weighed else shown)
        fields.append(Field(key, cells))
    if lines:
        aside = " (and their importance)" if any(len(x.importances) > 1 for x in results) else ""
        yield variant_panel(f"Tuned values{aside}", lines, fields)


def _grids(
    table: Table, lines: Sequence[TableLine], columns: Sequence[JudgedColumn]
) -> Iterator[Panel]:
    if not (grid := grid_of(table)):
        return
    down, across = ", ".join(grid.keys[:-1]), grid.keys[-1]
    for column in columns:
        means = {line.row.name: line.cells[column.name].mean_sd for line in lines}
        fields = [Field(down, list(map(", ".join, grid.lines)), numeric=False)]
        for value in grid.across:
            fields.append(Field(value, [means[x.name] if x else "–" for x in grid.column(value)]))
        yield Panel(f"{column.metric.label} by {down} (down) and {across} (across)", fields)
