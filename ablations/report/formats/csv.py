"""Records as CSV that is safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Mapping, Sequence
from typing import Any

from ablations.report.printable import printable
from ablations.report.records import plain

FORMULA_STARTS = ("=", "+", "-", "@")


def render_csv(records: Sequence[Mapping[str, Any]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows(map(_cell, record) for record in records[:1])
    writer.writerows(map(_cell, record.values()) for record in records)
    return text.getvalue()


def _cell(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula; a quote in front stops it."""
    if not isinstance(value, str):
        return plain(value)
    return ("'" if value.lstrip().startswith(FORMULA_STARTS) else "") + printable(value)
