"""What a table's cells say about its data sets: which column names them, and how each is scored."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from ablations.compare.columns import REPLICATE, SEED, is_figure
from ablations.compare.lines import numbered, place_of
from ablations.compare.metric_names import Goal, goal_in_name, is_generic, usual_goal
from ablations.compare.options import Layout
from ablations.compare.statuses import is_status_column
from ablations.records.results import Counts
from lightning_modules.data.readers.records import listed
from lightning_modules.errors import InputError

_METRIC_NAME = re.compile(r"(?i)(metric|measure)([_ ]?(name|type))?")
_SEPARATION = 30
"""An F statistic. Data sets differ by far more than seeds do, and hosts or names by far less."""


def goals_in_table(
    frame: pd.DataFrame, layout: Layout, warnings: list[str]
) -> dict[str, Goal | None]:
    """The direction of a column such as `score`, where another column says what it measures."""
    if not (generic := list(filter(is_generic, layout.metrics))):
        return {}
    column = next((x for x in frame if _METRIC_NAME.fullmatch(x) and x not in layout.metrics), None)
    if column is None or all(map(is_figure, names := sorted(set(frame[column]) - {""}))):
        settings = {name for key in layout.across for name in frame[key]}
        return dict.fromkeys(generic) if "min" in map(goal_in_name, settings) else {}
    goals = {goal_in_name(name) or usual_goal(name) for name in names}
    if {"min", "max"} <= goals:
        raise InputError(
            f"{place_of(frame)}: by the column '{column}', {generic[0]} holds {listed(names)}, "
            "of which some should be low and some high. Compare each kind in a table of its own."
        )
    if len(names) > 1 and layout.across:
        warnings.append(f"The Average mixes different metrics: {listed(names)}.")
    return dict.fromkeys(generic, goals.pop() if len(goals) == 1 else None)


def separating_columns(
    frame: pd.DataFrame, scores: Mapping[str, Counts], layout: Layout
) -> list[str]:
    """Columns of words, whatever their names, that account for most of the spread of the scores."""
    values = next(iter(scores.values()))
    frame, values = frame[np.isfinite(values)], pd.Series(values[np.isfinite(values)])
    cell = numbered(frame, [*layout.by, *layout.across])
    spread = values - values.groupby(cell).transform("mean")

    def separates(name: str) -> bool:
        words = set(frame[name])
        if all(map(is_figure, words)) or any(SEED.search(word) for word in words):
            return False
        free = len(frame) - len(set(cell)) - len(words) + 1
        between = spread.groupby(frame[name].to_numpy()).transform("mean")
        explained, rest = (between**2).sum(), ((spread - between) ** 2).sum()
        is_large = explained * free > _SEPARATION * rest * (len(words) - 1)
        return bool(len(words) > 1 and free > 1 and is_large and explained > rest)

    others = [x for x in frame if x not in layout.columns and not is_status_column(x)]
    return [x for x in others if not (SEED.search(x) or REPLICATE.fullmatch(x)) and separates(x)]
