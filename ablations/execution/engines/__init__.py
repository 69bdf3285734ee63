"""Where jobs run. Each engine hands them to worker processes."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from lightning_modules.errors import InputError

if TYPE_CHECKING:
    from ablations.execution.jobs import Engine
    from ablations.store.store import Store


@dataclass(frozen=True)
class Resources:
    engine: Literal["local", "ray", "slurm"] = "local"
    workers: int | None = None
    """The most runs at once. Unset: as many as fit."""
    threads: int = 1
    devices: int = 1

    def __post_init__(self) -> None:
        for name in ("workers", "threads", "devices"):
            if (value := getattr(self, name)) is not None and value < 1:
                raise InputError(f"--{name} is {value}, but it must be 1 or more.")


def start_engine(resources: Resources, store: "Store") -> "Engine":
    from ablations.execution.engines.local import LocalEngine

    return LocalEngine(resources)
