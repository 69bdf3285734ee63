"""A study's grid on two dimensions, as the table and the figures lay it out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from ablations.analysis.table import JudgedRow, Table
from ablations.report.printable import setting

Cell = tuple[str, ...]


@dataclass(frozen=True)
class Grid:
    """The last axis runs across; every combination of the others is a line."""

    keys: Sequence[str]
    lines: Sequence[Cell]
    across: Sequence[str]
    rows: Mapping[Cell, JudgedRow]

    def column(self, value: str) -> list[JudgedRow | None]:
        return [self.rows.get((*line, value)) for line in self.lines]

    def line_names(self) -> list[str]:
        return [", ".join(map(_named, self.keys, line)) for line in self.lines]

    def column_names(self) -> list[str]:
        return [f"{_short(self.keys[-1])} {value}" for value in self.across]


def grid_of(table: Table) -> Grid | None:
    """None for fewer than two axes."""
    axes = table.results.grid
    if len(axes) < 2:
        return None
    *down, across = map(_cell, axes.values())
    rows = {_cell(row.result.cell): row for row in table.rows if row.result.cell is not None}
    return Grid(list(axes), list(product(*down)), across, rows)


def _cell(values: Sequence[Any]) -> Cell:
    """Text, because a value may be a list. 1.0 and 1 are one setting."""
    return tuple(setting(int(v) if isinstance(v, float) and v.is_integer() else v) for v in values)


def _short(key: str) -> str:
    return key.rpartition(".")[2]


def _named(key: str, value: str) -> str:
    """A legend has little room, and a word such as `additive` needs no key."""
    speaks = value.isalpha() and value not in ("true", "false", "null", "none")
    return value if speaks else f"{_short(key)} {value}"
