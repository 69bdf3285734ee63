"""Which encoding a text file has."""

import codecs
import re
from pathlib import Path

from lightning_modules.data.readers.files import CHUNK_BYTES, read_chunks, read_head

# What editors and spreadsheets write. Among rarer twins, a short file could be any.
_USUAL = [
    *("utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "mac-roman", "koi8-u", "iso8859-2"),
    *(f"cp{page}" for page in (*range(1250, 1259), 850, 852, 866, 874, 932, 949, 950)),
    *("gb18030", "euc-jp"),
]
_NOT_UTF8 = re.compile("[\0\udc80-\udcff]")


def other_encoding(path: Path, given: str | None) -> str | None:
    """None for UTF-8, damaged or mixed UTF-8 included: decoding it as that names the line."""
    sample, valid, invalid = b"", 0, 0
    for text in codecs.iterdecode(read_chunks(path), "utf-8", "surrogateescape"):
        lines = [x for x in text.replace("\r", "\n").split("\n") if not x.isascii() or "\0" in x]
        odd = list(filter(_NOT_UTF8.search, lines))
        valid, invalid = valid + len(lines) - len(odd), invalid + len(odd)
        sample = (sample + "\n".join(odd).encode(errors="surrogateescape"))[:CHUNK_BYTES]
    if not invalid or given:
        return given if invalid else None
    import chardet

    sample = read_head(path) if b"\0" in sample else sample
    found = chardet.detect(sample, include_encodings=_USUAL, no_match_encoding=None)["encoding"]
    if found is None:
        return None
    # A few lines of a code page are valid UTF-8 by chance, and more of a multibyte one.
    by_chance = invalid / (4 if len(sample.decode(found, "replace")) < len(sample) else 50)
    return codecs.lookup(found).name if valid <= by_chance else None
