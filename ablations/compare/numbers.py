"""A column of scores as people and spreadsheets write them."""

import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from ablations.compare.lines import place_of
from ablations.records.results import Counts
from lightning_modules.data.readers.records import TypedCell
from lightning_modules.errors import InputError

_ABSENT = {"", "-", "–", "—", "--", "na", "n/a", "#n/a", "<na>", "null", "none", "nat"}
_TRUTH = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_NOT_FINITE = re.compile(r"[-+]?(nan|inf(inity)?|∞)|#(num|div/0)!|diverged")
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_WITH_MARK = {
    mark: re.compile(rf"[-+]?(\d*|[1-9]\d{{0,2}}([{other} '’]\d{{3}})+)(\{mark}\d*)?(e[-+]?\d+)?")
    for mark, other in (".,", ",.")
}
_WITH_SPREAD = re.compile(r"[\d%]\s*\$?\s*(±|\+/?-|\\pm|[(\[]|_\{)[\s$±]*[\d.]")


def _bare(text: str) -> str:
    text = (
        unicodedata.normalize("NFKC", text)
        .lower()
        .replace("−", "-")
        .removeprefix("'")
        .removesuffix("%")
        .strip()
    )
    return re.sub(r"^\((.*)\)$", r"-\1", text)


def read_scores(frame: pd.DataFrame, column: str) -> Counts:
    """NaN where there is none, and infinity where it is not finite. 91% is 91."""
    codes, cells = pd.factorize(frame[column].to_numpy())

    def place(n: int) -> str:
        return place_of(frame, (codes == n).argmax())

    beside_commas = any(map(_EITHER_WAY.fullmatch, cells)) and any(
        "," in cell and re.fullmatch(r"-?0,\d+", cell) for cell in frame.to_numpy().flat
    )
    numbers = None
    if not beside_commas:
        with suppress(ValueError):  # most columns hold nothing but plain numbers
            numbers = np.array([float(cell or 0) for cell in cells])
            numbers = np.where(cells == "", np.nan, np.where(np.isfinite(numbers), numbers, np.inf))
    if numbers is None:
        numbers = np.array(_as_written(cells, column, place, beside_commas))
    return np.asarray(numbers[codes])


def _decimal_mark(
    cells: Sequence[tuple[int, str]], column: str, place: Callable[[int], str], beside_commas: bool
) -> str:
    """`1,234` is read as the column's other cells decide."""
    only: dict[str, tuple[int, str]] = {}
    for n, text in cells:
        marks = [mark for mark, number in _WITH_MARK.items() if number.fullmatch(text)]
        if len(marks) == 1:
            only.setdefault(marks[0], (n, text))
    if len(only) > 1:
        (n, comma), (other, point) = only[","], only["."]
        raise InputError(
            f"{place(n)}: {column} is '{comma}', but '{point}' at {place(other)}. "
            "Use one decimal mark."
        )
    doubtful = (cell for cell in cells if "," in cell[1] or beside_commas)
    unsettled = [(n, x) for n, x in doubtful if _EITHER_WAY.fullmatch(x)]
    if unsettled and not only:
        n, text = unsettled[0]
        raise InputError(
            f"{place(n)}: {column} is '{text}', which could be {text.replace(',', '.')} or "
            f"{re.sub('[.,]', '', text)}. Write it with another number of decimals."
        )
    return next(iter(only), ".")


def _as_written(
    cells: Sequence[str], column: str, place: Callable[[int], str], beside_commas: bool
) -> list[float]:
    texts = list(map(_bare, cells))
    numeric = [(n, x) for n, x in enumerate(texts) if re.search(r"\d", x) and x[0] != "#"]
    written = [(n, x) for n, x in numeric if not isinstance(cells[n], TypedCell)]
    mark = _decimal_mark(written, column, place, beside_commas)
    kinds = {cells[n].endswith("%"): n for n, _ in reversed(numeric)}
    if len(kinds) > 1:
        raise InputError(
            f"{place(kinds[False])}: {column} has no % sign, but at {place(kinds[True])} it has."
        )

    def number(n: int, text: str) -> float:
        if text in _ABSENT:
            return math.nan
        if text in _TRUTH:
            return _TRUTH[text]
        if _NOT_FINITE.fullmatch(text):
            return math.inf
        own = "." if isinstance(cells[n], TypedCell) else mark
        if _WITH_MARK[own].fullmatch(text) and re.match(r"[-+.,]*\d", text):
            return float(re.sub(rf"[^-+\de{own}]", "", text).replace(own, "."))
        problem = f"{place(n)}: {column} is {cells[n][:40]!r}, not a number."
        if _WITH_SPREAD.search(text):
            raise InputError(
                f"{problem} A mean with its spread cannot be tested: give a line for each run, "
                "with that run's own score."
            )
        raise InputError(problem)

    return [number(n, text) for n, text in enumerate(texts)]
