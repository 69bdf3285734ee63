"""Users' text and values as one harmless line."""

import json
import unicodedata
from collections.abc import Mapping
from typing import Any

BIDI_OVERRIDES = frozenset("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")


def printable(text: str) -> str:
    """Spells out control characters, which would otherwise move a terminal's cursor."""
    if text.isprintable():
        return text
    return "".join(
        ascii(character)[1:-1]
        if unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp")
        or character in BIDI_OVERRIDES
        else character
        for character in text
    )


def setting(value: Any) -> str:
    """A setting as a study file would spell it."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def settings(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={setting(value)}" for key, value in values.items())
