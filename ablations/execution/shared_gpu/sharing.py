"""`--together` and `--capture`, and what follows from them for an engine."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

from ablations.records.plan import Record
from lightning_modules.errors import InputError

if TYPE_CHECKING:
    from ablations.execution.pool import Pool
    from ablations.execution.process import WorkerProcess

T = TypeVar("T")

MOST_TOGETHER = 32
"""PyTorch has this many streams for a GPU."""
_MOST_WORKERS_PER_GPU = 4
"""With CUDA graphs a core needs half a millisecond a step, and a GPU may need less."""


class Sharing(Record):
    together: int | None = None
    capture: bool = False

    @property
    def runs_per_worker(self) -> int:
        return self.together or (MOST_TOGETHER if self.capture else 1)

    @property
    def is_used(self) -> bool:
        return self.capture or self.runs_per_worker > 1

    def require_possible(self, devices: int, gpus: float | None) -> None:
        if self.together is not None and self.together < 1:
            raise InputError(f"--together is {self.together}, but it must be 1 or more.")
        if self.runs_per_worker > MOST_TOGETHER:
            raise InputError(f"--together is {self.together}, but the most is {MOST_TOGETHER}.")
        if devices > 1 and self.is_used:
            raise InputError("--capture and --together go with one GPU a run, not with --devices.")
        if self.capture and gpus == 0:
            raise InputError("--capture needs a GPU, and there is none.")

    def workers_per_gpu(self, free_cores: int) -> int:
        is_grouped = self.capture and self.runs_per_worker > 1
        return max(1, min(_MOST_WORKERS_PER_GPU, free_cores)) if is_grouped else 1

    def groups(self, jobs: Sequence[T], workers: int | None) -> list[list[T]]:
        """For a scheduler, which hands a worker one task. Each gets long jobs and short ones."""
        count = max(math.ceil(len(jobs) / self.runs_per_worker), min(workers or 0, len(jobs)))
        return [list(jobs[first::count]) for first in range(count)]

    def pool(self, slots: int, start: Callable[[int], "WorkerProcess"], gpus: int = 1) -> "Pool":
        from ablations.execution.pool import Pool
        from ablations.execution.shared_gpu.pool import SharingPool

        return SharingPool(slots, start, gpus) if self.runs_per_worker > 1 else Pool(slots, start)
