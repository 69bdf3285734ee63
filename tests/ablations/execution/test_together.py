"""Several runs in one real worker."""

import signal
from contextlib import closing

import pytest

from ablations.execution.process import WorkerProcess
from ablations.execution.shared_gpu.pool import SharingPool
from ablations.execution.shared_gpu.sharing import Sharing
from ablations.store.store import Store
from ablations.tasks.lightning.weights import load_tensors
from tests.support import (
    job_for,
    planned,
    same_weights,
    train_here,
    wait_for,
    weights_of,
    write_small_corpus,
    write_study,
)

FAULTY = """
import os, torch
from lightning_modules import Positions

class Faulty(Positions):
    def __init__(self, config, fault):
        super().__init__(config)
        self.fault, self.calls = fault, 0

    def add(self, embeddings, positions):
        if self.fault.startswith("large") and embeddings.is_cuda and self.training:
            torch.empty(int(0.3 * torch.cuda.mem_get_info()[1]), dtype=torch.uint8, device="cuda")
            return embeddings
        self.calls += not embeddings.is_meta
        if self.calls == 9 and self.fault == "crash":
            os._exit(9)
        if self.calls == 9 and self.fault == "error":
            raise ValueError("my own fault")
        return embeddings * (torch.nan if self.fault == "nan" else 1)
"""
SOUND = {"lstm": {"model.architecture": "lstm"}, "mixed": {"train.precision": "bf16"}}


def study_with(folder, *faults, steps=30):
    (folder / "faulty.py").write_text(FAULTY)
    variants = {
        fault: {"model.positions": "./faulty.py:Faulty", "model.options.fault": fault}
        for fault in faults
    }
    corpus = {"path": str(write_small_corpus(folder / "corpus"))}
    return write_study(folder, {"train.steps": steps}, variants=SOUND | variants, data=corpus)


def jobs_of(plan, store, **options):
    return [job_for(store, row, sharing=Sharing(together=8, **options)) for row in plan.rows]


def assert_as_alone(plan, store, alone):
    for [run] in (row.runs for row in plan.rows[:3]):
        assert same_weights(weights_of(store, run), weights_of(alone, run))
        assert store.folder(run).record().splits == alone.folder(run).record().splits


def pool():
    return closing(SharingPool(1, lambda _: WorkerProcess(1)))


@pytest.mark.slow
def test_a_run_in_a_group_equals_itself_alone_whatever_befalls_its_companions(tmp_path, store):
    train_here(study_with(tmp_path), alone := Store(tmp_path / "alone"))
    plan = planned(study_with(tmp_path, "nan", "error"), store)
    with pool() as workers:
        outcomes = workers.finish(jobs_of(plan, store))
    assert [x.status for x in outcomes] == [*["done"] * 4, "failed"]
    assert "my own fault" in outcomes[4].cause
    assert_as_alone(plan, store, alone)
    folders = [store.folder(row.runs[0]) for row in plan.rows]
    assert folders[3].record().status == "diverged"
    for folder in folders[:3]:
        assert folder.record().environment["worker"] == "shared"
        log = folder.training.log.read_text()
        assert log.count("Starting.") == 1 and "Resuming" not in log and "fault" not in log


@pytest.mark.slow
def test_a_companion_that_takes_the_worker_down_is_the_only_one_to_fail(tmp_path, store):
    train_here(study_with(tmp_path), alone := Store(tmp_path / "alone"))
    plan = planned(study_with(tmp_path, "crash"), store)
    jobs = jobs_of(plan, store)
    with pool() as workers:
        assert [x.status for x in workers.finish(jobs[::3])] == ["done", "failed"]
    run = plan.rows[0].runs[0]
    assert same_weights(weights_of(store, run), weights_of(alone, run))


@pytest.mark.slow
@pytest.mark.parametrize("capture", [False, pytest.param(True, marks=pytest.mark.gpu)])
def test_a_stopped_group_saves_every_step_and_resumes_to_the_same_end(tmp_path, store, capture):
    study, whole = study_with(tmp_path, steps=200), Store(tmp_path / "whole")
    plan = planned(study, store)
    folders = [store.folder(row.runs[0]).training for row in plan.rows]
    with closing(WorkerProcess(1)) as worker:
        for job in jobs_of(plan, store, capture=capture):
            worker.start(job)
        wait_for(lambda: all(folder.history() for folder in folders))
    assert worker._process.returncode == -signal.SIGTERM
    for folder in folders:
        assert load_tensors(folder.checkpoints[0])["global_step"] >= folder.history()[-1]["step"]
    jobs = jobs_of(plan, store, capture=capture)
    jobs += jobs_of(planned(study, whole), whole, capture=capture)
    with pool() as workers:
        for group in (jobs[:3], jobs[3:]):
            assert {x.status for x in workers.finish(group)} == {"done"}
    assert_as_alone(plan, store, whole)


@pytest.mark.slow
@pytest.mark.gpu
def test_captured_runs_that_overfill_a_card_all_finish_as_they_would_alone(tmp_path, store):
    study, alone = study_with(tmp_path, "large 1", "large 2", "large 3"), Store(tmp_path / "alone")
    plan = planned(study, store)
    with closing(SharingPool(2, lambda _: WorkerProcess(1))) as workers:
        outcomes = workers.finish(jobs_of(plan, store, capture=True))
        for job in jobs_of(planned(study, alone), alone, capture=True)[:3]:
            workers.finish([job])
    assert {x.status for x in outcomes} == {"done"}
    assert any("Memory ran out" in note for x in outcomes for note in x.notes)
    assert_as_alone(plan, store, alone)
    updates = {store.folder(x.runs[0]).record().environment["updates"] for x in plan.rows}
    assert updates == {"captured"}
