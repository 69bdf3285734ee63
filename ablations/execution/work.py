"""One job inside a worker: claim, train what is missing, evaluate, and write the result last."""

import contextlib
import errno
import math
import os
import platform
import sys
import time
import traceback
from collections.abc import Iterator, Mapping
from pathlib import Path

import psutil
from filelock import Timeout

from ablations.execution.jobs import OUT_OF_MEMORY, Check, Job, Outcome
from ablations.execution.ranks import is_follower, other_ranks
from ablations.redaction import Secrets
from ablations.store.files import remove_unfinished, write_json
from ablations.store.folders import (
    RunFolder,
    RunRecord,
    SplitResult,
    Trained,
    TrainingFolder,
    checksums,
)
from ablations.store.store import Store
from ablations.tasks.abilities import Checks, Probes, SetsUpWorkers
from ablations.tasks.contract import Evaluation, Task, UnsafeToGoOn, Work
from ablations.tasks.host import Host
from ablations.tasks.registry import load_task, loaded_task_of, task_of
from lightning_modules.errors import InputError, describe_exception


def run_job(job: Job, host: Host | None = None) -> Outcome:
    host = host or Host()
    try:
        with contextlib.suppress(OSError):  # another node may not have it, and may not need it
            os.chdir(job.directory)
        store, task = Store(job.store), loaded_task_of(job.runs[0][0])
        if isinstance(task, SetsUpWorkers):
            task.start_worker(job.threads)
            if job.needs_gpu and (problem := task.gpu_problem()):
                raise InputError(f"it was given a GPU on {platform.node()}, but {problem}")
        started, cache = host.clock(), Path(job.cache or store.cache)
        parent = store.folder(x).training if (x := job.runs[0][1].parent) else None
        runs = [Work(*run, cache, job.threads, job.devices, host, parent) for run in job.runs]
        folder = store.folder(runs[0].run).training
        if job.probe:
            return _probe(task, runs[0])
        if is_follower():
            with _output_to(folder.log):
                task.train(runs[0], folder)
            return Outcome(status="done")
        lock = folder.lock()
        try:
            lock.acquire()
        except Timeout:
            return Outcome(status="busy")
        try:
            remove_unfinished(folder.path)
            for work in runs:
                if store.folder(work.run).record() is None:
                    _complete(job, task, work, store.folder(work.run))
        finally:
            lock.release()
    except Exception as error:
        cause = Secrets.of(x for own, _ in job.runs for x in own.with_parent()).hide_in_file(
            _cause(error, job)
        )
        stops = isinstance(error, UnsafeToGoOn)
        return Outcome(status="failed", cause=cause, stops_the_study=stops, notes=host.notes)
    return Outcome(status="done", notes=host.notes, seconds=host.clock() - started)


def tidy_after(job: Job) -> None:
    """In a worker that goes on with other jobs. Raises if it is unfit to."""
    if isinstance(task := task_of(job.runs[0][0]), SetsUpWorkers):
        task.tidy()


def run_check(check: Check) -> Outcome:
    task = load_task(check.task, check.goals)
    if not isinstance(task, Checks):
        return Outcome(status="done")
    return Outcome(status="done", findings=task.check(task.resolve(check.config), check.base))


def _probe(task: Task, work: Work) -> Outcome:
    started = time.time()
    if not isinstance(task, Probes):
        return Outcome(status="done")
    estimate = task.probe(work)
    # The allocator keeps what it has used, so what is resident now is the peak.
    measured = {"memory": psutil.Process().memory_info().rss, "started": started}
    return Outcome(status="done", measured=vars(estimate) | measured)


def _cause(error: Exception, job: Job) -> str:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EROFS):
        return f"cannot write to the store {job.store}: {error.strerror}"
    cause = describe_exception(error)
    signs = ("MemoryError", "can't allocate", OUT_OF_MEMORY, "ALLOC_FAILED")
    return f"{OUT_OF_MEMORY}: {cause}" if any(sign in cause for sign in signs) else cause


@contextlib.contextmanager
def _output_to(log: Path) -> Iterator[None]:
    """At the level of file descriptors, so that a crash in native code lands there too."""
    log.parent.mkdir(parents=True, exist_ok=True)
    before = os.dup(2)
    with log.open("ab") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    try:
        yield
    except Exception:
        with contextlib.suppress(OSError):
            traceback.print_exc()
        raise
    finally:
        with contextlib.suppress(OSError):
            sys.stdout.flush()
        os.dup2(before, 1)
        os.dup2(before, 2)
        os.close(before)


def _complete(job: Job, task: Task, work: Work, folder: RunFolder) -> None:
    setup, seed, training = work.setup, work.run.seed, folder.training
    training.begin({"seed": seed, "task": setup.task, "identity": setup.training_identity})
    with _output_to(training.log):
        folder.forget_failure()
        write_json(folder.path / "config.json", {"seed": seed, **setup.model_dump()})
        if training.trained() and (training.damaged() or not training.can_be_scored()):
            work.warn(f"{training.path} lacks files that scoring needs, so it is trained again.")
            training.forget()
        if training.trained() is None:
            trained = _train(job, task, work, training)
            files = trained.files or checksums(training.files_of_the_task())
            training.finish(trained.model_copy(update={"revision": task.revision, "files": files}))
        training.drop_checkpoints()
        folder.finish(_evaluate(task, work, folder))


def _train(job: Job, task: Task, work: Work, folder: TrainingFolder) -> Trained:
    if work.parent:
        if (parent := work.parent.trained()) is None:
            raise InputError("its parent has been removed from the store; run the study again")
        if parent.status != "finished":
            return Trained(status="diverged", cause="its parent diverged", steps=0, seconds=0)
    with other_ranks(job):
        return task.train(work, folder)


def _evaluate(task: Task, work: Work, folder: RunFolder) -> RunRecord:
    started, trained = work.host.clock(), folder.training.trained()
    is_scored = trained is not None and trained.status == "finished" and not work.setup.is_parent
    evaluations = task.evaluate(work, folder.training) if is_scored else {}
    record = RunRecord.model_validate(
        vars(folder.training.trained()) | {"revision": task.revision, "files": {}}
    )
    if names := _not_finite(evaluations):
        cause = f"{names[0]} is not finite"
        return record.model_copy(update={"status": "diverged", "cause": cause})
    for split, scored in evaluations.items():
        if scored.outputs is not None:
            folder.write_outputs(split, scored.outputs)
        if scored.counts:
            folder.write_counts(split, scored.counts)
    update = {
        "splits": {split: SplitResult(**vars(scored)) for split, scored in evaluations.items()},
        "seconds": record.seconds + work.host.clock() - started,
        "files": checksums(path for split in evaluations for path in folder.files(split)),
    }
    return record.model_copy(update=update)


def _not_finite(evaluations: Mapping[str, Evaluation]) -> list[str]:
    return [
        f"{name} on {split}"
        for split, scored in evaluations.items()
        for name, value in scored.metrics.items()
        if not math.isfinite(value)
    ]
