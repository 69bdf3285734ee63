"""What MLflow holds of runs that went wrong, and of a study that has not ended."""

import math
import shutil
from contextlib import ExitStack

import pytest

from ablations.execution.work import run_job
from ablations.planning.planner import Planner
from ablations.store.store import Store
from ablations.study.loader import load_study
from ablations.study.overrides import Overrides
from ablations.tracking.trackers import Servers, Trackers
from ablations.workflows.tables import tabulate
from tests.ablations.tracking.seen import artifact, by_name
from tests.ablations.tracking.troubled import METRICS, SECRET, VARIANTS, write_script_study
from tests.support import job_for, local_client, logged_curve, table_json

TITLE = "troubled (train.sh)"


@pytest.fixture
def store(troubled, tmp_path):
    return Store(shutil.copytree(troubled[0], tmp_path / "project") / "mlruns")


def plan_of(store):
    return next(plan for plan in store.plans() if plan.title == TITLE)


def sync(store, plan):
    Trackers(store, Servers(), pytest.fail, tabulate).sync(plan)
    return local_client(store.root)


def test_a_lost_run_has_no_score_but_its_curve_cause_and_log(troubled):
    client = local_client(troubled[0] / "mlruns")
    runs = by_name(client, TITLE)
    for name, status, points, last_line in [
        ("too fast / seed 1", "diverged: ", 3, "val_loss: nan"),
        ("broken / seed 1", "failed: sh exited with code 3", 2, "the disk is on fire"),
    ]:
        run = runs[name]
        assert run.info.status == "FAILED" and run.data.tags["status"].startswith(status)
        assert not METRICS.keys() & run.data.metrics.keys()
        assert len(client.get_metric_history(run.info.run_id, "unfinished/val_loss")) == points
        assert artifact(client, run, "log.txt").splitlines()[-1] == last_line
    log = artifact(client, runs["broken / seed 1"], "log.txt")
    assert SECRET not in log and "--zz_token ***" in log
    assert not any(run.inputs.dataset_inputs for run in runs.values())


def test_a_pruned_trial_is_no_crash(troubled):
    client = local_client(troubled[0] / "mlruns")
    trials = by_name(client, "tuned (train.sh) tuning", "trial").values()
    by_status = {x.data.tags["status"].partition(":")[0]: x for x in trials}
    assert {x.info.status for x in trials} == {"FINISHED"}
    assert "val_loss" not in by_status["pruned"].data.metrics
    tuned = troubled[1]["tuned"]["rows"][0]["tuned"]
    assert by_status["winner"].data.params["args.lr"] == str(tuned["args.lr"])


def test_only_a_curve_has_steps(troubled):
    client = local_client(troubled[0] / "mlruns")
    run = by_name(client, TITLE)["base / seed 1"].info.run_id
    steps = {x: [y.step for y in client.get_metric_history(run, x)] for x in ("accuracy", "size")}
    assert steps == {"accuracy": [1, 2, 3, 4], "size": [0]}


def test_a_run_that_is_tried_again_drops_what_its_failure_left(store):
    plan = plan_of(store)
    folder = store.folder(plan.rows[3].runs[0])
    finished = store.folder(plan.rows[0].runs[0])
    folder.forget_failure()
    shutil.copy(finished.path / "result.json", folder.path)
    shutil.copy(finished.training.path / "history.json", folder.training.path)
    run = by_name(client := sync(store, plan), TITLE)["broken / seed 1"]
    assert (run.info.status, run.data.tags["status"]) == ("FINISHED", "finished")
    curve = [x.value for x in client.get_metric_history(run.info.run_id, "val_loss")]
    assert curve == [point["val_loss"] for point in finished.training.history()]
    assert [x.path for x in client.list_artifacts(run.info.run_id)] == ["config.json"]


def test_a_runs_ending_replaces_what_was_logged_while_it_went_on(store):
    plan = plan_of(store)
    folders = [store.folder(row.runs[0]) for row in plan.rows[:3:2]]
    records, client = [folder.record() for folder in folders], local_client(store.root)
    curve = [point["val_loss"] for point in folders[0].training.history()]
    with ExitStack() as running:
        for folder in folders:
            folder.forget()
            history = folder.training.history()
            folder.training.write_history([*history[:-1], history[-1] | {"val_loss": 0.003}])
            running.enter_context(folder.training.lock())
        before = by_name(sync(store, plan), TITLE)["base / seed 1"]
    assert (before.data.metrics["val_loss"], before.data.tags["status"]) == (0.003, "running")
    for folder, record in zip(folders, records, strict=True):
        folder.finish(record)
    ended = by_name(sync(store, plan), TITLE)["base / seed 1"]
    assert ended.data.metrics["val_loss"] == records[0].splits["valid"].metrics["val_loss"]
    assert ended.info.run_id == before.info.run_id
    assert logged_curve(client, ended, "val_loss") == curve
    for order in ("ASC", "DESC"):
        query = "tags.`ablate.kind` = 'run'", 1, 100, [f"metrics.val_loss {order}"]
        ranked = client.search_runs([ended.info.experiment_id], *query)
        assert ranked[7].info.run_name == "too fast / seed 1"
        assert math.isnan(ranked[7].data.metrics["val_loss"])


def test_a_first_interim_verdict_is_not_final(store):
    """Every planned run has ended, and the next have yet to be planned."""
    variants = {"faster": VARIANTS["faster"], "a little": {"args.lr": 1.001}}
    folder, seeds = store.root.parent, {"min": 3, "max": 8}
    path = folder / write_script_study(folder, "sequential", variants=variants, seeds=seeds)
    plan = store.remember(Planner(load_study(path, Overrides()), store, store.cache).plan())
    for row, run in plan.table_runs():
        run_job(job_for(store, row, run))
    logged = by_name(client := sync(store, plan), plan.title, "summary")
    summary = logged["faster / summary"].data
    assert summary.tags["val_loss verdict"].startswith("so far: better")
    assert summary.tags["status"] == "so far" and "val_loss_verdict" not in summary.params
    assert "provisional" in artifact(client, logged["report"], "report.html")


def test_a_secret_in_the_study_file_is_no_edit(store):
    logged = by_name(sync(store, plan_of(store)), TITLE, "summary")
    assert logged["base / summary"].data.tags["status"] == "final"


def test_a_variant_whose_trials_all_diverged_says_so_and_is_final(store):
    folder, search = store.root.parent, {"trials": 2, "space": {"args.lr": {"choices": [8]}}}
    keys = {"variants": {"tuned": {"args.mode": "a"}}, "tune": search | {"rows": ["tuned"]}}
    table = table_json("run", write_script_study(folder, "lost", seeds=2, **keys), cwd=folder)
    assert table["rows"][1]["metrics"]["val_loss"]["reason"] == "trials diverged"
    tags = by_name(local_client(store.root), table["title"], "summary")["tuned / summary"].data.tags
    assert (tags["val_loss verdict"], tags["status"]) == ("trials diverged", "final")
