"""What to offer in place of a name that is not there."""

from collections.abc import Sequence
from difflib import get_close_matches

from lightning_modules.data.readers.records import listed


def suggestion(wanted: str, known: Sequence[str]) -> str:
    if close := get_close_matches(wanted, known, n=1):
        return f"Did you mean '{close[0]}'?"
    return f"There are: {listed(known, 12)}." if known else "There are none."
