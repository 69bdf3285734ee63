"""CSV, TSV and their relatives: finds the separator, and whether quotes are syntax or text."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from lightning_modules.data.readers.lines import TextFile, open_text
from lightning_modules.data.readers.records import (
    SAMPLE_ROWS,
    HasHeader,
    Reading,
    Row,
    Tally,
    filled,
)
from lightning_modules.errors import InputError

# The less likely inside a sentence, the earlier.
_SEPARATORS = {"\t": "tabs", "|||": "|||", ";": "semicolons", "|": "bars", ",": "commas"}
_ALWAYS_QUOTING = {",", ";"}
_DECLARATION = re.compile(r'"?sep=(.)"?[\s,;]*', re.IGNORECASE)
_QUOTED_CELL = re.compile(r' *"((?:[^"]|"")*+)"')


def delimited_rows(
    path: Path, has_header: HasHeader, reading: Reading, *, is_prose: bool = True
) -> Iterator[Row]:
    """In prose, a quote may be part of the text. Elsewhere it always encloses a cell."""
    file = open_text(path, reading)
    quoting = _ALWAYS_QUOTING if is_prose else {x for x in _SEPARATORS if len(x) == 1}
    separator = _find_separator(file, quoting, has_header, reading)
    is_quoted = separator in quoting or _uses_quoting(file, separator, reading)
    return _rows(file.lines(), separator, is_quoted, path, reading if is_prose else None)


def _rows(
    lines: Iterable[str], separator: str, quoting: bool, path: Path, reading: Reading | None = None
) -> Iterator[Row]:
    lines = (
        "" if not at and _DECLARATION.fullmatch(line) else line for at, line in enumerate(lines)
    )
    if not quoting:
        yield from ((number, line.split(separator)) for number, line in enumerate(lines, 1))
        return
    reader = csv.reader(
        (line.rstrip(" ") + "\n" for line in lines),
        delimiter=separator,
        strict=True,
        skipinitialspace=True,
    )
    number, spanning = 1, Tally()
    try:
        for cells in reader:
            if reader.line_num > number:
                spanning.add(number)
            yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}:{number}: a quoted cell is not closed properly ({error}). "
            'Put the whole cell in quotes, and write a quote inside it as "".'
        ) from None
    if spanning and reading:
        reading.note(f"{path.name}: a quoted cell spans several lines at {spanning}.")


def _find_separator(
    file: TextFile, quoting: set[str], has_header: HasHeader, reading: Reading
) -> str:
    path = file.path
    lines = list(islice(file.lines(), SAMPLE_ROWS))
    if lines and (match := _DECLARATION.fullmatch(lines[0])) and match[1] in _SEPARATORS:
        return match[1]

    suffixes = [suffix.lower() for suffix in path.suffixes]
    usual = "," if ".csv" in suffixes else "\t"
    regularity = {}
    for separator in _SEPARATORS:
        rows: list[Row] = []
        # The sample may end inside a quoted cell. Real faults are reported on reading.
        with suppress(InputError):
            for row in _rows(lines, separator, separator in quoting, path):
                if filled(row[1]):
                    rows.append(row)
        if has_header(rows):
            return separator
        widths = Counter(len(cells) for _, cells in rows if len(cells) > 1)
        regularity[separator] = max(widths.values(), default=0)

    if usual == "\t" and 2 * regularity["\t"] >= max(regularity.values()):
        return "\t"
    best = max(regularity, key=regularity.__getitem__)
    if not regularity[best] or (best == "," and usual != ","):
        return usual  # commas alone don't make a table of running text
    if best != usual:
        reading.note(f"{path.name}: read as separated by {_SEPARATORS[best]}.")
    return best


def _uses_quoting(file: TextFile, separator: str, reading: Reading) -> bool:
    """Quotes in a TSV file are text, unless all of it is quoted as a spreadsheet would do it."""
    if len(separator) > 1 or not any('"' in text for text in file.chunks()):
        return False
    sample = (line.count(separator) for line in islice(file.lines(), SAMPLE_ROWS))
    usual = max(Counter(sample).items(), key=lambda item: (item[0] > 0, item[1]))[0]
    seen: Counter[str] = Counter()
    for line in file.lines():
        for cell in line.split(separator):
            if match := _QUOTED_CELL.fullmatch(cell):
                seen["quoted"] += 1
                seen["escapes"] += '""' in match[1]
                seen["needless"] += "," not in cell and ";" not in cell
            elif '"' in cell:
                seen["stray"] += 1
                seen["split"] += line.count(separator) != usual
            elif cell.strip() and not cell.strip().isdigit():
                seen["bare"] += 1
                seen["bare commas"] += "," in cell

    if seen["stray"]:
        quoting = bool(seen["split"]) and _parses_as_quoted(file, separator)
    else:
        # Excel's own tab-separated files quote exactly the cells that hold a comma or a quote.
        like_excel = not seen["needless"] and not seen["bare commas"]
        quoting = bool(seen["escapes"]) or not seen["bare"] or like_excel
    if quoting:
        reading.note(
            f"{file.path.name}: quotes around cells are read as a spreadsheet's, not as text."
        )
    elif not seen["stray"]:
        reading.note(f"{file.path.name}: quotes around cells are read as text.")
    return quoting


def _parses_as_quoted(file: TextFile, separator: str) -> bool:
    """Without a cell that has swallowed other rows, as one with a stray quote would."""
    try:
        rows = _rows(file.lines(), separator, True, file.path)
        return not any("\n" in cell and separator in cell for _, cells in rows for cell in cells)
    except InputError:
        return False
