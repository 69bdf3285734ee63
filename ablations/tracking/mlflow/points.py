"""A run's metrics: its curves, and the value that each ends with, which MLflow's tables show."""

import math
from collections import Counter
from collections.abc import Sequence

from ablations.planning.results import split_metrics
from ablations.records.plan import Plan
from ablations.records.results import VALIDATION
from ablations.store.folders import Point, RunRecord
from ablations.tracking.mlflow.experiment import Mirrored, legal_name

UNFINISHED = "unfinished/"
Endings = dict[str, tuple[int, float]]
"""By metric, a step and a value."""


def _final_scores(record: RunRecord, benchmarks: Sequence[str]) -> dict[str, float]:
    """As `test_accuracy`, and for a benchmark `arc/accuracy`."""
    others = {
        split + ("/" if split in benchmarks else "_"): x.metrics
        for split, x in record.splits.items()
        if split != VALIDATION
    }
    return {
        **split_metrics(record, VALIDATION),
        **{prefix + name: x for prefix, own in others.items() for name, x in own.items()},
        **({"parameters": record.parameters} if record.parameters else {}),
    }


def with_scores(
    points: Sequence[Point], record: RunRecord, plan: Plan
) -> tuple[list[Point], Endings]:
    """A single value goes to step 0: MLflow draws it as a bar there, and else as a flat line."""
    counts = Counter(key for point in points for key in point if key != "step")
    single = {key: x for point in points for key, x in point.items() if counts[key] == 1}
    endings = {
        key: (record.steps if counts[key] > 1 else 0, x)
        for key, x in (single | _final_scores(record, plan.benchmarks)).items()
    }
    earlier = [
        {key: x for key, x in point.items() if key not in endings or step < endings[key][0]}
        for point in points
        for step in [point["step"]]
    ]
    return earlier, endings


def without_scores(
    points: Sequence[Point], run: Mirrored, plan: Plan
) -> tuple[list[Point], Endings]:
    """A curve's last value would pass for a score, so the curve gets another name.

    What was logged while the run went on cannot be removed. It ends in NaN, which sorts last.
    """
    sets = ("", "test_", *(f"{name}/" for name in plan.benchmarks))
    scores = {prefix + metric.name for metric in plan.metrics for prefix in sets}
    renamed = [
        {UNFINISHED + key if key in scores else key: x for key, x in point.items()}
        for point in points
    ]
    return renamed, {
        key: (held.step + 1, math.nan)
        for key in scores
        if (held := run.latest.get(legal_name(key))) and not math.isnan(held.value)
    }
