"""Results go to standard output; everything else to standard error."""

import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from ablations.report.printable import printable
from lightning_modules.errors import InputError

if TYPE_CHECKING:
    from ablations.report.formats import Format
    from ablations.report.sheets import Sheet


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def width() -> int:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else 80


def print_sheet(sheet: "Sheet", format: "Format", details: bool = False) -> None:
    """Whoever does not see the warnings in the output is told too. LaTeX has none in it."""
    from ablations.report.formats import render
    from ablations.report.formats.latex import notes_left_out

    for warning in () if format == "text" and sys.stdout.isatty() else sheet.warnings:
        say(f"Warning: {warning}")
    for note in notes_left_out(sheet) if format == "latex" else ():
        say(note)
    sys.stdout.write(render(sheet, format, width(), details, whole=not sys.stdout.isatty()))
    sys.stdout.flush()


def require_html(path: Path | None) -> None:
    """A name with no suffix, such as /dev/stdout, will do unless it is a file already."""
    is_other = path and path.suffix.lower() not in (".html", ".htm")
    if path and is_other and (path.suffix or (path.is_file() and not path.is_relative_to("/dev"))):
        raise InputError(f"-o writes the HTML report, so name it FILE.html, not {path}.")


def write_file(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from None
    say(f"Wrote {path}")
