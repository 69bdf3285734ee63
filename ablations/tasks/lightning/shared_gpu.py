"""A training on a GPU that other runs share. Whenever one waits for the GPU, they all do."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch
from pytorch_lightning import LightningModule, Trainer
from pytorch_lightning.accelerators import CUDAAccelerator
from pytorch_lightning.strategies import SingleDeviceStrategy
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

from ablations.tasks import turns
from lightning_modules.training.graphs import own_stream
from lightning_modules.training.learner import Learner

T = TypeVar("T")

_STEPS_A_TURN = 8


class _Accelerator(CUDAAccelerator):
    def setup(self, trainer: Trainer) -> None:
        """Lightning's frees cuBLAS's scratch memory, which other runs' graphs still write to."""


class SharedGpu(SingleDeviceStrategy):
    def __init__(self) -> None:
        super().__init__("cuda:0", _Accelerator())

    def model_to_device(self) -> None:
        assert self.model is not None
        self.model.to(self.root_device, non_blocking=True)

    def teardown(self) -> None:
        """Leaves that memory alone too, and the model on the GPU, where it is scored."""


@contextmanager
def replaying(module: LightningModule, give_up: Callable[[str], None]) -> Iterator[None]:
    assert isinstance(module, Learner)
    with own_stream() as graphs, module.capturing(graphs, give_up):
        yield


def catch_up() -> None:
    """Lets the others run until the GPU has done all that this run has asked of it."""
    if torch.cuda.is_initialized():
        turns.wait_until(torch.cuda.current_stream().query)


class Pace:
    """Ends a run's turns. It stays at most two ahead of the GPU, whose full queue would block."""

    def __init__(self) -> None:
        self._last_turn: torch.cuda.Event | None = None

    def after(self, step: int, device: torch.device) -> None:
        if device.type != "cuda":
            turns.give_way()
        elif step % _STEPS_A_TURN == 0:
            earlier, self._last_turn = self._last_turn, torch.cuda.current_stream().record_event()
            turns.give_way()
            if earlier is not None:
                turns.wait_until(earlier.query)


def to_host(state: T) -> T:
    """With its tensors on the host, after one wait for each type and not one for each tensor."""
    on_gpu = [x for x in tree_leaves(state) if isinstance(x, Tensor) and x.is_cuda]
    copies: dict[Tensor, Tensor] = {}
    for dtype in {x.dtype for x in on_gpu}:
        alike = [x for x in on_gpu if x.dtype == dtype]
        flat = torch.cat([x.detach().flatten() for x in alike]).cpu()
        parts = zip(alike, flat.split([x.numel() for x in alike]), strict=True)
        copies |= {x: part.view(x.shape).clone() for x, part in parts}
    result: T = tree_map_only(Tensor, lambda x: copies.get(x, x), state) if copies else state
    return result


def to_device(weights: T, device: str) -> T:
    """On the device, without a wait."""
    result: T = tree_map_only(Tensor, lambda x: x.to(device, non_blocking=True), weights)
    return result
