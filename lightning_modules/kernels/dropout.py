"""Dropout from 16 random bits per element; PyTorch's own draws a double for each."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from lightning_modules.kernels.arrays import Array, as_array
from lightning_modules.kernels.simd import kernel

_LEVELS = 2**16


@kernel
def _mask(x: Array, draws: Array, threshold: int, out: Array) -> None:
    scale = np.float32(_LEVELS / (_LEVELS - threshold))
    for at in range(len(x)):
        out[at] = x[at] * (scale if draws[at] >= np.uint16(threshold) else np.float32(0))


def _masked(x: Tensor, draws: Array, threshold: int) -> Tensor:
    out = torch.empty(x.shape)
    _mask(as_array(x).ravel(), draws, threshold, out.numpy().ravel())
    return out


class _Dropout(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, rate: float) -> Tensor:
        # Seeded from PyTorch's generator, so that torch.manual_seed decides the mask.
        generator = np.random.SFC64(int(torch.randint(2**62, ())))
        ctx.draws = generator.random_raw(x.numel() // 4 + 1).view(np.uint16)
        ctx.threshold = min(round(rate * _LEVELS), _LEVELS - 1)
        return _masked(x, ctx.draws, ctx.threshold)

    @staticmethod
    def backward(ctx: Any, *d_outputs: Tensor) -> tuple[Tensor, None]:
        return _masked(d_outputs[0], ctx.draws, ctx.threshold), None


def dropout(x: Tensor, rate: float) -> Tensor:
    """The rate is rounded to a multiple of 2^-16, and the rescaling uses the rounded rate."""
    output: Tensor = _Dropout.apply(x, rate)  # type: ignore[no-untyped-call]
    return output
