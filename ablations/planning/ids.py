"""Run ids. A mistake here may cost a retraining; it must never return the wrong result."""

from typing import Any

from ablations.records.digest import digest
from ablations.records.plan import Run, Setup


def identify(setup: Setup, seed: int, pruning: dict[str, Any] | None = None) -> Run:
    """A run that may be pruned is another run than one that may not."""
    # A user's task counts by its code, wherever that is.
    parts: list[Any] = [setup.plugins.get(setup.task, setup.task), setup.training_identity, seed]
    parent = identify(setup.parent, setup.seed_of_parent(seed)) if setup.parent else None
    optional = (pruning, setup.is_parent and "parent", parent and parent.training_id)
    training_id = digest([*parts, *filter(None, optional)])
    training_id = setup.repeats.get(training_id, training_id)
    run_id = digest([training_id, setup.evaluation_identity])
    return Run(seed=seed, training_id=training_id, id=run_id, pruning=pruning, parent=parent)
