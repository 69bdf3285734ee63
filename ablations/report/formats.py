"""Prints a table in any format."""

from typing import Literal

from ablations.analysis.table import Table
from ablations.report.latex import render_latex
from ablations.report.markdown import render_markdown
from ablations.report.records import render_csv, render_json
from ablations.report.text import render_text

Format = Literal["text", "markdown", "latex", "csv", "json"]


def render(table: Table, format: Format = "text", width: int = 80) -> str:
    """Ends with a line break. Only text heeds `width`."""
    if format == "text":
        return render_text(table, width)
    renderers = {
        "markdown": render_markdown,
        "latex": render_latex,
        "csv": render_csv,
        "json": render_json,
    }
    return renderers[format](table)
