"""What every reader gives: a DataFrame with a line for each run, or for each run and example."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ablations.compare.metric_names import Goal
from ablations.compare.options import Layout

VARIANT = "variant"
"""The column of a reader that takes the variants' names from elsewhere."""
RUN = "_run"
"""The column of a reader that knows which lines belong to one trained model."""


@dataclass(frozen=True)
class Lines:
    frame: pd.DataFrame
    """Its cells are text. Its index has the two parts of a line's place: ("runs.csv:", 7)."""
    layout: Layout
    title: str
    goals: Mapping[str, Goal | None] = field(default_factory=dict)
    """What the source says of a metric's direction, which counts for more than its name."""
    notes: Sequence[str] = ()
    are_benchmarks: bool = False
    """Whether `layout.across` names evaluation sets of the same runs, and not settings."""


def place_of(frame: pd.DataFrame, position: Any = 0) -> str:
    return "".join(map(str, frame.index[position]))


def for_each(column: pd.Series, test: Callable[[str], object]) -> NDArray[np.bool_]:
    """Tests each distinct cell once."""
    codes, cells = pd.factorize(column.to_numpy())
    return np.asarray(np.array([bool(test(cell)) for cell in cells], dtype=bool)[codes])


def numbered(frame: pd.DataFrame, columns: Sequence[str], sort: bool = False) -> NDArray[np.intp]:
    """For each line, the number of its combination of values in these columns."""
    if not columns:
        return np.zeros(len(frame), dtype=np.intp)
    return np.asarray(frame.groupby(list(dict.fromkeys(columns)), sort=sort).ngroup())
