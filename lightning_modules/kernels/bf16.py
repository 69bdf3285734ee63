"""Mixed precision on a CPU: bfloat16 inside matrix products, float32 between them.

Plain autocast would leave activations in bfloat16, which none of our kernels take. A processor
without bfloat16 products has only a slow fallback for them, so there the same values are held in
float32, and each product is rounded as the hardware would round it.
"""

from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lightning_modules.kernels.arrays import Array, as_array
from lightning_modules.kernels.simd import kernel

_ROWS = 64
"""oneDNN compiles a kernel for each shape of a product, and every batch has its own token count."""


@cache
def is_native() -> bool:
    has_onednn = torch.backends.mkldnn.is_available()
    return bool(has_onednn and torch.ops.mkldnn._is_mkldnn_bf16_supported())


def is_asked_for(x: Tensor) -> bool:
    mixed = x.is_cpu and torch.is_autocast_enabled("cpu")
    return mixed and torch.get_autocast_dtype("cpu") == torch.bfloat16


@kernel
def _round(x: Array, out: Array) -> None:
    """To the nearest upper half of the bits, with ties to even."""
    for at in range(len(x)):
        bits = np.float32(x[at]).view(np.uint32)
        nearest = np.uint32((bits + 0x7FFF + ((bits >> 16) & 1)) & 0xFFFF0000).view(np.float32)
        out[at] = np.float32(np.nan) if np.isnan(x[at]) else nearest  # a NaN could carry to 0


def rounded(x: Tensor) -> Tensor:
    """A copy with bfloat16's values, for `product`."""
    if is_native():
        return x.bfloat16()
    out = torch.empty(x.shape)
    _round(as_array(x.float()).ravel(), out.numpy().ravel())
    return out


def narrowed(x: Tensor) -> Tensor:
    """As `rounded`, for [rows, columns]. Rows of zeros may be added."""
    if not is_native():
        return rounded(x)
    padded = x.new_empty(len(x) + -len(x) % _ROWS, x.shape[1], dtype=torch.bfloat16)
    padded[: len(x)], padded[len(x) :] = x, 0
    return padded


def product(a: Tensor, b: Tensor, rows: int | None = None) -> Tensor:
    """In float32. `rows` says how many `a` had before it was narrowed."""
    if is_native():
        return (a @ b)[:rows].float()
    return rounded(torch.mm(a, b, out=a.new_empty(len(a), b.shape[1])))  # `out` keeps autocast away


class _LinearInBf16(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        rows, matrix = narrowed(x), rounded(weight)
        ctx.save_for_backward(rows, matrix)
        output = product(rows, matrix.T, len(x))
        return output if bias is None else output.add_(bias)

    @staticmethod
    def backward(ctx: Any, *d_outputs: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        (rows, matrix), (d_output,) = ctx.saved_tensors, d_outputs
        d_rows = narrowed(d_output)
        d_x = product(d_rows, matrix, len(d_output))
        d_bias = d_output.sum(0) if ctx.needs_input_grad[2] else None
        return d_x, product(d_rows.T, rows), d_bias


def linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """As `F.linear`. The result is float32."""
    flat: Tensor = _LinearInBf16.apply(x.reshape(-1, x.shape[-1]), weight, bias)  # type: ignore[no-untyped-call]
    return flat if x.ndim == 2 else flat.view(*x.shape[:-1], -1)
