"""A pool of workers on this machine: one per core, or up to a few per GPU."""

import contextlib
import math
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from ablations.execution.engines import Resources
from ablations.execution.gpus import visible_gpus
from ablations.execution.pool import Pool
from ablations.execution.process import WorkerProcess
from lightning_modules.errors import InputError

_WORKERS_PER_GPU = 4
"""With CUDA graphs: a core needs half a millisecond a step, and a GPU may need less."""


def usable_cores() -> int:
    """Heeds a container's CPU quota, which os.cpu_count does not."""
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    with contextlib.suppress(OSError, ValueError):
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cores = min(cores, math.ceil(quota / period))
    return cores


def local_slots(resources: Resources, gpus: Sequence[str]) -> int:
    if gpus and len(gpus) < resources.devices:
        raise InputError(f"--devices is {resources.devices}, but there are {len(gpus)} GPUs.")
    room = len(gpus) if gpus else usable_cores() // resources.threads
    if gpus and resources.capture and resources.runs_per_worker > 1:
        room *= max(1, min(_WORKERS_PER_GPU, usable_cores() // len(gpus) // resources.threads))
    return resources.workers or max(1, room // resources.devices)


class LocalEngine(Pool):
    def __init__(self, resources: Resources, say: Callable[[str], None] = lambda _: None) -> None:
        self._resources, self._gpus = resources, visible_gpus()
        slots = local_slots(resources, self._gpus.names)
        super().__init__(slots, self._worker_for, len(self._gpus.names) or slots)
        if self._gpus.problem:
            say(
                f"Warning: runs train on the CPU. There is a GPU, but PyTorch {self._gpus.problem}."
            )
        for name in self._gpus.skipped:
            say(f"Warning: GPU {name} is not used, because PyTorch can run no kernel on it.")
        if resources.capture and not self._gpus.names:
            raise InputError("--capture needs a GPU, and PyTorch finds none here.")

    def _worker_for(self, slot: int) -> WorkerProcess:
        """More workers than GPUs share them in turn."""
        devices, names, environment = self._resources.devices, self._gpus.names, {}
        if names:
            mine = (names[(slot * devices + n) % len(names)] for n in range(devices))
            environment[self._gpus.variable] = ",".join(mine)
        return WorkerProcess(self._resources.threads, environment)
