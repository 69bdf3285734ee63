"""Rows of cells as pairs: finds the header, or does without one, and lets no row shift."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from lightning_modules.data.readers.columns import choose_columns, named_languages, names_both_sides
from lightning_modules.data.readers.languages import (
    base_language,
    closeness,
    is_written_in_latin,
    language_of,
    pair_in_name,
    role_of,
)
from lightning_modules.data.readers.records import (
    SAMPLE_ROWS,
    UNNAMED,
    HasHeader,
    NumberedPair,
    Reading,
    Row,
    Tally,
    counted,
    excerpt,
    filled,
)
from lightning_modules.data.text import normalize
from lightning_modules.errors import InputError

_TITLE_ROWS = 20
_MOST_COLUMNS = 300
_ATTRIBUTION = re.compile(r"\s*(CC[- ]?(BY|0)|Attribution\b)", re.IGNORECASE)
_LATIN = re.compile(r"^\W*[A-Za-z]")
_NOT_A_SENTENCE = re.compile(r"\s*([-+#]?[\d.,:/ -]*%?|\w*[-_]?\d+|https?://\S+)\s*")


def header_test(path: Path, reading: Reading) -> HasHeader:
    return lambda rows: _find_header(rows, reading.languages, path) is not None


def _find_header(rows: Sequence[Row], languages: tuple[str, str] | None, path: Path) -> int | None:
    def is_header(index: int) -> bool:
        if index >= len(rows) or len(rows[index][1]) > _MOST_COLUMNS:
            return False
        return names_both_sides(rows[index][1], languages, f"{path}:{rows[index][0]}")

    index = next(filter(is_header, range(_TITLE_ROWS)), None)
    if index is None or not is_header(index + 1):
        return index
    if not is_header(index + 2):
        return index + 1  # a title, then the header
    # Every row names the languages, so only a first row that is unlike the next is a header.
    repeated = [
        one for one, other in zip(rows[index][1], rows[index + 1][1], strict=False) if one == other
    ]
    return None if named_languages(repeated) else index


def read_table(
    rows: Iterable[Row], path: Path, reading: Reading, *, padded: bool = False
) -> Iterator[NumberedPair]:
    """`padded` says that cells have fixed places, as in a spreadsheet, so no row can shift."""
    rest = (row for row in rows if any(map(str.strip, row[1])))
    head = list(islice(rest, SAMPLE_ROWS))
    if not head:
        raise InputError(f"{path} is empty.")

    header: list[str] | None = None
    if (start := _find_header(head, reading.languages, path)) is not None:
        number, header = head[start]
        source, target = choose_columns(header, f"{path}:{number}", reading)
        _refuse_pairs_above(head[:start], source, target, f"{path}:{number}")
        titles, body, width = head[:start], head[start + 1 :], len(header)
    else:
        start = next((index for index, row in enumerate(head) if filled(row[1]) > 1), None)
        if start is None or start > _TITLE_ROWS:
            raise InputError(
                f"{path}:{head[0][0]}: found one column, not a source and a target. "
                "For parallel files, give their folder."
            )
        titles, body = head[:start], head[start:]
        width = Counter(len(cells) for _, cells in body).most_common(1)[0][0]
        if padded:
            width = max(len(cells) for _, cells in body)
        width = max(width, 2)
        source, target = _guess_columns(body, width, path, reading)
    if titles:
        skipped = Tally.of(number for number, _ in titles)
        first = excerpt(normalize(" ".join(titles[0][1])))
        reading.note(f"{path.name}: skipped {skipped} as a title ({first}).")

    needed = max(source, target) + 1 if header else width
    repeats, short = Tally(), Tally()
    for number, cells in chain(body, rest):
        if cells == header:
            repeats.add(number)
            continue
        if padded:
            cells = cells + [""] * (width - len(cells))
        elif len(cells) != width:
            if filled(cells[width:]) or len(cells) < needed:
                raise InputError(
                    f"{path}:{number}: {counted(len(cells), 'cell')} where the table has {width} "
                    f"({excerpt(cells[0])}). A separator is missing, or is inside a sentence."
                )
            if len(cells) < width:
                short.add(number)
        yield NumberedPair(number, cells[source], cells[target])
    if repeats:
        reading.note(f"{path.name}: skipped the header where it repeats ({repeats}).")
    if short:
        reading.note(f"{path.name}: took the cells missing on {short} to be the last ones.")


def _refuse_pairs_above(rows: Sequence[Row], source: int, target: int, place: str) -> None:
    """A title may fill both columns, as "Exported:, 5 May" does; a run of such rows is data."""
    pairs = sum(
        len(cells) > max(source, target) and filled([cells[source], cells[target]]) == 2
        for _, cells in rows
    )
    if pairs > 4:
        raise InputError(f"{place}: this looks like a header, but pairs precede it. Put it first.")


def _guess_columns(
    body: Sequence[Row], width: int, path: Path, reading: Reading
) -> tuple[int, int]:
    number, first = body[0]
    rows = [cells + [""] * (width - len(cells)) for _, cells in body]
    columns = [[row[index] for row in rows if row[index].strip()] for index in range(width)]
    used = [index for index, cells in enumerate(columns) if cells]
    credits = [index for index in used if _mostly(_ATTRIBUTION.match, columns[index])]
    if len(used) > 2:
        used = [index for index in used if index not in credits and _is_text(columns[index])]
    if _is_foreign_header(
        [cell for at, cell in enumerate(first) if _varies(rows, at)], reading.languages
    ):
        choose_columns(first, f"{path}:{number}", reading)
    if len(used) != 2 or set(used) & set(credits):
        names = " and ".join(reading.languages or UNNAMED)
        raise InputError(
            f"{path}:{number}: cannot tell which of {counted(width, 'column')} hold the pair. "
            f"Add a header that names {names}."
        )

    source, target = used
    named = pair_in_name(path.name)
    if named:
        reading.adopt_languages(named, f"the name {path.name}")
    languages = reading.languages = reading.languages or UNNAMED
    bases = tuple(map(base_language, languages))
    latin = [_mostly(_LATIN.search, columns[index]) for index in used]
    expected = [is_written_in_latin(language) for language in languages]
    if latin[0] != latin[1] and set(expected) == {True, False}:
        swapped = latin != expected
    else:  # Tatoeba's Anki exports, which carry credits, have English first.
        swapped = named == bases[::-1] if named else bool(credits) and bases[1] == "en"
    if swapped:
        source, target = target, source
    reading.note(
        f"{path.name} has no header; read column {source + 1} as {languages[0]} and column "
        f"{target + 1} as {languages[1]}, from {excerpt(rows[0][source])} and "
        f"{excerpt(rows[0][target])} on."
    )
    return source, target


def _varies(rows: Sequence[Sequence[str]], column: int) -> bool:
    return len(rows) < 2 or rows[0][column : column + 1] != rows[1][column : column + 1]


def _is_text(cells: Sequence[str]) -> bool:
    """Not ids, dates or scores, and not a few tags over and over."""
    is_tag = 3 * len(set(cells)) <= len(cells) and _mostly(lambda cell: " " not in cell, cells)
    starts = [cell[:100] for cell in cells]
    is_constant = len(cells) > 2 and len(set(cells)) == 1
    return not (is_tag or is_constant or _mostly(_NOT_A_SENTENCE.fullmatch, starts))


def _mostly(test: Callable[[str], object], cells: Sequence[str]) -> bool:
    return sum(bool(test(cell)) for cell in cells) > 0.8 * len(cells)


def _is_foreign_header(cells: Sequence[str], languages: tuple[str, str] | None) -> bool:
    """A header that lacks a wanted language. "Hi, Hallo" and "German, Deutsch" are pairs."""
    if len(cells) > _MOST_COLUMNS:
        return False
    found = named_languages(cells)
    if len(found) != 1:
        return len(found) > 1
    if any(role_of(cell) is not None for cell in cells):
        return True
    in_place = any(map(closeness, cells, languages or ()))
    return in_place and sum(language_of(cell) is not None for cell in cells) == 1
