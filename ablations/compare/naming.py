"""Rows' names and order, and lists of names in messages, for runs that are grouped by settings."""

import re
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches

SEED = re.compile(r"(?i)(?<![a-z])(seed|random_state)(?![a-z])")
_BASE_NAMES = ("base", "baseline", "control", "default")
_MOST_LISTED = 12


def base_first(groups: Iterable[tuple[str, ...]]) -> list[tuple[str, ...]]:
    return sorted(groups, key=lambda values: ", ".join(values).lower() not in _BASE_NAMES)


def row_name(changes: Mapping[str, str]) -> str:
    if len(changes) == 1:
        return next(iter(changes.values()))
    return ", ".join(f"{key}={value}" for key, value in changes.items())


def suggestion(wanted: str, known: Sequence[str]) -> str:
    if close := get_close_matches(wanted, known, n=1):
        return f"Did you mean '{close[0]}'?"
    return f"There are: {some(known)}." if known else "There are none."


def some(names: Sequence[str]) -> str:
    return ", ".join(names[:_MOST_LISTED]) + ", …" * (len(names) > _MOST_LISTED)
