"""WMT's test sets: a source and a reference file of numbered segments. They are not valid XML."""

import html
import re
from collections.abc import Iterator
from pathlib import Path

from lightning_modules.data.readers.lines import TextFile, open_text
from lightning_modules.data.readers.records import NumberedPair, Reading
from lightning_modules.errors import InputError

_TAG = re.compile(r"<(/?)(doc|seg|srcset|refset|tstset)\b([^<>]*)>", re.IGNORECASE)
_ATTRIBUTE = re.compile(r"""\b(id|docid)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s/]+))""", re.IGNORECASE)
# Only with the semicolon: these files have bare ampersands, as in "R&D".
_ENTITY = re.compile(r"&(amp|lt|gt|quot|apos|nbsp|#\d{1,7}|#x[\da-fA-F]{1,6});")
_CDATA = re.compile(r"\s*<!\[CDATA\[(.*)\]\]>\s*", re.DOTALL)

_Segments = dict[tuple[str, str], tuple[int, str]]


def read_sgml(source_path: Path, target_path: Path, reading: Reading) -> Iterator[NumberedPair]:
    """Pairs segments by document and number, so the files' orders may differ."""
    sources = _segments(open_text(source_path, reading))
    targets = _segments(open_text(target_path, reading))
    for path, ours, other_path, theirs in (
        (source_path, sources, target_path, targets),
        (target_path, targets, source_path, sources),
    ):
        for (document, segment), (line, _) in ours.items():
            if (document, segment) not in theirs:
                raise InputError(
                    f"{path}:{line}: segment {segment} of document {document!r} is missing "
                    f"from {other_path}."
                )
    for key, (line, text) in sources.items():
        yield NumberedPair(line, text, targets[key][1])


def _segments(file: TextFile) -> _Segments:
    text = file.whole("Split it, or write it as parallel text files.")
    segments: _Segments = {}
    document, line, counted_to = "", 1, 0
    opened: tuple[str, int, int] | None = None  # id, line, start of the text
    for tag in _TAG.finditer(text):
        line, counted_to = line + text.count("\n", counted_to, tag.start()), tag.start()
        closing, name = bool(tag[1]), tag[2].lower()
        attributes = {key.lower(): "".join(value) for key, *value in _ATTRIBUTE.findall(tag[3])}
        if name == "seg" and not closing and not opened:
            opened = attributes.get("id", str(len(segments) + 1)), line, tag.end()
            if not tag[3].endswith("/"):
                continue
        elif opened and (name != "seg" or not closing):
            break
        if opened:
            key = document, opened[0]
            if key in segments:
                raise InputError(
                    f"{file.path}:{opened[1]}: segment {key[1]} of document {document!r} is "
                    "there twice. Keep one reference."
                )
            segments[key] = opened[1], _unescape(text[opened[2] : tag.start()])
            opened = None
        elif name == "seg":
            raise InputError(f"{file.path}:{line}: </seg> closes no segment.")
        elif name == "doc" and not closing:
            document = attributes.get("docid", "")
    if opened:
        raise InputError(f"{file.path}:{opened[1]}: the segment is not closed.")
    if not segments:
        raise InputError(f"{file.path} has no <seg> elements.")
    return segments


def _unescape(text: str) -> str:
    if match := _CDATA.fullmatch(text):
        return match[1]
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
