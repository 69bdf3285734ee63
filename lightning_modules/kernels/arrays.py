"""Between tensors and the arrays that kernels take."""

from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

Array = NDArray[Any]


def suits_kernels(tensor: Tensor) -> bool:
    return tensor.is_cpu and tensor.dtype == torch.float32


def as_array(tensor: Tensor) -> Array:
    """Shares the memory of a contiguous tensor, so a kernel can write its result there."""
    return tensor.detach().contiguous().numpy()
