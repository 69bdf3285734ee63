"""Results go to standard output; everything else to standard error."""

import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from ablations.report.printable import printable
from lightning_modules.errors import InputError

if TYPE_CHECKING:
    from ablations.analysis.table import Table
    from ablations.report.formats import Format
    from ablations.report.sheets import Sheet


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def width() -> int:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else 80


def print_table(table: "Table | Sheet", format: "Format") -> None:
    from ablations.report.formats import render
    from ablations.report.sheets import Sheet, render_sheet

    for warning in table.warnings:
        say(f"Warning: {warning}")
    if isinstance(table, Sheet):
        sys.stdout.write(render_sheet(table, format, width()))
    else:
        sys.stdout.write(render(table, format, width()))
    sys.stdout.flush()


def write_file(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from None
    say(f"Wrote {path}")
