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
    room = cores = usable_cores() // resources.threads
    if gpus:
        room = len(gpus) * resources.sharing.workers_per_gpu(cores // len(gpus))
    return resources.workers or max(1, room // resources.devices)


def local_engine(resources: Resources, say: Callable[[str], None] = lambda _: None) -> Pool:
    gpus = visible_gpus()
    slots = local_slots(resources, gpus.names)
    if gpus.problem:
        say(f"Warning: runs train on the CPU. There is a GPU, but PyTorch {gpus.problem}.")
    for name in gpus.skipped:
        say(f"Warning: GPU {name} is not used, because PyTorch can run no kernel on it.")
    resources.sharing.require_possible(resources.devices, len(gpus.names))

    def start_worker(slot: int) -> WorkerProcess:
        """More workers than GPUs share them in turn."""
        devices, names, environment = resources.devices, gpus.names, {}
        if names:
            mine = (names[(slot * devices + n) % len(names)] for n in range(devices))
            environment[gpus.variable] = ",".join(mine)
        return WorkerProcess(resources.threads, environment)

    return resources.sharing.pool(slots, start_worker, len(gpus.names) or slots)
