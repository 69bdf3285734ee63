"""Which encoding a text file has.

Statistical detectors mistake one Latin code page for another on short files, so the corpus's
languages choose the candidates and a detector is the last resort.
"""

import codecs
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from lightning_modules.data.readers.files import CHUNK_BYTES, read_chunks, read_head
from lightning_modules.data.readers.languages import base_language
from lightning_modules.errors import InputError

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_WESTERN = ("cp1252", "mac_roman", "cp850")
_CODE_PAGES = {
    "af br ca da de es eu fi fo fr ga gl id is it lb ms nb nl nn no pt sv sw": _WESTERN,
    "bs cs hr hu pl ro sk sl sq": ("cp1250", "iso8859_2", "cp852"),
    "be bg mk ru uk": ("cp1251", "koi8_u", "cp866"),
    "sr": ("cp1251", "cp1250"),
    "el": ("cp1253",),
    "az tr": ("cp1254",),
    "he yi": ("cp1255",),
    "ar fa ur": ("cp1256",),
    "et lt lv": ("cp1257",),
    "vi": ("cp1258",),
    "th": ("cp874",),
    "ja": ("cp932", "euc_jp"),
    "ko": ("cp949",),
    "zh": ("gb18030", "cp950"),
}
_MULTIBYTE = {"cp932", "euc_jp", "cp949", "gb18030", "cp950"}
_WINDOWS = [*(f"cp{page}" for page in range(1250, 1259)), "cp874", *sorted(_MULTIBYTE)]
_INSIDE_WORDS = "’‘´–—…·\xa0\xad"


def unicode_encoding(head: bytes) -> str | None:
    """The encoding that a byte-order mark, or the zero bytes of UTF-16, give away."""
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return encoding
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) > max(4 * min(even, odd), len(head) // 100, 1):
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def detect_encoding(path: Path, languages: Sequence[str]) -> tuple[str, bool]:
    """The encoding, and whether it is a guess."""
    head = read_head(path)
    if head.startswith(b"PK\x03\x04"):
        raise InputError(f"{path} is a zip archive. Unpack it, or name it .xlsx if it is one.")
    if encoding := unicode_encoding(head):
        return encoding, not head.startswith(tuple(_MARKS))
    if _is_utf8(path):
        return "utf-8", False

    sample, utf8_lines, other_lines = bytearray(), 0, 0
    for line in _non_ascii_lines(path):
        try:
            line.decode()
            utf8_lines += 1
        except UnicodeDecodeError:
            other_lines += 1
            if len(sample) < CHUNK_BYTES // 4:
                sample += line + b"\n"
    encoding = _code_page(bytes(sample), languages)
    # Few lines of a code page are valid UTF-8 by chance. With more, the file is damaged or
    # mixed UTF-8, and decoding it as that names the line.
    by_chance = other_lines / (4 if encoding in _MULTIBYTE else 50)
    if encoding is None or utf8_lines > by_chance:
        return "utf-8", False
    return encoding, True


def _is_utf8(path: Path) -> bool:
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        for chunk in read_chunks(path):
            decoder.decode(chunk)
        decoder.decode(b"", final=True)
    except UnicodeDecodeError:
        return False
    return True


def _non_ascii_lines(path: Path) -> Iterator[bytes]:
    rest = b""
    for chunk in read_chunks(path):
        *lines, rest = re.split(rb"[\r\n]+", rest[-CHUNK_BYTES:] + chunk)
        yield from (line for line in lines if not line.isascii())
    if not rest.isascii():
        yield rest


def _code_page(sample: bytes, languages: Sequence[str]) -> str | None:
    bases = [base_language(language) for language in languages]
    usual = [
        page
        for codes, pages in _CODE_PAGES.items()
        if any(base in codes.split() for base in bases)
        for page in pages
    ]
    if not usual and (bases == ["en"] or _looks_western(sample)):
        usual = list(_WESTERN)
    texts = {page: text for page in usual if (text := _decoded(sample, page)) is not None}
    if texts and not _MULTIBYTE & texts.keys():
        return min(texts, key=lambda page: _oddities(texts[page]))
    if len(texts) == 1:
        return next(iter(texts))

    from charset_normalizer import from_bytes

    best = from_bytes(sample, cp_isolation=list(texts) or _WINDOWS).best()
    return best.encoding if best else next(iter(texts), None)


def _looks_western(sample: bytes) -> bool:
    text = _decoded(sample, "cp1252")
    return text is not None and not _oddities(text) and not re.search(rb"[\xc0-\xff]{4}", sample)


def _decoded(sample: bytes, encoding: str) -> str | None:
    try:
        return sample.decode(encoding)
    except UnicodeDecodeError:
        return None


def _oddities(text: str) -> int:
    """Counts what a wrong code page leaves: controls, and capitals or symbols inside words."""
    count = 0
    for before, this, after in zip(" " + text, text, text[1:] + " ", strict=False):
        if this.isascii():
            continue
        inside = before.isalpha() and after.isalpha()
        count += (
            this < "\xa0"
            or "─" <= this <= "▟"
            or (this.isupper() and (before.islower() or (inside and after.islower())))
            or (inside and not this.isalpha() and this not in _INSIDE_WORDS)
        )
    return count
