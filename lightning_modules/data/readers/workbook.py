"""Excel workbooks."""

import datetime
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from lightning_modules.data.readers import limits
from lightning_modules.data.readers.files import open_seekable
from lightning_modules.data.readers.pair_table import header_test, read_table
from lightning_modules.data.readers.records import (
    SAMPLE_ROWS,
    HasHeader,
    NumberedPair,
    Reading,
    Row,
    Tally,
    TypedCell,
    filled,
)
from lightning_modules.errors import InputError

_LAST_ROW = 2**20


def sheet_names(path: Path) -> list[str]:
    with _open_sheets(path) as sheets:
        return list(sheets)


def sheet_rows(
    path: Path, has_header: HasHeader, reading: Reading, sheet: str | None = None
) -> Iterator[Row]:
    with _open_sheets(path) as sheets:
        yield from _rows(sheets[sheet or _choose_sheet(sheets, has_header, path, reading)])


def read_workbook(path: Path, reading: Reading, sheet: str | None = None) -> Iterator[NumberedPair]:
    rows = sheet_rows(path, header_test(path, reading), reading, sheet)
    retyped, errors = Tally("row"), Tally("row")
    for pair in read_table(rows, path, reading, padded=True):
        if any(isinstance(cell, TypedCell) for cell in pair[1:]):
            retyped.add(pair.number)
        if any(isinstance(cell, _ErrorValue) for cell in pair[1:]):
            errors.add(pair.number)
            pair = NumberedPair(pair.number, "", "")
        yield pair
    if retyped:
        reading.note(
            f"{path.name}: numbers or dates, not text, in {retyped}; check their spelling."
        )
    if errors:
        reading.note(f"{path.name}: errors such as #NAME? in {errors} are read as empty pairs.")


class _ErrorValue(str):
    """The text of a formula that failed."""


@contextmanager
def _open_sheets(path: Path) -> Iterator[dict[str, Any]]:
    import openpyxl

    with open_seekable(path) as file:
        try:
            with zipfile.ZipFile(file) as archive:
                size = sum(member.file_size for member in archive.infolist())
            most = max(limits.WHOLE_FILE_BYTES, limits.EXPANSION * file.seek(0, 2))
            if size > min(most, limits.WORKBOOK_BYTES):
                raise InputError(
                    f"{path} unpacks to {size:,} bytes, over the limit. Save it as CSV."
                )
            with warnings.catch_warnings(action="ignore"):  # about styles and extensions
                book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            yield {
                sheet.title: sheet for sheet in book.worksheets if sheet.sheet_state == "visible"
            }
        except InputError:
            raise
        except Exception as error:  # openpyxl has no error type of its own for a damaged file
            raise InputError(
                f"{path} is cut off, damaged or not a workbook ({error.__cause__ or error})."
            ) from None


def _choose_sheet(
    sheets: dict[str, Any], has_header: HasHeader, path: Path, reading: Reading
) -> str:
    samples = {
        name: [row for row in islice(_rows(sheet), SAMPLE_ROWS) if filled(row[1])]
        for name, sheet in sheets.items()
    }
    used = [name for name, rows in samples.items() if rows]
    tables = [name for name in used if any(filled(cells) > 1 for _, cells in samples[name])]
    fits = [name for name in tables if has_header(samples[name])] or tables or used
    if not fits:
        raise InputError(f"{path} is empty.")
    if len(fits) > 1:
        raise InputError(
            f"{path}: the table could be on sheet {' or '.join(fits)}. Keep one; "
            "or, for a corpus, name the sheets train, valid and test."
        )
    if len(used) > 1:
        reading.note(f"{path.name}: read the sheet {fits[0]!r} only.")
    return fits[0]


def _rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some writers state too few rows, and openpyxl would believe them
    for number, cells in enumerate(sheet.iter_rows(), 1):
        if number > _LAST_ROW:
            raise ValueError(f"it has more than {_LAST_ROW:,} rows")
        yield number, [_text(cell) for cell in cells]


def _text(cell: Any) -> str:
    from openpyxl.utils.escape import unescape

    value = cell.value
    if value is None:
        return ""
    if isinstance(value, str):
        return _ErrorValue(value) if cell.data_type == "e" else str(unescape(value))
    if isinstance(value, bool):
        return TypedCell(str(value).upper())
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return TypedCell(value.date())
    return TypedCell(f"{value:.15g}" if isinstance(value, float) else value)
