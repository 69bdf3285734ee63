"""A variant's curves through training, and their mean over seeds."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ablations.analysis.table import JudgedRow

MOST_POINTS = 300

Series = Mapping[float, float]
"""Step -> value."""


@dataclass
class Histories:
    """One variant's runs on one key."""

    finished: list[Series] = field(default_factory=list)
    diverged: list[Series] = field(default_factory=list)

    @property
    def is_curve(self) -> bool:
        return any(len(series) > 1 for series in (*self.finished, *self.diverged))


def histories_of(row: JudgedRow) -> dict[str, Histories]:
    histories: dict[str, Histories] = defaultdict(Histories)
    for run in row.result.runs:
        if run.status not in ("finished", "diverged"):
            continue
        series: dict[str, dict[float, float]] = defaultdict(dict)
        for place, point in enumerate(run.history()):
            for key, value in point.items():
                if key != "step" and isinstance(value, int | float) and math.isfinite(value):
                    series[key][point.get("step", place)] = value
        for key, values in series.items():
            runs = histories[key].finished if run.status == "finished" else histories[key].diverged
            runs.append(values)
    return histories


def shared_steps(seeds: Sequence[Series]) -> list[float]:
    """Evenly spaced, with the last. A mean over other steps would jump where a seed stops."""
    steps = sorted(set.intersection(*map(set, seeds))) if seeds else []
    return steps[:: -math.ceil(len(steps) / MOST_POINTS) or -1][::-1]
