"""A worker process, as seen from outside. Every engine runs its jobs in these."""

import contextlib
import os
import select
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping

from ablations.execution.jobs import Check, Job, Outcome
from lightning_modules.errors import InputError

SECONDS_TO_CHECKPOINT = 25
"""Within the 30 s that Slurm and most clouds leave between SIGTERM and SIGKILL."""


def require_posix() -> None:
    if sys.platform == "win32" or not hasattr(signal, "setitimer"):
        raise InputError(
            "On Windows, ablate trains only inside WSL: https://learn.microsoft.com/windows/wsl. "
            "`compare`, `table` and `report` work without it."
        )


@contextlib.contextmanager
def environment_with(changes: Mapping[str, str]) -> Iterator[None]:
    before = dict(os.environ)
    os.environ.update(changes)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


class WorkerProcess:
    """Outlives its jobs, because importing torch takes seconds. Ends when its owner does."""

    def __init__(self, threads: int, environment: Mapping[str, str] = {}) -> None:
        require_posix()
        pools = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
        self.job: Job | None = None
        self._start_up_log = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "ablations.execution.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._start_up_log,
            env={**os.environ, **dict.fromkeys(pools, str(threads)), **environment},
        )

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def fileno(self) -> int:
        assert self._process.stdout is not None
        return self._process.stdout.fileno()

    def start(self, job: Job | Check) -> None:
        assert self._process.stdin is not None
        self.job = job if isinstance(job, Job) else None
        with contextlib.suppress(BrokenPipeError):  # `poll` reports the death
            self._process.stdin.write(job.model_dump_json().encode() + b"\n")
            self._process.stdin.flush()

    def poll(self, timeout: float = 0) -> Outcome | None:
        """How the job ended, if it has."""
        assert self._process.stdout is not None
        readable = select.select([self], [], [], timeout)[0]
        if not readable and self.is_alive:
            return None
        line = self._process.stdout.readline() if readable else b""
        self.job = None
        if line.endswith(b"\n"):
            return Outcome.model_validate_json(line)
        return Outcome(status="failed", cause=self._cause_of_death())

    def run(self, job: Job | Check) -> Outcome:
        self.start(job)
        while (outcome := self.poll(1)) is None:
            pass
        return outcome

    def ask_to_stop(self) -> None:
        """A training saves a checkpoint after its current step."""
        self._process.terminate()

    def close(self, patience: float = SECONDS_TO_CHECKPOINT) -> None:
        self.ask_to_stop()
        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(patience)
        finally:
            self._process.kill()
            self._start_up_log.close()
            with contextlib.suppress(BrokenPipeError):
                self._process.__exit__(None, None, None)

    def _cause_of_death(self) -> str:
        code = self._process.wait()
        if code == -signal.SIGKILL:
            return "the worker was killed by SIGKILL, perhaps because memory ran out"
        if code < 0:
            return f"the worker was killed by {signal.Signals(-code).name}"
        self._start_up_log.seek(0)
        last_words = self._start_up_log.read().decode(errors="replace").strip().splitlines()[-1:]
        return ": ".join([f"the worker exited with code {code}", *last_words])
