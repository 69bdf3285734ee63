"""The worker as a run sees it. Here a run has the worker to itself."""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

T = TypeVar("T")


def terminate() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.raise_signal(signal.SIGTERM)


class Host:
    def __init__(self) -> None:
        self.notes: list[str] = []
        """Warnings for the user."""
        self._is_signalled = False

    def runs(self) -> int:
        """How many are in this worker."""
        return 1

    def clock(self) -> float:
        """The seconds that count as this run's."""
        return time.perf_counter()

    def hold_stop(self) -> None:
        """From now on, SIGTERM waits for `stop`, so that a training can save its step."""
        signal.signal(signal.SIGTERM, lambda *_: setattr(self, "_is_signalled", True))

    def is_stopping(self) -> bool:
        return self._is_signalled

    def stop(self) -> None:
        terminate()

    @contextmanager
    def fitting(self, module: Any, device: str, environment: dict[str, str]) -> Iterator[Any]:
        """Around a Trainer's fit. Yields options for it, and may add to the run's environment."""
        yield {}

    def after_step(self, step: int, device: Any) -> None:
        pass

    def before_waiting(self) -> None:
        """The run is about to read from its GPU, and so to wait for it."""

    def to_cpu(self, tensors: T) -> T:
        """Before they are saved."""
        return tensors

    def to_device(self, weights: T, device: str) -> T:
        """Before a model loads them."""
        return weights

    def compute(self, function: Callable[..., T], *arguments: Any) -> T:
        """A long computation in plain Python."""
        return function(*arguments)
