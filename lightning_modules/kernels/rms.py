"""RMSNorm in one pass each way; on a CPU, PyTorch composes it of six operations."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from lightning_modules.kernels.arrays import Array, as_array
from lightning_modules.kernels.simd import LANES, kernel, load, splat, total


@kernel
def _dot(a: Array, b: Array, start: int, width: int) -> Any:
    whole, sums = start + width - width % LANES, splat(0)
    for at in range(start, whole, LANES):
        sums = sums + load(a, at) * load(b, at)
    summed = total(sums)
    for at in range(whole, start + width):
        summed += a[np.uint64(at)] * b[np.uint64(at)]
    return summed


@kernel
def _forward(x: Array, gain: Array, eps: float, out: Array, inverses: Array) -> None:
    width = len(gain)
    for row in range(len(inverses)):
        start = row * width
        inverse = inverses[row] = np.float32(1 / np.sqrt(_dot(x, x, start, width) / width + eps))
        for column in range(width):
            at = np.uint64(start + column)
            out[at] = x[at] * inverse * gain[column]


@kernel
def _backward(x: Array, gain: Array, inverses: Array, d: Array, d_x: Array, d_gain: Array) -> None:
    width = len(gain)
    for row in range(len(inverses)):
        start, inverse = row * width, inverses[row]
        for column in range(width):
            at = np.uint64(start + column)
            d_x[at] = d[at] * inverse * gain[column]
            d_gain[column] += d[at] * inverse * x[at]
        along = _dot(d_x, x, start, width) * inverse * inverse / np.float32(width)
        for column in range(width):
            at = np.uint64(start + column)
            d_x[at] -= x[at] * along


class _RmsNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, gain: Tensor, eps: float) -> Tensor:
        out, inverses = torch.empty(x.shape), torch.empty(x.numel() // len(gain))
        _forward(as_array(x).ravel(), as_array(gain), eps, out.numpy().ravel(), inverses.numpy())
        ctx.save_for_backward(x, gain, inverses)
        return out

    @staticmethod
    def backward(ctx: Any, *d_outputs: Tensor) -> tuple[Tensor, Tensor, None]:
        x, gain, _ = ctx.saved_tensors
        d_x, d_gain = torch.empty(x.shape), torch.zeros(gain.shape)
        _backward(*(as_array(t).ravel() for t in (*ctx.saved_tensors, d_outputs[0], d_x, d_gain)))
        return d_x, d_gain, None


def rms_norm(x: Tensor, gain: Tensor, eps: float) -> Tensor:
    """Over the last dimension."""
    if x.shape[-1:] != gain.shape:
        raise ValueError("the gains do not fit the input")
    output: Tensor = _RmsNorm.apply(x, gain, eps)  # type: ignore[no-untyped-call]
    return output
