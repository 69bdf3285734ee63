"""CSV, TSV, Excel, JSON lines and DataFrames as lines of named cells.

The header is the first line that has the columns asked for, which also settles the separator.
"""

import csv
import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from ablations.compare.names import some, suggestion
from lightning_modules.data.readers import workbook
from lightning_modules.data.readers.lines import open_text
from lightning_modules.data.readers.records import Reading
from lightning_modules.errors import InputError

MOST_LINES = 100_000
_HEADER_WITHIN = 100
_SEPARATORS = (",", "\t", ";", "|")

Rows = Iterable[tuple[int, list[str]]]


class Exact(str):
    """A number that was stored as one, so its point is a decimal point."""


class Line(NamedTuple):
    place: str
    cells: dict[str, str]
    """The columns that were asked for have the names that they were asked by."""


def _clean(text: str) -> str:
    if isinstance(text, Exact):
        return text
    return " ".join(unicodedata.normalize("NFC", text).replace("\u200b", "").split())


def _loosely(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", _clean(name).casefold())


def _matches(wanted: str, header: Sequence[str]) -> list[int]:
    """As written; else in any case; else as the end of `config.lr` or `metrics.loss`."""
    tests = (
        lambda name: name == wanted,
        lambda name: _loosely(name) == _loosely(wanted),
        lambda name: name.endswith(f".{wanted}"),
    )
    found = ([n for n, name in enumerate(header) if test(name)] for test in tests)
    return next(filter(None, found), [])


def _renamed(header: Sequence[str], wanted: Sequence[str], place: str) -> list[str]:
    names = list(header)
    for name in wanted:
        if not (found := _matches(name, header)):
            known = [x for x in header if x]
            raise InputError(f"{place}: there is no column '{name}'. {suggestion(name, known)}")
        if len(found) > 1:
            twins = some([f"'{header[n]}'" for n in found])
            raise InputError(f"{place}: {len(found)} columns could be '{name}': {twins}.")
        names[found[0]] = name
    return names


def _likeliest_header(rows: Rows, wanted: Sequence[str]) -> tuple[int, int, int]:
    """How many of the wanted columns it has, how wide it is, and its number negated."""
    best = (0, 0, 0)
    with suppress(InputError):  # real faults are reported on reading
        for number, cells in islice(rows, _HEADER_WITHIN):
            header = list(map(_clean, cells))
            found = sum(bool(_matches(name, header)) for name in wanted)
            best = max(best, (found, sum(map(bool, header)), -number))
            if found == len(wanted):
                break
    return best


def _below_header(
    rows: Rows, at: int, wanted: Sequence[str], name: str, is_text: bool
) -> Iterator[Line]:
    header: list[str] = []
    for number, raw in rows:
        cells, place = list(map(_clean, raw)), f"{name}:{number}"
        if number == at:
            header, names = cells, _renamed(cells, wanted, place)
        elif header and any(cells) and cells != header and not raw[0].startswith("# "):
            # An unquoted 0,35 would shift every later score into the wrong column.
            if is_text and any(cells[len(header) :]):
                raise InputError(
                    f"{place}: {len(cells)} cells under {len(header)} headings. A cell that holds "
                    "the separator must be in quotes."
                )
            yield Line(place, dict.fromkeys(names, "") | dict(zip(names, cells, strict=False)))


def _split(lines: Sequence[str], separator: str, path: Path) -> Rows:
    reader = csv.reader(
        (f"{line.rstrip(' ')}\n" for line in lines),
        delimiter=separator,
        skipinitialspace=True,
        strict=True,
    )
    number = 1
    try:
        for cells in reader:
            yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}:{number}: a quoted cell is not closed properly ({error})."
        ) from None


def _delimited(lines: Sequence[str], path: Path, wanted: Sequence[str]) -> Iterator[Line]:
    fits = {x: _likeliest_header(_split(lines, x, path), wanted) for x in _SEPARATORS}
    separator = max(fits, key=fits.__getitem__)
    at = -fits[separator][2]
    return _below_header(_split(lines, separator, path), at, wanted, str(path), is_text=True)


def _sheet(path: Path, wanted: Sequence[str]) -> list[Line]:
    def rows(sheet: Any) -> Rows:
        for number, cells in workbook._rows(sheet):
            yield number, [Exact(x) if isinstance(x, workbook._Retyped) else x for x in cells]

    with workbook._open_sheets(path) as sheets:
        fits = {name: _likeliest_header(rows(sheet), wanted) for name, sheet in sheets.items()}
        if len(whole := [name for name, fit in fits.items() if fit[0] == len(wanted)]) > 1:
            raise InputError(f"{path}: the runs could be on sheet {' or '.join(whole)}. Keep one.")
        best = max(fits, key=fits.__getitem__)
        lines = _below_header(rows(sheets[best]), -fits[best][2], wanted, str(path), is_text=False)
        return list(islice(lines, MOST_LINES + 1))


def _cells(record: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in record.items():
        if isinstance(value, Mapping):
            yield from _cells(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", _clean(value) if isinstance(value, str) else Exact(value)


def _of_records(records: Mapping[str, Any], wanted: Sequence[str], name: str) -> list[Line]:
    if strays := [place for place, record in records.items() if not isinstance(record, Mapping)]:
        raise InputError(
            f'{strays[0]}: a run must be an object, such as {{"seed": 1, "loss": 0.3}}.'
        )
    flat = {place: dict(_cells(record)) for place, record in records.items()}
    header = list(dict.fromkeys(key for cells in flat.values() for key in cells))
    names = dict(zip(header, _renamed(header, wanted, name), strict=True))
    return [
        Line(place, {new: x.get(old, "") for old, new in names.items()})
        for place, x in flat.items()
    ]


def _json_records(lines: Sequence[str], path: Path) -> dict[str, Any]:
    """A line a run, or one list of runs."""
    text, decoder = "\n".join(lines), json.JSONDecoder()
    records: dict[str, Any] = {}
    at, number = 0, 1
    while (start := re.compile(r"[^\s,]").search(text, at)) is not None:
        try:
            value, end = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            cause, line = (
                getattr(error, "msg", "it is nested too deeply"),
                getattr(error, "lineno", number),
            )
            raise InputError(f"{path}:{line}: not JSON: {cause}.") from None
        number += text.count("\n", at, start.start())
        if isinstance(value, list):
            records |= {f"{path}:{number}, run {n}": x for n, x in enumerate(value, 1)}
        else:
            records[
                f"{path}:{number}" + f", column {start.start()}" * (f"{path}:{number}" in records)
            ] = value
        number += text.count("\n", start.start(), end)
        at = end
    return records


def _file_lines(path: Path, wanted: Sequence[str], reading: Reading) -> list[Line]:
    if not path.is_file():
        raise InputError(
            f"{path} {'is not a regular file' if path.exists() else 'does not exist'}."
        )
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise InputError(f"{path}: save it as .xlsx or as CSV.")
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        return _sheet(path, wanted)
    lines = list(islice(open_text(path, reading).lines(), 10 * MOST_LINES + 1))
    if len(lines) > 10 * MOST_LINES:
        raise _too_many(str(path))
    lines = ["" if line.startswith(("// ", "```")) else line for line in lines]
    if re.match(r"\{|\[\s*(\{|$)", next(filter(None, map(str.strip, lines)), "")):
        return _of_records(_json_records(lines, path), wanted, str(path))
    return list(islice(_delimited(lines, path, wanted), MOST_LINES + 1))


def _too_many(name: str) -> InputError:
    return InputError(f"{name} has more than {MOST_LINES:,} lines. Each must be one run.")


def _checked(lines: list[Line], name: str) -> list[Line]:
    if len(lines) > MOST_LINES:
        raise _too_many(name)
    if not lines:
        raise InputError(f"{name} has no runs.")
    return lines


def read_lines(paths: Sequence[Path], wanted: Sequence[str], warnings: list[str]) -> list[Line]:
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("A file is given twice, which would count its runs twice.")
    reading, wanted = Reading(None), list(dict.fromkeys(wanted))
    lines = [x for path in paths for x in _checked(_file_lines(path, wanted, reading), str(path))]
    warnings += [note.removesuffix(" See data.encoding.") for note in reading.notes]
    return lines


def frame_lines(frame: Any, wanted: Sequence[str]) -> list[Line]:
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"compare takes a pandas DataFrame, not a {type(frame).__name__}.")
    if len(frame) > MOST_LINES:
        raise _too_many("The DataFrame")
    if any(frame.index.names):
        frame = frame.reset_index(drop=bool(set(frame.index.names) & set(frame.columns)))
    _renamed(list(map(str, frame.columns)), wanted, "The DataFrame")
    rows = frame.itertuples(index=False, name=None)
    records = {f"line {n}": dict(zip(frame.columns, x, strict=True)) for n, x in enumerate(rows, 1)}
    return (
        _of_records(records, wanted, "The DataFrame") if records else _checked([], "The DataFrame")
    )
