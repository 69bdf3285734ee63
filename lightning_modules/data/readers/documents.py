"""Running text from plain files, JSON Lines, Parquet and Arrow.

White space is kept, because a language model is scored on every byte. Only what depends on the
editor goes: the text is NFC, without byte-order marks, and each line ends in LF.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from lightning_modules.data.readers import formats, limits
from lightning_modules.data.readers.arrow_files import read_columns
from lightning_modules.data.readers.json_rows import flatten, is_missing, json_values
from lightning_modules.data.readers.lines import open_text
from lightning_modules.data.readers.records import Reading, Tally, excerpt
from lightning_modules.errors import InputError

Document = Iterator[bytes]
"""UTF-8, in parts."""

_Rows = Iterator[tuple[int, str | None]]
_WIKITEXT_LINE = re.compile(r" \S[^\n]* \n")


def clean(text: str) -> str:
    text = text.replace("\ufeff", "").replace("\r\n", "\n").replace("\r", "\n")
    return unicodedata.normalize("NFC", text)


def read_documents(
    path: Path, suffix: str, column: str | None, reading: Reading, place: str | None = None
) -> Iterator[Document]:
    """A plain file is one document, and so is each row of a table."""
    place = place or str(path)
    rows: _Rows
    if formats.is_columnar(path, suffix):
        texts = read_columns(path, lambda names: [_column(names, column, place)], place)
        rows = ((number, text) for number, (text,) in enumerate(texts, 1))
    elif suffix in formats.JSON:
        rows = _json_texts(path, column, reading)
    elif suffix in formats.BOTH_SIDES - formats.TREES:
        raise InputError(f"{place}: a language model reads plain text, JSON Lines or Parquet.")
    else:
        yield _plain(path, reading)
        return
    missing = Tally("row")
    for number, text in _with_wikitext_blanks(rows):
        if text is None:
            missing.add(number)
            continue
        try:
            yield iter([(clean(text).removesuffix("\n") + "\n").encode()])
        except UnicodeEncodeError:
            raise InputError(f"{place}:{number}: the text has half a character.") from None
    if missing:
        reading.note(f"{Path(place).name} has no text in {missing}.")


def _with_wikitext_blanks(rows: _Rows) -> _Rows:
    """WikiText's files pad every line with spaces. The Hub's rows do too, but for the blank ones.

    Its form tells it from other text, so that a saved copy of those rows is restored as well.
    """
    head = []
    for row in rows:
        head.append(row)
        if row[1]:
            break
    blank = " \n" if head and _WIKITEXT_LINE.fullmatch(head[-1][1] or "") else ""
    return ((number, blank if text == "" else text) for number, text in chain(head, rows))


def _plain(path: Path, reading: Reading) -> Document:
    rest, last = "", "\n"
    for chunk in open_text(path, reading).chunks():
        text = rest + chunk
        # Cut where no CRLF and no accent is split.
        cut = text.rfind("\n") + 1 or max(text.rfind(" "), 0)
        cut = cut or (len(text) if len(text) > limits.LINE_CHARACTERS else 0)
        whole, rest = clean(text[:cut]), text[cut:]
        last = whole[-1:] or last
        yield whole.encode()
    rest = clean(rest).removesuffix("\x1a")  # DOS's end-of-file mark
    yield (rest if (rest[-1:] or last) == "\n" else rest + "\n").encode()


def _column(keys: Sequence[tuple[str, ...]], wanted: str | None, place: str) -> int:
    names = [".".join(key) for key in keys]
    if (wanted or "text") in names:
        return names.index(wanted or "text")
    folded = [name.strip().lower() for name in names]
    if folded.count(name := (wanted or "text").strip().lower()) == 1:
        return folded.index(name)
    if len(names) == 1 and wanted is None:
        return 0
    raise InputError(
        f"{place} has no column {wanted or 'text'!r}, only "
        f"{', '.join(map(excerpt, names[:8])) or 'an empty object'}. Name one with data.column."
    )


def _json_texts(path: Path, column: str | None, reading: Reading) -> _Rows:
    chosen = column
    for number, value in json_values(path, reading):
        if isinstance(value, dict):
            fields = dict(flatten(value))
            key = list(fields)[_column(list(fields), chosen, f"{path}:{number}")]
            value, chosen = fields[key], ".".join(key)  # every row must have the same
            if column is None and chosen != "text" and ("text",) in fields:
                raise InputError(
                    f"{path}:{number} has a column 'text', but the first row has only "
                    f"{excerpt(chosen)}. Give every row its text, or name one with data.column."
                )
        if not isinstance(value, str | None):
            raise InputError(f'{path}:{number}: expected text, as in {{"text": "..."}}.')
        yield number, None if is_missing(value) else value
