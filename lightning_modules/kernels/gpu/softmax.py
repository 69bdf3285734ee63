"""Smoothed cross-entropy, which leaves its gradient in place of the logits."""

import torch
import triton
import triton.language as tl
from torch import Tensor

_SPAN = 2048


@triton.jit
def _cross_entropy(
    logits: tl.tensor,
    labels: tl.tensor,
    losses: tl.tensor,
    smoothing: tl.tensor,
    pieces: tl.tensor,
    stride: tl.tensor,
    SPAN: tl.constexpr,
) -> None:
    row = logits + tl.program_id(0).to(tl.int64) * stride
    label = tl.load(labels + tl.program_id(0))
    highest, powers, total, right = -3e38, 0.0, 0.0, 0.0
    for start in range(0, stride, SPAN):
        columns = start + tl.arange(0, SPAN)
        x = tl.load(row + columns, columns < stride, other=0).to(tl.float32)
        total += tl.sum(tl.where(columns < pieces, x, 0))
        right += tl.sum(tl.where(columns == label, x, 0))
        x = tl.where(columns < pieces, x, -3e38)
        higher = tl.maximum(highest, tl.max(x))
        powers = powers * tl.exp(highest - higher) + tl.sum(tl.exp(x - higher))
        highest = higher
    log_sum = highest + tl.log(powers)
    loss = log_sum - (1 - smoothing) * right - smoothing * total / pieces
    tl.store(losses + tl.program_id(0), tl.where(label >= 0, loss, 0))
    for start in range(0, stride, SPAN):
        columns = start + tl.arange(0, SPAN)
        x = tl.load(row + columns, columns < stride, other=0).to(tl.float32)
        wanted = smoothing / pieces + tl.where(columns == label, 1 - smoothing, 0)
        gradient = tl.where((label >= 0) & (columns < pieces), tl.exp(x - log_sum) - wanted, 0)
        tl.store(row + columns, gradient, columns < stride)


def cross_entropy_in_place(logits: Tensor, labels: Tensor, pieces: int, smoothing: float) -> Tensor:
    """Summed over the rows whose label is not negative. Columns past `tokens` are padding."""
    losses = logits.new_empty(len(logits), dtype=torch.float32)
    _cross_entropy[(len(logits),)](
        logits, labels.contiguous(), losses, smoothing, pieces, logits.shape[1], _SPAN
    )
    return losses.sum()
