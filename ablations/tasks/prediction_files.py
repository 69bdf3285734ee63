"""The files in which a user's code gives a label and a prediction for each example."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ablations.records.results import VALIDATION
from lightning_modules.data.readers.delimited_text import delimited_rows
from lightning_modules.data.readers.json_rows import is_missing, json_values
from lightning_modules.data.readers.records import Reading, Row, filled
from lightning_modules.errors import InputError

REQUIRED = ("label", "prediction")
COLUMNS = (*REQUIRED, "score", "example", "group")
Columns = dict[str, list[Any]]
_Records = Iterator[tuple[int, dict[str, Any]]]


def file_stem(evaluation_set: str) -> str:
    return "predictions" if evaluation_set == VALIDATION else f"predictions-{evaluation_set}"


def find_predictions(folder: Path, evaluation_set: str) -> Path | None:
    paths = (folder / f"{file_stem(evaluation_set)}{suffix}" for suffix in (".csv", ".jsonl"))
    found = [path for path in paths if path.is_file()]
    if len(found) > 1:
        raise InputError(f"there is both {found[0].name} and {found[1].name}; write only one")
    return next(iter(found), None)


def read_predictions(path: Path) -> Columns:
    """Those of `COLUMNS` that it has. Values are text as it was typed, or None where empty."""
    rows: list[dict[str, Any]] = []
    for line, record in _csv_records(path) if path.suffix == ".csv" else _json_records(path):
        row = {name.strip().lower(): value for name, value in record.items()}
        row = {name: row[name] for name in COLUMNS if name in row}
        if nested := [name for name, value in row.items() if isinstance(value, list | dict)]:
            raise InputError(f"{path}:{line}: {nested[0]} must be one value")
        if rows and row.keys() != rows[0].keys():
            name = min(row.keys() ^ rows[0].keys())
            raise InputError(f"{path}:{line}: either every line has a {name}, or none")
        rows.append({name: None if is_missing(x) or x == "" else x for name, x in row.items()})
    return {name: [row[name] for row in rows] for name in rows[0]} if rows else {}


def _is_header(cells: Sequence[str]) -> bool:
    return set(REQUIRED) <= {cell.strip().lower() for cell in cells}


def _csv_records(path: Path) -> _Records:
    def has_header(rows: Sequence[Row]) -> bool:
        return any(_is_header(cells) for _, cells in rows)

    rows = (
        x for x in delimited_rows(path, has_header, Reading(None), is_prose=False) if filled(x[1])
    )
    header = next((cells for _, cells in rows if _is_header(cells)), [])
    names = [cell.strip().lower() for cell in header]
    if twice := [name for name in COLUMNS if names.count(name) > 1]:
        raise InputError(f"{path} has two columns named {twice[0]}")
    for line, cells in rows:
        if _is_header(cells):
            raise InputError(f"{path}:{line}: the header is repeated; write only final predictions")
        if len(cells) < len(header) or filled(cells[len(header) :]):
            raise InputError(f"{path}:{line} has {len(cells)} cells, and its header {len(header)}")
        yield line, dict(zip(header, map(str.strip, cells), strict=False))


def _json_records(path: Path) -> _Records:
    for line, value in json_values(path, Reading(None)):
        if not isinstance(value, dict):
            raise InputError(f'{path}:{line} must be like {{"label": 1, "prediction": 0}}')
        yield line, value
