"""The numbers that a module keeps outside its weights, such as a temperature that it anneals."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import nn


def plain_state(module: nn.Module) -> dict[str, dict[str, Any]]:
    return {
        path: {
            name: x.detach().clone() if isinstance(x, torch.Tensor) else x
            for name, x in vars(part).items()
            if name != "training" and _is_a_number(x)
        }
        for path, part in module.named_modules()
    }


def restore_plain_state(module: nn.Module, state: Mapping[str, Mapping[str, Any]]) -> None:
    for path, part in module.named_modules():
        for name, value in state.get(path, {}).items():
            if isinstance(value, torch.Tensor):
                value = value.to(getattr(vars(part).get(name), "device", value.device), copy=True)
            vars(part)[name] = value


def _is_a_number(value: Any) -> bool:
    if isinstance(value, torch.Tensor):
        return value.ndim == 0 and not value.requires_grad
    return type(value) in (bool, int, float) or isinstance(value, np.number)
