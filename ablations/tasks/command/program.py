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


class Program:
    def __init__(self, guardian: "subprocess.Popen[bytes]", report: int, output: Path) -> None:
        self._guardian, self._report, self._output = guardian, report, output
        self._read, self._unfinished_line = 0, b""
        self.status: int | None = None
        """Negative for a signal."""

    def wait(self, seconds: float) -> bytes:
        """The whole lines that it has printed since the last call. All is copied to our log."""
        if self.status is None and select.select([self._report], [], [], seconds)[0]:
            self.status = int(os.read(self._report, 20) or -signal.SIGKILL)
        with self._output.open("rb") as file:
            file.seek(self._read)
            new = file.read()
        self._read += len(new)
        with open(1, "wb", closefd=False) as log:
            log.write(new)
        text = self._unfinished_line + new
        end = len(text) if self.status is not None else text.rfind(b"\n") + 1
        self._unfinished_line = text[end:]
        return text[:end]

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
        with output.open("wb") as file, open(reporter, "wb"):  # noqa: PTH123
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
        program = Program(guardian, report, output)

        def end_both(number: int, _: object) -> None:
            signal.signal(number, signal.SIG_IGN)
            program.stop(_SECONDS_TO_SAVE)
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)

        stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, end_both))
        stack.callback(program.stop, _SECONDS_TO_EXIT)
        yield program
