"""pydantic's errors in our words."""

import difflib
from collections.abc import Iterable

from pydantic_core import ErrorDetails


def suggestion(word: str, known: Iterable[str]) -> str:
    """` Did you mean 'x'?`, or nothing."""
    known = list(known)
    last = word.lower().rpartition(".")[2]
    close = [key for key in known if key.lower().rpartition(".")[2] == last]
    close += difflib.get_close_matches(word.lower(), known, n=1)
    return f" Did you mean '{close[0]}'?" if close else ""


def describe_error(key: str, error: ErrorDetails) -> str:
    if error["type"] == "missing":
        return f"{key} is missing."
    cause = error["msg"].removeprefix("Value error, ").replace("Input should", "must")
    cause = cause.partition(", unable to")[0].partition(" or instance of")[0]
    cause = cause.replace("a valid dictionary", "a mapping").replace("a valid ", "a ")
    cause = cause.replace("a integer", "a whole number").replace("a boolean", "true or false")
    shown = "empty" if error["input"] is None else repr(error["input"])[:60]
    return f"{key} is {shown}, but {'it ' if cause.startswith('must') else ''}{cause}".rstrip(
        "."
    ) + ("" if cause.endswith("?") else ".")
