"""The time that went into a set of runs."""

from collections import defaultdict
from collections.abc import Iterable

from ablations.store.folders import RunFolder, TrainingFolder


def seconds_by_training(folders: Iterable[RunFolder]) -> list[float]:
    """Each training once, with all its scorings. A run's own seconds include its training's."""
    runs: dict[TrainingFolder, list[float]] = defaultdict(list)
    for folder in dict.fromkeys(folders):
        if record := folder.record():
            runs[folder.training].append(record.seconds)
    totals = []
    for training, seconds in runs.items():
        trained = training.trained()
        shared = min(*seconds, trained.seconds) if trained else min(seconds)
        totals.append(sum(seconds) - (len(seconds) - 1) * shared)
    return totals
