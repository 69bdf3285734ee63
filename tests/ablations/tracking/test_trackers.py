import shutil
import socket
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import unquote, urlparse

import pytest

from ablations.execution.engines import Resources
from ablations.redaction import hide_passwords
from ablations.runner import Request, run_study
from ablations.store.store import Store
from ablations.study.overrides import Overrides
from ablations.tracking.mlflow.client import connect, sqlite_uri
from ablations.tracking.mlflow.experiment import experiment_name, legal_name
from ablations.tracking.mlflow.ui import free_port, serving
from ablations.tracking.trackers import Servers, Trackers
from tests.support import (
    ODD_NAME,
    local_client,
    logged_runs,
    train_here,
    trials,
    write_small_corpus,
    write_study,
)


def sync(store, plan):
    Trackers(store, Servers(), pytest.fail).sync(plan)
    return local_client(store.root)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trackers")
    store = Store(folder / ODD_NAME)
    plan = train_here(
        write_study(folder, seeds=2), store, data=write_small_corpus(folder / "corpus")
    )
    sync(store, plan)
    return store, plan


@pytest.fixture
def copied(original, store):
    shutil.copytree(original[0].root, store.root)
    return store, original[1]


def assert_whole(client, plan):
    runs = logged_runs(client, plan.title)
    assert sorted(run.info.run_name for run in runs) == ["base / seed 1", "base / seed 2"]
    for run in runs:
        assert run.info.status == "FINISHED" and len(client.list_artifacts(run.info.run_id)) == 5
        history = client.get_metric_history(run.info.run_id, "train_loss")
        assert [x.step for x in history] == list(range(1, 7))
    return runs


def test_a_copied_store_has_its_own_artifacts(copied):
    store, plan = copied
    for run in assert_whole(sync(store, plan), plan):
        assert Path(unquote(urlparse(run.info.artifact_uri).path)).is_relative_to(store.root)


def test_deleted_databases_come_back_even_after_a_killed_creation(copied):
    store, plan = copied
    sync(store, plan)
    for name in ("mlflow.db", "optuna.db"):
        (store.root / name).unlink()
        (store.root / f".new-{name}-killed").write_text("half a database")
    assert_whole(sync(store, plan), plan)
    assert len(trials(store.root, plan.title)) == 2 and not list(store.root.glob(".new-*"))


def test_what_was_deleted_in_the_ui_comes_back_and_the_users_own_runs_are_left_alone(copied):
    store, plan = copied
    client = sync(store, plan)
    ours = logged_runs(client, plan.title)[0].info
    own = [
        client.create_run(x).info.run_id
        for x in (ours.experiment_id, client.create_experiment("mine"))
    ]
    client.delete_run(ours.run_id)
    assert_whole(sync(store, plan), plan)
    assert [(client.get_run(x).info.status, len(client.get_run(x).data.tags)) for x in own] == [
        ("RUNNING", 1)
    ] * 2
    client.delete_experiment(ours.experiment_id)
    assert_whole(sync(store, plan), plan)


def test_a_server_that_was_down_catches_up_and_its_password_is_never_shown(copied):
    store, plan = copied
    port, warnings = free_port(0), []
    uri = f"http://me:s3cr3t@127.0.0.1:{port}"
    trackers = Trackers(store, Servers(uri), warnings.append)
    trackers.sync(plan)
    trackers.sync(plan)
    assert (
        len(warnings) == 1 and "Cannot log to MLflow" in warnings[0] and "s3cr3t" not in warnings[0]
    )

    server = store.root.parent / "server"
    server.mkdir()
    with serving(sqlite_uri(server / "mlflow.db"), server / "artifacts", port):
        trackers.sync(plan)
        assert_whole(connect(uri), plan)
    assert len(warnings) == 1
    files = [path for path in store.root.parent.rglob("*") if path.is_file()]
    assert not [path for path in files if b"s3cr3t" in path.read_bytes()]


def test_a_taken_port_is_explained():
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        pytest.raises(ValueError, match="not free"),
    ):
        free_port(taken.getsockname()[1])


def test_names_and_uris_are_made_safe():
    from mlflow.utils.validation import _validate_metric_name

    names = ["chrF++", "chrF--", "a=b", "../up", "a//b", "val/acc", "x/", "top@5"]
    for name in names:
        _validate_metric_name(legal_name(name))
    assert len(set(map(legal_name, names))) == len(names) and legal_name("val/acc") == "val/acc"
    assert (
        hide_passwords("at postgresql://me:p@ss/w@host/db?password=x&a=1")
        == "at postgresql://me:***@host/db?password=***&a=1"
    )


def test_databricks_gets_a_workspace_path():
    clients = [
        SimpleNamespace(tracking_uri=x) for x in ("databricks", "databricks://a", "http://x")
    ]
    names = [experiment_name(client, "a/b (demo)") for client in clients]
    assert names == ["/Shared/ablate a-b (demo)"] * 2 + ["a/b (demo)"]


def test_the_table_comes_first_and_a_rerun_logs_only_what_has_changed(tmp_path, monkeypatch):
    events, real_sync, store = [], Trackers.sync, Store(tmp_path / "store")

    def noted(self, plan, table=None, is_live=False):
        if not is_live:
            events.append("logged")
            real_sync(self, plan, table)

    def run():
        events.clear()
        given = tmp_path / "study.yaml", Overrides(), store, Resources(workers=1), Servers()
        run_study(*given, Request(), lambda _: events.append("shown"))
        return events

    monkeypatch.setattr(Trackers, "sync", noted)
    study = "command: [echo, 'loss: {seed}']\nmetrics: {loss: min}\nseeds: 2"
    (tmp_path / "study.yaml").write_text(f"{study}\nvariants: {{other: {{args.x: a}}}}")
    assert run() == ["shown", "logged"] and run() == ["shown"]
    client = local_client(store.root)
    experiment = client.get_experiment_by_name(store.plans()[0].title).experiment_id
    before = client.search_runs([experiment])
    client.delete_run(before[0].info.run_id)
    assert run() == ["shown", "logged"]
    assert len(client.search_runs([experiment])) == len(before)
