"""CSV, TSV, Excel, JSON Lines and DataFrames as a DataFrame of text, indexed by place."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import accumulate, chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ablations.compare.names import suggestion
from ablations.compare.statuses import is_status_column
from lightning_modules.data.readers import formats
from lightning_modules.data.readers.delimited_text import delimited_rows
from lightning_modules.data.readers.files import ascii_head, read_chunks, require_file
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

MOST_LINES = 5_000_000
_INVISIBLE = re.compile(r"\u200b|\x1b\[[\d;]*m")
"""A space without width, and a terminal's colours."""


def read_table(path: Path, wanted: Sequence[str], warnings: list[str]) -> pd.DataFrame:
    """The columns that were asked for have the names that they were asked by."""
    require_file(path)
    if (suffix := path.suffix.lower()) in (".xls", ".ods", ".numbers"):
        raise InputError(f"{path}: save it as .xlsx or as CSV.")
    # The language only breaks a tie between code pages, which changes no number.
    reading, wanted = Reading(("en", "en"), notes=warnings), list(dict.fromkeys(wanted))

    def has_header(rows: Sequence[Row]) -> bool:
        return any(_is_header(cells, wanted) for _, cells in rows)

    if suffix in formats.WORKBOOK:
        return _row_frame(sheet_rows(path, has_header, reading), wanted, path, is_text=False)
    _refuse_too_many((max(x.count(b"\n"), x.count(b"\r")) for x in read_chunks(path)), str(path))
    if suffix in formats.JSON or re.match(r"\{|\[\s*\{", ascii_head(path)):
        return record_frame(json_values(path, reading), wanted, f"{path}:", str(path))
    rows = delimited_rows(path, has_header, reading, is_prose=False)
    return _row_frame(rows, wanted, path, is_text=True)


def frame_table(frame: Any, wanted: Sequence[str]) -> pd.DataFrame:
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"compare takes a pandas DataFrame, not a {type(frame).__name__}.")
    _refuse_too_many([len(frame)], "The DataFrame")
    if any(frame.index.names):
        frame = frame.reset_index(drop=bool(set(frame.index.names) & set(frame.columns)))
    names = list(map(str, frame.columns))
    _renamed(names, wanted, "The DataFrame")
    records = (dict(zip(names, x, strict=True)) for x in frame.itertuples(index=False, name=None))
    return record_frame(enumerate(records, 1), wanted, "line ", "The DataFrame")


def record_frame(
    records: Iterable[tuple[Any, Any]], wanted: Sequence[str], prefix: str, name: str
) -> pd.DataFrame:
    """A record's place is `prefix` and the number that it comes with."""
    columns: dict[tuple[str, ...], list[str]] = defaultdict(list)
    numbers: list[Any] = []
    for number, record in records:
        if not isinstance(record, dict):
            raise InputError(
                f'{prefix}{number}: a run must be an object, such as {{"seed": 1, "loss": 0.3}}.'
            )
        for keys, value in flatten(record):
            if len(cells := columns[keys]) < len(numbers):
                cells += [""] * (len(numbers) - len(cells))
            cells.append(
                _clean(value) if isinstance(value, str | int | float) else TypedCell(value)
            )
        numbers.append(number)
    if not numbers:
        raise InputError(f"{name} has no runs.")
    table = np.full((len(numbers), len(columns)), "", dtype=object)
    for n, cells in enumerate(columns.values()):
        table[: len(cells), n] = np.array(cells, dtype=object)
    header = _renamed([".".join(map(str, keys)) for keys in columns], wanted, name)
    return _frame(table, header, prefix, numbers)


def joined(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """One below the other. The runs of a file that has no status count as finished."""
    frames = [x.loc[:, ~x.columns.duplicated(keep="last")] for x in frames]
    names = dict.fromkeys(name for frame in frames for name in frame)
    fillers = {name: "finished" if is_status_column(name) else "" for name in names}
    filled_up = [x.assign(**{k: v for k, v in fillers.items() if k not in x}) for x in frames]
    return pd.concat(filled_up).astype(object)


def chart_columns(metric: str, header: Sequence[str]) -> list[int]:
    """W&B exports a chart with a column `RUN - METRIC` for each run."""
    return [n for n, name in enumerate(header) if name.endswith(f" - {metric}")]


def is_chart(header: Sequence[str], wanted: Sequence[str]) -> bool:
    return any(len(chart_columns(x, header)) > 1 and x not in header for x in wanted)


def _is_header(cells: Sequence[str], wanted: Sequence[str]) -> bool:
    return _found(wanted, cells) == len(wanted) or is_chart(cells, wanted)


def _row_frame(
    rows: Iterable[Row], wanted: Sequence[str], path: Path, is_text: bool
) -> pd.DataFrame:
    """The header is the first row with the wanted columns, or else the one that comes closest."""
    rest = ((n, clean) for n, cells in rows if any(clean := list(map(_clean, cells))))
    if not (head := list(islice(rest, SAMPLE_ROWS))):
        raise InputError(f"{path} has no runs.")
    complete = (row for row in head if _is_header(row[1], wanted))
    at, header = next(complete, None) or max(
        head, key=lambda x: (_found(wanted, x[1]), filled(x[1]))
    )
    names = header if is_chart(header, wanted) else _renamed(header, wanted, f"{path}:{at}")
    table: list[str] = []
    numbers, width = [], len(header)
    for number, cells in chain(head, rest):
        if number <= at or cells == header or cells[0].startswith(("# ", "// ", "```")):
            continue
        # An unquoted 0,35 would shift every later score into the wrong column.
        if is_text and any(cells[width:]):
            raise InputError(
                f"{path}:{number}: {len(cells)} cells under {width} headings. A cell that "
                "holds the separator must be in quotes."
            )
        table += cells if len(cells) == width else (cells + [""] * width)[:width]
        numbers.append(number)
    if not numbers:
        raise InputError(f"{path} has no runs.")
    frame = _frame(np.array(table, dtype=object).reshape(-1, width), names, f"{path}:", numbers)
    return frame if is_chart(header, wanted) else joined([frame])


def _frame(table: Any, names: Sequence[str], prefix: str, numbers: Sequence[Any]) -> pd.DataFrame:
    codes = np.zeros(len(numbers), dtype=np.int8), np.arange(len(numbers))
    places = pd.MultiIndex([[prefix], np.array(numbers)], codes, verify_integrity=False)
    return pd.DataFrame(table, places, list(map(str, names)), dtype=object)


def _refuse_too_many(line_counts: Iterable[int], name: str) -> None:
    if any(total > MOST_LINES + 1 for total in accumulate(line_counts)):
        raise InputError(f"{name} has more than the limit of {MOST_LINES:,} lines.")


# Most cells recur, and the cache makes them one string in memory.
@lru_cache(maxsize=2**12, typed=True)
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
