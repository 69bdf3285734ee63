"""A small linear layer: one kernel each way, where autocast takes about ten."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

_NARROW = torch.bfloat16
_TILE, _WEIGHT_TILE = 64, 32


@triton.jit
def _load(
    at: tl.tensor, rows: tl.tensor, columns: tl.tensor, height: tl.tensor, width: tl.tensor
) -> Any:
    inside = (rows[:, None] < height) & (columns[None, :] < width)
    return tl.load(at + rows[:, None] * width + columns[None, :], inside, other=0)


@triton.jit
def _store(
    at: tl.tensor,
    rows: tl.tensor,
    columns: tl.tensor,
    height: tl.tensor,
    width: tl.tensor,
    tile: tl.tensor,
) -> None:
    inside = (rows[:, None] < height) & (columns[None, :] < width)
    tl.store(at + rows[:, None] * width + columns[None, :], tile, inside)


@triton.jit(do_not_specialize=["tokens"])
def _forward(
    x: tl.tensor,
    weight: tl.tensor,
    bias: tl.tensor,
    y: tl.tensor,
    tokens: tl.tensor,
    inputs: tl.tensor,
    outputs: tl.tensor,
    TILE: tl.constexpr,
) -> None:
    narrow = y.dtype.element_ty
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, inputs, TILE):
        inner = start + tl.arange(0, TILE)
        a = _load(x, rows, inner, tokens, inputs).to(narrow)
        b = _load(weight, columns, inner, outputs, inputs).to(narrow)
        total = tl.dot(a, tl.trans(b), total)
    if bias is not None:
        total += tl.load(bias + columns, columns < outputs, other=0)[None, :]
    _store(y, rows, columns, tokens, outputs, total)


@triton.jit(do_not_specialize=["tokens"])
def _backward(
    x: tl.tensor,
    weight: tl.tensor,
    d_y: tl.tensor,
    d_x: tl.tensor,
    d_weight: tl.tensor,
    d_bias: tl.tensor,
    tokens: tl.tensor,
    inputs: tl.tensor,
    outputs: tl.tensor,
    TILE: tl.constexpr,
    SMALL: tl.constexpr,
) -> None:
    """The first programs take the weight's tiles, which take longest; the others the input's."""
    narrow = d_y.dtype.element_ty
    number, across = tl.program_id(0), tl.cdiv(inputs, SMALL)
    weight_tiles = across * tl.cdiv(outputs, SMALL)
    if number < weight_tiles:
        units = number // across * SMALL + tl.arange(0, SMALL)
        features = number % across * SMALL + tl.arange(0, SMALL)
        total = tl.zeros((SMALL, SMALL), tl.float32)
        sums = tl.zeros((2 * TILE, SMALL), tl.float32)
        for start in range(0, tokens, 2 * TILE):
            some = start + tl.arange(0, 2 * TILE)
            gradient = _load(d_y, some, units, tokens, outputs)
            seen = _load(x, some, features, tokens, inputs).to(narrow)
            total = tl.dot(tl.trans(gradient), seen, total)
            sums += gradient
        _store(d_weight, units, features, outputs, inputs, total)
        tl.store(d_bias + units, tl.sum(sums, 0), (units < outputs) & (number % across == 0))
    else:
        rows = (number - weight_tiles) // tl.cdiv(inputs, TILE) * TILE + tl.arange(0, TILE)
        columns = (number - weight_tiles) % tl.cdiv(inputs, TILE) * TILE + tl.arange(0, TILE)
        product = tl.zeros((TILE, TILE), tl.float32)
        for start in range(0, outputs, TILE):
            inner = start + tl.arange(0, TILE)
            matrix = _load(weight, inner, columns, outputs, inputs).to(narrow)
            product = tl.dot(_load(d_y, rows, inner, tokens, outputs), matrix, product)
        _store(d_x, rows, columns, tokens, inputs, product)


def _tiles(height: int, width: int, side: int) -> tuple[int, int]:
    return -(-height // side), -(-width // side)


class _LinearOnGpu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        (outputs, inputs), tokens = weight.shape, x.numel() // x.shape[-1]
        y = x.new_empty(*x.shape[:-1], outputs, dtype=_NARROW)
        _forward[_tiles(tokens, outputs, _TILE)](
            x, weight, bias, y, tokens, inputs, outputs, _TILE, num_stages=1
        )
        ctx.save_for_backward(x, weight)
        return y

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, d_y: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        x, weight = ctx.saved_tensors
        (outputs, inputs), tokens = weight.shape, x.numel() // x.shape[-1]
        d_x, d_weight = torch.empty_like(x), torch.empty_like(weight)
        d_bias = weight.new_empty(outputs)
        grids = _tiles(outputs, inputs, _WEIGHT_TILE), _tiles(tokens, inputs, _TILE)
        _backward[(sum(down * across for down, across in grids),)](
            *(x, weight, d_y.contiguous(), d_x, d_weight, d_bias),
            *(tokens, inputs, outputs, _TILE, _WEIGHT_TILE),
            num_stages=1,  # a pipeline's shared memory would leave less room for other runs
        )
        return d_x, d_weight, d_bias if ctx.needs_input_grad[2] else None


def linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """As `F.linear` under autocast, but the weight's gradient is not rounded."""
    y: Tensor = _LinearOnGpu.apply(x.contiguous(), weight.contiguous(), bias)  # type: ignore[no-untyped-call]
    return y
