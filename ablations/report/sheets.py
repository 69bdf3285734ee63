"""Results that are not a table of verdicts, such as a plan, in every format."""

import csv
import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ablations.report.formats import Format
from ablations.report.html import render_panels
from ablations.report.latex import plain_tables
from ablations.report.markdown import set_markdown
from ablations.report.panels import Field, Panel
from ablations.report.printable import printable
from ablations.report.records import csv_cell
from ablations.report.text import set_text


@dataclass(frozen=True)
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


def render_sheet(sheet: Sheet, format: Format, width: int = 80) -> str:
    parts = (printable(sheet.title), sheet.scope, sheet.panels, [printable(x) for x in sheet.notes])
    if format == "text":
        return set_text(*parts, width)
    if format == "markdown":
        return set_markdown(*parts)
    if format == "latex":
        return plain_tables(" ".join([f"{parts[0]}: {sheet.scope}.", *parts[3]]), sheet.panels)
    if format == "json":
        return json.dumps(sheet.data, indent=2, allow_nan=False) + "\n"
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows([map(csv_cell, record) for record in sheet.records[:1]])
    writer.writerows(map(csv_cell, record.values()) for record in sheet.records)
    return text.getvalue()


def render_sheet_html(sheet: Sheet, template: str) -> str:
    return render_panels(
        template, sheet.title, sheet.scope, sheet.panels, sheet.notes, sheet.warnings
    )
