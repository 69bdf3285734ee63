"""Any result, ready to be set in any format: a table of verdicts, a plan, checks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ablations.analysis.table import Table
from ablations.report import wording
from ablations.report.advice import next_step
from ablations.report.brief import brief
from ablations.report.model import TableModel
from ablations.report.notes import all_notes
from ablations.report.panels import MARKS_KEY, Field, Panel, detailed_panels
from ablations.report.printable import printable
from ablations.report.records import to_dict, to_records
from ablations.report.summaries import breakdown_panels, contrast_panels


@dataclass
class Sheet:
    title: str
    scope: str
    panels: Sequence[Panel]
    notes: Sequence[str]
    data: Mapping[str, Any]
    """What JSON prints."""
    records: Sequence[Mapping[str, Any]]
    """What CSV prints."""
    warnings: Sequence[str] = ()
    model: TableModel | None = None
    """For the formats that show more than panels can hold."""

    def __post_init__(self) -> None:
        self.title = printable(self.title)
        self.notes = list(map(printable, self.notes))
        self.warnings = list(map(printable, self.warnings))

    @property
    def table(self) -> Table | None:
        return self.model.table if self.model else None

    @property
    def under(self) -> list[str]:
        return [*(f"Warning: {warning}" for warning in self.warnings), *self.notes]

    def briefly(self, fits: Callable[[Panel], bool] = lambda _: True) -> "Sheet":
        if self.model is None:
            return self
        shown, notes = brief(self.model, fits)
        return replace(self, panels=shown, notes=notes)


def sheet_of(table: Table) -> Sheet:
    model = TableModel(table)
    notes = [next_step(table), wording.method(table), *all_notes(table), *wording.signatures(table)]
    panels = [*breakdown_panels(model), *contrast_panels(model)]
    # Under other panels, one with no title would read as their continuation.
    panels += [
        replace(x, title=x.title or "Variants") if panels else x for x in detailed_panels(model)
    ]
    notes += [MARKS_KEY] if model.breakdowns else []
    text = (table.title, wording.scope(table), panels, list(filter(None, notes)))
    return Sheet(*text, to_dict(table), to_records(model), table.warnings, model)


def panel_of(title: str, lines: Sequence[Mapping[str, str]], words: Sequence[str] = ()) -> Panel:
    """The first key names the lines. The others hold numbers, unless they are among `words`."""
    fields = [
        Field(key, [line.get(key, "") for line in lines], n > 0 and key not in words)
        for n, key in enumerate(dict.fromkeys(key for line in lines for key in line))
    ]
    return Panel(title, [field for field in fields if any(field.cells)])
