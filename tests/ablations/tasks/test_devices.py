"""What every task under a Trainer does about its worker's GPU, memory and warm-up."""

import gc
import shutil

import pytest
import torch
from pytorch_lightning import LightningModule

from ablations.execution.work import run_job
from ablations.tasks.contract import Work
from ablations.tasks.host import Host
from ablations.tasks.lightning import devices, recorders
from ablations.tasks.registry import task_of
from tests.support import ROOT, job_for, planned, write_study

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(params=["translation", "module"])
def variant(request, tmp_path, store):
    if request.param == "translation":
        return planned(write_study(tmp_path), store).rows[0]
    for name in ("digits.py", "digits.yaml"):
        shutil.copy(ROOT / "examples" / name, tmp_path)
    return planned(tmp_path / "digits.yaml", store, settings={"train.steps": 6}).rows[0]


def test_a_gpu_that_runs_no_kernel_stops_a_run_before_it_trains(variant, store, monkeypatch):
    def fail(_):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    devices._start_gpu.cache_clear()
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(devices, "_run_kernels", fail)
    for needs_gpu in (False, True):  # the local engine; Ray and Slurm
        cause = run_job(job_for(store, variant, needs_gpu=needs_gpu)).cause
        assert "no kernel image" in cause and 'CUDA_VISIBLE_DEVICES=""' in cause
    assert not (store.root / "runs").exists()
    assert devices.best_device() == "cpu"


def test_a_run_that_asked_for_a_gpu_does_not_train_on_the_cpu(variant, store, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert "PyTorch cannot use it" in run_job(job_for(store, variant, needs_gpu=True)).cause


@pytest.mark.parametrize("is_scored", [True, False])
def test_no_model_outlives_its_run(variant, store, is_scored):
    def models():
        return {id(x) for x in gc.get_objects() if issubclass(type(x), LightningModule)}

    task, folder = task_of(variant.setup), store.folder(variant.runs[0]).training
    task.start_worker(1)
    task.tidy()
    before, work = models(), Work(variant.setup, variant.runs[0], store.cache)
    trained = task.train(work, folder)
    folder.finish(trained.model_copy(update={"revision": task.revision}))
    if is_scored:
        assert task.evaluate(work, folder)["valid"].metrics
    task.tidy()
    assert models() <= before


def test_a_slow_first_step_does_not_count_in_a_runs_speed(variant, store, monkeypatch):
    """By this clock a step takes a second, the first a minute, and all else no time."""
    now = [0.0]

    def start_step(*_):
        now[0] += 1 if now[0] else 60

    monkeypatch.setattr(Host, "clock", lambda _: now[0])
    monkeypatch.setattr(recorders.Recorder, "on_train_batch_start", start_step)
    assert run_job(job_for(store, variant)).seconds == 65
    record = store.folder(variant.runs[0]).record()
    assert record.seconds == 6
    if variant.setup.task == "translation":
        assert 100 < record.costs["tokens_per_second"] <= 128
