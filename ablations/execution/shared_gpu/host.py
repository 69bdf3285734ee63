"""A training on a GPU that other runs share. Whenever one waits for the GPU, they all do."""

import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
from pytorch_lightning import Trainer
from pytorch_lightning.accelerators import CUDAAccelerator
from pytorch_lightning.strategies import SingleDeviceStrategy
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

from ablations.execution.shared_gpu.threads import Turns
from ablations.tasks.environment import SHARED
from ablations.tasks.host import Host
from lightning_modules.training.cuda_graphs.capture import capturing
from lightning_modules.training.cuda_graphs.streams import own_stream

T = TypeVar("T")

_STEPS_A_TURN = 8
_CALL = (
    "import pickle, sys; function, arguments = pickle.load(sys.stdin.buffer); "
    "sys.stdout.buffer.write(pickle.dumps(function(*arguments)))"
)


class _Accelerator(CUDAAccelerator):
    def setup(self, trainer: Trainer) -> None:
        """Lightning's frees cuBLAS's scratch memory, which other runs' graphs still write to."""


class _SharedGpu(SingleDeviceStrategy):
    def __init__(self) -> None:
        super().__init__("cuda:0", _Accelerator())

    def model_to_device(self) -> None:
        assert self.model is not None
        self.model.to(self.root_device, non_blocking=True)

    def teardown(self) -> None:
        """Leaves that memory alone too, and the model on the GPU, where it is scored."""


class GraphHost(Host):
    """With `capture`, a training on a GPU replays its steps as CUDA graphs."""

    def __init__(self, capture: bool) -> None:
        super().__init__()
        self._capture = capture

    @contextmanager
    def fitting(self, module: Any, device: str, environment: dict[str, str]) -> Iterator[Any]:
        if device == "cpu" or not self._capture:
            yield {}
            return

        def give_up(cause: str) -> None:
            environment["updates"] = "plain"
            self.notes.append(f"A model cannot run as a CUDA graph, so it trains slower: {cause}.")

        environment["updates"] = "captured"
        with own_stream() as graphs, capturing(module, graphs, give_up):
            yield {}


class SharedHost(GraphHost):
    """Of a run that takes turns with others. It gives way wherever it would hold them up."""

    def __init__(self, turns: Turns, capture: bool) -> None:
        super().__init__(capture)
        self._turns = turns
        self._last_turn: torch.cuda.Event | None = None

    def runs(self) -> int:
        return self._turns.size

    def clock(self) -> float:
        """Each run gets its share, so that their times add up to the worker's."""
        return self._turns.clock()

    def hold_stop(self) -> None:
        self._turns.unsaved.add(threading.current_thread())

    def is_stopping(self) -> bool:
        return self._turns.stopping

    def stop(self) -> None:
        self._turns.retire()

    @contextmanager
    def fitting(self, module: Any, device: str, environment: dict[str, str]) -> Iterator[Any]:
        environment |= SHARED
        try:
            with super().fitting(module, device, environment):
                yield {} if device == "cpu" else {"accelerator": "auto", "strategy": _SharedGpu()}
        finally:
            self._turns.unsaved.discard(threading.current_thread())

    def after_step(self, step: int, device: Any) -> None:
        """A run stays at most two turns ahead of the GPU, whose full queue would block."""
        if device.type != "cuda":
            self._give_way()
        elif step % _STEPS_A_TURN == 0:
            earlier, self._last_turn = self._last_turn, torch.cuda.current_stream().record_event()
            self._give_way()
            if earlier is not None:
                self._give_way_until(earlier.query)

    def before_waiting(self) -> None:
        if torch.cuda.is_initialized():
            self._give_way_until(torch.cuda.current_stream().query)

    def to_cpu(self, tensors: T) -> T:
        """With one wait for each type, and not one for each tensor."""
        on_gpu = [x for x in tree_leaves(tensors) if isinstance(x, Tensor) and x.is_cuda]
        copies: dict[Tensor, Tensor] = {}
        for dtype in {x.dtype for x in on_gpu}:
            alike = [x for x in on_gpu if x.dtype == dtype]
            flat = torch.cat([x.detach().flatten() for x in alike]).cpu()
            parts = zip(alike, flat.split([x.numel() for x in alike]), strict=True)
            copies |= {x: part.view(x.shape).clone() for x, part in parts}
        moved: T = tree_map_only(Tensor, lambda x: copies.get(x, x), tensors) if copies else tensors
        return moved

    def to_device(self, weights: T, device: str) -> T:
        """Without a wait."""
        moved: T = tree_map_only(Tensor, lambda x: x.to(device, non_blocking=True), weights)
        return moved

    def compute(self, function: Callable[..., T], *arguments: Any) -> T:
        """In a process, and so with a GIL, of its own."""
        command, call = [sys.executable, "-P", "-c", _CALL], pickle.dumps((function, arguments))
        with self._turns.off_turn(), self._turns.helpers:
            done = subprocess.run(command, input=call, capture_output=True, check=False)
        result: T = function(*arguments) if done.returncode else pickle.loads(done.stdout)
        return result

    def _give_way(self) -> None:
        with self._turns.off_turn():
            pass

    def _give_way_until(self, is_ready: Callable[[], bool]) -> None:
        while self._turns.size > 1 and not is_ready():
            self._give_way()
