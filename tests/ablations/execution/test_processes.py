import json
import signal
import subprocess
from contextlib import closing
from unittest import mock

import pytest

from ablations.execution.budget import Budget
from ablations.execution.coordinator import Coordinator
from ablations.execution.engines import Resources
from ablations.execution.process import WorkerProcess
from ablations.store.store import Store
from benchmarks.soak import soak
from tests.support import (
    ABLATE,
    job_for,
    local_client,
    logged_runs,
    planned,
    scores,
    train_here,
    trials,
    wait_for,
    write_small_corpus,
    write_study,
)

pytestmark = pytest.mark.slow


def start(*arguments):
    command = [*ABLATE, "run", *map(str, arguments), "--format", "json"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def test_random_kills_change_nothing(tmp_path):
    assert soak(tmp_path, kills=2, seeds=1, steps=200, longest=11).startswith("2 kills")


@pytest.mark.parametrize(("number", "code"), [(signal.SIGTERM, 143), (signal.SIGINT, 130)])
def test_an_interrupt_saves_the_last_step_and_leaves_nothing_running(tmp_path, store, number, code):
    study = write_study(tmp_path, {"train.steps": 10**6})
    plan = planned(study, store)
    folder, process = store.folder(plan.rows[0].runs[0]), start(study, "--store", store.root)
    wait_for(lambda: folder.training.history() and (store.root / "optuna.db").exists())
    assert folder.unfinished_status() == "running"
    wait_for(
        lambda: [
            run for run in logged_runs(local_client(store.root), plan.title) if run.data.metrics
        ]
    )
    process.send_signal(number)
    errors = process.communicate(timeout=120)[1]
    assert process.returncode == code and "Interrupted" in errors and "Traceback" not in errors

    from ablations.tasks.lightning.weights import load_tensors

    assert (
        load_tensors(folder.training.checkpoints[0])["global_step"]
        >= folder.training.history()[-1]["step"]
    )
    assert folder.unfinished_status() == "pending"
    assert [run.info.status for run in logged_runs(local_client(store.root), plan.title)] == [
        "KILLED"
    ]


def test_two_commands_at_once_train_each_run_once(tmp_path, store):
    study = write_study(tmp_path, {"train.steps": 100}, seeds=4)
    processes = [start(study, "--store", store.root, "--workers", 1) for _ in range(2)]
    outputs = [process.communicate(timeout=400) for process in processes]
    assert [process.returncode for process in processes] == [0, 0], outputs
    tables = [json.loads(output) for output, _ in outputs]
    assert scores(tables[0]) == scores(tables[1])
    assert [log.read_text().count("Starting.") for log in store.root.glob("runs/*/log.txt")] == [
        1
    ] * 4
    client = local_client(store.root)
    logged = logged_runs(client, tables[0]["title"])
    assert len(logged) == len(trials(store.root, tables[0]["title"])) == 4
    assert {len(client.get_metric_history(run.info.run_id, "train_loss")) for run in logged} == {50}


def test_two_ddp_processes_give_the_losses_of_one(tmp_path, store):
    corpus = {"path": str(write_small_corpus(tmp_path / "corpus"))}
    recipe = {
        "model.dropout": 0,
        "train.steps": 12,
        "train.lr": 0.01,
        "train.micro_batch_tokens": 25,
    }
    study, alone = write_study(tmp_path, recipe, data=corpus), Store(tmp_path / "alone")
    [run], [row] = train_here(study, alone).rows[0].runs, planned(study, store).rows
    with closing(WorkerProcess(1)) as worker:
        outcome = worker.run(job_for(store, row, devices=2))
    assert outcome.status == "done", outcome.cause
    one, two = (
        [point["train_loss"] for point in x.folder(run).training.history()] for x in (alone, store)
    )
    assert len(one) == 12 and two == pytest.approx(one, rel=1e-4)
    assert store.folder(run).record().environment["hardware"].startswith("2 × ")


def test_a_run_that_another_command_finished_is_not_trained_again(tmp_path, store):
    study, progress = write_study(tmp_path, seeds=1), mock.Mock()
    with closing(Coordinator(store, Resources(workers=1), progress, Budget())) as coordinator:
        plan = planned(study, store)
        missing = coordinator.missing(plan)
        train_here(study, store)
        with mock.patch.object(coordinator, "missing", side_effect=[missing, []]):
            coordinator.complete(plan, lambda: plan)
    assert not coordinator.failures.causes and progress.show.call_args_list[0].args[0] == 1
    [log] = store.root.glob("runs/*/log.txt")
    assert "Starting." not in log.read_text()
