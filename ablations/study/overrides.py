"""What flags, or the Python functions' arguments, change in a study."""

import contextlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ablations.records.numerals import typed_text
from ablations.study.document import parse_document
from lightning_modules.errors import InputError


@dataclass(frozen=True)
class Overrides:
    scale: str | None = None
    data: str | Path | None = None
    languages: str | Sequence[str] | None = None
    seeds: int | str | Sequence[int] | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    settle: Sequence[str] = ()
    without: Sequence[str] = ()

    def __bool__(self) -> bool:
        return self != Overrides()

    def flags(self) -> list[str]:
        languages = self.languages
        if languages is not None and not isinstance(languages, str):
            languages = ",".join(languages)
        named: dict[str, Any] = {"scale": self.scale, "data": self.data, "languages": languages}
        named["seeds"] = (
            self.seeds if isinstance(self.seeds, str | None) else _flag_value(self.seeds, "seeds")
        )
        flags = [part for key, x in named.items() if x is not None for part in (f"--{key}", str(x))]
        flags += [part for metric in self.settle for part in ("--settle", metric)]
        flags += [part for variant in self.without for part in ("--without", variant)]
        for key, value in self.settings.items():
            flags += ["--set", f"{key}={_flag_value(value, key)}"]
        return flags


def _flag_value(value: Any, key: str) -> str:
    """Text that reads back as `value`."""
    if text := typed_text(value):
        return text
    if isinstance(value, list) and any(map(typed_text, value)):
        return f"[{', '.join(typed_text(x) or json.dumps(x) for x in value)}]"
    with contextlib.suppress(InputError):
        if isinstance(value, str) and parse_document(value, "", (key,)).value == value:
            return value
    return json.dumps(value, default=lambda x: list(x) if isinstance(x, Sequence) else str(x))


def parse_assignments(assignments: Sequence[str]) -> dict[str, Any]:
    """`KEY=VALUE`, with the value as a study file would have it."""
    settings = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals or not key.strip():
            raise InputError(f"--set {assignment}: write KEY=VALUE, such as model.layers=2.")
        settings[key.strip()] = parse_document(text, f"--set {assignment}", (key.strip(),)).value
    return settings
