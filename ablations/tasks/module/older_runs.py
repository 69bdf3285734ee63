"""Scoring a run from its weights, where an earlier revision left its scores incomplete."""

import math
import tempfile
from collections.abc import Mapping
from typing import Any

from ablations.records.plan import Setup
from ablations.records.results import EVALUATION_SETS
from ablations.store.folders import Trained, TrainingFolder
from ablations.store.migrations import reproduces_history
from ablations.tasks.contract import Work
from ablations.tasks.lightning.weights import load_tensors
from ablations.tasks.module.logged_scores import Logged, find, read_scores
from ablations.tasks.module.source_text import own_modules
from ablations.tasks.module.training import ModuleTraining, torch_left_as_found
from lightning_modules.errors import describe_exception

Scores = Mapping[str, Logged]


def completed_scores(run: Work, folder: TrainingFolder, trained: Trained) -> Scores | None:
    """By split. None if the weights are not all that the scores need."""
    setup, record = run.setup, read_scores(folder)
    if record is None:  # revision 1 kept the weights alone
        fresh, _ = _score_weights(run, folder, trained)
        valid = _goal_values(setup, fresh, "valid") if fresh else {}
        is_whole = len(valid) == len(setup.goals)
        return fresh if is_whole and reproduces_history(valid, folder.history()) else None
    # Revision 2 missed what was logged for each of several loaders. The test split then had no
    # value, and the validation split that of the fit's last validation, perhaps of earlier weights.
    stored: Scores = record["splits"]
    valid, last = _goal_values(setup, stored, "valid"), next(reversed(folder.history()), {})
    names_loaders = any("/dataloader_idx_" in name for name in stored["valid"]["values"])
    lacks_a_value = any(len(_goal_values(setup, stored, x)) < len(setup.goals) for x in stored)
    may_be_stale = (record["epochs"] or 0) % 1 and any(last.get(x) == valid[x] for x in valid)
    if not (names_loaders or lacks_a_value or may_be_stale):
        return stored
    fresh, has_several_loaders = _score_weights(run, folder, trained)
    if not (names_loaders or has_several_loaders):
        return stored
    again = _goal_values(setup, fresh, "valid") if fresh else {}
    agrees = all(math.isclose(again.get(x, math.nan), valid[x], rel_tol=1e-5) for x in valid)
    return fresh if valid and agrees else None


def _goal_values(setup: Setup, scores: Scores, split: str) -> dict[str, float]:
    found = {name: find(name, scores[split], split)[0] for name in setup.goals}
    return {name: value for name, value in found.items() if value is not None}


def _score_weights(
    run: Work, folder: TrainingFolder, trained: Trained
) -> tuple[Scores | None, bool]:
    """With a fresh Trainer. Also returns whether a split had several loaders."""
    setup, scores = run.setup, None
    kept: dict[str, Any] = {"plain": {}, "epoch": len(folder.history()) - 1, "step": trained.steps}
    with torch_left_as_found(setup), tempfile.TemporaryDirectory() as scratch:
        training = ModuleTraining(setup, run.run.seed)
        trainer = training.trainer(scratch)
        try:
            kept["weights"] = load_tensors(folder.weights, own_modules(setup))
            splits = (x for x in setup.splits if x in EVALUATION_SETS)
            scores = {split: training.score(trainer, split, kept) for split in splits}
        except Exception as error:
            print(f"Scoring the weights gave {describe_exception(error)}.")
    batches = (trainer.num_val_batches, trainer.num_test_batches)
    return scores, any(isinstance(x, list) and len(x) > 1 for x in batches)
