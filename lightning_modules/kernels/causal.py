"""Causal attention on packed text, for heads too narrow for a matrix library.

A vector holds 16 neighbouring queries of one head, so a softmax never sums across lanes, and the
keys after them are never touched. The backward pass recomputes the weights.
"""

from typing import Any

import numpy as np
import torch
from llvmlite import binding
from torch import Tensor

from lightning_modules.kernels.arrays import Array, as_array
from lightning_modules.kernels.simd import (
    LANES,
    broadcast,
    exp,
    kernel,
    load,
    maximum,
    splat,
    store,
)

_ROWS = 8 if binding.get_host_cpu_features().get("avx512f") else 4
"""Sums that a product keeps in registers. Without AVX-512, each takes two of only 16."""
_LANE_NUMBERS = np.arange(LANES, dtype=np.float32)
_SEES = np.triu(np.ones((LANES, LANES), np.float32)).ravel()
"""[keys, queries] within one block."""


@kernel
def _put(out: Array, at: int, step: int, adds: bool, sums: Any) -> None:
    s0, s1, s2, s3 = sums
    if adds:
        s0, s1 = s0 + load(out, at), s1 + load(out, at + step)
        s2, s3 = s2 + load(out, at + 2 * step), s3 + load(out, at + 3 * step)
    store(out, at, s0)
    store(out, at + step, s1)
    store(out, at + 2 * step, s2)
    store(out, at + 3 * step, s3)


@kernel
def _product(a: Array, a_steps: Any, b: Array, b_at: Any, shape: Any, out: Array, to: Any) -> None:
    """out[m] = Σ_k a[m, k] · b[k] for `shape` (m, k), where out[m] and b[k] are vectors.

    `b_at` is (start, step), and `to` is (start, step, whether to add to what is there).
    """
    (rows, terms), (down, along), (start, step, adds) = shape, a_steps, to
    for m in range(0, rows, _ROWS):
        s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = splat(0)
        for k in range(terms):
            x, at = load(b, b_at[0] + k * b_at[1]), m * down + k * along
            s0, s1 = s0 + broadcast(a, at) * x, s1 + broadcast(a, at + down) * x
            s2, s3 = s2 + broadcast(a, at + 2 * down) * x, s3 + broadcast(a, at + 3 * down) * x
            if _ROWS == 8:
                at += 4 * down
                s4, s5 = s4 + broadcast(a, at) * x, s5 + broadcast(a, at + down) * x
                s6, s7 = s6 + broadcast(a, at + 2 * down) * x, s7 + broadcast(a, at + 3 * down) * x
        _put(out, start + m * step, step, adds, (s0, s1, s2, s3))
        if _ROWS == 8:
            _put(out, start + (m + 4) * step, step, adds, (s4, s5, s6, s7))


@kernel
def _padded(size: int) -> int:
    return (size + LANES - 1) // LANES * LANES


@kernel
def _copy(x: Array, text: int, head: int, tile: Array, steps: Any, reading: bool) -> None:
    """Between one head of `x` and a tile with these steps for a position and a column."""
    _, length, heads, width = x.shape
    flat = x.ravel()
    for row in range(length):
        at, to = ((text * length + row) * heads + head) * width, row * steps[0]
        for column in range(width):
            if reading:
                tile[np.uint64(to + column * steps[1])] = flat[np.uint64(at + column)]
            else:
                flat[np.uint64(at + column)] = tile[np.uint64(to + column * steps[1])]


@kernel
def _softmax(scores: Array, first: int, scale: float, slope: float, constants: Any) -> Any:
    """Leaves [keys, queries] unnormalized, and returns the inverses of their sums."""
    lanes, sees = constants
    queries, peak, mass = load(lanes, 0) + splat(first), splat(-3e38), splat(0)
    key = splat(0)
    for j in range(first + LANES):
        score = load(scores, j * LANES) * splat(scale) + (key - queries) * splat(slope)
        if j >= first:
            score = score + (load(sees, (j - first) * LANES) - splat(1)) * splat(1e38)
        store(scores, j * LANES, score)
        peak, key = maximum(score, peak), key + splat(1)
    for j in range(first + LANES):
        weight = exp(load(scores, j * LANES) - peak)
        if j >= first:
            weight = weight * load(sees, (j - first) * LANES)
        store(scores, j * LANES, weight)
        mass = mass + weight
    return splat(1) / mass


@kernel
def _softmax_backward(weights: Array, inverse: Any, d: Array, keys: int, scale: float) -> None:
    """Normalizes the weights, and turns their gradient into the scores'."""
    mean = splat(0)
    for at in range(0, keys * LANES, LANES):
        weight = load(weights, at) * inverse
        store(weights, at, weight)
        mean = mean + weight * load(d, at)
    for at in range(0, keys * LANES, LANES):
        store(d, at, load(weights, at) * (load(d, at) - mean) * splat(scale))


@kernel
def _attend(inputs: Any, scale: float, output: Array, backward: bool, gradients: Any) -> None:
    """Forward, it fills `output`. Backward, `output` holds its gradient and it fills the rest."""
    (q, k, v, slopes), (d_q, d_k, d_v) = inputs, gradients
    texts, length, heads, d_key = q.shape
    d_value, constants = v.shape[3], (_LANE_NUMBERS.copy(), _SEES.copy())
    # A tile is [positions, columns]; one whose name ends in _t is [columns, positions].
    span, wide = _padded(length), _padded(max(d_key, d_value))
    rows, columns, across = (wide, 1), (1, span + LANES), (1, wide)
    tiles = np.zeros((9, (span + LANES) * wide), np.float32)
    qs, qs_t, ks, vs, outs, outs_t, d_qs_t, d_ks, d_vs = [tiles[n] for n in range(9)]
    weights, d_scores = np.empty(span * LANES, np.float32), np.empty(span * LANES, np.float32)
    block, down = (0, LANES, False), columns[1]
    for pair in range(texts * heads):
        text, head = divmod(pair, heads)
        _copy(q, text, head, qs_t, columns, True)
        _copy(k, text, head, ks, rows, True)
        _copy(v, text, head, vs, rows, True)
        if backward:
            _copy(q, text, head, qs, rows, True)
            _copy(output, text, head, outs, rows, True)
            _copy(output, text, head, outs_t, columns, True)
            d_ks[:] = d_vs[:] = 0
        for first in range(0, span, LANES):
            keys, here = first + LANES, (first, down, False)
            _product(ks, rows, qs_t, (first, down), (keys, d_key), weights, block)
            inverse = _softmax(weights, first, scale, slopes[head], constants)
            if not backward:
                _product(vs, across, weights, (0, LANES), (d_value, keys), outs_t, here)
                for at in range(first, first + d_value * down, down):
                    store(outs_t, at, load(outs_t, at) * inverse)
                continue
            _product(vs, rows, outs_t, (first, down), (keys, d_value), d_scores, block)
            _softmax_backward(weights, inverse, d_scores, keys, scale)
            _product(ks, across, d_scores, (0, LANES), (d_key, keys), d_qs_t, here)
            for column in range(0, wide, LANES):
                band, to = (first * wide + column, wide), (column, wide, True)
                _product(d_scores, (LANES, 1), qs, band, (keys, LANES), d_ks, to)
                _product(weights, (LANES, 1), outs, band, (keys, LANES), d_vs, to)
        if backward:
            _copy(d_q, text, head, d_qs_t, columns, False)
            _copy(d_k, text, head, d_ks, rows, False)
            _copy(d_v, text, head, d_vs, rows, False)
        else:
            _copy(output, text, head, outs_t, columns, False)


class _AttendCausally(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, q: Tensor, k: Tensor, v: Tensor, slopes: Tensor, scale: float) -> Tensor:
        inputs, output = tuple(as_array(x) for x in (q, k, v, slopes)), torch.empty(v.shape)
        _attend(inputs, scale, output.numpy(), False, inputs[:3])
        ctx.save_for_backward(q, k, v, slopes)
        ctx.scale = scale
        return output

    @staticmethod
    def backward(ctx: Any, *d_outputs: Tensor) -> tuple[Tensor | None, ...]:
        inputs = tuple(as_array(x) for x in ctx.saved_tensors)
        gradients = tuple(torch.empty(x.shape) for x in inputs[:3])
        arrays = tuple(x.numpy() for x in gradients)
        _attend(inputs, ctx.scale, as_array(d_outputs[0]), True, arrays)
        return *gradients, None, None


def attend_causally(q: Tensor, k: Tensor, v: Tensor, slopes: Tensor | None, scale: float) -> Tensor:
    """q, k, v and the result are [batch, length, heads, width]; ALiBi's `slopes` are [heads]."""
    slopes = torch.zeros(q.shape[2]) if slopes is None else slopes
    if q.shape != k.shape or q.shape[:3] != v.shape[:3] or slopes.shape != q.shape[2:3]:
        raise ValueError("the queries, keys, values and slopes do not fit each other")
    output: Tensor = _AttendCausally.apply(q, k, v, slopes, scale)  # type: ignore[no-untyped-call]
    return output
