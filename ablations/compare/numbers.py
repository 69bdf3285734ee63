"""A column of scores as people and spreadsheets write them."""

import math
import re
import unicodedata
from collections.abc import Sequence

from ablations.compare.table_files import RunLine
from lightning_modules.data.readers.records import TypedCell
from lightning_modules.errors import InputError

_ABSENT = {"", "-", "–", "—", "--", "na", "n/a", "#n/a", "<na>", "null", "none", "nat"}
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


def _decimal_mark(cells: Sequence[tuple[str, str]], column: str, beside_commas: bool) -> str:
    """`1,234` is read as the column's other cells decide."""
    only: dict[str, tuple[str, str]] = {}
    for place, text in cells:
        marks = [mark for mark, number in _WITH_MARK.items() if number.fullmatch(text)]
        if len(marks) == 1:
            only.setdefault(marks[0], (place, text))
    if len(only) > 1:
        (place, comma), (other, point) = only[","], only["."]
        raise InputError(
            f"{place}: {column} is '{comma}', but '{point}' at {other}. Use one decimal mark."
        )
    doubtful = (cell for cell in cells if "," in cell[1] or beside_commas)
    unsettled = [(place, x) for place, x in doubtful if _EITHER_WAY.fullmatch(x)]
    if unsettled and not only:
        place, text = unsettled[0]
        raise InputError(
            f"{place}: {column} is '{text}', which could be {text.replace(',', '.')} or "
            f"{re.sub('[.,]', '', text)}. Write it with another number of decimals."
        )
    return next(iter(only), ".")


def read_scores(lines: Sequence[RunLine], column: str) -> list[float | None]:
    """None where there is none. A percentage keeps its size: 91% is 91."""
    texts = [_bare(line.cells[column]) for line in lines]
    numeric = [
        (line, x)
        for line, x in zip(lines, texts, strict=True)
        if re.search(r"\d", x) and x[0] != "#"
    ]
    written = [
        (line.place, x) for line, x in numeric if not isinstance(line.cells[column], TypedCell)
    ]
    beside_commas = any(re.fullmatch(r"-?0,\d+", x) for line in lines for x in line.cells.values())
    mark = _decimal_mark(written, column, beside_commas)
    kinds = {line.cells[column].endswith("%"): line for line, _ in reversed(numeric)}
    if len(kinds) > 1:
        raise InputError(
            f"{kinds[False].place}: {column} has no % sign, but at {kinds[True].place} it has."
        )

    def number(line: RunLine, text: str) -> float | None:
        if text in _ABSENT:
            return None
        if _NOT_FINITE.fullmatch(text):
            return math.nan
        own = "." if isinstance(line.cells[column], TypedCell) else mark
        if _WITH_MARK[own].fullmatch(text) and re.match(r"[-+.,]*\d", text):
            return float(re.sub(rf"[^-+\de{own}]", "", text).replace(own, "."))
        problem = f"{line.place}: {column} is {line.cells[column][:40]!r}, not a number."
        if _WITH_SPREAD.search(text):
            raise InputError(
                f"{problem} A mean with its spread cannot be tested: give a line for each run, "
                "with that run's own score."
            )
        raise InputError(problem)

    return list(map(number, lines, texts))
