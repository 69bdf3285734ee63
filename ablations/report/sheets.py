"""Any result, ready to be set in any format: a table of verdicts, a plan, checks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ablations.analysis.table import Table
from ablations.report import wording
from ablations.report.advice import next_step
from ablations.report.brief import brief
from ablations.report.panels import Field, Panel, panels
from ablations.report.printable import printable
from ablations.report.records import to_dict, to_records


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
    table: Table | None = None
    """For the formats that show more than panels can hold."""

    def __post_init__(self) -> None:
        self.title = printable(self.title)
        self.notes = list(map(printable, self.notes))
        self.warnings = list(map(printable, self.warnings))

    @property
    def under(self) -> list[str]:
        return [*(f"Warning: {warning}" for warning in self.warnings), *self.notes]

    def briefly(self, fits: Callable[[Panel], bool] = lambda _: True) -> "Sheet":
        if self.table is None:
            return self
        shown, notes = brief(self.table, fits)
        return replace(self, panels=shown, notes=notes)


def sheet_of(table: Table) -> Sheet:
    # The next step says it too, with the number of runs.
    footnotes = [note for note in wording.footnotes(table) if note != wording.UNFINISHED]
    notes = [*filter(None, [next_step(table)]), *footnotes]
    text = (table.title, wording.scope(table), panels(table), notes)
    return Sheet(*text, to_dict(table), to_records(table), table.warnings, table)


def panel_of(title: str, lines: Sequence[Mapping[str, str]], words: Sequence[str] = ()) -> Panel:
    """The first key names the lines. The others hold numbers, unless they are among `words`."""
    fields = [
        Field(
            printable(key),
            tuple(printable(x.get(key, "")) for x in lines),
            n > 0 and key not in words,
        )
        for n, key in enumerate(dict.fromkeys(key for line in lines for key in line))
    ]
    return Panel(printable(title), tuple(x for x in fields if any(x.cells)), ("",) * len(lines))
