"""Many small matrices at once, as a tile: a flat [rows, columns, lanes] array.

Each SIMD lane holds another (sentence, head) pair, so no length or width has to be a multiple of
anything.
"""

from typing import Any

import numpy as np

from lightning_modules.kernels.arrays import Array
from lightning_modules.kernels.simd import (
    HALF,
    LANES,
    kernel,
    load,
    load_halves,
    splat,
    store,
    store_halves,
    transpose_halves,
)


@kernel
def new_tile(rows: int, columns: int) -> Array:
    return np.zeros(rows * columns * LANES, np.float32)


@kernel
def _starts(x: Array, first: int) -> Array:
    """Where each lane's matrix begins in the flat `x`. Spare lanes repeat the last pair."""
    batch, length, heads, width = x.shape
    pairs = np.minimum(np.arange(first, first + LANES), batch * heads - 1)
    starts: Array = (pairs // heads * length * heads + pairs % heads) * width
    return starts


@kernel
def gather(x: Array, first: int, tile: Array) -> None:
    """[batch, length, heads, width] -> a [length, width] tile of the pairs from `first` on."""
    _, length, heads, width = x.shape
    flat, starts = x.ravel(), _starts(x, first)
    for row in range(length):
        for column in range(0, width - HALF + 1, HALF):
            at = row * heads * width + column
            block = (
                load_halves(flat, (starts[0] + at, starts[8] + at)),
                load_halves(flat, (starts[1] + at, starts[9] + at)),
                load_halves(flat, (starts[2] + at, starts[10] + at)),
                load_halves(flat, (starts[3] + at, starts[11] + at)),
                load_halves(flat, (starts[4] + at, starts[12] + at)),
                load_halves(flat, (starts[5] + at, starts[13] + at)),
                load_halves(flat, (starts[6] + at, starts[14] + at)),
                load_halves(flat, (starts[7] + at, starts[15] + at)),
            )
            for n, vector in enumerate(transpose_halves(block)):
                store(tile, (row * width + column + n) * LANES, vector)
        for column in range(width - width % HALF, width):
            at, to = row * heads * width + column, (row * width + column) * LANES
            for lane in range(LANES):
                tile[np.uint64(to + lane)] = flat[np.uint64(starts[lane] + at)]


@kernel
def scatter(tile: Array, first: int, x: Array) -> None:
    """The reverse of `gather`. Spare lanes must hold what the last pair's does."""
    _, length, heads, width = x.shape
    flat, starts = x.ravel(), _starts(x, first)
    for row in range(length):
        for column in range(0, width - HALF + 1, HALF):
            at, source = row * heads * width + column, (row * width + column) * LANES
            block = (
                load(tile, source + 0 * LANES),
                load(tile, source + 1 * LANES),
                load(tile, source + 2 * LANES),
                load(tile, source + 3 * LANES),
                load(tile, source + 4 * LANES),
                load(tile, source + 5 * LANES),
                load(tile, source + 6 * LANES),
                load(tile, source + 7 * LANES),
            )
            for n, vector in enumerate(transpose_halves(block)):
                store_halves(flat, (starts[n] + at, starts[n + HALF] + at), vector)
        for column in range(width - width % HALF, width):
            at, source = row * heads * width + column, (row * width + column) * LANES
            for lane in range(LANES):
                flat[np.uint64(starts[lane] + at)] = tile[np.uint64(source + lane)]


@kernel
def matmul(a: Array, a_steps: Any, b: Array, b_steps: Any, shape: Any, out: Array) -> None:
    """out[m, n] = Σ_k a[m, k] · b[k, n] in each lane, for `shape` (m, n, k), in 2×2 blocks."""
    rows, columns, terms = shape
    for m in range(0, rows, 2):
        m1 = min(m + 1, rows - 1)
        for n in range(0, columns, 2):
            n1 = min(n + 1, columns - 1)
            c00 = c01 = c10 = c11 = splat(0)
            for k in range(terms):
                a0 = load(a, (m * a_steps[0] + k * a_steps[1]) * LANES)
                a1 = load(a, (m1 * a_steps[0] + k * a_steps[1]) * LANES)
                b0 = load(b, (k * b_steps[0] + n * b_steps[1]) * LANES)
                c00, c10 = c00 + a0 * b0, c10 + a1 * b0
                b1 = load(b, (k * b_steps[0] + n1 * b_steps[1]) * LANES)
                c01, c11 = c01 + a0 * b1, c11 + a1 * b1
            store(out, (m * columns + n) * LANES, c00)
            store(out, (m * columns + n1) * LANES, c01)
            store(out, (m1 * columns + n) * LANES, c10)
            store(out, (m1 * columns + n1) * LANES, c11)
