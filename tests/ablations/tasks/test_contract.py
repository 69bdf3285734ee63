"""A task from outside the package."""

import re
import shutil

import numpy as np
import pytest

from ablations.tasks import Task
from tests.in_process import call
from tests.support import ROOT, ablate, local_client, logged_runs, runs_of, table_json

MARKS_ITS_IMPORT = "\nimport os\nif os.environ.get('MARK'): open(os.environ['MARK'], 'w')\n"


@pytest.fixture
def project(tmp_path):
    (folder := tmp_path / "project").mkdir()
    shutil.copy(ROOT / "examples" / "regression.yaml", folder)
    source = (ROOT / "examples" / "regression.py").read_text()
    assert source.count("\n") < 100
    (folder / "regression.py").write_text(source + MARKS_ITS_IMPORT)
    return folder


def test_the_contract_has_five_methods():
    public = {name for name, x in vars(Task).items() if callable(x) and name[0] != "_"}
    assert public == Task.__abstractmethods__ and len(public) == 5


def test_it_runs_in_real_workers_and_is_read_and_moved_without_its_code(project, tmp_path):
    table = table_json("run", "regression.yaml", "--workers=1", command=ablate, cwd=project)
    line = table["rows"][1]
    assert line["metrics"]["mse"]["verdict"] == "worse"
    assert table["metrics"]["mse"]["sentences"] == 500
    generator = np.random.default_rng(1)
    inputs = generator.uniform(-1, 1, 40)
    fitted = np.polyfit(inputs, np.sin(3 * inputs) + generator.normal(0, 0.2, 40), 1)
    weights = np.load(project / "mlruns" / line["runs"][0]["folder"] / "../weights.npy")
    assert weights == pytest.approx(fitted, abs=2e-3)
    logged = logged_runs(local_client(project / "mlruns"), table["title"])
    assert len(logged) == 15 and {"mse", "test_mse", "wider_mse"} <= set(logged[0].data.metrics)

    mark = {"MARK": str(tmp_path / "ran")}
    ablate("export", "regression", "-o", tmp_path / "e.zip", cwd=project, env=mark)
    ablate("import", "e.zip", cwd=tmp_path, env=mark)
    wider = table_json(
        "table", "regression", "--split=wider", command=ablate, cwd=tmp_path, env=mark
    )
    assert wider["rows"][0]["metrics"]["mse"]["mean"] > table["rows"][0]["metrics"]["mse"]["mean"]
    assert not (tmp_path / "ran").exists()


def test_its_ids_follow_its_code_and_not_its_place(project, tmp_path):
    def ids(folder):
        return [x["id"] for x in runs_of(table_json("plan", "regression.yaml", cwd=folder))]

    before = ids(project)
    assert ids(shutil.copytree(project, tmp_path / "moved")) == before
    source = project / "regression.py"
    source.write_text(source.read_text().replace("0.2", "0.3"))
    assert set(ids(project)).isdisjoint(before)


@pytest.mark.parametrize(
    ("study", "message"),
    [
        ("task: ./regression.py:sample", "s.yaml:1: .*must be a subclass of ablations.tasks.Task"),
        ("task: ./absent.py:Task", "s.yaml:1: there is no"),
        ("task: ./regression.py:Regression\nbase: {x: 1}", "s.yaml:2: unknown key 'x'"),
        ("task: ./regression.py:Regression\nsplit: narrow", "s.yaml:2: .*no narrow split"),
    ],
)
def test_a_mistake_names_its_line(project, study, message):
    (project / "s.yaml").write_text(study)
    assert re.search(message, call("run", "s.yaml", cwd=project, code=2).stderr)
