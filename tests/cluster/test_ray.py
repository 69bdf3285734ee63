import contextlib
import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from ablations.execution.engines.ray_cluster import private_ray_environment
from ablations.report.records import to_dict
from ablations.store.store import Store
from ablations.tracking.mlflow.client import connect
from ablations.tracking.mlflow.ui import serving
from ablations.workflows.tables import tabulate
from tests.support import (
    ABLATE,
    ablate,
    logged_runs,
    scores,
    train_here,
    trials,
    wait_for,
    write_study,
)

pytest.importorskip("ray")
POSTGRES = next(Path("/usr/lib/postgresql").glob("*/bin"), None)
RAY = str(Path(sys.executable).with_name("ray"))
# Given 127.0.0.1, a joining node would look for a route to a public address to learn its own.
NODE_IP = "127.0.0.2"
HEAD = f"{NODE_IP}:6379"

pytestmark = pytest.mark.slow


def local_scores(study, folder):
    store = Store(folder / "local")
    return scores(to_dict(tabulate(store, train_here(study, store))))


def start_postgres(folder):
    shutil.chown(folder, "postgres")
    options = {"user": "postgres", "check": True, "stdout": subprocess.DEVNULL, "cwd": folder}
    subprocess.run([POSTGRES / "initdb", "--no-sync", "-A", "trust", folder], **options)
    subprocess.run(
        [POSTGRES / "pg_ctl", "-D", folder, "-o", f"-h 127.0.0.1 -k {folder}", "-w", "start"],
        **options,
    )
    for name in ("mlflow", "optuna"):
        subprocess.run([POSTGRES / "createdb", "-h", "127.0.0.1", name], **options)
    return "postgresql://postgres:s3cr3t@127.0.0.1"


def start_node(environment, *flags, prefix=()):
    common = [
        "--block",
        "--num-cpus=1",
        f"--node-ip-address={NODE_IP}",
        "--object-store-memory=100000000",
    ]
    node = subprocess.Popen(
        [*prefix, RAY, "start", *common, *flags],
        env=os.environ | environment | {"PYTHONUNBUFFERED": "1"},
        stdout=subprocess.PIPE,
        text=True,
    )
    assert any("block forever" in line for line in node.stdout)
    return psutil.Process(node.pid)


def kill(node):
    for process in [node, *node.children(recursive=True)]:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()


def has_a_checkpoint(node):
    with contextlib.suppress(psutil.Error):
        children = node.children(recursive=True)
        files = [Path(x.path) for child in children for x in child.open_files()]
        return any(x.name == "log.txt" and x.with_name("checkpoint.pt").exists() for x in files)


def listening():
    return {
        x.laddr.ip.removeprefix("::ffff:") for x in psutil.net_connections() if x.status == "LISTEN"
    }


@pytest.mark.skipif(not POSTGRES, reason="PostgreSQL is not installed")
def test_two_nodes_and_a_teams_servers_equal_the_local_result_though_a_node_dies(tmp_path):
    study, store = (
        write_study(tmp_path, {"train.steps": 900}, seeds=2),
        tmp_path / "shared" / "store",
    )
    store.mkdir(parents=True)
    with contextlib.ExitStack() as stack:
        database = start_postgres(
            stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        )
        stack.enter_context(serving(f"{database}/mlflow", tmp_path / "artifacts", 5000))
        environment = stack.enter_context(private_ray_environment())
        environment["RAY_TMPDIR"] = environment["HOME"]
        os.environ["RAY_AUTH_TOKEN"] = secrets.token_hex(32)  # for the nodes and their client
        stack.callback(kill, start_node(environment, "--head", "--include-dashboard=false"))
        # Ray refuses a second node without this. In here, loopback is all that it can find.
        environment["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "1"
        doomed = start_node(environment, f"--address={HEAD}")

        flags = ["--store", store, "--engine", "ray", "--address", HEAD, "--format", "json"]
        servers = [
            "--tracking-uri",
            "http://127.0.0.1:5000",
            "--optuna-storage",
            f"{database}/optuna",
        ]
        run = subprocess.Popen(
            [*ABLATE, "run", study, *flags, *servers],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        wait_for(
            lambda: len(list(store.glob("runs/*/checkpoint.pt"))) == 2 or run.poll() is not None
        )
        kill(doomed)
        output, errors = run.communicate(timeout=400)
        assert run.returncode == 0 and "Cannot log" not in errors, errors
        table = json.loads(output)
        assert any("Resuming" in log.read_text() for log in store.glob("runs/*/log.txt"))
        logged = logged_runs(connect("http://127.0.0.1:5000"), table["title"])
        assert [x.info.status for x in logged] == ["FINISHED"] * 2
        assert len(trials(f"{database}/optuna", table["title"])) == 2
        assert not list(store.glob("*.db")) and "s3cr3t" not in output + errors

        hide = [
            "unshare",
            "--mount",
            "sh",
            "-c",
            'mount -t tmpfs tmpfs "$0" && exec "$@"',
            store.parent,
        ]
        stack.callback(kill, start_node(environment, f"--address={HEAD}", prefix=hide))
        assert "cannot see the store" in ablate("run", study, "--seeds", 3, *flags, code=2).stderr
    assert scores(table) == local_scores(study, tmp_path)


def test_a_ray_of_our_own_listens_on_loopback_alone(tmp_path):
    # An outward address for Ray to be tempted by. Its other end is down, so it leads nowhere.
    for command in (
        "link add out type veth peer name void",
        "address add 192.0.2.1/24 dev out",
        "link set out up",
    ):
        subprocess.run(["ip", *command.split()], check=True)
    study, store = write_study(tmp_path, seeds=2), tmp_path / "store"
    as_one_group = ["--engine", "ray", "--workers", "1", "--together", "2"]
    run = subprocess.Popen(
        [*ABLATE, "run", study, "--store", store, *as_one_group, "--format", "json"],
        stdout=subprocess.PIPE,
        text=True,
    )
    addresses = set()
    wait_for(lambda: addresses.update(listening()) or run.poll() is not None, 400)
    assert run.returncode == 0 and addresses and addresses <= {"127.0.0.1", "::1"}
    assert scores(json.loads(run.stdout.read())) == local_scores(study, tmp_path)
