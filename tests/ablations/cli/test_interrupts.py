import signal
import subprocess
import sys

import pytest

PROGRAM = """
import signal, time
from ablations.cli.interrupts import exit_on_signals

class Finalized:
    def __del__(self):
        signal.raise_signal(NUMBER)

exit_on_signals()
try:
    ACTION
    time.sleep(20)
finally:
    print("cleaned up")
"""
# As pybind11 does when an extension's start is interrupted.
LIBRARY = """
import signal
try:
    signal.raise_signal(NUMBER)
except BaseException:
    raise ImportError("initialization failed")
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("action", ["signal.raise_signal(NUMBER)", "import library", "Finalized()"])
def test_no_moment_swallows_an_interrupt(tmp_path, number, action):
    for name, text in {"program": PROGRAM.replace("ACTION", action), "library": LIBRARY}.items():
        (tmp_path / f"{name}.py").write_text(text.replace("NUMBER", str(int(number))))
    done = subprocess.run(
        [sys.executable, tmp_path / "program.py"], capture_output=True, text=True, check=False
    )
    assert (done.returncode, done.stdout, done.stderr) == (128 + number, "cleaned up\n", "")
