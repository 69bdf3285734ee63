"""As near to Windows as Linux gets: its code page, and none of the names that it lacks."""

import json
import os
import subprocess
import sys
from importlib.metadata import version
from unittest import mock

import pytest

from ablations.tracking.trackers import Trackers
from tests.in_process import call
from tests.support import ABLATE

WINDOWS = """
import os, signal, sys
import filelock
for name in "setitimer ITIMER_REAL SIGALRM SIGKILL SIGUSR2 pthread_sigmask".split():
    delattr(signal, name)
for name in "killpg setsid sched_getaffinity".split():
    delattr(os, name)
import ablations.cli
ablations.cli.main()
"""


def test_version():
    assert call("--version").stdout == f"ablate {version('attention-ablations')}\n"


def test_a_table_prints_in_an_ascii_locale(tmp_path):
    (tmp_path / "runs.csv").write_text("row,loss\na,9.1\na,9.2\nλ,1.1\nλ,1.2\n")
    done = subprocess.run(
        [*ABLATE, "compare", "runs.csv", "--by", "row", "--metric", "loss"],
        cwd=tmp_path,
        env=os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"},
        capture_output=True,
        check=True,
    )
    assert "λ" in done.stdout.decode() and "Δ" in done.stdout.decode()


@pytest.mark.slow
def test_looking_works_and_run_points_to_wsl(tmp_path):
    def on_windows(*arguments, code=0):
        done = subprocess.run(
            [sys.executable, "-c", WINDOWS, *arguments],
            cwd=tmp_path,
            env=os.environ | {"PYTHONIOENCODING": "cp1252"},
            capture_output=True,
        )
        assert done.returncode == code, done.stderr
        return (done.stdout + done.stderr).decode()

    study = {"command": "echo loss={args.x}.{seed}", "metrics": {"loss": "min"}}
    study |= {"base": {"args.x": 9}, "variants": {"λ": {"args.x": 1}}}
    (tmp_path / "s.yaml").write_text(json.dumps(study))
    (tmp_path / "runs.csv").write_text("row,loss\na,9.1\na,9.2\nλ,1.1\nλ,1.2\n")
    assert "WSL" in on_windows("run", "s.yaml", code=2)
    with mock.patch.object(Trackers, "sync"):
        call("run", "s.yaml", cwd=tmp_path)
    assert "λ" in on_windows("table", "s.yaml")
    assert "λ" in on_windows("compare", "runs.csv", "--by", "row", "--metric", "loss")
    assert "Wrote report.html" in on_windows("report", "s.yaml")
