"""One execution of the user's program, as its worker sees it."""

import os
import select
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

_GUARDIAN = Path(__file__).with_name("guardian.py")
_SECONDS_TO_SAVE = 15
"""After an interruption; less than the worker itself is given."""
_SECONDS_TO_EXIT = 2
_MOST_LOGGED_BYTES = 2**22


class Program:
    def __init__(
        self, guardian: "subprocess.Popen[bytes]", report: int, output: Path, start: int
    ) -> None:
        self._guardian, self._report, self._output = guardian, report, output
        self._logged = self._start = start
        self.status: int | None = None
        """Negative for a signal."""

    def wait(self, seconds: float) -> None:
        """Until it ends, at most. The start of what it prints is copied to our log."""
        if self.status is None and select.select([self._report], [], [], seconds)[0]:
            self.status = int(os.read(self._report, 20) or -signal.SIGKILL)
        if (room := self._start + _MOST_LOGGED_BYTES - self._logged) > 0:
            with self._output.open("rb") as file, open(1, "wb", closefd=False) as log:
                file.seek(self._logged)
                self._logged += log.write(new := file.read(room))
                if len(new) == room:
                    log.write(f"\nThe rest is in {self._output.name}.\n".encode())

    def stop(self, patience: float) -> None:
        assert self._guardian.stdin is not None
        try:
            if self.status is None:
                self._guardian.terminate()
                self.wait(patience)
        finally:
            self._guardian.stdin.close()
            self._guardian.wait()


@contextmanager
def running(
    words: Sequence[str], folder: Path, environment: Mapping[str, str], output: Path
) -> Iterator[Program]:
    """Nothing of it is left when this ends, or when this process does."""
    with ExitStack() as stack:
        report, reporter = os.pipe()
        stack.callback(os.close, report)
        with output.open("ab") as file, open(reporter, "wb"):  # noqa: PTH123
            start = file.tell()
            guardian = subprocess.Popen(
                [sys.executable, "-I", "-S", _GUARDIAN, str(reporter), *words],
                stdin=subprocess.PIPE,
                stdout=file,
                stderr=file,
                cwd=folder,
                env=environment,
                pass_fds=[reporter],
                start_new_session=True,
            )
        program = Program(guardian, report, output, start)

        def end_both(number: int, _: object) -> None:
            signal.signal(number, signal.SIG_IGN)
            program.stop(_SECONDS_TO_SAVE)
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)

        stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, end_both))
        stack.callback(program.stop, _SECONDS_TO_EXIT)
        yield program
