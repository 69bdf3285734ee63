"""Run ids. A mistake here may cost a retraining; it must never return the wrong result."""

from typing import Any

from ablations.records.digest import digest
from ablations.records.plan import Run, Setup


def identify(setup: Setup, seed: int, pruning: dict[str, Any] | None = None) -> Run:
    """A run that may be pruned is another run than one that may not."""
    # A user's task counts by its code, wherever that is.
    parts = [setup.plugins.get(setup.task, setup.task), setup.training_identity, seed]
    training_id = digest([*parts, pruning] if pruning else parts)
    training_id = setup.repeats.get(training_id, training_id)
    run_id = digest([training_id, setup.evaluation_identity])
    return Run(seed=seed, training_id=training_id, id=run_id, pruning=pruning)
