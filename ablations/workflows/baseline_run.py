"""For `check`: one real run of a program's baseline. It stays in the store, for `run` to use."""

from contextlib import closing
from typing import Any

from ablations.execution.budget import Budget
from ablations.execution.coordinator import Coordinator
from ablations.execution.engines import Resources
from ablations.execution.progress import Progress
from ablations.planning.ids import identify
from ablations.planning.parents import discard_unusable_parents
from ablations.planning.planner import Planner
from ablations.planning.repairs import discard_defects
from ablations.store.store import Store
from ablations.study.loader import Study
from ablations.tasks.abilities import ExplainsRuns


def run_baseline(
    study: Study, task: ExplainsRuns, store: Store, gpus: float | None
) -> dict[str, Any]:
    store.create()
    planner = Planner(study, store, store.cache)
    row, seed = planner.first.rows[0], planner.first.seeds[0]
    setup = planner.repeats.resolved(row.setup, [seed])
    run = identify(setup, seed)
    alone = row.model_copy(update={"setup": setup, "runs": [run], "trials": []})
    plan = planner.first.model_copy(update={"rows": [alone], "ahead": [], "tune": None})
    discard_defects(store, plan)
    discard_unusable_parents(store, plan, thorough=True)
    folder = store.folder(run)
    command = task.command_line(setup, seed, folder.training)
    with Progress() as progress:
        progress.say(f"$ {command}")
        coordinator = Coordinator(store, Resources(workers=1, gpus=gpus), progress, Budget(None))
        with closing(coordinator):
            coordinator.complete(plan, lambda: plan)
    record = folder.record()
    is_scored = record is not None and record.status == "finished"
    has_files = is_scored and folder.training.can_be_scored()
    sources = task.score_sources(setup, folder.training) if has_files else {}
    scores = [
        {"metric": metric, "set": name, "score": x}
        | {"source": split.signatures.get(metric) or sources.get((name, metric), "")}
        for name, split in (record.splits.items() if record else ())
        for metric, x in split.metrics.items()
    ]
    cause = record.cause if record else coordinator.failures.causes.get(run.id)
    return {
        "row": row.name,
        "id": run.id,
        "seed": seed,
        "command": command,
        "problem": None if is_scored else cause or "it did not finish",
        "seconds": record.seconds if record else None,
        "scores": scores,
    }
