"""A table in any format as rows of values under their columns' names, in lower case."""

from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from lightning_modules.data.readers import formats
from lightning_modules.data.readers.arrow_files import read_whole_rows
from lightning_modules.data.readers.delimited_text import delimited_rows
from lightning_modules.data.readers.file_names import NamedFile
from lightning_modules.data.readers.json_rows import flatten, json_values
from lightning_modules.data.readers.records import SAMPLE_ROWS, Reading, Row, filled
from lightning_modules.data.readers.workbook import sheet_rows
from lightning_modules.errors import InputError

IsHeader = Callable[[Collection[str]], bool]
WITH_A_HEADER = formats.DELIMITED | formats.WORKBOOK


class DataFile(NamedTuple):
    path: Path
    suffix: str
    name: str
    place: str
    """How messages call it."""

    @staticmethod
    def of(file: NamedFile) -> "DataFile":
        return DataFile(file.path, file.suffix, file.name, str(file.path))


class NamedRow(NamedTuple):
    place: str
    values: dict[str, Any]


def column_name(name: str) -> str:
    return "_".join(name.lower().split())


def named_rows(file: DataFile, is_header: IsHeader, reading: Reading) -> Iterator[NamedRow]:
    """Nested names are joined by dots. Plain text has no rows."""

    def has_header(rows: Sequence[Row]) -> bool:
        return any(is_header(list(map(column_name, cells))) for _, cells in rows)

    def named(number: int, fields: Any) -> NamedRow:
        values = {column_name(".".join(keys)): value for keys, value in fields}
        return NamedRow(f"{file.place}:{number}", values)

    if file.suffix in WITH_A_HEADER:
        read = sheet_rows if file.suffix in formats.WORKBOOK else delimited_rows
        yield from _under_header(read(file.path, has_header, reading), has_header, file.place)
    elif formats.is_columnar(file.path, file.suffix):
        rows = read_whole_rows(file.path, file.place)
        yield from (named(number, row.items()) for number, row in enumerate(rows, 1))
    elif file.suffix in formats.JSON:
        for number, value in json_values(file.path, reading):
            yield named(number, flatten(value) if isinstance(value, dict) else ())


def _under_header(
    rows: Iterator[Row], has_header: Callable[[Sequence[Row]], bool], place: str
) -> Iterator[NamedRow]:
    rows = (row for row in rows if filled(row[1]))
    if not (head := list(islice(rows, SAMPLE_ROWS))):
        return
    at, header = next((row for row in head if has_header([row])), head[0])
    names = list(map(column_name, header))
    if repeated := [name for name in names if name and names.count(name) > 1]:
        raise InputError(f"{place}:{at}: two columns are named {repeated[0]!r}.")
    width = max(n for n, name in enumerate(names, 1) if name)
    for number, cells in chain(head, rows):
        if number <= at or cells == header:
            continue
        if filled(cells[width:]):
            raise InputError(
                f"{place}:{number}: {len(cells)} cells under {width} headings. A cell that holds "
                "the separator must be in quotes."
            )
        padded = zip(names, cells + [""] * len(names), strict=False)
        yield NamedRow(f"{place}:{number}", {name: cell for name, cell in padded if name})
