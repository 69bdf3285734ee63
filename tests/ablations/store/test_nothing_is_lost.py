"""Nothing is deleted or overwritten that the user did not name."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from ablations.tracking.mlflow.client import import_quietly, sqlite_uri
from tests.in_process import call
from tests.support import runs_of, table_json, write_small_corpus, write_study

MLFLOW_2_22 = "0584bdc529eb"


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    folder = tmp_path_factory.mktemp("user")
    write_small_corpus(folder / "corpus")
    write_study(folder, file="tiny.yaml", data={"path": "corpus"}, vary={"model.heads": [1]})
    call("run", "tiny.yaml", cwd=folder)
    return folder


@pytest.fixture
def project(ran, tmp_path):
    return shutil.copytree(ran, tmp_path / "copy")


def test_retraining_spares_what_another_study_uses_unless_told(project):
    write_study(project, {"decode.beam": 1}, file="b.yaml", data={"path": "corpus"})
    other = table_json("run", "b.yaml", cwd=project)
    said = call("run", "tiny.yaml", "--retrain", cwd=project).stderr
    assert "Keeping 1 training that b (" in said and "1 to train" in said
    assert table_json("table", "b", cwd=project) == other
    assert "2 to train" in call("run", "tiny.yaml", "--retrain-shared", cwd=project).stderr


@pytest.mark.parametrize("flags", [[], ["--seeds", 1]])
def test_a_file_that_never_ran_removes_no_study_of_its_name(project, flags):
    before = table_json("table", "tiny.yaml", cwd=project)
    (project / "other").mkdir()
    shutil.copy(project / "tiny.yaml", project / "other")
    (project / "other" / "corpus").symlink_to(project / "corpus")
    done = call("rm", "other/tiny.yaml", "--yes", *flags, code=2, cwd=project)
    assert "has not been run" in done.stderr
    assert table_json("table", "tiny.yaml", cwd=project) == before


def test_two_files_of_one_name_are_two_studies(project):
    before = table_json("table", "tiny.yaml", cwd=project)
    (project / "other").mkdir()
    write_study(project / "other", {"model.heads": 4}, "tiny.yaml", data={"path": "../corpus"})
    assert table_json("run", "other/tiny.yaml", cwd=project)["title"] == f"{before['title']} #2"
    call("rm", "other/tiny.yaml", "--yes", cwd=project)
    assert table_json("table", "tiny.yaml", cwd=project) == before
    assert len(list(project.glob("mlruns/runs/*"))) == len(runs_of(before))


def test_in_a_shared_folder_only_our_files_go(tmp_path):
    own = ["cache/a.bin", "cache/corpora/x/b", "searches/c.json", "studies/d.json", "runs/e/f"]
    own += ["sources/g.py", "mlflow.db-backup"]
    for name in own:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("mine")
    write_study(tmp_path, data={"path": str(write_small_corpus(tmp_path / "corpus"))})
    call("run", "study.yaml", "--store", ".", cwd=tmp_path)
    call("rm", "study.yaml", "--store", ".", "--yes", cwd=tmp_path)
    assert [(tmp_path / name).read_text() for name in own] == ["mine"] * len(own)
    assert not [*tmp_path.glob("cache/*/*/*.arrow"), *tmp_path.glob("runs/*/weights.pt")]


@pytest.mark.parametrize("name", ["tiny.yaml", "x.pdf", "Makefile"])
def test_a_report_is_written_only_as_html(project, name):
    (project / "Makefile").write_text("all:")
    before = {path: path.read_bytes() for path in project.iterdir() if path.is_file()}
    assert "FILE.html" in call("report", "tiny", "-o", name, code=2, cwd=project).stderr
    assert {path: path.read_bytes() for path in project.iterdir() if path.is_file()} == before


def write_old_mlflow(path):
    """By MLflow's own migrations, up to the last of release 2.22."""
    import_quietly()
    import sqlalchemy
    from alembic import command
    from mlflow.store.db.utils import _get_alembic_config
    from mlflow.store.tracking.dbmodels.initial_models import Base

    Base.metadata.create_all(sqlalchemy.create_engine(sqlite_uri(path)))
    command.upgrade(_get_alembic_config(sqlite_uri(path)), MLFLOW_2_22)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(
            "INSERT INTO experiments (experiment_id, name, lifecycle_stage) "
            "VALUES (1, 'sweep', 'active')"
        )
        for n in range(6):
            database.execute(
                "INSERT INTO runs (run_uuid, name, status, start_time, lifecycle_stage, "
                "experiment_id, user_id) VALUES (?, '', 'FINISHED', ?, 'active', 1, '')",
                [f"{n:032}", n],
            )
            database.execute("INSERT INTO params VALUES ('lr', ?, ?)", [n % 2, f"{n:032}"])
            database.execute(
                "INSERT INTO latest_metrics VALUES ('loss', ?, 0, 0, 0, ?)", [n, f"{n:032}"]
            )


def test_an_older_mlflow_database_is_only_read_and_a_store_keeps_it_aside(project):
    write_old_mlflow(old := project / "old.db")
    before = old.read_bytes()
    flags = ("--experiment=sweep", "--by=lr", "--metric=loss", "--tracking-uri=sqlite:///old.db")
    table = table_json("compare", *flags, "-o", "page.html", cwd=project)
    assert [row["metrics"]["loss"]["mean"] for row in table["rows"]] == [2, 3]
    assert old.read_bytes() == before

    shutil.copy(old, project / "mlruns" / "mlflow.db")
    assert "is rebuilt" in call("run", "tiny.yaml", cwd=project).stderr
    assert [path.read_bytes() for path in project.glob("mlruns/mlflow.db.old-*")] == [before]
