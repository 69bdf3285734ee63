"""Lists of names in messages."""

from collections.abc import Sequence
from difflib import get_close_matches

_MOST_LISTED = 12


def suggestion(wanted: str, known: Sequence[str]) -> str:
    if close := get_close_matches(wanted, known, n=1):
        return f"Did you mean '{close[0]}'?"
    return f"There are: {some(known)}." if known else "There are none."


def some(names: Sequence[str], most: int = _MOST_LISTED) -> str:
    return ", ".join(names[:most]) + (", …" if len(names) > most else "")
