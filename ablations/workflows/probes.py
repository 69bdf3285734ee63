"""The work that a plan has left, and what a short probe says that it will take."""

import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ablations.execution.engines import Resources
from ablations.execution.engines.local import local_engine
from ablations.execution.forecast import makespan
from ablations.execution.jobs import Job
from ablations.planning.entries import Entry
from ablations.planning.ids import identify
from ablations.planning.parents import awaited_parent
from ablations.records.plan import Plan, PlannedRow, Run
from ablations.store.store import Store
from lightning_modules.errors import InputError

_OUTPUT_BYTES = 300_000
"""A run's translations, counts and history, with their copies in MLflow."""

Measured = dict[str, float]


@dataclass(frozen=True)
class MissingRun:
    """One missing run."""

    row: str
    trains: bool
    """Otherwise its training is there, or is another variant's, and it is only evaluated."""
    done: float = 0.0

    def seconds(self, probe: Measured) -> float:
        return (
            self.trains * (1 - self.done) * probe["training_seconds"] + probe["evaluation_seconds"]
        )


def missing_work(store: Store, plan: Plan, seen: set[str]) -> list[MissingRun]:
    """In the order of running. `seen` gathers ids, so that a shared run counts once."""
    work = []
    for row in plan.rows:
        if plan.tune and not row.runs:
            ended = sum(not x.run or bool(store.folder(x.run).record()) for x in row.trials)
            seeds = plan.looks[0] if plan.looks else len(plan.seeds)
            work += [MissingRun(row.name, True)] * (plan.tune["trials"] - ended + seeds)
    return work + _missing(store, plan.table_runs(), seen)


def possible_work(store: Store, plan: Plan, seen: set[str]) -> list[MissingRun]:
    """What sequential testing adds if no verdict becomes conclusive."""
    if not plan.looks:
        return []
    going = {name for name, _ in plan.ahead}
    later = [
        (row, identify(row.setup, seed))
        for row in plan.rows
        if row.name in going
        for seed in plan.seeds[len(row.runs) :]
    ]
    untuned = [MissingRun(row.name, True) for row in plan.rows if plan.tune and not row.runs]
    return untuned * (plan.looks[-1] - plan.looks[0]) + _missing(store, later, set(seen))


def _missing(
    store: Store, runs: Sequence[tuple[PlannedRow, Run]], seen: set[str]
) -> list[MissingRun]:
    work = []
    for row, run in runs:
        folder = store.folder(run)
        parent = awaited_parent(store, Entry("", "", row, row.setup, run))
        work += _missing(store, [(parent.row, parent.run)], seen) if parent else []
        if run.id not in seen and folder.record() is None:
            trains = run.training_id not in seen and folder.training.trained() is None
            done = next(reversed(folder.training.history()), {}).get("done", 0.0)
            work.append(MissingRun(row.name, trains, done))
            seen |= {run.id, run.training_id}
    return work


def probe_rows(
    rows: Sequence[PlannedRow], store: Store, cache: Path, resources: Resources
) -> tuple[dict[str, Measured], int, float]:
    """With as many workers as the study would have, since they slow each other down.

    Returns what each variant measured, the number of workers, and their seconds of start-up.
    """
    place: dict[str, Any] = {
        "store": str(store.root),
        "cache": str(cache),
        "directory": str(Path.cwd()),
    }
    jobs = [
        Job(
            runs=[(row.setup, identify(row.setup, n))],
            threads=resources.threads,
            probe=True,
            **place,
        )
        for n, row in enumerate(rows)
    ]
    probes: dict[str, Measured] = {}
    started = time.time()
    with closing(local_engine(resources)) as engine:
        engine.submit(jobs)
        while len(probes) < len(jobs):
            for job, outcome in engine.collect(1):
                name = rows[job.runs[0][1].seed].name
                if outcome.status != "done":
                    raise InputError(f"The variant '{name}' cannot train here: {outcome.cause}.")
                probes[name] = outcome.measured
    if not all(probes.values()):  # the task has no probe
        return {}, engine.slots, 0
    return probes, engine.slots, min(x["started"] for x in probes.values()) - started


def needs_of(
    work: Sequence[MissingRun], probes: dict[str, Measured], slots: int
) -> dict[str, float]:
    workers = min(slots, len(work))
    seconds = sorted((piece.seconds(probes[piece.row]) for piece in work), reverse=True)
    weights = [4 * probes[piece.row]["parameters"] * piece.trains for piece in work]
    # While a run trains, it has two checkpoints, each with Adam's two moments.
    disk = sum(weights) + 6 * max(weights) * workers + _OUTPUT_BYTES * len(work)
    return {
        "workers": workers,
        "seconds": makespan(seconds, workers),
        "memory_bytes": workers * max(x["memory"] for x in probes.values()),
        "gpu_memory_bytes": max(x["gpu_memory"] for x in probes.values()),
        "disk_bytes": disk,
    }
