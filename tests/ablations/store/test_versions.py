"""Stores that releases wrote. Every later one must open them. Never regenerate them."""

import json
import math
import shutil
import tarfile
from pathlib import Path

import pytest

from ablations.store.store import Store
from ablations.workflows.finished_runs import load_run
from tests.in_process import call
from tests.support import local_client, logged_runs, runs_of, scores, table_json, trials


@pytest.fixture
def old(tmp_path):
    with tarfile.open(Path(__file__).with_name("version-1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path, json.loads((tmp_path / "table.json").read_text())


def test_version_1_opens_and_its_run_ids_still_hold(old):
    folder, expected = old
    assert scores(table_json("table", "study", cwd=folder)) == scores(expected)
    first = runs_of(expected)[0]
    outputs = (folder / "mlruns" / first["folder"] / "valid.txt").read_text().splitlines()
    sources = (folder / "corpus" / "valid.en").read_text().splitlines()
    assert load_run(Store(folder / "mlruns"), first["id"]).predict(sources) == outputs

    # One run was stopped, so this also resumes from a checkpoint of version 1.
    finished = table_json("run", "study.yaml", "--set=decode.min_length=0", cwd=folder)
    assert [run["id"] for run in runs_of(finished)] == [run["id"] for run in runs_of(expected)]
    rescored, stored = scores(finished)[first["id"]], scores(expected)[first["id"]]
    assert {name: rescored[name] for name in stored} == pytest.approx(stored, rel=1e-6)
    stopped = folder / "mlruns" / "runs" / runs_of(expected)[1]["training_id"]
    assert "Resuming after step" in (stopped / "log.txt").read_text()
    client = local_client(folder / "mlruns")
    logged = logged_runs(client, expected["title"])
    assert [len(client.list_artifacts(run.info.run_id)) for run in logged] == [5, 5]
    assert len(trials(folder / "mlruns", expected["title"])) == 2


STUDIES = ("translator", "language", "module", "script")


@pytest.fixture
def project(tmp_path):
    """Of commit 093604d: a study of each task with the table that it printed, and exports."""
    with tarfile.open(Path(__file__).with_name("093604d.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def printed_then(project, name):
    return json.loads((project / f"{name}.json").read_text())


def trainings(project):
    return {x.parent.name: x.parent for x in project.glob("mlruns/runs/*/trained.json")}


@pytest.mark.parametrize("name", STUDIES)
def test_a_store_of_093604d_opens_whole_and_trains_only_what_was_wrong(project, name):
    then, before = printed_then(project, name), trainings(project)
    logs = {x: (x / "log.txt").read_text() for x in before.values()}
    opened = table_json("table", name, cwd=project)
    assert runs_of(opened) == runs_of(then)
    assert ("an earlier release" in str(opened["warnings"])) == (name in ("module", "script"))

    now = table_json("run", f"{name}.yaml", cwd=project)
    assert "an earlier release" not in str(now["warnings"])
    for path, log in logs.items():
        added = (path / "log.txt").read_text().removeprefix(log)
        assert "Starting." not in added and "$ python" not in added
    first = next(iter(now["metrics"]))
    base = [[x["metrics"][first] for x in table["rows"][0]["runs"]] for table in (now, then)]
    assert base[0] == pytest.approx(base[1], rel=1e-5)
    new = trainings(project).keys() - before
    if name == "script":
        # `false` never reached the program, and a last value of NaN was overlooked.
        plain, hot = now["rows"][1:]
        assert new == {run["training_id"] for run in plain["runs"]}
        assert math.isclose(plain["metrics"]["val_loss"]["delta"], 0.2)
        assert hot["metrics"]["val_loss"]["verdict"] == "unstable"
    else:
        same_ids = [x["id"] for x in runs_of(now)] == [x["id"] for x in runs_of(then)]
        assert not new and same_ids == (name != "translator")  # which was decoded again
    assert len(logged_runs(local_client(project / "mlruns"), then["title"])) >= len(runs_of(now))


def test_a_stored_run_is_used_with_the_values_that_it_had(old):
    folder, expected = old
    model = load_run(Store(folder / "mlruns"), runs_of(expected)[0]["id"])
    assert model.config.decode.min_length == 0


def test_exports_of_093604d_keep_their_scores_and_only_ever_gain(project):
    shutil.rmtree(project / "mlruns")
    then = printed_then(project, "translator")
    run = project / "mlruns" / runs_of(then)[0]["folder"]
    call("import", "translator-scores.zip", cwd=project)
    said = call("run", "translator.yaml", cwd=project, code=2).stderr
    assert "--set decode.min_length=0" in said and "--retrain" in said
    kept = table_json("run", "translator.yaml", "--set=decode.min_length=0", cwd=project)
    assert scores(kept) == scores(then) and not (run / "valid.txt").exists()

    for name in ("translator.zip", "translator-scores.zip"):
        call("import", name, cwd=project)
        assert (run / "valid.txt").exists() and (run.parent / "weights.pt").exists()
        assert "damaged" not in str(table_json("table", "translator", cwd=project)["warnings"])
    assert "2 to score." in call("run", "translator.yaml", cwd=project).stderr

    call("import", "script.zip", cwd=project)
    assert "2 to train, 4 to score." in call("run", "script.yaml", cwd=project).stderr
