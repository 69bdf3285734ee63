"""Mixed precision on a CPU: bfloat16 inside matrix products, float32 between them.

Plain autocast would leave activations in bfloat16, which none of our kernels take.
"""

from functools import cache
from typing import Any

import torch
from torch import Tensor

_ROWS = 64
"""oneDNN compiles a kernel for each shape of a product, and every batch has its own token count."""


@cache
def is_native() -> bool:
    has_onednn = torch.backends.mkldnn.is_available()
    return bool(has_onednn and torch.ops.mkldnn._is_mkldnn_bf16_supported())


def is_asked_for(x: Tensor) -> bool:
    mixed = x.is_cpu and torch.is_autocast_enabled("cpu")
    return mixed and torch.get_autocast_dtype("cpu") == torch.bfloat16


def narrowed(x: Tensor) -> Tensor:
    """[rows, columns] in bfloat16, with rows of zeros added."""
    padded = x.new_empty(len(x) + -len(x) % _ROWS, x.shape[1], dtype=torch.bfloat16)
    padded[: len(x)], padded[len(x) :] = x, 0
    return padded


def product(a: Tensor, b: Tensor) -> Tensor:
    """Where PyTorch has only a slow fallback, float32 sums are rounded as the hardware would."""
    if is_native():
        return a @ b
    with torch.autocast("cpu", enabled=False):
        return (a.float() @ b.float()).bfloat16()


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        rows, matrix = narrowed(x), weight.bfloat16()
        ctx.save_for_backward(rows, matrix)
        output = product(rows, matrix.T)[: len(x)].float()
        return output if bias is None else output.add_(bias)

    @staticmethod
    def backward(ctx: Any, *d_outputs: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        (rows, matrix), (d_output,) = ctx.saved_tensors, d_outputs
        d_rows = narrowed(d_output)
        d_x = product(d_rows, matrix)[: len(d_output)].float()
        d_bias = d_output.sum(0) if ctx.needs_input_grad[2] else None
        return d_x, product(d_rows.T, rows).float(), d_bias


def linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """As `F.linear`. The result is float32."""
    flat: Tensor = _Linear.apply(x.reshape(-1, x.shape[-1]), weight, bias)  # type: ignore[no-untyped-call]
    return flat if x.ndim == 2 else flat.view(*x.shape[:-1], -1)
