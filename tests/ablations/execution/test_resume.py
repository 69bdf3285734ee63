import errno
import os
import shutil

import pytest

from ablations.execution.work import run_job
from ablations.store.store import Store
from ablations.tasks.lightning import recorders
from ablations.tasks.lightning.weights import load_tensors
from tests.support import (
    ROOT,
    job_for,
    planned,
    same_weights,
    train_here,
    weights_of,
    write_small_corpus,
    write_study,
)

RECIPE = {
    "train.steps": 85,
    "train.average_last": 3,
    "train.average_every": 20,
    "train.micro_batch_tokens": 70,
}
SCHEDULED = """
import random
import numpy, torch
from digits import Classifier, Digits

class Scheduled(Classifier):
    def __init__(self, dropout=0.3):
        super().__init__(dropout=dropout)
        self.save_hyperparameters({"folder": __import__("pathlib").Path(".")})

    def training_step(self, batch):
        return super().training_step(batch) * (1 + random.random() + numpy.random.rand())

    def configure_optimizers(self):
        optimizer = super().configure_optimizers()
        plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, "max", 0.7, patience=0)
        return [optimizer], [{"scheduler": plateau, "monitor": "val_loss"}]
"""


class Killed(BaseException):
    pass


@pytest.fixture
def die_after(monkeypatch):
    """Checkpoints at every chance, and ends the worker after the nth."""

    def arrange(saves, error=Killed):
        save, done = recorders.Checkpoints.save_checkpoint, []

        def save_then_die(self, *arguments, **options):
            save(self, *arguments, **options)
            done.append(1)
            if len(done) == saves:
                raise error

        monkeypatch.setattr(recorders, "_SECONDS_BETWEEN_CHECKPOINTS", 0)
        monkeypatch.setattr(recorders, "_WORK_PER_CHECKPOINT", 0)
        monkeypatch.setattr(recorders.Checkpoints, "save_checkpoint", save_then_die)
        return monkeypatch.undo

    return arrange


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    corpus = {"path": str(write_small_corpus(folder / "corpus"))}
    study, store = write_study(folder, RECIPE, data=corpus), Store(folder / "store")
    return study, store, train_here(study, store).rows[0].runs[0]


def assert_same_run(store, other, run):
    assert same_weights(weights_of(store, run), weights_of(other, run))
    assert store.folder(run).record().splits == other.folder(run).record().splits
    histories = [
        [point | {"elapsed": 0} for point in x.folder(run).training.history()]
        for x in (store, other)
    ]
    assert histories[0] == histories[1]
    assert not list(store.root.glob("runs/*/checkpoint*"))


def interrupted(study, store, die_after, saves):
    [row] = planned(study, store).rows
    undo = die_after(saves)
    with pytest.raises(Killed):
        run_job(job_for(store, row))
    undo()
    return row, store.folder(row.runs[0]).training


@pytest.mark.parametrize("step", [1, 10, 47, 84])
def test_a_resumed_run_is_bit_identical(unbroken, store, die_after, step):
    row, folder = interrupted(unbroken[0], store, die_after, step)
    assert load_tensors(folder.checkpoints[0])["global_step"] == step
    assert run_job(job_for(store, row)).status == "done"
    assert_same_run(store, *unbroken[1:])


@pytest.mark.parametrize("torn", [1, 2])
def test_a_torn_checkpoint_is_reported_and_costs_only_steps(unbroken, store, die_after, torn):
    row, folder = interrupted(unbroken[0], store, die_after, 5)
    content = bytearray(folder.checkpoints[0].read_bytes())
    content[len(content) // 2 : len(content) // 2 + 500] = (
        b"\x7f" * 500
    )  # torch.load may not notice
    for path, damaged in zip(folder.checkpoints[:torn], (content, content[:999]), strict=False):
        path.write_bytes(damaged)
    outcome = run_job(job_for(store, row))
    assert len(outcome.notes) == torn and "checkpoint.pt is damaged" in outcome.notes[0]
    assert_same_run(store, *unbroken[1:])


def test_a_full_disk_fails_the_run_with_its_cause_and_damages_nothing(unbroken, store, die_after):
    [row] = planned(unbroken[0], store).rows
    undo = die_after(3, OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)))
    assert "No space left on device" in run_job(job_for(store, row)).cause
    undo()
    run_job(job_for(store, row))
    assert_same_run(store, *unbroken[1:])


def test_a_claimed_run_is_left_to_its_holder(unbroken, store):
    [row] = planned(unbroken[0], store).rows
    with store.folder(row.runs[0]).training.lock():
        assert run_job(job_for(store, row)).status == "busy"
    assert not (store.root / "runs").exists()


def test_a_checkpoint_cannot_run_code(tmp_path):
    import torch

    from ablations.tasks.lightning.weights import Unreadable

    torch.save({"path": tmp_path}, tmp_path / "x.pt")
    with pytest.raises(Unreadable, match="more than tensors"):
        load_tensors(tmp_path / "x.pt")


@pytest.mark.parametrize(
    ("budget", "epoch"), [("epochs: 5", 1), ("epochs: 5", 3), ("steps: 150", 4)]
)
def test_a_users_module_resumes_exactly_at_an_epoch(tmp_path, store, die_after, budget, epoch):
    shutil.copy(ROOT / "examples" / "digits.py", tmp_path)
    (tmp_path / "scheduled.py").write_text(SCHEDULED)
    (study := tmp_path / "own.yaml").write_text(
        "{module: ./scheduled.py:Scheduled, datamodule: ./digits.py:Digits, seeds: 1, "
        f"metrics: {{val_loss: min}}, base: {{train.{budget}}}}}"
    )
    train_here(study, other := Store(tmp_path / "other"))
    row, _ = interrupted(study, store, die_after, epoch)
    assert run_job(job_for(store, row)).status == "done"
    assert_same_run(store, other, row.runs[0])
