"""Run ids. A mistake here may cost a retraining; it must never return the wrong result."""

import hashlib
import json
from typing import Any

from ablations.plan import Run, Setup


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def identify(setup: Setup, seed: int, pruning: dict[str, Any] | None = None) -> Run:
    """A run that may be pruned is another run than one that may not."""
    parts = [setup.task, setup.training_identity, seed]
    training_id = digest([*parts, pruning] if pruning else parts)
    run_id = digest([training_id, setup.evaluation_identity])
    return Run(seed=seed, training_id=training_id, id=run_id, pruning=pruning)
