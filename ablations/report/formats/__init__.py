"""Prints a sheet in any format."""

import json
from typing import Literal

from ablations.report.formats.csv import render_csv
from ablations.report.formats.latex import render_latex
from ablations.report.formats.markdown import render_markdown
from ablations.report.formats.text import fitting, render_text
from ablations.report.sheets import Sheet

Format = Literal["text", "markdown", "latex", "csv", "json"]


def render(
    sheet: Sheet,
    format: Format = "text",
    width: int = 80,
    details: bool = True,
    whole: bool = False,
) -> str:
    """Ends with a line break. Only text heeds `width`. CSV and JSON always have every detail.

    Brief text gives up columns to fit the width; or if it is to be `whole`, goes on in more blocks.
    """
    fits = (lambda _: True) if whole else fitting(width)
    return {
        "text": lambda: render_text(sheet if details else sheet.briefly(fits), width),
        "markdown": lambda: render_markdown(sheet if details else sheet.briefly()),
        "latex": lambda: render_latex(sheet, details),
        "csv": lambda: render_csv(sheet.records),
        "json": lambda: json.dumps(sheet.data, indent=2, allow_nan=False) + "\n",
    }[format]()
