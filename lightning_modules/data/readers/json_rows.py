"""JSON Lines, or a JSON array, of flat or nested objects."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from lightning_modules.data.readers import limits
from lightning_modules.data.readers.columns import choose_fields
from lightning_modules.data.readers.files import ascii_head
from lightning_modules.data.readers.lines import TextFile, open_text
from lightning_modules.data.readers.pair_table import read_table
from lightning_modules.data.readers.records import NumberedPair, Reading, TypedCell
from lightning_modules.errors import InputError

_Keys = tuple[str, ...]

_ONE_DOCUMENT = re.compile(r'[\s\ufeff]*(\[\s*[\[{\]]|[\[{] *[\r\n]|\{\s*"\w+"\s*:\s*\[\s*\{)')
_SPACE = re.compile(r"\s*")
_KNOWN_SHAPES = 1000


def json_values(path: Path, reading: Reading) -> Iterator[tuple[int, Any]]:
    """Each row with its number."""
    file = open_text(path, reading)
    return _documents(file) if _ONE_DOCUMENT.match(next(file.chunks())) else _lines(file)


def is_json(path: Path) -> bool:
    return re.match(r'\{\s*"[^"\t]*"\s*:', ascii_head(path)) is not None


def is_missing(value: Any) -> bool:
    """NaN is how Python writes a missing value."""
    return value is None or (isinstance(value, TypedCell) and value.endswith(("NaN", "Infinity")))


def read_json(path: Path, reading: Reading) -> Iterator[NumberedPair]:
    values = json_values(path, reading)
    first = next(values, None)
    if first is None:
        raise InputError(f"{path} is empty.")
    values = chain([first], values)
    if isinstance(first[1], list):
        rows = ((number, _cells(value, f"{path}:{number}")) for number, value in values)
        yield from read_table(rows, path, reading)
        return

    shapes: dict[tuple[_Keys, ...], tuple[int, int]] = {}
    for number, value in values:
        place = f"{path}:{number}"
        if not isinstance(value, dict):
            raise InputError(f"{place}: expected an object with a key for each language.")
        fields = dict(flatten(value))
        shape = tuple(fields)
        sides = shapes.get(shape) or choose_fields(shape, place, reading)
        if len(shapes) < _KNOWN_SHAPES:
            shapes[shape] = sides
        source, target = (_text(fields[shape[side]], place) for side in sides)
        yield NumberedPair(number, source, target)


def _without_repeats(items: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(items)
    if len(fields) < len(items):
        raise ValueError("a key is repeated")
    return fields


# Numbers stay as they are spelt.
_DECODER = json.JSONDecoder(
    parse_int=TypedCell,
    parse_float=TypedCell,
    parse_constant=TypedCell,
    object_pairs_hook=_without_repeats,
    strict=False,
)


def _lines(file: TextFile) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(file.lines(), 1):
        if (line := line.strip().removesuffix(",")) and not line.startswith(("//", "```")):
            try:
                yield number, _DECODER.decode(line)
            except (ValueError, RecursionError) as error:
                raise _not_json(file.path, number, error) from None


def _documents(file: TextFile) -> Iterator[tuple[int, Any]]:
    """Rows of an array are numbered from 1; other values by their line."""
    text = file.whole("Write it as JSON Lines, one object on each line.")
    line, end, counted_to = 1, 0, 0
    while (start := _SPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        line, counted_to = line + text.count("\n", counted_to, start), start
        try:
            value, end = _DECODER.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise _not_json(file.path, getattr(error, "lineno", line), error) from None
        if isinstance(value, dict) and not any(isinstance(item, str) for item in value.values()):
            arrays = [item for item in value.values() if isinstance(item, list)]
            value = arrays[0] if len(arrays) == 1 else value
        yield from enumerate(value, 1) if isinstance(value, list) else [(line, value)]


def _not_json(path: Path, line: int, error: Exception) -> InputError:
    cause = (
        "nested too deeply" if isinstance(error, RecursionError) else getattr(error, "msg", error)
    )
    return InputError(f"{path}:{line}: not valid JSON ({cause}).")


def flatten(value: dict[str, Any], keys: _Keys = ()) -> Iterator[tuple[_Keys, Any]]:
    for key, item in value.items():
        if isinstance(item, dict) and len(keys) < limits.NESTING:
            yield from flatten(item, (*keys, key))
        else:
            yield (*keys, key), item


def _cells(value: Any, place: str) -> list[str]:
    if not isinstance(value, list):
        raise InputError(f"{place}: expected an array, like the first row.")
    return [_text(item, place) for item in value]


def _text(value: Any, place: str) -> str:
    if is_missing(value):
        return ""
    if isinstance(value, str):
        return value
    kind = {bool: "true or false", list: "an array", dict: "an object"}[type(value)]
    raise InputError(f"{place}: expected a sentence, but found {kind}.")
