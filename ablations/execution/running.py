"""One job inside a worker: claim, train what is missing, evaluate, and write the result last."""

import contextlib
import errno
import math
import os
import sys
import time
import traceback
from collections.abc import Iterator, Mapping
from pathlib import Path

import psutil
import torch
from filelock import Timeout

from ablations.execution.environment import model_code
from ablations.execution.fitting import fit, train
from ablations.execution.jobs import Check, Job, Outcome
from ablations.execution.parallel import is_follower
from ablations.plan import Run, Setup
from ablations.store.files import remove_unfinished, write_json
from ablations.store.folders import RunFolder, RunRecord, SplitResult, Trained, TrainingFolder
from ablations.store.store import Store
from ablations.store.weights import Unreadable, load_tensors
from ablations.tasks import task_named
from ablations.tasks.interface import Evaluation, Training
from lightning_modules.allocator import keep_freed_memory
from lightning_modules.errors import describe_exception

model_code()  # of the files as they were imported, whatever is edited later


def run_job(job: Job) -> Outcome:
    notes: list[str] = []
    try:
        store, device = Store(job.store), set_up_process(job)
        setup, run = job.runs[0]
        if job.probe:
            return _probe(job, device)
        folder = store.folder(run).training
        if is_follower():
            with _output_to(folder.log):
                fit(job, _training(store, setup, run, device), folder, device, notes)
            return Outcome(status="done")
        lock = folder.lock()
        try:
            lock.acquire()
        except Timeout:
            return Outcome(status="busy")
        try:
            _run_claimed(job, store, folder, device, notes)
        finally:
            lock.release()
    except Exception as error:
        return Outcome(status="failed", cause=_cause(error, job), notes=notes)
    return Outcome(status="done", notes=notes)


def run_check(check: Check) -> Outcome:
    task = task_named(check.task, check.goals)
    return Outcome(status="done", findings=task.check(task.resolve(check.config), check.base))


def _probe(job: Job, device: str) -> Outcome:
    setup, started = job.runs[0][0], time.time()
    estimate = task_named(setup.task, setup.goals).probe(setup, Path(str(job.cache)), device)
    # The allocator keeps what it has used, so what is resident now is the peak.
    memory = psutil.Process().memory_info().rss
    gpu_memory = 0 if device == "cpu" else torch.cuda.max_memory_allocated()
    measured = {"memory": memory, "gpu_memory": gpu_memory, "started": started}
    return Outcome(status="done", measured=vars(estimate) | measured)


def set_up_process(job: Job) -> str:
    with contextlib.suppress(OSError):  # another node may not have it, and may not need it
        os.chdir(job.directory)
    torch.set_num_threads(job.threads)
    torch.set_flush_denormal(True)  # tiny probabilities would slow some CPUs many times over
    keep_freed_memory()
    return "cuda" if torch.cuda.is_available() else "cpu"


def _cause(error: Exception, job: Job) -> str:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EROFS):
        return f"cannot write to the store {job.store}: {error.strerror}"
    cause = describe_exception(error)
    exhausted = isinstance(error, MemoryError | torch.OutOfMemoryError) or "can't allocate" in cause
    return f"out of memory: {cause}" if exhausted else cause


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


def _training(store: Store, setup: Setup, run: Run, device: str) -> Training:
    return task_named(setup.task, setup.goals).training(setup, run.seed, store.cache, device)


def _run_claimed(
    job: Job, store: Store, folder: TrainingFolder, device: str, notes: list[str]
) -> None:
    missing = [(setup, run) for setup, run in job.runs if store.folder(run).record() is None]
    if not missing:
        return
    remove_unfinished(folder.path)
    setup, run = missing[0]
    folder.begin({"seed": run.seed, "task": setup.task, "identity": setup.training_identity})
    with _output_to(folder.log):
        for setup, run in missing:
            run_folder = store.folder(run)
            run_folder.forget_failure()
            write_json(run_folder.path / "config.json", {"seed": run.seed, **setup.model_dump()})
            training = _training(store, setup, run, device)
            trained = _usable(folder, notes) or train(job, training, folder, device, notes)
            folder.drop_checkpoints()
            run_folder.finish(_evaluate(training, trained, run_folder, device))


def _usable(folder: TrainingFolder, notes: list[str]) -> Trained | None:
    trained = folder.trained()
    if trained is not None and trained.status == "finished":
        try:
            load_tensors(folder.weights)
        except Unreadable as error:
            notes.append(f"{error}, so its run was trained again.")
            return None
    return trained


def _evaluate(training: Training, trained: Trained, folder: RunFolder, device: str) -> RunRecord:
    record = RunRecord(**trained.model_dump())
    if trained.status != "finished":
        return record
    started = time.perf_counter()
    evaluations = training.evaluate(load_tensors(folder.training.weights), device)
    if names := _not_finite(evaluations):
        return record.model_copy(
            update={"status": "diverged", "cause": f"{names[0]} is not finite"}
        )
    splits = {}
    for split, scored in evaluations.items():
        if scored.outputs is not None:
            folder.write_outputs(split, scored.outputs)
        if scored.counts:
            folder.write_counts(split, scored.counts)
        splits[split] = SplitResult(
            metrics=dict(scored.metrics),
            signatures=dict(scored.signatures),
            trivial=dict(scored.trivial),
        )
    seconds = trained.seconds + time.perf_counter() - started
    return record.model_copy(update={"splits": splits, "seconds": seconds})


def _not_finite(evaluations: Mapping[str, Evaluation]) -> list[str]:
    return [
        f"{name} on {split}"
        for split, scored in evaluations.items()
        for name, value in scored.metrics.items()
        if not math.isfinite(value)
    ]
