"""YAML 1.2 as plain values that remember their lines, within fixed limits.

Built from the parser's events, so that depth and alias expansion are counted before they cost
anything, and no tag can construct an object.
"""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from lightning_modules.errors import InputError

MAX_BYTES = 256 * 1024
MAX_DEPTH = 20
MAX_VALUES = 50_000

Address = tuple[str | int, ...]

_CONSTANTS = {"": None, "~": None, "null": None, "true": True, "false": False}
_WHOLE = re.compile(r"[-+]?[0-9][0-9_]{0,30}(?<!_)")
_REAL = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
# Where 1.10 is not 1.1, and 007 is not 7.
_TEXT = re.compile(r"name|(.*\.)?data\.(path|version|revision|train|valid|test)|.*\.(row|against)")


@dataclass
class Document:
    name: str
    text: str
    value: Any = None
    lines: dict[Address, int] = field(default_factory=dict)

    def place(self, *address: str | int) -> str:
        """`file:line` of the value at `address`, or of the nearest value around it."""
        while address and address not in self.lines:
            address = address[:-1]
        return f"{self.name}:{self.lines[address]}" if address in self.lines else self.name


def read_document(path: Path, name: str) -> Document:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror}.") from None
    if len(raw) > MAX_BYTES:
        raise InputError(f"{name} is larger than a study file may be, {MAX_BYTES // 1024} KiB.")
    return parse_document(_decode(raw, name), name)


def parse_document(text: str, name: str, at: Address = ()) -> Document:
    """`at` is where in a study file the text would stand."""
    text = re.sub(r"\r\n?", "\n", text.replace("\ufeff", ""))
    document = Document(name, text)
    try:
        stream = YAML(typ="safe", pure=True).parse(_without_tabs(text, name))
        document.value = _Builder(document, iter(stream)).whole(at)
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        started = error.context_mark and error.context_mark.line != mark.line
        context = f" ({error.context} from line {error.context_mark.line + 1})" if started else ""
        raise InputError(f"{name}:{mark.line + 1}: not YAML: {error.problem}{context}.") from None
    except InputError:
        raise
    except (YAMLError, AssertionError, ValueError, OverflowError) as error:
        line = text.count("\n", 0, getattr(error, "position", 0)) + 1
        raise InputError(f"{name}:{line}: not YAML: {str(error).splitlines()[0]}.") from None
    return document


def _decode(raw: bytes, name: str) -> str:
    wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return raw.decode("utf-16" if wide else "utf-8")
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise InputError(f"{name}:{line}: this is not UTF-8. Save the file as UTF-8.") from None


def _without_tabs(text: str, name: str) -> str:
    """YAML forbids indenting with tabs, but a file that uses only tabs has just one meaning."""
    tabbed = re.search(r"^ *\t[ \t]*[^\s#]", text, re.MULTILINE)
    if tabbed and re.search(r"^ +[ \t]*[^\s#]", text, re.MULTILINE):
        line = text.count("\n", 0, tabbed.start()) + 1
        raise InputError(f"{name}:{line}: indented with a tab, but other lines with spaces.")
    return text.replace("\t", "  ")


def _scalar(event: events.ScalarEvent, address: Address) -> Any:
    text: str = event.value
    if event.style or str(event.tag).endswith(":str"):
        return text
    if text.lower() in _CONSTANTS:
        return _CONSTANTS[text.lower()]
    if _TEXT.fullmatch(".".join(part for part in address if isinstance(part, str))):
        return text
    if _WHOLE.fullmatch(text):
        return int(text.replace("_", ""))
    return float(text) if _REAL.fullmatch(text) else text


class _Builder:
    def __init__(self, document: Document, stream: Iterator[events.Event]) -> None:
        self._document, self._stream = document, stream
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._count = self._deepest = 0

    def whole(self, at: Address) -> Any:
        values: list[Any] = []
        for event in self._stream:
            if isinstance(event, events.NodeEvent):
                value = self._value(event, at)
                if values and value is not None:
                    raise self._error(event, "a second document starts here; a study is one")
                values.append(value)
        return values[0] if values else None

    def _error(self, event: events.Event, cause: str) -> InputError:
        return InputError(f"{self._document.name}:{event.start_mark.line + 1}: {cause}.")

    def _spend(self, event: events.Event, count: int, depth: int) -> None:
        self._count, self._deepest = self._count + count, max(self._deepest, depth)
        if depth > MAX_DEPTH:
            raise self._error(event, f"nested more than {MAX_DEPTH} deep")
        if self._count > MAX_VALUES:
            raise self._error(event, f"more than {MAX_VALUES:,} values, with aliases expanded")

    def _value(self, event: Any, address: Address) -> Any:
        if address:
            self._document.lines.setdefault(address, event.start_mark.line + 1)
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._error(event, f"the alias *{event.anchor} has no anchor before it")
            value, count, depth = self._anchors[event.anchor]
            self._spend(event, count, len(address) + depth)
            return value
        if event.tag and not str(event.tag).endswith(":str"):
            raise self._error(event, f"a study file takes no tags, such as {event.tag}")
        counted, deepest, self._deepest = self._count, self._deepest, 0
        self._spend(event, 1, len(address))
        if isinstance(event, events.ScalarEvent):
            value = _scalar(event, address)
        elif isinstance(event, events.SequenceStartEvent):
            value = [self._value(item, (*address, n)) for n, item in enumerate(self._children())]
        else:
            value = self._mapping(address)
        if event.anchor:
            depth = self._deepest - len(address)
            self._anchors[event.anchor] = (value, self._count - counted, depth)
        self._deepest = max(deepest, self._deepest)
        return value

    def _children(self) -> Iterator[events.Event]:
        while not isinstance(event := next(self._stream), events.CollectionEndEvent):
            yield event

    def _mapping(self, address: Address) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for event in self._children():
            if not isinstance(event, events.ScalarEvent):
                raise self._error(event, "a key must be plain text")
            key, lines = event.value, self._document.lines
            if key in own:
                first = lines[(*address, key)]
                raise self._error(event, f"'{key}' is repeated; it is also on line {first}")
            lines[(*address, key)] = event.start_mark.line + 1
            value = self._value(next(self._stream), (*address, key))
            if key != "<<" or event.style:
                own[key] = value
                continue
            for mapping in value if isinstance(value, list) else [value]:
                if not isinstance(mapping, dict):
                    raise self._error(event, "<< merges mappings only")
                merged = mapping | merged
        return merged | own
