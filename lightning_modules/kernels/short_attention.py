"""Attention for short sentences and narrow heads, where matrix libraries idle.

It works on tiles of 16 (sentence, head) pairs. The backward pass recomputes the weights, so only
the inputs are kept.

Additive scores use tanh(q + k) = 1 - 2 / (1 + e^2q · e^2k): one division for each of the
length² · d_k terms, and exponentials for just the queries and keys.
"""

from typing import Any

import torch
from torch import Tensor

from lightning_modules.kernels.arrays import Array, as_array
from lightning_modules.kernels.simd import LANES, exp, kernel, load, maximum, splat, store
from lightning_modules.kernels.tiles import gather, matmul, new_tile, scatter

ADDITIVE_LIMIT = 20.0
"""Beyond this size of q or k, e^2q · e^2k leaves float32's range."""


@kernel
def _gather_shared(shared: Any, heads: int, first: int, tiles: Any) -> None:
    """Tiles of what lanes share: each sentence's key mask, and each head's w and slope."""
    (real, w, slopes), (keep, ws, falls) = shared, tiles
    for lane in range(LANES):
        sentence, head = divmod(min(first + lane, len(real) * heads - 1), heads)
        falls[lane] = slopes[head]
        for key in range(real.shape[1]):
            keep[key * LANES + lane] = real[sentence, key]
        for column in range(w.shape[1]):
            ws[column * LANES + lane] = w[head, column]


@kernel
def _tanh_of_sum(exp_q: Any, exp_k: Any) -> Any:
    return splat(1) - splat(2) / (splat(1) + exp_q * exp_k)


@kernel
def _score(qs: Array, ks: Array, ws: Array, shape: Any, scores: Array) -> None:
    """Dot products if `ws` is empty. Otherwise additive, leaving e^2q and e^2k in the tiles."""
    queries, keys, width = shape
    if len(ws) == 0:
        matmul(qs, (width, 1), ks, (1, width), shape, scores)
        return
    for tile in (qs, ks):
        for at in range(0, len(tile), LANES):
            store(tile, at, exp(splat(2) * load(tile, at)))
    for i in range(queries):
        for j in range(keys):
            score = splat(0)
            for c in range(width):
                q, k = load(qs, (i * width + c) * LANES), load(ks, (j * width + c) * LANES)
                score = score + load(ws, c * LANES) * _tanh_of_sum(q, k)
            store(scores, (i * keys + j) * LANES, score)


@kernel
def _softmax(scores: Array, keep: Array, pattern: Array, falls: Array, scale: float) -> None:
    """In place. A query that may see no key gets zeros."""
    queries, keys = pattern.shape
    for i in range(queries):
        row = i * keys * LANES
        peak, mass = splat(-3e38), splat(0)
        for j in range(keys):
            if pattern[i, j]:
                padding = (load(keep, j * LANES) - splat(1)) * splat(1e38)
                bias = padding - load(falls, 0) * splat(abs(keys - queries + i - j))
                score = load(scores, row + j * LANES) * splat(scale) + bias
                store(scores, row + j * LANES, score)
                peak = maximum(score, peak)
        for j in range(keys):
            weight = splat(0)
            if pattern[i, j]:
                weight = exp(load(scores, row + j * LANES) - peak) * load(keep, j * LANES)
            store(scores, row + j * LANES, weight)
            mass = mass + weight
        inverse = splat(1) / maximum(mass, splat(1e-30))
        for j in range(keys):
            store(scores, row + j * LANES, load(scores, row + j * LANES) * inverse)


@kernel
def _softmax_backward(weights: Array, gradient: Array, keys: int, scale: float) -> None:
    """Turns the weights' gradient into the scores', in place."""
    for row in range(0, len(weights), keys * LANES):
        mean = splat(0)
        for at in range(row, row + keys * LANES, LANES):
            mean = mean + load(weights, at) * load(gradient, at)
        for at in range(row, row + keys * LANES, LANES):
            store(gradient, at, load(weights, at) * (load(gradient, at) - mean) * splat(scale))


@kernel
def _additive_backward(inputs: Any, d_scores: Array, shape: Any, gradients: Any) -> None:
    (qs, ks, ws), (d_qs, d_ks, d_ws) = inputs, gradients
    queries, keys, width = shape
    d_ks[:] = 0
    for c in range(width):
        w, d_w = load(ws, c * LANES), splat(0)
        for i in range(queries):
            q, d_q = load(qs, (i * width + c) * LANES), splat(0)
            for j in range(keys):
                at = (j * width + c) * LANES
                tanh = _tanh_of_sum(q, load(ks, at))
                d_score = load(d_scores, (i * keys + j) * LANES)
                d_sum = d_score * w * (splat(1) - tanh * tanh)
                d_w, d_q = d_w + d_score * tanh, d_q + d_sum
                store(d_ks, at, load(d_ks, at) + d_sum)
            store(d_qs, (i * width + c) * LANES, d_q)
        store(d_ws, c * LANES, d_w)


@kernel
def _attend(
    inputs: Any, masks: Any, scale: float, output: Array, backward: bool, gradients: Any
) -> None:
    """Forward, it fills `output`. Backward, `output` holds its gradient and it fills the rest."""
    (q, k, v, w), (real, pattern, slopes), (d_q, d_k, d_v, d_w) = inputs, masks, gradients
    batch, queries, heads, width = q.shape
    keys, values = v.shape[1], v.shape[3]
    qs, d_qs = new_tile(queries, width), new_tile(queries, width)
    ks, d_ks = new_tile(keys, width), new_tile(keys, width)
    vs, outs = new_tile(keys, values), new_tile(queries, values)
    ws, d_ws, keep = new_tile(1, w.shape[1]), new_tile(1, w.shape[1]), new_tile(1, keys)
    weights, d_scores, falls = new_tile(queries, keys), new_tile(queries, keys), new_tile(1, 1)
    for first in range(0, batch * heads, LANES):
        gather(q, first, qs)
        gather(k, first, ks)
        gather(v, first, vs)
        _gather_shared((real, w, slopes), heads, first, (keep, ws, falls))
        _score(qs, ks, ws, (queries, keys, width), weights)
        _softmax(weights, keep, pattern, falls, scale)
        if not backward:
            matmul(weights, (keys, 1), vs, (values, 1), (queries, values, keys), outs)
            scatter(outs, first, output)
            continue
        gather(output, first, outs)
        matmul(outs, (values, 1), vs, (1, values), (queries, keys, values), d_scores)
        _softmax_backward(weights, d_scores, keys, scale)
        matmul(weights, (1, keys), outs, (values, 1), (keys, values, queries), vs)
        scatter(vs, first, d_v)
        if len(ws) == 0:
            matmul(d_scores, (keys, 1), ks, (width, 1), (queries, width, keys), d_qs)
            matmul(d_scores, (1, keys), qs, (width, 1), (keys, width, queries), d_ks)
        else:
            _additive_backward((qs, ks, ws), d_scores, (queries, keys, width), (d_qs, d_ks, d_ws))
            for lane in range(min(LANES, batch * heads - first)):
                for column in range(width):
                    d_w[(first + lane) % heads, column] += d_ws[column * LANES + lane]
        scatter(d_qs, first, d_q)
        scatter(d_ks, first, d_k)


class _AttendInTiles(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, q: Tensor, k: Tensor, v: Tensor, w: Tensor, masks: Any, scale: float
    ) -> Tensor:
        inputs = tuple(as_array(x) for x in (q, k, v, w))
        output = q.new_empty(*q.shape[:3], v.shape[3])
        _attend(inputs, masks, scale, output.numpy(), False, inputs)
        ctx.save_for_backward(q, k, v, w)
        ctx.masks, ctx.scale = masks, scale
        return output

    @staticmethod
    def backward(ctx: Any, *d_outputs: Tensor) -> tuple[Tensor | None, ...]:
        inputs = tuple(as_array(x) for x in ctx.saved_tensors)
        gradients = (*(torch.empty(x.shape) for x in inputs[:3]), torch.zeros(inputs[3].shape))
        arrays = tuple(x.numpy() for x in gradients)
        _attend(inputs, ctx.masks, ctx.scale, as_array(d_outputs[0]), True, arrays)
        return *gradients, None, None


def attend_in_tiles(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    w: Tensor | None,
    real: Tensor,
    pattern: Tensor,
    scale: float,
    slopes: Tensor | None = None,
) -> Tensor:
    """q, k, v and the result are [batch, length, heads, width].

    `w` is [heads, d_k] for additive scores. `real` [batch, keys] marks the keys that are not
    padding, and `pattern` [queries, keys] those that each query may see. ALiBi's `slopes` are
    [heads], and take the queries to be the last positions.
    """
    if real.shape != k.shape[:2] or pattern.shape != (q.shape[1], k.shape[1]):
        raise ValueError("the masks do not fit the queries and keys")
    if k.shape[:3] != v.shape[:3] or (q.shape[0], *q.shape[2:]) != (k.shape[0], *k.shape[2:]):
        raise ValueError("the queries, keys and values do not fit each other")
    w = q.new_empty(q.shape[2], 0) if w is None else w
    slopes = torch.zeros(q.shape[2]) if slopes is None else slopes.expand(q.shape[2])
    masks = (as_array(real), as_array(pattern), as_array(slopes))
    output: Tensor = _AttendInTiles.apply(q, k, v, w, masks, scale)  # type: ignore[no-untyped-call]
    return output
