"""YAML 1.2 as plain values that remember their lines, within fixed limits."""

import codecs
import re
import warnings
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.constructor import DuplicateKeyError
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.resolver import VersionedResolver
from ruamel.yaml.scalarstring import ScalarString

from ablations.records.numerals import with_text
from lightning_modules.errors import InputError

MAX_BYTES = 256 * 1024
MAX_DEPTH = 20
MAX_VALUES = 50_000
MAX_CHARACTERS = 4 * MAX_BYTES

Address = tuple[str | int, ...]

_CONSTANTS = {"": None, "~": None, "null": None, "true": True, "false": False}
_WHOLE = re.compile(r"[-+]?[0-9][0-9_]{0,30}(?<!_)")
_REAL = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
# Where 1.10 is not 1.1, and 007 is not 7.
_TEXT = re.compile(
    r"name|(.*\.)?(data\.(path|version|revision|train|valid|test)|code\.revision)|.*\.(row|against)"
)
_FOR_A_PROGRAM = re.compile(r"(.*\.)?(args\..*|command)")
_PLACEHOLDERS = ([("seed", "")], [("folder", "")], [("here", "")])
"""Without quotes, YAML reads `{seed}` as a mapping."""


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


class _Untyped(VersionedResolver):
    """Leaves scalars as text, because what one means depends on where it stands."""

    versioned_resolver: Any = {"<": [("tag:yaml.org,2002:merge", re.compile("<<$"))]}


def parse_document(text: str, name: str, at: Address = ()) -> Document:
    """`at` is where in a study file the text would stand."""
    text = re.sub(r"\r\n?", "\n", text.replace("\ufeff", ""))
    document = Document(name, text)
    yaml = YAML(pure=True)
    yaml.Resolver, yaml.preserve_quotes, yaml.max_depth = _Untyped, True, MAX_DEPTH + 1
    try:
        if text.count("<<") * text.count(":") > 100 * MAX_VALUES:  # ruamel expands merges itself
            raise InputError(f"{name}: too many merges with <<.")
        with warnings.catch_warnings(action="ignore"):
            first, *others = [*yaml.load_all(_without_tabs(text, name))] or [""]
        if any(others):
            line = getattr(next(filter(None, others)), "lc", None)
            place = f"{name}:{line.line + 1}" if line else name
            raise InputError(f"{place}: a second document starts here; a study is one.")
        document.value = _plain(document, first, at, Counter())
    except MaxDepthExceededError as error:
        line = error.problem_mark.line + 1
        raise InputError(f"{name}:{line}: nested more than {MAX_DEPTH} deep.") from None
    except DuplicateKeyError as error:
        key = str(error.problem).partition('"')[2].partition('"')[0] or "<<"
        raise InputError(f"{name}:{error.problem_mark.line + 1}: '{key}' is repeated.") from None
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        started = error.context_mark and error.context_mark.line != mark.line
        context = f" ({error.context} from line {error.context_mark.line + 1})" if started else ""
        raise InputError(f"{name}:{mark.line + 1}: not YAML: {error.problem}{context}.") from None
    except InputError:
        raise
    except (YAMLError, AssertionError, ValueError, OverflowError, TypeError, LookupError) as error:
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


def _scalar(text: str, address: Address) -> Any:
    if isinstance(text, ScalarString):  # quoted
        return str(text)
    if text.lower() in _CONSTANTS:
        return _CONSTANTS[text.lower()]
    if _TEXT.fullmatch(_key_of(address)) or not (_WHOLE.fullmatch(text) or _REAL.fullmatch(text)):
        return str(text)
    number = int(text.replace("_", "")) if _WHOLE.fullmatch(text) else float(text)
    return with_text(number, str(text)) if _FOR_A_PROGRAM.fullmatch(_key_of(address)) else number


def _key_of(address: Address) -> str:
    return ".".join(part for part in address if isinstance(part, str))


def _plain(document: Document, node: Any, address: Address, spent: Counter[str]) -> Any:
    """Expands aliases, and counts what that costs as it goes."""
    tag = str(getattr(node, "tag", None) or None)
    node = ScalarString(node.value) if tag.endswith(":str") else node
    spent.update(values=1, text=len(node) if isinstance(node, str) else 0)
    spent.update(text=len(str(address[-1:])))
    faults = {
        f"nested more than {MAX_DEPTH} deep": len(address) > MAX_DEPTH,
        f"more than {MAX_VALUES:,} values, with aliases expanded": spent["values"] > MAX_VALUES,
        f"more than {MAX_CHARACTERS:,} characters, with aliases expanded": spent["text"]
        > MAX_CHARACTERS,
        "a study file takes no tags": not isinstance(node, str | CommentedMap | CommentedSeq)
        or not tag.endswith(("None", ":str")),
        "a key must be plain text": isinstance(node, dict)
        and not all(isinstance(key, str) for key in node),
    }
    if cause := next((cause for cause, holds in faults.items() if holds), None):
        raise InputError(f"{document.place(*address)}: {cause}.")
    if isinstance(node, str):
        return _scalar(node, address)
    is_placeholder = isinstance(node, dict) and list(node.items()) in _PLACEHOLDERS
    if is_placeholder and node.fa.flow_style() and _FOR_A_PROGRAM.fullmatch(_key_of(address)):
        return f"{{{next(iter(node))}}}"
    document.lines |= {(*address, key): x[0] + 1 for key, x in (node.lc.data or {}).items()}
    if isinstance(node, list):
        return [_plain(document, x, (*address, n), spent) for n, x in enumerate(node)]
    merged_first = sorted(node, key=lambda key: key in (node.lc.data or ()))
    return {str(key): _plain(document, node[key], (*address, key), spent) for key in merged_first}
