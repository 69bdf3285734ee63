"""Runs never read each other's files, and runs on different data are never compared."""

import json
import os
import shutil
import sys

import pytest

from ablations.store import contents
from ablations.store.store import Store
from ablations.tasks.project import isolation, layout, workspace
from tests.ablations.tasks.command.programs import COUNTS, git, losses, run
from tests.in_process import call
from tests.support import runs_of, table_json

CACHES = """
import os, sys
os.makedirs(os.path.dirname(path := PATH) or ".", exist_ok=True)
if not os.path.exists(path):
    open(path, "w").write(sys.argv[-1])
print("val_loss:", open(path).read())
"""
TWO = {"base": {"args.q": 5}, "variants": {"good": {"args.q": 1}}}


@pytest.fixture
def project(tmp_path):
    for name in ("project/data/a", "project/data/b", "project/outputs/old/log", "beside/a"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("1")
    return tmp_path / "project"


def files_in(folder):
    return {x.relative_to(folder): x.read_bytes() for x in folder.rglob("*") if x.is_file()}


def executions(tmp_path):
    return len((tmp_path / "count").read_text())


@pytest.mark.parametrize(
    "path", ["'best.pt'", "'outputs/old/new'", "'data/cache'", "__file__ + '.out'", "'../new'"]
)
def test_what_a_run_writes_is_its_own_and_is_kept(study, store, project, path):
    written = study(CACHES.replace("PATH", path), folder=project, **TWO)
    before = files_in(project)
    assert losses(written, store) == [5, 1] and files_in(project) == before
    kept = [x for x in store.root.glob("runs/*/program/code/**/*") if not x.is_dir()]
    assert sorted(x.read_text() for x in kept) == ["1", "5"]


def test_a_run_sees_the_project_around_its_study(study, project):
    (project / "studies").mkdir()
    (project / "pyproject.toml").touch()
    script = (
        "from pathlib import Path\nhere = Path(__file__).resolve().parent\n"
        "(here / 'outputs' / 'x').touch(exist_ok=False)\n"
        "paths = here / 'data/a', here.parent / 'beside/a', Path('../data/b')\n"
        "print('val_loss:', sum(int(x.read_text()) for x in paths))"
    )
    (project / "train.py").write_text(script)
    path = study(None, folder=project / "studies", command="python ../train.py {seed}", seeds=2)
    assert losses(path, Store(project / "mlruns")) == [3, 3]


@pytest.mark.parametrize(
    ("name", "limit"), [("data/cache", "LARGEST_FOLDER"), ("data/a", "LARGEST_COPY")]
)
def test_a_write_that_others_can_see_stops_the_study(
    study, store, project, monkeypatch, name, limit
):
    monkeypatch.setattr(layout, limit, 0)
    script = f"open('{name}', 'w').write('2'); print('val_loss: 1')"
    said = call("run", study(script, folder=project, seeds=3), "--store", store.root, code=1).stderr
    assert f"{name} changed during the run" in said and "Stopped" in said
    assert len(list(store.root.glob("runs/*"))) == 1
    path = study(script, folder=project, seeds=3, shared="data")
    assert losses(path, store) == [1, 1, 1]
    assert "all are trained" in call("run", path, "--store", store.root).stderr


def test_a_checkpoint_at_an_absolute_path_stops_it_and_a_log_does_not(study, store, project):
    script = (
        "import sys, time\nopen(sys.argv[-1], 'a').write('1'); time.sleep(0.02)\n"
        "open(sys.argv[-1]).read(); print('val_loss: 1')"
    )
    path = study(script, folder=project, seeds=2, base={"args.to": "{here}/all.log"})
    assert losses(path, store) == [1, 1]
    assert "all are trained" in call("run", path, "--store", store.root).stderr
    path = study(script, folder=project, seeds=2, base={"args.to": "{here}/best.pt"})
    assert "best.pt changed" in call("run", path, "--store", store.root, code=1).stderr


@pytest.mark.parametrize("saved", ["last.ckpt", "{sys.argv[1]}.ckpt"])
def test_resuming_from_another_runs_checkpoint_stops_the_study(study, store, project, saved):
    script = (
        "import glob, os, sys, time\nos.makedirs(out := sys.argv[-1], exist_ok=True)\n"
        "time.sleep(0.02); [open(x).read() for x in glob.glob(out + '/*')]\n"
        f"open(f'{{out}}/{saved}', 'w').write('1'); print('val_loss: 1')"
    )
    path = study(script, folder=project, seeds=2, base={"args.output_dir": "{here}/out"})
    assert ".ckpt changed" in call("run", path, "--store", store.root, code=1).stderr


def test_a_large_checkpoint_of_the_users_is_not_overwritten(study, store, project, monkeypatch):
    monkeypatch.setattr(layout, "LARGEST_COPY", 1000)
    (project / "outputs/ckpt.pt").write_bytes(bytes(2000))
    script = "open('outputs/ckpt.pt', 'w').write('2'); print('val_loss: 1')"
    assert losses(study(script, folder=project), store) == [1]
    assert (project / "outputs/ckpt.pt").read_bytes() == bytes(2000)


def test_a_file_that_was_edited_during_a_run_stays_in_the_id(study, store, project):
    script = "import os\nif not os.path.exists('once'): open('once', 'w'); os.utime(__file__)\n"
    call("run", study(script, folder=project, shared="."), "--store", store.root, code=1)
    for loss in (1, 2):
        path = study(f"print('val_loss: {loss}')", folder=project, shared=".")
        assert losses(path, store) == [loss]


def test_data_that_a_run_prepared_counts_once_someone_else_changes_it(study, store, project):
    path = study(CACHES.replace("PATH", "'data/train.bin'"), folder=project, shared="data", **TWO)
    assert losses(path, store) == [5, 5]
    assert "all are trained" in call("run", path, "--store", store.root).stderr
    (project / "data/train.bin").write_text("7")
    assert losses(path, store) == [7, 7]


@pytest.mark.parametrize("shared", [".", "downloads"])
def test_shared_folders_are_common_and_what_runs_put_there_is_no_data(
    study, store, project, shared
):
    script = CACHES.replace("PATH", "'downloads/x'")
    path = study(script, folder=project, shared=[shared], **TWO)
    assert losses(path, store) == [5, 5] and (project / "downloads/x").exists()
    assert "all are trained" in call("run", path, "--store", store.root).stderr


def test_the_same_large_download_in_each_run_gets_advice(study, store, project, monkeypatch):
    monkeypatch.setattr(isolation, "_LARGE_DOWNLOAD_BYTES", 100)
    script = "import sys\nopen('set.zip', 'w').write('0' * 100)\n"
    script += "open('ckpt', 'w').write(sys.argv[1] * 100)\n"
    path = study(script + "print('val_loss: 1')", folder=project, seeds=2)
    said = call("run", path, "--store", store.root).stderr
    assert "shared: [set.zip]" in said and "ckpt" not in said


READS = COUNTS + (
    "import glob, sys\n"
    "print('val_loss:', sum(int(open(x).read()) for x in glob.glob(FOLDER + '/*')))"
)


@pytest.mark.parametrize(
    "way", ["unnamed", "linked", "absolute", "shared", "all shared", "no access times", "swept"]
)
def test_changed_data_repeats_the_runs_and_keeps_the_old_ones(
    study, store, project, tmp_path, monkeypatch, way
):
    keys = {
        "absolute": {"base": {"args.data": "{here}/data"}},
        "shared": {"shared": ["data"]},
        "all shared": {"shared": ["."]},
    }.get(way, {})
    if way == "linked":
        monkeypatch.setattr(layout, "LARGEST_FOLDER", 1)
    if way == "no access times":
        usage = workspace.Usage
        monkeypatch.setattr(
            workspace, "Usage", lambda *x, **y: usage(*x, **y | {"is_known": False})
        )
    script = READS.replace("FOLDER", "sys.argv[-1]" if way == "absolute" else "'data'")
    script += "\n[open(x).read() for x in glob.glob('*.*')]" if way == "swept" else ""
    (project / "notes.txt").touch()
    first = run(study(script, folder=project, **keys), store)
    (project / "notes.txt").write_text("no data")
    os.utime(project / "data/a")
    path = study(None, folder=project, **keys, variants={"placebo": {"args.a": 1}})
    assert losses(path, store) == [2, 2] and executions(tmp_path) == 2

    (project / "data/c").write_text("3")
    assert "data/c changed" in call("table", path, "--store", store.root).stderr
    assert "changed in data/c" in call("run", path, "--store", store.root).stderr
    assert losses(path, store) == [5, 5] and executions(tmp_path) == 4
    assert (store.root / runs_of(first)[0]["folder"] / "result.json").exists()
    (project / "data/c").unlink()
    assert losses(path, store) == [2, 2] and executions(tmp_path) == 4


def test_a_copy_of_the_project_and_an_import_repeat_nothing(study, project, tmp_path):
    path = study(READS.replace("FOLDER", "'data'"), folder=project)
    call("run", path, cwd=project)
    (project / "data/a").write_text("2")
    call("run", path, cwd=project)
    call("export", path, "-o", tmp_path / "out.zip", cwd=project)
    copy = shutil.copytree(project, tmp_path / "copy", copy_function=shutil.copy)
    assert "all are trained" in call("run", "study.yaml", cwd=copy).stderr
    shutil.rmtree(copy / "mlruns")
    call("import", tmp_path / "out.zip", cwd=copy)
    assert "all are trained" in call("run", "study.yaml", cwd=copy).stderr


def test_data_that_changes_between_two_runs_of_one_command_is_not_compared(study, store, project):
    from tests.in_process import Worker

    class Editing(Worker):
        def run(self, job):
            outcome = super().run(job)
            (project / "data/a").write_text("0")
            return outcome

    path = study(READS.replace("FOLDER", "'data'"), folder=project, **TWO)
    assert losses(path, store, engine=Editing) == [None, 1]
    assert losses(path, store) == [1, 1]


@pytest.mark.parametrize("changes", [False, True])
def test_a_run_resumes_from_its_files_unless_its_data_changed(study, store, project, changes):
    script = (
        "import os\nnow = open('data/a').read()\n"
        "if not os.path.exists('ckpt'): open('ckpt', 'w').write(now); exit(1)\n"
        "print('val_loss:', open('ckpt').read())"
    )
    path = study(script, folder=project)
    run(path, store, code=1)
    if changes:
        (project / "data/a").write_text("7")
        run(path, store, code=1)
    assert losses(path, store) == [7 if changes else 1]


def test_an_unchanged_file_is_hashed_once_and_a_huge_one_in_samples(store, project, monkeypatch):
    store.create()
    monkeypatch.setattr(contents, "_UNCACHED_BYTES", 0)
    monkeypatch.setattr(contents, "_HASHED_WHOLE", 0)
    monkeypatch.setattr(contents, "_SAMPLE_BYTES", 1)
    hashed, file_hash = [], contents.file_hash
    monkeypatch.setattr(contents, "file_hash", lambda x: hashed.append(x) or file_hash(x))
    known = contents.Contents(store.root, project)
    before = known.hash_of("data")
    assert known.hash_of("data") == before and len(hashed) == 2
    (project / "data/b").write_text("2")
    assert known.difference("data", before, known.hash_of("data")) == "data/b" and len(hashed) == 3


def test_the_versions_of_imported_packages_are_recorded(study, store):
    from importlib.metadata import version

    [found] = runs_of(run(study("import os\nif 0:\n  import numpy\nprint('val_loss: 1')"), store))
    record = json.loads((store.root / found["folder"] / "result.json").read_text())
    assert record["environment"]["numpy"] == version("numpy") and "os" not in record["environment"]


def test_a_revision_needs_its_submodules_and_has_its_own_attributes(study, store, tmp_path):
    for name, file, text in (("lib", "v", "1"), ("up", "own", "a\n")):
        (tmp_path / name).mkdir()
        (tmp_path / name / file).write_text(text)
        git(tmp_path / name, "init", "-q")
    git(tmp_path / "lib", "add", "."), git(tmp_path / "lib", "commit", "-qm", "x")
    git(tmp_path / "up", "submodule", "-q", "add", "../lib")
    script = "print('val_loss:', int(open('lib/v').read()) + len(open('own', 'rb').read()))"
    command = [sys.executable, "train.py"]
    study(script, folder=tmp_path / "up", command=command, base={"code.revision": "HEAD"})
    git(tmp_path / "up", "add", "."), git(tmp_path / "up", "commit", "-qm", "x")
    git(tmp_path, "clone", "-q", "up", "clone")
    path = tmp_path / "clone" / "study.yaml"
    assert "git submodule update" in call("run", path, "--store", store.root, code=2).stderr
    git(path.parent, "submodule", "-q", "update", "--init")
    (path.parent / ".gitattributes").write_text("own text eol=crlf")
    assert runs_of(table_json("run", path, "--store", store.root))[0]["metrics"]["val_loss"] == 3
