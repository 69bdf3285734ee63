"""Our direct writes leave the rows that MLflow's and Optuna's own calls do."""

import math
import sqlite3
from contextlib import closing

import optuna
import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution
from optuna.trial import TrialState, create_trial

from ablations.store.store import Store
from ablations.tracking.databases import open_mlflow
from ablations.tracking.mlflow.client import connect, sqlite_uri
from ablations.tracking.optuna_trials import add_trials


def log_a_run(client, experiment):
    from mlflow.entities import Metric, Param, RunTag

    run = client.create_run(experiment, 5, {"a": "it's", "b": "2"}, "first name").info.run_id
    values = {"x": [1.0, 0.5], "lost": [1.0, math.nan], "wide": [0.0, math.inf]}
    metrics = [Metric(key, x, 7, n) for key, own in values.items() for n, x in enumerate(own)]
    client.log_batch(run, metrics, [Param("größe", "1")], [RunTag("b", "3")])
    later = [metrics[0], Metric("x", 0.25, 8, 1), Metric("x", 9.0, 9, 0)]
    client.log_batch(run, later, tags=[RunTag("mlflow.runName", "second name")])
    client.log_text(run, "größe\n", "note.txt")
    client.set_terminated(run, "FAILED", 11)
    return run


def test_mlflow_holds_the_same_rows_and_files(project):
    from mlflow.artifacts import load_text
    from mlflow.entities import RunTag

    store = Store(project / "mlruns")
    ours = open_mlflow(store, pytest.fail)
    experiment, held = ours.create_experiment("twins", (project / "a b%20").as_uri()), []
    for client in (ours, connect(ours.tracking_uri)):
        run = log_a_run(client, experiment)
        with closing(sqlite3.connect(store.root / "mlflow.db")) as database:
            rows = [
                (table, repr(row).replace(run, "RUN"))
                for table in ("runs", "tags", "params", "metrics", "latest_metrics")
                for row in database.execute(f"SELECT * FROM {table} WHERE run_uuid = ?", [run])
            ]
        held.append((sorted(rows), load_text(f"{client.get_run(run).info.artifact_uri}/note.txt")))
        client.delete_run(run)
        with pytest.raises(Exception, match="deleted"):
            client.log_batch(run, tags=[RunTag("b", "4")])
    assert held[0] == held[1] and len(held[0][0]) == 16


def test_optuna_holds_the_same_trials(tmp_path):
    kinds = {
        "lr": FloatDistribution(0.1, 1, log=True),
        "kind": CategoricalDistribution(["a", None]),
    }
    given = {"params": {"lr": 0.5, "kind": None}, "distributions": kinds}
    trials = [
        create_trial(value=1.5, user_attrs={"row": "größe", "n": [1]}, **given),
        create_trial(value=math.inf, **given),
        create_trial(state=TrialState.PRUNED, **given),
        create_trial(state=TrialState.FAIL),
    ]
    storage = optuna.storages.RDBStorage(sqlite_uri(tmp_path / "optuna.db"))
    ours, theirs = (optuna.create_study(storage=storage, study_name=x) for x in "ab")
    for some in (trials[:1], [], trials[1:]):
        add_trials(storage, "a", some)
        theirs.add_trials(some)
    held = [[vars(x) | {"_trial_id": 0} for x in study.trials] for study in (ours, theirs)]
    storage.engine.dispose()
    assert held[0] == held[1] and len(held[0]) == 4
