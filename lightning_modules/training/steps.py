"""What one optimizer step trains on."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Generic, Protocol, Self, TypeVar

import torch
from torch import Tensor


class Movable(Protocol):
    def __iter__(self) -> Iterator[Tensor]: ...

    def to(self, device: torch.device) -> Self: ...

    def padded(self, most_tokens: int) -> Self:
        """In one of a few shapes, with the same loss. No batch has more labels than that."""


B = TypeVar("B", bound=Movable)


@dataclass
class StepData(Generic[B]):
    batches: list[B]
    """This process's share."""
    tokens: int
    """Target tokens in the whole step."""
    seed: int
    """For dropout."""


def seed_dropout(seed: int, device: torch.device) -> None:
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.manual_seed(seed)


def moved(x: Tensor, device: torch.device) -> Tensor:
    return x.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else x.to(device)
