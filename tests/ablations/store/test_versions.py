"""A store that the first release wrote. Every later one must open it. Never regenerate it."""

import json
import tarfile
from pathlib import Path

import pytest

from ablations.store.store import Store
from ablations.workflows.inspecting import load_run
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
