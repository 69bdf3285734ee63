import json
import shutil
import time
from unittest import mock

import pytest

from ablations.execution import progress
from ablations.store.store import Store
from ablations.tracking.trackers import Servers, Trackers
from tests.in_process import call
from tests.support import (
    local_client,
    logged_runs,
    runs_of,
    scores,
    table_json,
    trials,
    write_small_corpus,
    write_study,
)


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    folder = tmp_path_factory.mktemp("user")
    write_small_corpus(folder / "corpus")
    write_study(folder, data={"path": "corpus"}, seeds=2)
    return folder, table_json("run", "study.yaml", cwd=folder)


@pytest.fixture
def project(ran, tmp_path):
    return shutil.copytree(ran[0], tmp_path / "copy")


def flip_bytes(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 0x55
    path.write_bytes(content)


def trainings_begun(project):
    return sum(log.read_text().count("Starting.") for log in project.glob("mlruns/runs/*/log.txt"))


@pytest.mark.parametrize("damage", [flip_bytes, lambda path: path.unlink()])
@pytest.mark.parametrize("name", ["../weights.pt", "valid.counts.npz", "test.txt"])
def test_a_damaged_file_is_named_and_its_run_alone_is_made_again(ran, project, name, damage):
    path = (project / "mlruns" / runs_of(ran[1])[1]["folder"] / name).resolve()
    content = path.read_bytes()
    damage(path)
    if not (path.exists() and path.suffix == ".pt"):  # only `run` reads all weights
        assert path.name in table_json("table", "study", cwd=project)["warnings"][0]
        assert path.name in table_json("status", "study", cwd=project)["warnings"][0]
    done = call("run", "study.yaml", "--format=json", cwd=project)
    remedy = "train" if path.suffix == ".pt" else "score"
    assert path.name in done.stderr and f"1 to {remedy}." in done.stderr
    assert scores(json.loads(done.stdout)) == scores(ran[1])
    assert path.suffix == ".npz" or path.read_bytes() == content
    assert trainings_begun(project) == 2 + (path.suffix == ".pt")


def test_weights_that_were_removed_on_purpose_are_no_damage(project):
    call("rm", "study", "--weights", "--yes", cwd=project)
    assert "all are trained" in call("run", "study.yaml", cwd=project).stderr
    call("run", "study.yaml", "--set=decode.beam=1", "--seeds=1", cwd=project)
    assert trainings_begun(project) == 3


def test_truncated_databases_are_rebuilt(ran, project):
    for path in project.glob("mlruns/*.db"):
        path.write_bytes(path.read_bytes()[:20_000])
    assert "Cannot log" not in call("run", "study.yaml", cwd=project).stderr
    assert len(logged_runs(local_client(project / "mlruns"), ran[1]["title"])) == 2
    assert len(trials(project / "mlruns", ran[1]["title"])) == 2


def test_a_failed_upload_holds_up_no_other_run(ran, project):
    from mlflow import MlflowClient

    store, warnings, upload = Store(project / "mlruns"), [], MlflowClient.log_artifact
    (store.root / "mlflow.db").unlink()

    def refuse_the_first(client, run_id, path, *others):
        if runs_of(ran[1])[0]["id"] in path:
            raise OSError("413 too large")
        upload(client, run_id, path, *others)

    def uploaded():
        client = local_client(store.root)
        found = sorted(logged_runs(client, ran[1]["title"]), key=lambda run: run.info.run_name)
        return [
            "valid.txt" in [x.path for x in client.list_artifacts(run.info.run_id)] for run in found
        ]

    trackers = Trackers(store, Servers(), warnings.append)
    with mock.patch.object(MlflowClient, "log_artifact", refuse_the_first):
        trackers.sync(store.plans()[0])
    assert uploaded() == [False, True] and "413" in warnings[0]
    trackers.sync(store.plans()[0])
    assert uploaded() == [True, True]


def test_progress_goes_on_while_the_trackers_catch_up(project, monkeypatch):
    sync = Trackers.sync
    monkeypatch.setattr(progress, "_SECONDS_OF_SILENCE", 0)
    monkeypatch.setattr(Trackers, "sync", lambda *given: (time.sleep(1.2), sync(*given)))
    assert "Logging to MLflow" in call("run", "study.yaml", cwd=project).stderr


def test_a_sentence_too_long_to_score_is_named_before_training(project):
    with (project / "corpus" / "valid.en").open("a") as file:
        print("the dog qzx " * 6200, file=file)
    with (project / "corpus" / "valid.de").open("a") as file:
        print("kano", file=file)
    message = call("run", "study.yaml", "--store=new", code=2, cwd=project).stderr
    assert "valid.en and valid.de: pair 13" in message and "Split it" in message
    assert not (project / "new" / "runs").exists()
