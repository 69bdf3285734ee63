"""Metrics that the user's own code reports, by the names that it gives them."""

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Literal

from ablations.records.plan import PlannedMetric
from ablations.tasks.contract import SECONDS, Evaluation
from lightning_modules.errors import InputError

if TYPE_CHECKING:
    from ablations.records.results import Counts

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


def mean_of_counts(counts: "Counts") -> "Counts":
    """Counts: a sum of values, and how many."""
    return counts[..., 0] / counts[..., 1]


def evaluation_of(
    scores: Mapping[str, float], examples: Mapping[str, Sequence[float]]
) -> Evaluation:
    if not examples:
        return Evaluation(scores)
    import numpy as np

    return Evaluation(scores, {x: np.c_[each, np.ones(len(each))] for x, each in examples.items()})
