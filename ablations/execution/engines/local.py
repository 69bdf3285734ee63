"""A pool of workers on this machine: one per core, or up to a few per GPU."""

import contextlib
import math
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from ablations.execution.engines import Resources
from ablations.execution.gpus import Gpus, visible_gpus
from ablations.execution.pool import Pool
from ablations.execution.process import WorkerProcess
from lightning_modules.data.readers.records import counted
from lightning_modules.errors import InputError

_VISIBLE = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES")


def usable_cores() -> int:
    """Heeds a container's CPU quota, which os.cpu_count does not."""
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    with contextlib.suppress(OSError, ValueError):
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cores = min(cores, math.ceil(quota / period))
    return cores


def _slots_for_gpus(each: float, present: int, workers: int | None) -> int:
    room = present // int(each) if each >= 1 else present * math.floor(1 / each)
    if room < (workers or 1):
        asked = f"--gpus {each:g}" + (f" with --workers {workers}" if workers else "")
        needed = math.ceil(each * (workers or 1))
        raise InputError(f"{asked} needs {counted(needed, 'GPU')}, and this machine has {present}.")
    return workers or room


def local_slots(resources: Resources, gpus: Sequence[str]) -> int:
    if resources.gpus:
        return _slots_for_gpus(resources.gpus, len(gpus), resources.workers)
    if gpus and len(gpus) < resources.devices:
        raise InputError(f"--devices is {resources.devices}, but there are {len(gpus)} GPUs.")
    room = cores = usable_cores() // resources.threads
    if gpus:
        room = len(gpus) * resources.sharing.workers_per_gpu(cores // len(gpus))
    return resources.workers or max(1, room // resources.devices)


def local_engine(resources: Resources, say: Callable[[str], None] = lambda _: None) -> Pool:
    gpus = Gpus() if resources.gpus == 0 else visible_gpus()
    slots = local_slots(resources, gpus.names)
    if gpus.problem:
        say(f"Warning: runs train on the CPU. There is a GPU, but PyTorch {gpus.problem}.")
    for name in gpus.skipped:
        say(f"Warning: GPU {name} is not used, because PyTorch can run no kernel on it.")
    resources.sharing.require_possible(resources.devices, len(gpus.names))

    def start_worker(slot: int) -> WorkerProcess:
        """More workers than GPUs share them in turn."""
        devices, names = math.ceil(resources.gpus or resources.devices), gpus.names
        environment = dict.fromkeys(_VISIBLE, "") if resources.gpus == 0 else {}
        if names:
            mine = (names[(slot * devices + n) % len(names)] for n in range(devices))
            environment[gpus.variable] = ",".join(mine)
        return WorkerProcess(resources.threads, environment)

    return resources.sharing.pool(slots, start_worker, len(gpus.names) or slots)
