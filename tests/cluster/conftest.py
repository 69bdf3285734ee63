"""These tests start real servers. Each runs again inside namespaces of its own, where there is no
route out and every process ends with the test."""

import os
import subprocess
import sys
import tempfile

import pytest

INSIDE = "ABLATE_TEST_IN_NAMESPACE"
UNSHARE = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
# With 127.0.0.1 alone, glibc's resolver would say that there is no IPv4.
LOOPBACK = 'ip link set lo up && ip address add 127.0.0.2/8 dev lo && "$@"'


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    if os.environ.get(INSIDE):
        return None
    try:
        subprocess.run(
            [*UNSHARE, "sh", "-c", LOOPBACK, "sh", "true"], check=True, capture_output=True
        )
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("needs the right to make namespaces, and iproute2")
    options = ["-q", "--tb=short", "-p", "no:cacheprovider", pyfuncitem.nodeid]
    # Not under tmp_path, because a socket's path may have no more than 108 bytes.
    with tempfile.TemporaryDirectory() as short:
        again = [sys.executable, "-m", "pytest", *options, f"--basetemp={short}"]
        done = subprocess.run(
            [*UNSHARE, "sh", "-c", LOOPBACK, "sh", *again],
            cwd=pyfuncitem.config.rootpath,
            # Ray's workers would yield to the tests that run beside them.
            env=os.environ | {INSIDE: "1", "RAY_worker_niceness": "0"},
            capture_output=True,
            text=True,
            timeout=700,
        )
    assert done.returncode == 0 and "1 passed" in done.stdout, done.stdout + done.stderr
    return True
