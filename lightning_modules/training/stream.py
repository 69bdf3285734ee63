"""An endless stream of steps for Lightning."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from pytorch_lightning import LightningDataModule

from lightning_modules.training.steps import StepData


class StepStream(LightningDataModule):
    """`at(step, rank, processes)` gives each step."""

    def __init__(self, at: Callable[[int, int, int], StepData[Any]]) -> None:
        super().__init__()
        self._at = at

    def __iter__(self) -> Iterator[StepData[Any]]:
        """Starts at the trainer's step, so a resumed run sees what an unbroken one would."""
        assert self.trainer is not None
        for step in itertools.count(self.trainer.global_step):
            yield self._at(step, self.trainer.global_rank, self.trainer.world_size)

    def train_dataloader(self) -> Iterable[StepData[Any]]:
        return self

    def transfer_batch_to_device(self, batch: Any, device: Any, dataloader_idx: int) -> Any:
        return batch  # a pass moves its own part, padded or not
