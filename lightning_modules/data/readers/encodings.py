"""Which encoding a text file has."""

import codecs
import json
import re
from pathlib import Path

from lightning_modules.data.readers.files import read_chunks, read_head
from lightning_modules.data.readers.languages import language_code
from lightning_modules.data.readers.records import Reading
from lightning_modules.errors import InputError

_WINDOWS = {
    "cp1250": "bs cs hr hu pl ro sk sl sq", "cp1251": "be bg mk ru sr uk", "cp1253": "el",
    "cp1254": "az tr", "cp1255": "he", "cp1256": "ar fa ur", "cp1257": "et lt lv", "cp1258": "vi",
    "cp874": "th", "cp932": "ja", "cp949": "ko", "gb18030": "zh",
    "cp1252": "ca da de en es fi fr ga id is it nb nl no pt sv",
}  # fmt: skip
"""The code page in which Windows saves each language."""
_CANDIDATES = [*_WINDOWS, "cp850", "cp852", "cp866", "cp950", "euc_jp", "koi8_u", "mac_roman"]
_SAMPLE_BYTES = 2**16
_NOT_UTF8 = re.compile("[\0\udc80-\udcff]")
_GARBLED = re.compile(
    r"[a-z][À-ÖØ-ÞŒŠŸŽ\u0370-\u04ff]|[а-я][А-Я]|[À-ÿ]{4}"
    r"|[a-z][^\w\s\0-\x7f’´–—…·\xad\u3000-\uffff][a-z]|[a-z][¹²³ºª][a-z]|[\u2500-\u25ff]"
)
"""What a wrong code page makes of words: a capital, another script or a symbol inside them."""


def encoding_of(path: Path, reading: Reading) -> str:
    if (unicode := json.detect_encoding(read_head(path))) not in ("utf-8", "utf-8-sig"):
        return unicode
    sample, valid, invalid = b"", 0, 0
    for text in codecs.iterdecode(read_chunks(path), "utf-8", "surrogateescape"):
        lines = [x for x in text.splitlines() if not x.isascii() or "\0" in x]
        odd = list(filter(_NOT_UTF8.search, lines))
        valid, invalid = valid + len(lines) - len(odd), invalid + len(odd)
        if odd and len(sample) < _SAMPLE_BYTES:
            sample += "\n".join([*odd, ""]).encode(errors="surrogateescape")
    if invalid and reading.encoding:
        return reading.encoding
    # A damaged or mixed file is read as UTF-8, which then names the line at fault.
    is_code_page = invalid > 50 * valid and b"\0" not in sample
    return _code_page(path, sample, reading) if is_code_page else "utf-8"


def _code_page(path: Path, sample: bytes, reading: Reading) -> str:
    """The library's best fit alone is often wrong for short texts, so it only offers candidates."""
    from charset_normalizer import from_bytes

    fits = [
        fit
        for fit in from_bytes(sample, cp_isolation=_CANDIDATES)
        if 50 * len(_GARBLED.findall(str(fit))) <= sample.count(b"\n")
    ]
    codes = set(map(language_code, reading.languages or ()))
    usual = {page for page, languages in _WINDOWS.items() if codes & set(languages.split())}
    names = [page for fit in fits for page in sorted(usual & set(fit.could_be_from_charset))]
    names = names[:1] or [fit.encoding for fit in fits if fit.chaos < fits[0].chaos + 0.05]
    if len({sample.decode(name) for name in names}) != 1:
        raise InputError(
            f"{path} is not UTF-8, and its encoding is unclear. Save it as UTF-8. For a corpus, "
            "you can instead name it with data.encoding, or --encoding in `ablate data`."
        )
    reading.note(f"{path.name} is not UTF-8; read as {names[0]}.")
    return names[0]
