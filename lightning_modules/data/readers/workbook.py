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
from lightning_modules.data.readers.records import Reading, Record, Tally
from lightning_modules.data.readers.table import SAMPLE_ROWS, Row, filled, find_header, read_table
from lightning_modules.errors import InputError

_LAST_ROW = 2**20


def sheet_names(path: Path) -> list[str]:
    with _open_sheets(path) as sheets:
        return list(sheets)


def read_workbook(path: Path, reading: Reading, sheet: str | None = None) -> Iterator[Record]:
    with _open_sheets(path) as sheets:
        sheet = sheet or _choose_sheet(sheets, path, reading)
        retyped, errors = Tally("row"), Tally("row")
        for record in read_table(_rows(sheets[sheet]), path, reading, padded=True):
            if any(isinstance(cell, _Retyped) for cell in record[1:]):
                retyped.add(record.number)
            if any(isinstance(cell, _ErrorValue) for cell in record[1:]):
                errors.add(record.number)
                record = Record(record.number, "", "")
            yield record
    if retyped:
        reading.note(
            f"{path.name}: numbers or dates, not text, in {retyped}; check their spelling."
        )
    if errors:
        reading.note(f"{path.name}: errors such as #NAME? in {errors} are read as empty pairs.")


class _Retyped(str):
    """The text of a cell that the spreadsheet has turned into a number, date or truth value."""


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


def _choose_sheet(sheets: dict[str, Any], path: Path, reading: Reading) -> str:
    samples = {
        name: [row for row in islice(_rows(sheet), SAMPLE_ROWS) if filled(row[1])]
        for name, sheet in sheets.items()
    }
    used = [name for name, rows in samples.items() if rows]
    tables = [name for name in used if any(filled(cells) > 1 for _, cells in samples[name])]
    headed = [
        name for name in tables if find_header(samples[name], reading.languages, path) is not None
    ]
    fits = headed or tables or used
    if not fits:
        raise InputError(f"{path} is empty.")
    if len(fits) > 1:
        raise InputError(
            f"{path}: the pairs could be on sheet {' or '.join(fits)}. Keep one, or name the "
            "sheets train, valid and test."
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
        return _Retyped(str(value).upper())
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return _Retyped(value.date())
    return _Retyped(f"{value:.15g}" if isinstance(value, float) else value)
