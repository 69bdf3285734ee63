"""MLflow's server on a store: small, on loopback, and out of touch with anything else."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from ablations.tracking.mlflow.client import QUIET_ENVIRONMENT
from lightning_modules.errors import InputError

HOST = "127.0.0.1"
USUAL_PORT = 5000

# Ends the server's whole process group when our end of its standard input closes, as it does
# even if we are killed.
_LAUNCHER = """
import os, signal, sys, threading
def watch():
    os.read(0, 1)
    os.killpg(0, signal.SIGTERM)
threading.Thread(target=watch, daemon=True).start()
from mlflow.cli import cli
cli(sys.argv[1:])
"""


def free_port(wanted: int | None) -> int:
    for port in [USUAL_PORT, 0] if wanted is None else [wanted]:
        with socket.socket() as probe, contextlib.suppress(OSError, OverflowError):
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind((HOST, port))
            return int(probe.getsockname()[1])
    raise InputError(f"Port {wanted} is not free. Choose another with --port.")


def server_environment(empty_folder: str) -> dict[str, str]:
    inherited = {key: x for key, x in os.environ.items() if not key.startswith("MLFLOW_")}
    return {
        **inherited,
        **QUIET_ENVIRONMENT,
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # 14 more processes
        # If it finds `docker`, the server contacts the daemon and removes containers.
        "PATH": empty_folder,
    }


@contextlib.contextmanager
def serving(database_uri: str, artifacts: Path, port: int) -> Iterator[subprocess.Popen[bytes]]:
    """Yields once the server answers."""
    options = {
        "--backend-store-uri": database_uri,
        "--artifacts-destination": artifacts.as_uri(),
        "--host": HOST,
        "--port": str(port),
        "--workers": "1",
    }
    arguments = [part for pair in options.items() for part in pair]
    with (
        tempfile.TemporaryDirectory() as empty,
        tempfile.TemporaryFile() as log,
        subprocess.Popen(
            [sys.executable, "-P", "-c", _LAUNCHER, "server", *arguments],
            env=server_environment(empty),
            cwd=empty,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,
        ) as server,
    ):
        try:
            while not _answers(port):
                if server.poll() is not None:
                    log.seek(0)
                    words = log.read().decode(errors="replace").strip()[-500:]
                    raise InputError(f"MLflow's server did not start: {words}")
                time.sleep(0.2)
            yield server
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGTERM)


def _answers(port: int) -> bool:
    import http.client

    try:
        with contextlib.closing(http.client.HTTPConnection(HOST, port, timeout=30)) as connection:
            connection.request("GET", "/health")
            return connection.getresponse().status == 200
    except OSError:
        return False
