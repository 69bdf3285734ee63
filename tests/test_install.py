import os
import shutil
import subprocess
import sys

import pytest

from tests.support import ROOT, TINY

PIP = [sys.executable, "-m", "pip", "--quiet"]
ALONE = ["--no-deps", "--no-build-isolation", "--no-index"]

pytestmark = pytest.mark.slow


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="not a git checkout")
def test_a_wheel_built_from_a_git_url_runs_a_shipped_study_anywhere(tmp_path):
    subprocess.run([*PIP, "wheel", *ALONE, "-w", tmp_path, f"git+{ROOT.as_uri()}"], check=True)
    site = tmp_path / "site"
    subprocess.run([*PIP, "install", *ALONE, "--target", site, *tmp_path.glob("*.whl")], check=True)
    assert not (site / "studies").exists()
    # Compiling the kernels again would take half a minute, and Numba goes by the file's time.
    kernels = "lightning_modules/kernels"
    shutil.copytree(ROOT / kernels, site / kernels, dirs_exist_ok=True)

    def run(*command):
        options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}, "text": True}
        return subprocess.check_output(command, **options)

    assert str(site) in run(
        sys.executable, "-c", "from ablations.study import shipped; print(shipped.FOLDER)"
    )
    small = [f"--set={key}={value}" for key, value in TINY.items()]
    table = run(
        site / "bin" / "ablate", "run", "core", "--scale=demo", "--seeds=1", "--workers=1", *small
    )
    assert (
        "no positions" in table
        and len(list(tmp_path.glob("mlruns/artifacts/*/*/*/report.html"))) == 1
    )
