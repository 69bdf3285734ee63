"""PyTorch's optimizers and layers as plug-ins, without hashing all of PyTorch's source."""

from typing import Any


def __getattr__(name: str) -> Any:
    import torch

    for module in (torch.optim, torch.nn):
        if isinstance(found := getattr(module, name, None), type):
            return found
    raise AttributeError(f"torch.optim and torch.nn have no class '{name}'")
