import json
import os
import shutil
import socket
import subprocess

import pytest

from ablations.report.records import to_dict
from ablations.store.store import Store
from ablations.workflows.tables import tabulate
from tests.support import ABLATE, ablate, scores, train_here, wait_for, write_study

pytest.importorskip("submitit")
CONFIG = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket,cred_expire=5
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
MpiDefault=none
NodeName={host} NodeAddr=127.0.0.1 CPUs=2
PartitionName=short Nodes=ALL Default=YES
"""

pytestmark = pytest.mark.slow


def ask(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout.split()


def start_slurm(folder):
    folder.mkdir()
    (folder / "slurm.conf").write_text(
        CONFIG.format(host=socket.gethostname().split(".")[0], folder=folder)
    )
    (folder / "key").write_bytes(os.urandom(64))
    os.environ["SLURM_CONF"] = str(folder / "slurm.conf")
    names = {
        "socket": "munge.socket",
        "key-file": "key",
        "pid-file": "pid",
        "seed-file": "seed",
        "log-file": "log",
    }
    subprocess.run(
        ["munged", "--force", *(f"--{key}={folder / x}" for key, x in names.items())], check=True
    )
    for daemon in ("slurmctld", "slurmd"):
        subprocess.run([daemon, "-L", folder / f"{daemon}.log"], check=True)
    wait_for(lambda: ask("sinfo", "-h", "-o", "%T") == ["idle"], 60)


@pytest.mark.skipif(not shutil.which("slurmctld"), reason="Slurm is not installed")
def test_a_group_outlives_its_coordinator_is_requeued_and_is_submitted_once(tmp_path):
    start_slurm(tmp_path / "s")
    study, store = write_study(tmp_path, {"train.steps": 900}, seeds=2), tmp_path / "store"
    flags = [
        "--store",
        store,
        "--engine",
        "slurm",
        "--workers",
        "1",
        "--together",
        "2",
        "--time",
        "30",
        "--format",
        "json",
    ]
    assert "invalid partition" in ablate("run", study, *flags, "--partition", "long", code=2).stderr

    first = subprocess.Popen(
        [*ABLATE, "run", study, *flags, "--partition", "short"], stderr=subprocess.PIPE, text=True
    )
    assert any("Submitted 2" in line for line in first.stderr)
    first.kill()
    wait_for(lambda: len(list(store.glob("runs/*/history.json"))) == 2)
    [running] = ask("squeue", "-h", "-t", "running", "-o", "%i")
    # What Slurm sends shortly before the time limit.
    subprocess.run(["scancel", "--signal=USR2", running], check=True)

    done = ablate("run", study, *flags)
    assert "holds 2 of the runs already" in done.stderr and "Submitted" not in done.stderr
    assert sum("Resuming" in log.read_text() for log in store.glob("runs/*/log.txt")) == 2
    local = Store(tmp_path / "local")
    assert scores(json.loads(done.stdout)) == scores(
        to_dict(tabulate(local, train_here(study, local)))
    )
