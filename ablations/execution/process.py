"""A worker process, as seen from outside. Every engine runs its jobs in these."""

import contextlib
import itertools
import os
import select
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping

from ablations.execution.jobs import Check, Job, Outcome
from ablations.variables import overriding
from lightning_modules.errors import InputError

SECONDS_TO_CHECKPOINT = 25
"""Within the 30 s that Slurm and most clouds leave between SIGTERM and SIGKILL."""
_GPU_QUEUES = {"CUDA_DEVICE_MAX_CONNECTIONS": "32"}
"""With the default of 8, the streams of runs that share a worker would wait for each other."""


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
        ours = {name: os.environ.get(name, x) for name, x in _GPU_QUEUES.items()}
        ours |= dict.fromkeys(pools, str(threads))
        self.jobs: dict[int, Job] = {}
        """Those that have not ended, by the number that their outcome will have."""
        self._numbers, self._unfinished = itertools.count(), b""
        self._start_up_log = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "ablations.execution.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._start_up_log,
            env={**os.environ, **overriding(os.environ, ours), **environment},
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
        number = next(self._numbers)
        if isinstance(job, Job):
            self.jobs[number] = job
        with contextlib.suppress(BrokenPipeError):  # `poll` reports the death
            self._process.stdin.write(b"%d %s\n" % (number, job.model_dump_json().encode()))
            self._process.stdin.flush()

    def poll(self) -> list[tuple[Job, Outcome]]:
        """The jobs that have ended."""
        return [(self.jobs.pop(n), outcome) for n, outcome in self._read(0, self.jobs).items()]

    def run(self, job: Job | Check) -> Outcome:
        """In a worker that holds no other job."""
        self.start(job)
        while not (ended := self._read(1, [0])):
            pass
        self.jobs.clear()
        return ended.popitem()[1]

    def _read(self, timeout: float, awaited: Iterable[int]) -> dict[int, Outcome]:
        readable = select.select([self], [], [], timeout)[0]
        if not readable and self.is_alive:
            return {}
        if not (received := os.read(self.fileno(), 1 << 20) if readable else b""):
            return dict.fromkeys(awaited, Outcome(status="failed", cause=self._cause_of_death()))
        *lines, self._unfinished = (self._unfinished + received).split(b"\n")
        numbered = (line.split(b" ", 1) for line in lines)
        return {int(number): Outcome.model_validate_json(text) for number, text in numbered}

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
