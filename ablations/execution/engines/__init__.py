"""Where jobs run. Each engine hands them to worker processes."""

import importlib.util
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from ablations.execution.process import require_posix
from ablations.execution.shared_gpu.sharing import Sharing
from lightning_modules.errors import InputError

if TYPE_CHECKING:
    from collections.abc import Callable

    from ablations.execution.jobs import Engine
    from ablations.store.store import Store

_LEAST = {"workers": 1, "threads": 1, "devices": 1, "gpus": 0, "time": 2}
_ONLY_FOR = {
    "address": ("ray",),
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
    sharing: Sharing = field(default_factory=Sharing)

    def __post_init__(self) -> None:
        require_posix()
        for name, least in _LEAST.items():
            if (value := getattr(self, name)) is not None and not value >= least:
                raise InputError(f"--{name} is {value}, but it must be {least} or more.")
        for name, engines in _ONLY_FOR.items():
            if getattr(self, name) is not None and self.engine not in engines:
                raise InputError(f"--{name} goes with --engine {' or '.join(engines)}.")
        if self.gpus and self.gpus % 1 and (self.gpus > 1 or self.engine == "slurm"):
            raise InputError("--gpus must be whole, or, except on Slurm, a fraction of one GPU.")
        if self.gpus and self.devices > 1 and self.gpus != self.devices:
            raise InputError("--devices N asks for N GPUs already; leave --gpus out.")
        self.sharing.require_possible(self.devices, self.gpus)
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
    from ablations.execution.engines.local import local_engine

    return local_engine(resources, say)
