"""What one optimizer step trains on."""

from dataclasses import dataclass
from typing import Generic, Protocol, Self, TypeVar

import torch
from torch import Tensor


class Movable(Protocol):
    def to(self, device: torch.device) -> Self: ...


B = TypeVar("B", bound=Movable)


@dataclass
class Update(Generic[B]):
    batches: list[B]
    """This process's share."""
    tokens: int
    """Target tokens in the whole update."""
    seed: int
    """For dropout."""


def moved(x: Tensor, device: torch.device) -> Tensor:
    return x.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else x.to(device)
