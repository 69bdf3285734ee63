"""A pool of workers on this machine: one per core, or one per GPU."""

import contextlib
import math
import os
import select
import shutil
import subprocess
import sys
from collections import deque
from collections.abc import Sequence
from pathlib import Path

from ablations.execution.engines import Resources
from ablations.execution.jobs import Job, Outcome
from ablations.execution.process import WorkerProcess
from lightning_modules.errors import InputError


def usable_cores() -> int:
    """Heeds a container's CPU quota, which os.cpu_count does not."""
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    with contextlib.suppress(OSError, ValueError):
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cores = min(cores, math.ceil(quota / period))
    return cores


def visible_gpus() -> list[str]:
    """As CUDA_VISIBLE_DEVICES names them. Asks torch in a child, and only if there is a driver."""
    if not (shutil.which("nvidia-smi") or Path("/dev/nvidiactl").exists()):
        return []
    question = [sys.executable, "-P", "-c", "import torch; print(torch.cuda.device_count())"]
    count = int(subprocess.run(question, capture_output=True, check=True).stdout.split()[-1])
    named = os.environ.get("CUDA_VISIBLE_DEVICES")
    return named.split(",")[:count] if named else [str(n) for n in range(count)]


def local_slots(resources: Resources, gpus: Sequence[str]) -> int:
    if gpus and len(gpus) < resources.devices:
        raise InputError(f"--devices is {resources.devices}, but there are {len(gpus)} GPUs.")
    room = len(gpus) if gpus else usable_cores() // resources.threads
    return resources.workers or max(1, room // resources.devices)


class LocalEngine:
    def __init__(self, resources: Resources) -> None:
        self._resources, self._gpus = resources, visible_gpus()
        self.slots = local_slots(resources, self._gpus)
        self._waiting: deque[Job] = deque()
        self._workers: dict[int, WorkerProcess] = {}

    def submit(self, jobs: Sequence[Job]) -> None:
        self._waiting.extend(jobs)
        self._dispatch()

    def collect(self, timeout: float) -> list[tuple[Job, Outcome]]:
        busy = [(worker, worker.job) for worker in self._workers.values() if worker.job]
        select.select([worker for worker, _ in busy], [], [], timeout)
        ended = []
        for worker, job in busy:
            if outcome := worker.poll():
                ended.append((job, outcome))
                if outcome.status == "failed":  # its memory or its GPU may be in any state
                    worker.close(patience=0)
        self._dispatch()
        return ended

    def close(self) -> None:
        with contextlib.ExitStack() as stack:
            for worker in self._workers.values():
                worker.ask_to_stop()
                stack.callback(worker.close)

    def _dispatch(self) -> None:
        for slot in range(self.slots):
            worker = self._workers.get(slot)
            if self._waiting and (worker is None or worker.job is None):
                if worker is None or not worker.is_alive:
                    worker = self._workers[slot] = self._start_worker(slot)
                worker.start(self._waiting.popleft())

    def _start_worker(self, slot: int) -> WorkerProcess:
        """More workers than GPUs share them in turn."""
        devices, environment = self._resources.devices, {}
        if self._gpus:
            mine = (self._gpus[(slot * devices + n) % len(self._gpus)] for n in range(devices))
            environment["CUDA_VISIBLE_DEVICES"] = ",".join(mine)
        return WorkerProcess(self._resources.threads, environment)
