"""The answer at a glance: one table of verdicts, and the few lines that must stay with it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import product

from ablations.analysis.flags import UNEQUAL_SHARE, some_names
from ablations.analysis.rounding import SURVIVORS, Rounding
from ablations.analysis.table import JudgedColumn, Table
from ablations.report import wording
from ablations.report.advice import next_step
from ablations.report.numbers import as_published
from ablations.report.panels import (
    Field,
    Panel,
    across_panel,
    claim_panels,
    judged_columns,
    row_panel,
    seed_count,
    verdict,
)
from ablations.report.printable import printable

EXTRAS = ("interval", "sd", "paper")
"""In the order in which a narrow table gives them up."""


def brief(table: Table, fits: Callable[[Panel], bool]) -> tuple[list[Panel], list[str]]:
    """The richest table that fits, the scorecard if there is one, and the notes."""
    judged = judged_columns(table)
    published = [x for x in judged if any(x.name in row.result.paper for row in table.rows)]
    needed = table.picked or table.results.settle or [x.name for x in (published or judged)[:1]]
    optional = [column for column in judged if column.name not in needed]
    optional.sort(key=lambda column: column.name not in table.results.margins)
    choices = [[x for x in judged if x not in optional[n:]] for n in range(len(optional), -1, -1)]
    if table.settings:
        columns = choices[-1]
        ladder = [across_panel(table, columns, words) for words in (True, False)]
        panel = next(filter(fits, ladder), ladder[-1])
        legend = wording.MARKS_LEGEND if panel is ladder[1] else ""
    else:
        layouts = list(product(choices, (EXTRAS[n:] for n in range(len(EXTRAS) + 1))))
        columns, extras = next((x for x in layouts if fits(_panel(table, *x))), layouts[-1])
        panel, legend = _panel(table, columns, extras), ""
    scorecard = list(claim_panels(table))[:1]
    left_out = [column.metric.label for column in judged if column not in columns]
    notes = [*essentials(table, columns), next_step(table), _legend(table, left_out, legend)]
    notes += [table.results.pointer, " ".join(wording.against_paper(table, columns))]
    panels = scorecard if scorecard and len(table.rows) == 1 else [panel, *scorecard]
    return panels, [printable(note) for note in notes if note]


def _panel(table: Table, columns: Sequence[JudgedColumn], extras: Sequence[str]) -> Panel:
    seeds = tuple(map(seed_count, table.rows))
    is_in_title = all(x.isdecimal() for x in seeds) and len(set(seeds)) == 1
    fields = [] if is_in_title else [Field("seeds", tuple(x.partition(",")[0] for x in seeds))]
    for column in columns:
        rounding = Rounding.of(table, column.name)
        scores = [row.scores[column.name] for row in table.rows]
        means = (rounding.mean(x if "sd" in extras else replace(x, sd=None)) for x in scores)
        deltas = (
            rounding.difference(x) if "interval" in extras else rounding.signed(x.delta)
            for x in scores
        )
        verdicts = ("" if row.quoted else verdict(row.scores[column.name]) for row in table.rows)
        fields += [
            Field(column.metric.label, tuple(means)),
            Field("Δ", tuple(deltas)),
            Field("verdict", tuple(verdicts), numeric=False),
        ]
        if "paper" in extras or any(row.quoted for row in table.rows):
            fields.append(Field("paper", tuple(as_published(x.paper) for x in scores)))
    return row_panel("", table.rows, fields)


def essentials(table: Table, columns: Sequence[JudgedColumn]) -> Iterator[str]:
    """Besides the warnings, what a reader of the numbers must not miss."""
    yield from wording.failures(table)
    yield from wording.withheld(table, columns)
    scores = [(column, row.scores[column.name]) for column in columns for row in table.rows]
    if any(score.survivors and score.n for _, score in scores):
        yield f"{SURVIVORS} The mean of the seeds that did not diverge, which flatters the row."
    if any(score.reason == "other sentences" for _, score in scores):
        yield f"A row that was scored on other {table.results.examples} cannot be compared."
    if any(not x.sentences and not x.metric.cost and y.p is not None for x, y in scores):
        yield "A verdict from seeds alone holds for this test set, and may not for another."
    unequal = {
        row.name: found
        for row in table.rows
        if (found := [x.message for x in row.flags if x.kind in ("parameters", "compute")])
    }
    if len(unequal) == 1:
        yield from (f"'{name}': {', '.join(found)}." for name, found in unequal.items())
    elif unequal:
        yield f"Parameters or compute differ by over {UNEQUAL_SHARE:.0%}: {some_names([*unequal])}."


def _legend(table: Table, left_out: Sequence[str], marks: str) -> str:
    more = ", ".join([*left_out[:3], "the rest"]).replace(", the rest", " and the rest")
    origin = f"Δ is from {wording.references(table)}. " if len(table.rows) > 1 else ""
    return f"{marks}{origin}--details has {more}."
