"""A file in which a program writes scores: one JSON object, a log of rows, or any other text."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from ablations.tasks.command.numbers import as_number
from lightning_modules.data.readers.delimited_text import delimited_rows
from lightning_modules.data.readers.json_rows import is_json
from lightning_modules.data.readers.lines import open_text
from lightning_modules.data.readers.records import Reading, filled
from lightning_modules.errors import InputError

TRAINER_STATE = "trainer_state.json"
Row = dict[str, Any]


@dataclass(frozen=True)
class ScoreFile:
    name: str
    entries: Row = field(default_factory=dict)
    rows: list[Row] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    problem: str | None = None
    earlier_rows: list[Row] = field(default_factory=list)
    """From the run's earlier attempts. They belong to its curve, but are never its final value."""
    foreign: list[str] = field(default_factory=list)
    """The names in what it held before the run."""

    @property
    def is_trainer_state(self) -> bool:
        return Path(self.name).name == TRAINER_STATE


class Before(NamedTuple):
    """A file as the program found it."""

    file: ScoreFile
    may_have_been_read: bool


def read_score_file(path: Path, name: str) -> ScoreFile:
    suffix = path.suffix.lower()
    try:
        if not path.stat().st_size:
            return ScoreFile(name)
        if suffix in (".csv", ".tsv"):
            return ScoreFile(name, rows=list(_table_rows(path)))
        text = "\n".join(open_text(path, Reading(None)).lines())
        if suffix not in (".json", ".jsonl", ".ndjson") and not is_json(path):
            return ScoreFile(name, lines=text.split("\n"))
        value = _json(text, path)
    except InputError as error:
        return ScoreFile(name, problem="its " + str(error).replace(str(path), name).rstrip("."))
    if isinstance(value, dict):
        value = [value] if suffix != ".json" else value.get("log_history", value)
    if isinstance(value, dict):
        return ScoreFile(name, entries=value)
    if isinstance(value, list) and all(isinstance(x, dict) for x in value):
        return ScoreFile(name, rows=value)
    return ScoreFile(name, problem=f'its {name} must be an object, such as {{"val_loss": 0.3}}')


def _json(text: str, path: Path) -> Any:
    """Objects that follow each other are a log, whatever the file is named."""
    values, decoder, end = [], json.JSONDecoder(), 0
    try:
        while end < len(text):
            if text[end].isspace():
                end += 1
            else:
                value, end = decoder.raw_decode(text, end)
                values.append(value)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}") from None
    return values[0] if len(values) == 1 else values


def _table_rows(path: Path) -> Iterator[Row]:
    found = delimited_rows(path, lambda _: False, Reading(None), is_prose=False)
    rows = [
        (line, [cell.strip() for cell in cells])
        for line, cells in found
        if filled(cells) and not cells[0].startswith("#")
    ]
    # A title has fewer cells than the header, which is the last line before the numbers.
    above = takewhile(lambda x: all(as_number(cell) is None for cell in x[1]), rows)
    start, header = max(above, key=lambda x: sum(map(bool, x[1])), default=(0, []))
    if rows and not header:
        raise InputError(f"{path}:{rows[0][0]} has numbers, but no header names them")
    if twice := [name for name, count in Counter(header).items() if name and count > 1]:
        raise InputError(f"{path} has two columns named {twice[0]}")
    for line, cells in (x for x in rows if x[0] > start and x[1] != header):
        if filled(cells[len(header) :]) or any(header[len(cells) :]):
            raise InputError(f"{path}:{line} has {len(cells)} cells, and its header {len(header)}")
        yield {name: cell for name, cell in zip(header, cells, strict=False) if name and cell}


def own_part(file: ScoreFile, found: Iterable[Before]) -> ScoreFile:
    """Without what the program carried over from the files that it `found`.

    An equal value in a file that the program wrote without reading it is its own result.
    """
    entries, rows, lines = file.entries, 0, 0
    for old, was_read in found:
        is_updated = was_read and old.name == file.name
        if is_updated or (was_read and old.entries == file.entries):
            entries = _changed(entries, old.entries)
        rows = max(rows, _carried(file.rows, old.rows or [old.entries], was_read, is_updated))
        lines = max(lines, _carried(file.lines, old.lines, was_read, is_updated))
    foreign = {*file.entries.keys() - entries.keys(), *(x for y in file.rows[:rows] for x in y)}
    own = replace(file, entries=entries, rows=file.rows[rows:], lines=file.lines[lines:])
    return replace(own, foreign=sorted(foreign))


def _changed(new: Row, old: Mapping[str, Any]) -> Row:
    return {
        name: _changed(x, old[name]) if isinstance(x, dict) and type(old.get(name)) is dict else x
        for name, x in new.items()
        if name not in old or not _is_same(x, old[name])
    }


def _is_same(one: Any, other: Any) -> bool:
    return bool(one == other or repr(one) == repr(other))  # NaN is not equal to itself


def common_start(one: Sequence[Any], other: Sequence[Any]) -> int:
    return sum(takewhile(bool, map(_is_same, one, other)))


def _carried(new: Sequence[Any], old: Sequence[Any], was_read: bool, is_updated: bool) -> int:
    count = common_start(new, old)
    is_extended = count == len(old) and (was_read or count < len(new))
    return count if is_updated or is_extended else 0
