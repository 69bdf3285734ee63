import json
import os
import subprocess

import pytest

from tests.in_process import call
from tests.support import (
    ablate,
    local_client,
    logged_runs,
    runs_of,
    table_json,
    trials,
    write_study,
)

FRAGILE = """
import os, signal
from pathlib import Path
from lightning_modules import Positions

class Fragile(Positions):
    batch = 6  # the checks' largest

    def add(self, embeddings, positions):
        if Path("fail").exists() and len(embeddings) > self.batch:
            print("last words", flush=True)
            self.fail()
        return embeddings + positions[:, None].sin()

class Killed(Fragile):
    batch = 0

    def fail(self):
        os.kill(os.getpid(), signal.SIGKILL)

class Greedy(Fragile):
    def fail(self):
        bytearray(2**60)

class Leaky(Positions):
    def add(self, embeddings, positions):
        return embeddings + embeddings.roll(-1, 1)
"""


def study_with(folder, *names, **others):
    (folder / "fragile.py").write_text(FRAGILE)
    variants = {name: {"model.positions": f"./fragile.py:{name}"} for name in names}
    return write_study(folder, variants=variants | others)


def test_a_crash_fails_its_own_run_and_a_rerun_tries_again(tmp_path):
    study = study_with(tmp_path, "Killed", "Greedy", last={"model.heads": 1})
    (tmp_path / "fail").touch()
    runs = runs_of(table_json("run", study, "--workers", 1, code=1, cwd=tmp_path, command=ablate))
    assert [run["status"] for run in runs] == ["finished", "failed", "failed", "finished"]
    assert "SIGKILL" in runs[1]["error"] and "out of memory" in runs[2]["error"]
    assert (
        "last words"
        in (tmp_path / "mlruns" / "runs" / runs[1]["training_id"] / "log.txt").read_text()
    )
    assert "SIGKILL" in call("table", study, cwd=tmp_path).stdout

    (tmp_path / "fail").unlink()
    again = table_json("run", study, "--workers", 1, cwd=tmp_path)
    assert {run["status"] for run in runs_of(again)} == {"finished"}

    assert [x.state.name for x in trials(tmp_path / "mlruns", again["title"])] == ["COMPLETE"] * 4
    logged = logged_runs(local_client(tmp_path / "mlruns"), again["title"])
    assert [run.info.status for run in logged] == ["FINISHED"] * 4


def test_a_leaking_plugin_is_caught_before_any_training(tmp_path):
    study = study_with(tmp_path, "Leaky")
    assert (
        "the variant 'Leaky' fails the check 'future'"
        in call("run", study, code=2, cwd=tmp_path).stderr
    )
    assert not (tmp_path / "mlruns" / "runs").exists()
    checks = table_json("check", study, code=2, cwd=tmp_path)["checks"]
    assert {x["row"] for x in checks if x["problem"]} == {"Leaky"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["cor"], "Did you mean 'core'?"),
        (["core", "--scale=demo", "--set", "model.heads=5"], "does not divide"),
        (["core", "--scale=demo", "--set", "heads"], "write KEY=VALUE"),
        (["core", "--scale=demo", "--set", "train.batch_tokens=5"], "cannot hold the longest"),
        (["core", "--scale=demo", "--seeds", "0"], "--seeds is 0"),
        (["core", "--scale=demo", "--partition", "x"], "goes with --engine slurm"),
        (["core", "--data", "nowhere"], "nowhere"),
        (["core"], "--data FOLDER"),
        (["table4"], "needs a folder of Penn-style trees"),
    ],
)
def test_bad_input_gets_one_line_and_trains_nothing(tmp_path, arguments, message):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "hub")}
    done = ablate("run", *arguments, code=2, cwd=tmp_path, env=offline)
    assert message in done.stderr and len(done.stderr.splitlines()) == 1 and not done.stdout
    assert not (tmp_path / "mlruns" / "runs").exists()


@pytest.mark.parametrize("command", ["run", "table", "status", "plan", "rm", "ui"])
def test_a_newer_store_is_refused_untouched(tmp_path, command):
    (tmp_path / "store.json").write_text(json.dumps({"format": 2}))
    assert "format version 2" in call(command, "core", "--store", tmp_path, code=2).stderr
    assert os.listdir(tmp_path) == ["store.json"]  # noqa: PTH208


@pytest.mark.parametrize(
    ("options", "cause"), [("ro", "Read-only file system"), ("size=200k", "No space left")]
)
def test_a_store_that_cannot_be_written_is_explained(tmp_path, options, cause):
    if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode:
        pytest.skip("mounting a small disk needs a mount namespace")
    mount = f'mount -t tmpfs -o {options} tmpfs "$0" && exec "$@"'
    prefix = ["unshare", "--mount", "sh", "-c", mount, tmp_path]
    assert (
        cause
        in ablate("run", "core", "--scale=demo", "--store", tmp_path, prefix=prefix, code=2).stderr
    )
