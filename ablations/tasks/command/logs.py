"""A metric in a log of rows, such as Lightning's `metrics.csv` or a Trainer's `log_history`."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from ablations.tasks.command.metrics_file import flattened, number_in_file
from ablations.tasks.command.numbers import as_number
from ablations.tasks.command.score_files import Row
from lightning_modules.errors import InputError

_CLOCK = re.compile(
    r"(?i)(?:(?:trainer|train|global|current)?[._/ -])*(?:(epoch)|step|iter(?:ation)?|round|update)"
    r"(s|_num)?"
)
_LABEL = re.compile(r"(?i)split|phase|mode|stage|set|subset|fold|dataset|task|metric|name|tag|key")
_WORD = re.compile(r"(?i)(?!(true|false|none|null|nan|inf|infinity|na)$)[a-z][a-z_ -]*")


class Log:
    """Where a column such as `split` tells the rows apart, `loss` becomes `val/loss`."""

    def __init__(self, rows: Sequence[Row], file: str, benchmarks: Sequence[str] = ()) -> None:
        rows, self._file = [dict(flattened(x, benchmarks=benchmarks)) for x in rows], file
        columns = list(dict.fromkeys(name for row in rows for name in row))
        _drop_blanks(rows, columns)
        clocks = filter(None, map(_CLOCK.fullmatch, columns))
        self._clocks = [x[0] for x in sorted(clocks, key=lambda x: not x[1])]
        labels = [x for x in columns if x not in self._clocks and _tells_rows_apart(x, rows)]
        self._rows = [self._labelled(row, labels) for row in rows]
        self.names = list(dict.fromkeys(name for row in self._rows for name in row))

    def _labelled(self, row: Row, labels: Sequence[str]) -> Row:
        label = "/".join(str(row[x]) for x in labels if x in row)
        return {
            name
            if name in self._clocks or not label
            else f"{label}/{name}".removesuffix("/value"): x
            for name, x in row.items()
            if name not in labels
        }

    def values(self, name: str) -> list[float]:
        rows = [row for row in self._rows if name in row]
        later = self._rows[len(rows) :]
        # pandas writes NaN as an empty cell, so the value before it must not pass for the last.
        is_cut_off = rows and later and rows[-1] is self._rows[len(rows) - 1]
        if is_cut_off and later[0].keys() < rows[-1].keys():
            raise InputError(
                f"its {self._file} has {name} in every row at first, but not in the last"
            )
        return [number_in_file(name, row[name], self._file) for row in rows]

    def steps(self, name: str) -> list[tuple[float, ...]] | None:
        """None unless each row with the metric has one."""
        rows = [row for row in self._rows if name in row]
        clocks = [x for x in self._clocks if all(x in row for row in rows)]
        if not clocks:
            return None
        return [tuple(number_in_file(x, row[x], self._file) for x in clocks) for row in rows]

    def is_in_order(self, name: str) -> bool:
        """Not if the rows are of examples or of several trainings, or the newest comes first."""
        steps = self.steps(name)
        pairs = pairwise(zip(steps, self.values(name), strict=True)) if steps else None
        return pairs is not None and all(a[0] < b[0] or repr(a) == repr(b) for a, b in pairs)


def _drop_blanks(rows: Sequence[Row], columns: Sequence[str]) -> None:
    """A final null stays if other rows lack the key, since some libraries write NaN that way."""
    for name in columns:
        having = [row for row in rows if name in row]
        for row in having if len(having) == len(rows) else having[:-1]:
            if str(row[name]).lower() in ("none", "null", "n/a", "na", "-", ""):
                del row[name]


def _tells_rows_apart(column: str, rows: Sequence[Row]) -> bool:
    values: list[Any] = [row[column] for row in rows if column in row]
    if len(set(map(str, values))) < 2:
        return False
    # A column of notes is empty in some rows.
    is_text = len(values) == len(rows) and all(
        isinstance(x, str) and as_number(x) is None for x in values
    )
    return bool(_LABEL.fullmatch(column)) or (is_text and all(map(_WORD.fullmatch, values)))


def joined_curve(logs: Sequence[Log], name: str) -> list[float]:
    """Of a run's attempts. One that resumes repeats the steps after its checkpoint."""
    points: list[tuple[tuple[float, ...], float]] = []
    for log in logs:
        values, steps = log.values(name), log.steps(name)
        if steps:
            points = [x for x in points if x[0] < steps[0]]
        if steps or log is logs[-1]:
            points += zip(steps or [()] * len(values), values, strict=True)
    return [value for _, value in points]
