"""These tests start real servers. Each runs again inside namespaces of its own, where there is no
route out and every process ends with the test."""

import os
import subprocess
import sys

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
    again = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "--tb=short",
        "-p",
        "no:cacheprovider",
        pyfuncitem.nodeid,
    ]
    done = subprocess.run(
        [
            *UNSHARE,
            "sh",
            "-c",
            LOOPBACK,
            "sh",
            *again,
            f"--basetemp={pyfuncitem.funcargs['tmp_path']}/in",
        ],
        cwd=pyfuncitem.config.rootpath,
        env=os.environ | {INSIDE: "1"},
        capture_output=True,
        text=True,
        timeout=700,
    )
    assert done.returncode == 0 and "1 passed" in done.stdout, done.stdout + done.stderr
    return True
