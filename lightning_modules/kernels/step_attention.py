"""Self-attention for one step of a search, which reads the history where it lies.

A hypothesis has a single query, so tiles would cost more to fill than to use. Here a vector holds
16 neighbouring columns of a key, and a head's score is repeated in all of that head's lanes.
"""

from typing import Any

import numpy as np
from torch import Tensor

from lightning_modules.kernels.arrays import Array, as_array, suits_kernels
from lightning_modules.kernels.history import History
from lightning_modules.kernels.simd import (
    LANES,
    exp,
    group_totals,
    kernel,
    load,
    maximum,
    splat,
    store,
)


def suits(q: Tensor, history: History) -> bool:
    """No head may share a vector with a part of another, and no vector may reach past a row."""
    _, queries, heads, width = q.shape
    fills_vectors = heads * width % LANES == 0 and (width % LANES == 0 or LANES % width == 0)
    are_alike = all(
        x.shape[1:] == (heads, width) and suits_kernels(x) for x in (history.keys, history.values)
    )
    return queries == 1 and fills_vectors and are_alike and suits_kernels(q)


@kernel
def _attend(inputs: Any, rows: Array, allowed: Array, scale: float, output: Array) -> None:
    q, k, v = inputs[0].ravel(), inputs[1].ravel(), inputs[2].ravel()
    (hypotheses, heads, width), result = output.shape, output.ravel()
    columns, span = heads * width, max(width, LANES)
    starts, weights = np.empty(rows.shape[1], np.int64), np.empty(rows.shape[1] * LANES, np.float32)
    for n in range(hypotheses):
        keys = 0
        for j in range(rows.shape[1]):
            starts[keys] = rows[n, j] * columns
            keys += allowed[n, j]
        for first in range(0, columns, span):
            peak, mass = splat(-3e38), splat(0)
            for j in range(keys):
                score = splat(0)
                for at in range(first, first + span, LANES):
                    score = score + load(q, n * columns + at) * load(k, starts[j] + at)
                score = group_totals(score, width) * splat(scale)
                store(weights, j * LANES, score)
                peak = maximum(score, peak)
            for j in range(keys):
                weight = exp(load(weights, j * LANES) - peak)
                store(weights, j * LANES, weight)
                mass = mass + weight
            for at in range(first, first + span, LANES):
                mixed = splat(0)
                for j in range(keys):
                    mixed = mixed + load(weights, j * LANES) * load(v, starts[j] + at)
                store(result, n * columns + at, mixed / maximum(mass, splat(1e-30)))


def attend_in_step(q: Tensor, history: History, allowed: Tensor, scale: float) -> Tensor:
    """Dot-product attention, without gradients, to the keys that `allowed` [batch, keys] marks."""
    if not suits(q, history) or len(q) != len(allowed) or allowed.shape != history.rows.shape:
        raise ValueError("the queries, the history and the mask do not fit each other")
    output = q.new_empty(q.shape)
    inputs = tuple(as_array(x) for x in (q[:, 0], history.keys, history.values))
    _attend(inputs, as_array(history.rows), as_array(allowed), scale, output[:, 0].numpy())
    return output
