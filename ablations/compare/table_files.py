"""CSV, TSV, Excel, JSON Lines and DataFrames as lines of named cells."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from ablations.compare.names import suggestion
from lightning_modules.data.readers import formats
from lightning_modules.data.readers.delimited_text import delimited_rows
from lightning_modules.data.readers.files import ascii_head, require_file
from lightning_modules.data.readers.json_rows import flatten, json_values
from lightning_modules.data.readers.records import (
    SAMPLE_ROWS,
    Reading,
    Row,
    TypedCell,
    filled,
    listed,
)
from lightning_modules.data.readers.workbook import sheet_rows
from lightning_modules.data.text import normalize
from lightning_modules.errors import InputError

MOST_LINES = 100_000
_INVISIBLE = re.compile(r"\u200b|\x1b\[[\d;]*m")
"""A space without width, and a terminal's colours."""


class RunLine(NamedTuple):
    place: str
    cells: dict[str, str]
    """The columns that were asked for have the names that they were asked by."""


def read_lines(paths: Sequence[Path], wanted: Sequence[str], warnings: list[str]) -> list[RunLine]:
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("A file is given twice, which would count its runs twice.")
    # The language only breaks a tie between code pages, which changes no number.
    reading, wanted = Reading(("en", "en")), list(dict.fromkeys(wanted))
    lines = [x for path in paths for x in _limited(_file_lines(path, wanted, reading), str(path))]
    warnings += reading.notes
    return lines


def frame_lines(frame: Any, wanted: Sequence[str]) -> list[RunLine]:
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"compare takes a pandas DataFrame, not a {type(frame).__name__}.")
    if any(frame.index.names):
        frame = frame.reset_index(drop=bool(set(frame.index.names) & set(frame.columns)))
    _renamed(list(map(str, frame.columns)), wanted, "The DataFrame")
    rows = enumerate(frame.itertuples(index=False, name=None), 1)
    records = ((f"line {n}", dict(zip(frame.columns, x, strict=True))) for n, x in rows)
    return _record_lines(records, wanted, "The DataFrame")


def _file_lines(path: Path, wanted: Sequence[str], reading: Reading) -> Iterable[RunLine]:
    require_file(path)
    if (suffix := path.suffix.lower()) in (".xls", ".ods", ".numbers"):
        raise InputError(f"{path}: save it as .xlsx or as CSV.")

    def has_header(rows: Sequence[Row]) -> bool:
        return any(_found(wanted, cells) == len(wanted) for _, cells in rows)

    if suffix in formats.WORKBOOK:
        return _row_lines(sheet_rows(path, has_header, reading), wanted, path, is_text=False)
    if suffix in formats.JSON or re.match(r"\{|\[\s*\{", ascii_head(path)):
        records = ((f"{path}:{number}", value) for number, value in json_values(path, reading))
        return _record_lines(records, wanted, str(path))
    rows = delimited_rows(path, has_header, reading, is_prose=False)
    return _row_lines(rows, wanted, path, is_text=True)


def _row_lines(
    rows: Iterable[Row], wanted: Sequence[str], path: Path, is_text: bool
) -> Iterator[RunLine]:
    """The header is the first row with the wanted columns, or else the one that comes closest."""
    rest = ((number, list(map(_clean, cells))) for number, cells in rows if filled(cells))
    if not (head := list(islice(rest, SAMPLE_ROWS))):
        return
    complete = (row for row in head if _found(wanted, row[1]) == len(wanted))
    at, header = next(complete, None) or max(
        head, key=lambda x: (_found(wanted, x[1]), filled(x[1]))
    )
    names = _renamed(header, wanted, f"{path}:{at}")
    for number, cells in chain(head, rest):
        if number <= at or cells == header or cells[0].startswith(("# ", "// ", "```")):
            continue
        # An unquoted 0,35 would shift every later score into the wrong column.
        if is_text and any(cells[len(header) :]):
            raise InputError(
                f"{path}:{number}: {len(cells)} cells under {len(header)} headings. A cell that "
                "holds the separator must be in quotes."
            )
        named = dict(zip(names, cells, strict=False))
        yield RunLine(f"{path}:{number}", dict.fromkeys(names, "") | named)


def _record_lines(
    records: Iterable[tuple[str, Any]], wanted: Sequence[str], name: str
) -> list[RunLine]:
    def flat(place: str, record: Any) -> RunLine:
        if not isinstance(record, dict):
            raise InputError(
                f'{place}: a run must be an object, such as {{"seed": 1, "loss": 0.3}}.'
            )
        return RunLine(place, {".".join(map(str, keys)): _clean(x) for keys, x in flatten(record)})

    lines = _limited((flat(*record) for record in records), name)
    header = list(dict.fromkeys(key for line in lines for key in line.cells))
    names = dict(zip(header, _renamed(header, wanted, name), strict=True))
    return [
        RunLine(place, {new: cells.get(old, "") for old, new in names.items()})
        for place, cells in lines
    ]


def _limited(lines: Iterable[RunLine], name: str) -> list[RunLine]:
    kept = list(islice(lines, MOST_LINES + 1))
    if len(kept) > MOST_LINES:
        raise InputError(f"{name} has more than {MOST_LINES:,} lines. Each must be one run.")
    if not kept:
        raise InputError(f"{name} has no runs.")
    return kept


def _clean(value: object) -> str:
    if isinstance(value, TypedCell) or not isinstance(value, str):
        return TypedCell(value)
    return normalize(_INVISIBLE.sub("", value))


def _matches(wanted: str, header: Sequence[str]) -> list[int]:
    """As written; else in any case; else as the end of `config.lr` or `metrics.loss`."""

    def loosely(name: str) -> str:
        return re.sub(r"[\s_-]+", " ", _clean(name).casefold())

    tests = (
        lambda name: name == wanted,
        lambda name: loosely(name) == loosely(wanted),
        lambda name: _clean(name).endswith(f".{wanted}"),
    )
    found = ([n for n, name in enumerate(header) if test(name)] for test in tests)
    return next(filter(None, found), [])


def _found(wanted: Sequence[str], header: Sequence[str]) -> int:
    return sum(bool(_matches(name, header)) for name in wanted)


def _renamed(header: Sequence[str], wanted: Sequence[str], place: str) -> list[str]:
    names = list(header)
    for name in wanted:
        if not (found := _matches(name, header)):
            known = [x for x in header if x]
            raise InputError(f"{place}: there is no column '{name}'. {suggestion(name, known)}")
        if len(found) > 1:
            twins = listed([f"'{header[n]}'" for n in found])
            raise InputError(f"{place}: {len(found)} columns could be '{name}': {twins}.")
        names[found[0]] = name
    return names
