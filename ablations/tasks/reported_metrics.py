"""Metrics that the user's own code reports, by the names that it gives them."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np

from ablations.records.plan import PlannedMetric
from ablations.records.results import GROUPS, Counts
from ablations.tasks.contract import SECONDS
from lightning_modules.errors import InputError

_VALIDATION = re.compile(r"(?<![A-Za-z])(?i:validation|valid|val|dev|eval)(?![a-z])")


def planned_metrics(goals: Mapping[str, Literal["min", "max"]]) -> list[PlannedMetric]:
    if SECONDS.name in goals:
        raise InputError(f"'{SECONDS.name}' is a metric of every run. Log yours by another name.")
    own = [PlannedMetric(name=x, label=x, goal=goal, curve=x) for x, goal in goals.items()]
    return [*own, SECONDS]


def names_on_test(name: str) -> list[str]:
    """`val_acc` is `test_acc` there, and so is `acc`."""
    swapped = _VALIDATION.sub(lambda found: "Test" if found[0].istitle() else "test", name)
    return [swapped] * (swapped != name) + [f"test_{name}", f"test/{name}"]


def mean_of_counts(counts: Counts) -> Counts:
    """Counts: a sum of values, and how many."""
    return counts[..., 0] / counts[..., 1]


def group_counts(groups: Sequence[Any] | None) -> dict[str, Counts]:
    """From each example's group, under any names, to its entry among a run's counts."""
    if not groups:
        return {}
    numbers = np.unique(list(map(str, groups)), return_inverse=True)[1]
    return {GROUPS: numbers.astype(np.float64)[:, None]}


def is_printed_as(value: float, printed: float) -> bool:
    if not (math.isfinite(value) and math.isfinite(printed)):
        return math.isfinite(value) == math.isfinite(printed)
    decimals = len(f"{printed:.12f}".rstrip("0").partition(".")[2])
    return abs(value - printed) <= 0.51 * math.pow(10, -max(decimals, 2))
