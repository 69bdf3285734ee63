"""Prints a sheet in any format."""

import json
from typing import Literal

from ablations.report.latex import render_latex
from ablations.report.markdown import render_markdown
from ablations.report.records import render_csv
from ablations.report.sheets import Sheet
from ablations.report.text import render_text

Format = Literal["text", "markdown", "latex", "csv", "json"]


def render(sheet: Sheet, format: Format = "text", width: int = 80) -> str:
    """Ends with a line break. Only text heeds `width`."""
    return {
        "text": lambda: render_text(sheet, width),
        "markdown": lambda: render_markdown(sheet),
        "latex": lambda: render_latex(sheet),
        "csv": lambda: render_csv(sheet.records),
        "json": lambda: json.dumps(sheet.data, indent=2, allow_nan=False) + "\n",
    }[format]()
