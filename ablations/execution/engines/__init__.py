"""Where jobs run. Each engine hands them to worker processes."""

import importlib.util
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from ablations.execution.process import require_posix
from lightning_modules.errors import InputError

if TYPE_CHECKING:
    from collections.abc import Callable

    from ablations.execution.jobs import Engine, Job
    from ablations.store.store import Store

MOST_TOGETHER = 32
"""PyTorch has this many streams for a card."""
_LEAST = {"workers": 1, "threads": 1, "devices": 1, "gpus": 0, "time": 2, "together": 1}
_ONLY_FOR = {
    "address": ("ray",),
    "gpus": ("ray", "slurm"),
    "partition": ("slurm",),
    "time": ("slurm",),
    "sbatch": ("slurm",),
}


@dataclass(frozen=True)
class Resources:
    """The fields are the flags of `ablate run`."""

    engine: Literal["local", "ray", "slurm"] = "local"
    workers: int | None = None
    threads: int = 1
    devices: int = 1
    gpus: float | None = None
    address: str | None = None
    partition: str | None = None
    time: int | None = None
    sbatch: list[str] | None = None
    capture: bool = False
    together: int | None = None

    @property
    def runs_per_worker(self) -> int:
        return self.together or (MOST_TOGETHER if self.capture else 1)

    def groups(self, jobs: Sequence["Job"], workers: int | None) -> list[list["Job"]]:
        """For a scheduler, which hands a worker one task. Each gets long jobs and short ones."""
        count = max(math.ceil(len(jobs) / self.runs_per_worker), min(workers or 0, len(jobs)))
        return [list(jobs[first::count]) for first in range(count)]

    def __post_init__(self) -> None:
        require_posix()
        for name, least in _LEAST.items():
            if (value := getattr(self, name)) is not None and not value >= least:
                raise InputError(f"--{name} is {value}, but it must be {least} or more.")
        for name, engines in _ONLY_FOR.items():
            if getattr(self, name) is not None and self.engine not in engines:
                raise InputError(f"--{name} goes with --engine {' or '.join(engines)}.")
        if self.gpus and self.gpus % 1 and (self.gpus > 1 or self.engine == "slurm"):
            raise InputError("--gpus must be whole, or with Ray a fraction of one GPU.")
        if self.gpus and self.devices > 1 and self.gpus != self.devices:
            raise InputError("--devices N asks for N GPUs already; leave --gpus out.")
        if self.runs_per_worker > MOST_TOGETHER:
            raise InputError(f"--together is {self.together}, but the most is {MOST_TOGETHER}.")
        if self.devices > 1 and (self.capture or self.runs_per_worker > 1):
            raise InputError("--capture and --together go with one GPU a run, not with --devices.")
        if self.capture and self.gpus == 0:
            raise InputError("--capture needs a GPU, but --gpus is 0.")
        package = {"ray": "ray", "slurm": "submitit"}.get(self.engine)
        if package and not importlib.util.find_spec(package):
            raise InputError(
                f"--engine {self.engine} needs {package}. "
                f"In ablate's checkout: pip install '.[{self.engine}]'"
            )


def start_engine(resources: Resources, store: "Store", say: "Callable[[str], None]") -> "Engine":
    if resources.engine == "ray":
        from ablations.execution.engines.ray_cluster import RayEngine

        return RayEngine(resources, store, say)
    if resources.engine == "slurm":
        from ablations.execution.engines.slurm import SlurmEngine

        return SlurmEngine(resources, store, say)
    from ablations.execution.engines.local import LocalEngine

    return LocalEngine(resources, say)
