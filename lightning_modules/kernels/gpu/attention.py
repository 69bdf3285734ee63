"""Attention over short sentences: a program holds all the scores of one sentence and head.

PyTorch's kernels work in tiles of 64 × 64 or more, and fuse only widths that 8 divides.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

_SIZES = ["heads", "queries", "keys", "has_pattern"]


@triton.jit
def _places(
    heads: tl.tensor, length: tl.tensor, width: tl.tensor, SIDE: tl.constexpr, WIDTH: tl.constexpr
) -> Any:
    """This program's part of [batch, length, heads, width], and what of it exists."""
    sentence, head = tl.program_id(0) // heads, tl.program_id(0) % heads
    rows, columns = tl.arange(0, SIDE)[:, None], tl.arange(0, WIDTH)[None, :]
    places = ((sentence * length + rows) * heads + head) * width + columns
    return places, (rows < length) & (columns < width)


@triton.jit
def _weights(
    q: tl.tensor,
    k: tl.tensor,
    real: tl.tensor,
    pattern: tl.tensor,
    scale: tl.tensor,
    heads: tl.tensor,
    queries: tl.tensor,
    keys: tl.tensor,
    has_pattern: tl.tensor,
    SIDE: tl.constexpr,
) -> Any:
    rows, columns = tl.arange(0, SIDE)[:, None], tl.arange(0, SIDE)[None, :]
    is_real = tl.load(real + tl.program_id(0) // heads * keys + columns, columns < keys, other=0)
    listed = (rows < queries) & (columns < keys) & (has_pattern != 0)
    allowed = (is_real != 0) & (tl.load(pattern + rows * keys + columns, listed, other=1) != 0)
    scores = tl.where(allowed, tl.dot(q, tl.trans(k)) * scale, -3e38)
    powers = tl.where(allowed, tl.exp(scores - tl.max(scores, 1)[:, None]), 0)
    return powers / tl.maximum(tl.sum(powers, 1), 1e-30)[:, None]


@triton.jit(do_not_specialize=_SIZES)
def _forward(
    q_at: tl.tensor,
    k_at: tl.tensor,
    v_at: tl.tensor,
    real: tl.tensor,
    pattern: tl.tensor,
    out: tl.tensor,
    scale: tl.tensor,
    heads: tl.tensor,
    queries: tl.tensor,
    keys: tl.tensor,
    has_pattern: tl.tensor,
    d_k: tl.tensor,
    d_v: tl.tensor,
    SIDE: tl.constexpr,
    WIDTH: tl.constexpr,
) -> None:
    places, inside = _places(heads, queries, d_k, SIDE, WIDTH)
    q = tl.load(q_at + places, inside, other=0)
    places, inside = _places(heads, keys, d_k, SIDE, WIDTH)
    k = tl.load(k_at + places, inside, other=0)
    places, inside = _places(heads, keys, d_v, SIDE, WIDTH)
    v = tl.load(v_at + places, inside, other=0)
    weights = _weights(q, k, real, pattern, scale, heads, queries, keys, has_pattern, SIDE)
    places, inside = _places(heads, queries, d_v, SIDE, WIDTH)
    tl.store(out + places, tl.dot(weights.to(v.dtype), v), inside)


@triton.jit(do_not_specialize=_SIZES)
def _backward(
    q_at: tl.tensor,
    k_at: tl.tensor,
    v_at: tl.tensor,
    real: tl.tensor,
    pattern: tl.tensor,
    d_out_at: tl.tensor,
    d_q_at: tl.tensor,
    d_k_at: tl.tensor,
    d_v_at: tl.tensor,
    scale: tl.tensor,
    heads: tl.tensor,
    queries: tl.tensor,
    keys: tl.tensor,
    has_pattern: tl.tensor,
    d_k: tl.tensor,
    d_v: tl.tensor,
    SIDE: tl.constexpr,
    WIDTH: tl.constexpr,
) -> None:
    q_places, q_inside = _places(heads, queries, d_k, SIDE, WIDTH)
    k_places, k_inside = _places(heads, keys, d_k, SIDE, WIDTH)
    v_places, v_inside = _places(heads, keys, d_v, SIDE, WIDTH)
    places, inside = _places(heads, queries, d_v, SIDE, WIDTH)
    q, k = tl.load(q_at + q_places, q_inside, other=0), tl.load(k_at + k_places, k_inside, other=0)
    v = tl.load(v_at + v_places, v_inside, other=0)
    d_out = tl.load(d_out_at + places, inside, other=0)
    weights = _weights(q, k, real, pattern, scale, heads, queries, keys, has_pattern, SIDE)
    tl.store(d_v_at + v_places, tl.dot(tl.trans(weights.to(v.dtype)), d_out), v_inside)
    d_weights = tl.dot(d_out, tl.trans(v))
    centred = d_weights - tl.sum(d_weights * weights, 1)[:, None]
    d_scores = (weights * centred * scale).to(q.dtype)
    tl.store(d_q_at + q_places, tl.dot(d_scores, k), q_inside)
    tl.store(d_k_at + k_places, tl.dot(tl.trans(d_scores), q), k_inside)


def _launch(kernel: Any, seen: tuple[Any, ...], results: tuple[Tensor, ...], scale: float) -> None:
    q, k, v, real, pattern = seen
    (batch, queries, heads, d_k), keys, d_v = q.shape, k.shape[1], v.shape[3]
    # Few sizes, because each takes a second to compile.
    side = max(32, triton.next_power_of_2(max(queries, keys)))
    width = max(16, triton.next_power_of_2(max(d_k, d_v)))
    kernel[(batch * heads,)](
        *(q, k, v, real, real if pattern is None else pattern, *results, scale),
        *(heads, queries, keys, int(pattern is not None), d_k, d_v, side, width),
        num_warps=4 if side * max(side, width) > 32 * 32 else 1,
    )


class _AttendOnGpu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, scale: float, *seen: Any) -> Tensor:
        q, _, v, *_ = seen
        out: Tensor = q.new_empty(*q.shape[:3], v.shape[3])
        _launch(_forward, seen, (out,), scale)
        ctx.save_for_backward(*seen)
        ctx.scale = scale
        return out

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        seen = ctx.saved_tensors
        gradients = [torch.empty_like(x) for x in seen[:3]]
        _launch(_backward, seen, (d_out.contiguous(), *gradients), ctx.scale)
        return None, *gradients, None, None


def attend_on_gpu(
    q: Tensor, k: Tensor, v: Tensor, real: Tensor, pattern: Tensor | None, scale: float
) -> Tensor:
    """[batch, length, heads, width] each. A query that sees no key gets zeros."""
    q, k, v = (x.to(v.dtype).contiguous() for x in (q, k, v))
    pattern = None if pattern is None else pattern.contiguous()
    out: Tensor = _AttendOnGpu.apply(float(scale), q, k, v, real.contiguous(), pattern)  # type: ignore[no-untyped-call]
    return out
