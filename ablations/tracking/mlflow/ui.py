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
    # As `mlflow server` passes its options to its workers. It would be a second, idle process.
    options = {
        "_MLFLOW_SERVER_FILE_STORE": database_uri,
        "_MLFLOW_SERVER_REGISTRY_STORE": database_uri,
        "_MLFLOW_SERVER_SERVE_ARTIFACTS": "true",
        "_MLFLOW_SERVER_ARTIFACT_ROOT": "mlflow-artifacts:/",
        "_MLFLOW_SERVER_ARTIFACT_DESTINATION": artifacts.as_uri(),
    }
    with (
        tempfile.TemporaryDirectory() as empty,
        tempfile.TemporaryFile() as log,
        subprocess.Popen(
            [sys.executable, "-P", "-m", "ablations.tracking.mlflow.server", HOST, str(port)],
            env=server_environment(empty) | options,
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
