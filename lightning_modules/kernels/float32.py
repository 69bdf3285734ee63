"""Float32 matrix products for AMD cores with AVX-512, where PyTorch's run at half the core's rate.

The right factor is first packed into panels of 64 columns. A tile of 6 rows by one panel then stays
in 24 registers while its terms are summed, always in the same order.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from llvmlite import binding
from torch import Tensor

from lightning_modules.kernels.arrays import Array, as_array, suits_kernels
from lightning_modules.kernels.simd import (
    HALF,
    LANES,
    kernel,
    load,
    load_halves,
    product_tile,
    store,
    transpose_halves,
)

_ROWS, _PANEL = 6, 4 * LANES
_TERMS = 256
"""Of a sum that are added at a time, so that their part of a panel stays in the nearest caches."""
_FEWEST_ROWS = 24
"""With fewer, packing costs more than it gains."""
_tile_1, _tile_2, _tile_3, _tile_4 = (product_tile(_ROWS, n, _PANEL) for n in (1, 2, 3, 4))
_uses_pytorch = False


@cache
def is_faster() -> bool:
    """By the processor's features and never by timing, so that a resumed run stays identical."""
    features = binding.get_host_cpu_features()
    return bool(features.get("avx512f") and features.get("sse4a"))  # only AMD has the second


@contextmanager
def by_pytorch() -> Iterator[None]:
    """For whatever must see each product, such as the FLOP counter."""
    global _uses_pytorch
    before, _uses_pytorch = _uses_pytorch, True
    try:
        yield
    finally:
        _uses_pytorch = before


def suits(left: Tensor) -> bool:
    """Our kernel has one thread, and PyTorch's may have more."""
    is_large = left.numel() >= _FEWEST_ROWS * left.shape[-1] > 0
    is_wanted = is_large and not _uses_pytorch and torch.get_num_threads() == 1
    return is_wanted and suits_kernels(left) and is_faster()


@kernel
def _pack(b: Array, packed: Array) -> None:
    terms, columns = b.shape
    flat, whole = b.ravel(), columns - columns % LANES
    for k in range(terms):
        for n in range(0, whole, LANES):
            at = (n // _PANEL * terms + k) * _PANEL + n % _PANEL
            store(packed, at, load(flat, k * columns + n))
        for n in range(whole, columns + -columns % LANES):
            at = (n // _PANEL * terms + k) * _PANEL + n % _PANEL
            packed[at] = b[k, n] if n < columns else 0


@kernel
def _pack_transposed(b: Array, packed: Array) -> None:
    columns, terms = b.shape
    flat = b.ravel()
    for n in range(0, columns, LANES):
        start = n // _PANEL * terms * _PANEL + n % _PANEL
        whole = terms - terms % HALF if n + LANES <= columns else 0
        for k in range(0, whole, HALF):
            low, high = n * terms + k, (n + HALF) * terms + k
            block = (
                load_halves(flat, (low + 0 * terms, high + 0 * terms)),
                load_halves(flat, (low + 1 * terms, high + 1 * terms)),
                load_halves(flat, (low + 2 * terms, high + 2 * terms)),
                load_halves(flat, (low + 3 * terms, high + 3 * terms)),
                load_halves(flat, (low + 4 * terms, high + 4 * terms)),
                load_halves(flat, (low + 5 * terms, high + 5 * terms)),
                load_halves(flat, (low + 6 * terms, high + 6 * terms)),
                load_halves(flat, (low + 7 * terms, high + 7 * terms)),
            )
            for step, vector in enumerate(transpose_halves(block)):
                store(packed, start + (k + step) * _PANEL, vector)
        for k in range(whole, terms):
            for lane in range(LANES):
                packed[start + k * _PANEL + lane] = b[n + lane, k] if n + lane < columns else 0


@kernel
def _multiply(a: Array, is_transposed: bool, packed: Array, first: Array, out: Array) -> None:
    """out = first + a · b, where `first` is one row, or `out` itself."""
    (rows, columns), terms = out.shape, a.shape[0 if is_transposed else 1]
    row_step, term_step = (1, rows) if is_transposed else (terms, 1)
    left, result, edge = a.ravel(), out.ravel(), np.zeros(_ROWS * _PANEL, np.float32)
    for k in range(0, terms, _TERMS):
        before = out if k else first
        before_step = columns if len(before) == rows else 0
        for n in range(0, columns, _PANEL):
            width = min(_PANEL, columns - n)
            right = (packed, n * terms + k * _PANEL, min(_TERMS, terms - k))
            for m in range(0, rows, _ROWS):
                height = min(_ROWS, rows - m)
                strip = (left, m * row_step + k * term_step, row_step, term_step, height)
                source = (before.ravel(), m * before_step + n, before_step)
                target = (result, m * columns + n, columns)
                if width % LANES:  # a vector would reach past the row's end
                    for row in range(height):
                        for column in range(width):
                            edge[row * _PANEL + column] = source[0][
                                source[1] + row * before_step + column
                            ]
                    source = target = (edge, 0, _PANEL)
                if width > 3 * LANES:
                    _tile_4(strip, right, source, target)
                elif width > 2 * LANES:
                    _tile_3(strip, right, source, target)
                elif width > LANES:
                    _tile_2(strip, right, source, target)
                else:
                    _tile_1(strip, right, source, target)
                for row in range(height if width % LANES else 0):
                    for column in range(width):
                        out[m + row, n + column] = edge[row * _PANEL + column]


class Packed(NamedTuple):
    """A right factor, for any number of products."""

    panels: Array
    terms: int
    columns: int


def pack(matrix: Tensor, transposed: bool = False) -> Packed:
    terms, columns = matrix.shape[::-1] if transposed else matrix.shape
    panels = torch.empty(terms * (columns + -columns % _PANEL)).numpy()  # aligned, unlike NumPy's
    (_pack_transposed if transposed else _pack)(as_array(matrix), panels)
    return Packed(panels, terms, columns)


def product(left: Tensor, right: Packed, bias: Tensor | None = None) -> Tensor:
    if left.shape[1] != right.terms:  # the kernel checks no bounds
        raise RuntimeError(f"cannot multiply {list(left.shape)} by {list(right[1:])}")
    out = torch.empty(len(left), right.columns)
    first = np.zeros(right.columns, np.float32) if bias is None else as_array(bias)
    _multiply(as_array(left), False, right.panels, first.reshape(1, right.columns), out.numpy())
    return out


def add_transposed_product(total: Tensor, left: Tensor, right: Tensor) -> Tensor:
    """total += leftᵀ · right."""
    _multiply(as_array(left), True, pack(right).panels, total.numpy(), total.numpy())
    return total


def projection(weight: Tensor) -> Callable[[Tensor], Tensor]:
    """x · weightᵀ without gradients, for many an x: the weight is packed only once."""
    packed = cache(lambda: pack(weight, transposed=True))
    return lambda x: product(x, packed()) if suits(x) else (x @ weight.T).float()


def warm_up() -> None:
    """A small model's warm-up has too few rows to reach these kernels."""
    if is_faster():
        square = torch.ones(1, 1)
        add_transposed_product(product(square, pack(square, transposed=True)), square, square)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        return product(x, pack(weight, transposed=True), bias)

    @staticmethod
    def backward(ctx: Any, *d_outputs: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), d_output = ctx.saved_tensors, d_outputs[0].contiguous()
        for_x, for_weight, for_bias = ctx.needs_input_grad
        if torch.is_grad_enabled():  # a gradient of this gradient may follow
            return d_output @ weight, d_output.T @ x, d_output.sum(0) if for_bias else None
        return (
            product(d_output, pack(weight)) if for_x else None,
            add_transposed_product(torch.zeros(weight.shape), d_output, x) if for_weight else None,
            d_output.sum(0) if for_bias else None,
        )


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """As `F.linear`, by whichever product is faster here."""
    if not (suits(x) and suits_kernels(weight)):
        return F.linear(x, weight, bias)
    rows = x.reshape(-1, x.shape[-1])
    if torch.is_grad_enabled():
        flat: Tensor = _Linear.apply(rows, weight, bias)  # type: ignore[no-untyped-call]
    else:
        flat = product(rows, pack(weight, transposed=True), bias)
    return flat if x.ndim == 2 else flat.view(*x.shape[:-1], -1)
