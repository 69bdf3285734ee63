"""Cross-entropy of the decoder's output, without ever holding all the logits."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from lightning_modules.kernels import bf16, float32, gpu
from lightning_modules.kernels.arrays import as_array, suits_kernels
from lightning_modules.kernels.softmax import cross_entropy_in_place, row_losses

IGNORED = -100
"""PyTorch's label for a place that does not count. Our CPU kernel takes none."""


def rows_per_chunk(vocab_size: int) -> int:
    """Few enough for the logits to stay in a CPU's cache, enough for efficient products."""
    return max(256, 2**20 // vocab_size)


def _chunks(hidden: Tensor, weight: Tensor) -> list[slice]:
    size = rows_per_chunk(len(weight))
    return [slice(start, start + size) for start in range(0, len(hidden), size)]


class _ProjectedLoss(torch.autograd.Function):
    """Computes the gradients in the forward pass, while each chunk's logits are at hand."""

    @staticmethod
    def forward(
        ctx: Any, hidden: Tensor, weight: Tensor, labels: Tensor, smoothing: float
    ) -> Tensor:
        d_hidden, d_weight = torch.empty(hidden.shape), torch.zeros_like(weight)
        loss = 0.0
        for rows in _chunks(hidden, weight):
            logits = hidden[rows] @ weight.T
            loss += cross_entropy_in_place(as_array(logits), as_array(labels[rows]), smoothing)
            torch.mm(logits, weight, out=d_hidden[rows])
            d_weight.addmm_(logits.T, hidden[rows])
        ctx.save_for_backward(d_hidden, d_weight)
        return torch.tensor(loss)

    @staticmethod
    def backward(ctx: Any, *d_outputs: Tensor) -> tuple[Tensor, Tensor, None, None]:
        d_hidden, d_weight = ctx.saved_tensors
        return d_hidden * d_outputs[0], d_weight * d_outputs[0], None, None


class _ProjectedLossPacked(_ProjectedLoss):
    """By our own float32 products."""

    @staticmethod
    def forward(
        ctx: Any, hidden: Tensor, weight: Tensor, labels: Tensor, smoothing: float
    ) -> Tensor:
        d_hidden, d_weight = torch.empty(hidden.shape), torch.zeros(weight.shape)
        loss, to_logits, to_hidden = (
            0.0,
            float32.pack(weight, transposed=True),
            float32.pack(weight),
        )
        for rows in _chunks(hidden, weight):
            logits = float32.product(hidden[rows], to_logits)
            loss += cross_entropy_in_place(as_array(logits), as_array(labels[rows]), smoothing)
            d_hidden[rows] = float32.product(logits, to_hidden)
            float32.add_transposed_product(d_weight, logits, hidden[rows])
        ctx.save_for_backward(d_hidden, d_weight)
        return torch.tensor(loss)


class _ProjectedLossInBf16(_ProjectedLoss):
    @staticmethod
    def forward(
        ctx: Any, hidden: Tensor, weight: Tensor, labels: Tensor, smoothing: float
    ) -> Tensor:
        d_hidden, d_weight = torch.empty(hidden.shape), torch.zeros_like(weight)
        loss, matrix = 0.0, bf16.rounded(weight)
        for rows in _chunks(hidden, weight):
            inputs, count = bf16.narrowed(hidden[rows]), len(labels[rows])
            logits = bf16.product(inputs, matrix.T, count)
            loss += cross_entropy_in_place(as_array(logits), as_array(labels[rows]), smoothing)
            narrow = bf16.narrowed(logits)
            d_hidden[rows] = bf16.product(narrow, matrix, count)
            d_weight += bf16.product(narrow.T, inputs)
        ctx.save_for_backward(d_hidden, d_weight)
        return torch.tensor(loss)


class _ProjectedLossOnGpu(_ProjectedLoss):
    @staticmethod
    def forward(
        ctx: Any, hidden: Tensor, weight: Tensor, labels: Tensor, smoothing: float
    ) -> Tensor:
        from lightning_modules.kernels.gpu import softmax

        # Rows of a length that 16 divides let the products and the kernel load in wide words.
        inputs, matrix = hidden.bfloat16(), F.pad(weight.bfloat16(), (0, 0, 0, -len(weight) % 16))
        logits = inputs @ matrix.T
        loss = softmax.cross_entropy_in_place(logits, labels, len(weight), smoothing)
        d_weight = (logits.T @ inputs)[: len(weight)]
        ctx.save_for_backward((logits @ matrix).to(hidden.dtype), d_weight.to(weight.dtype))
        return loss


def smoothed_loss(hidden: Tensor, weight: Tensor, labels: Tensor, smoothing: float) -> Tensor:
    """Summed over [tokens, d_model] and [tokens]. Smoothing spreads over the whole vocabulary."""
    fused: type[_ProjectedLoss]
    if suits_kernels(hidden) and bf16.is_asked_for(hidden):
        fused = _ProjectedLossInBf16
    elif suits_kernels(hidden):
        fused = _ProjectedLossPacked if float32.suits(hidden) else _ProjectedLoss
    elif gpu.suits(hidden):
        fused = _ProjectedLossOnGpu
    else:
        logits = hidden @ weight.T
        return F.cross_entropy(logits, labels, reduction="sum", label_smoothing=smoothing)
    loss: Tensor = fused.apply(hidden, weight, labels, float(smoothing))  # type: ignore[no-untyped-call]
    return loss


def token_losses(hidden: Tensor, weight: Tensor, labels: Tensor) -> Tensor:
    """Each token's unsmoothed negative log-likelihood."""
    size = rows_per_chunk(len(weight)) * (1 if hidden.is_cpu else 16)
    chunks = zip(hidden.split(size), labels.split(size), strict=True)
    return torch.cat([F.cross_entropy(x @ weight.T, y, reduction="none") for x, y in chunks])


def fused_token_losses(hidden: Tensor, weight: Tensor, labels: Tensor) -> Tensor:
    """As `token_losses` but for rounding, without gradients, and faster on a CPU."""
    if not suits_kernels(hidden):
        return token_losses(hidden, weight, labels)
    losses, size = torch.empty(len(hidden)), rows_per_chunk(len(weight))
    project = float32.projection(weight)
    for x, y, out in zip(hidden.split(size), labels.split(size), losses.split(size), strict=True):
        row_losses(as_array(project(x)), as_array(y), out.numpy())
    return losses
