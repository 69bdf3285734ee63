"""The one place that chooses among the attention kernels. All give the plain path's result.

Queries, keys, values and results are [batch, length, heads, width], as the projections leave them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from lightning_modules.kernels import bf16, gpu, step_attention
from lightning_modules.kernels.arrays import suits_kernels
from lightning_modules.kernels.causal import attend_causally
from lightning_modules.kernels.history import History
from lightning_modules.kernels.masks import Mask
from lightning_modules.kernels.short_attention import ADDITIVE_LIMIT, attend_in_tiles

# Where PyTorch's own fused attention overtakes ours on a CPU.
_KERNEL_MAX_WIDTH = 32
_KERNEL_MAX_SCORES = 64 * 64
_KERNEL_SCRATCH_SCORES = 1024 * 1024
"""Beyond this, the kernel's scratch memory outgrows that of additive scores in chunks."""
_GPU_KERNEL_SIDE = 64
"""The longest sentence and the widest head that fit one program's registers."""


@dataclass(frozen=True)
class ScoreFunction:
    """How a query scores a key."""

    logits: Callable[[Tensor, Tensor], Tensor]
    """Before scaling, from queries and keys with their heads before their length."""
    scale: float
    kind: Literal["dot", "additive", "other"]
    """The kernels compute the first two themselves."""
    weight: Tensor | None = None
    """[heads, d_k], of additive scores."""


@dataclass(frozen=True)
class Observation:
    """[batch, heads, queries, keys] each, except that `allowed` broadcasts to it."""

    logits: Tensor
    weights: Tensor
    allowed: Tensor


Observer = Callable[[Observation], None]


def attend(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Mask,
    score: ScoreFunction,
    dropout: float = 0.0,
    observer: Observer | None = None,
) -> Tensor:
    """By the fastest kernel that suits. Only the plain path has weights to show an `observer`."""
    is_fusable = observer is None and mask.bias is None
    if is_fusable and not dropout:
        if _suits_causal_kernel(q, v, mask, score):
            return attend_causally(q, k, v, mask.slopes, score.scale)
        if _suits_tiles(q, k, v, score):
            pattern = _full_pattern(mask, q.shape[1], k.shape[1])
            return attend_in_tiles(
                q, k, v, score.weight, mask.real, pattern, score.scale, mask.slopes
            )
        if _suits_gpu_kernel(q, k, v, mask, score):
            from lightning_modules.kernels.gpu.attention import attend_on_gpu

            return attend_on_gpu(q, k, v, mask.real, mask.pattern, score.scale)
    q, k, v = q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2)
    if is_fusable and score.kind == "dot":
        mixed = _attend_in_pytorch(q, k, v, mask, score.scale, dropout)
    else:
        mixed = F.dropout(_plain_weights(q, k, mask, score, observer), dropout).to(v.dtype) @ v
    return mixed.transpose(1, 2)


def attend_to_history(
    q: Tensor, history: History, mask: Mask, score: ScoreFunction
) -> Tensor | None:
    """One step of a search, without a copy of the history. None where the kernel does not suit."""
    is_plain = score.kind == "dot" and mask.bias is None and mask.slopes is None
    if not is_plain or torch.is_grad_enabled() or not step_attention.suits(q, history):
        return None
    return step_attention.attend_in_step(q, history, mask.allowed()[:, 0, 0], score.scale)


def _beats_pytorch(q: Tensor, v: Tensor) -> bool:
    """On a CPU. PyTorch fuses only d_k = d_v, and its fallback is slower than our kernels."""
    return q.shape[3] <= _KERNEL_MAX_WIDTH or q.shape[3] != v.shape[3]


def _suits_causal_kernel(q: Tensor, v: Tensor, mask: Mask, score: ScoreFunction) -> bool:
    return mask.triangular and score.kind == "dot" and _beats_pytorch(q, v) and suits_kernels(q)


def _suits_tiles(q: Tensor, k: Tensor, v: Tensor, score: ScoreFunction) -> bool:
    scores = q.shape[1] * k.shape[1]
    if not suits_kernels(q) or scores > _KERNEL_SCRATCH_SCORES:
        return False
    if score.kind == "additive":
        return all(float(x.detach().abs().max()) < ADDITIVE_LIMIT for x in (q, k))
    return score.kind == "dot" and _beats_pytorch(q, v) and scores <= _KERNEL_MAX_SCORES


def _suits_gpu_kernel(q: Tensor, k: Tensor, v: Tensor, mask: Mask, score: ScoreFunction) -> bool:
    largest = max(q.shape[1], k.shape[1], q.shape[3], v.shape[3])
    is_plain = score.kind == "dot" and mask.slopes is None and not mask.triangular
    return is_plain and v.dtype == torch.bfloat16 and largest <= _GPU_KERNEL_SIDE and gpu.suits(q)


def _full_pattern(mask: Mask, queries: int, keys: int) -> Tensor:
    if mask.pattern is not None:
        return mask.pattern
    pattern = torch.ones(queries, keys, dtype=torch.bool)
    return pattern.tril() if mask.triangular else pattern


def _attend_in_pytorch(
    q: Tensor, k: Tensor, v: Tensor, mask: Mask, scale: float, dropout: float
) -> Tensor:
    if bf16.is_asked_for(q):
        # On a CPU, PyTorch's float32 attention is the faster up to 256 tokens.
        with torch.autocast("cpu", enabled=False):
            return _attend_in_pytorch(q.float(), k.float(), v.float(), mask, scale, dropout)
    fused = partial(F.scaled_dot_product_attention, q, k, v, dropout_p=dropout, scale=scale)
    penalties = mask.penalties(q.shape[2])
    if penalties is None:
        return fused(is_causal=True) if mask.triangular else fused(mask.allowed())
    allowed = mask.allowed()[:1] if mask.triangular else mask.allowed()
    return fused(penalties.to(q.dtype).where(allowed, -torch.inf))


def _plain_weights(
    q: Tensor, k: Tensor, mask: Mask, score: ScoreFunction, observer: Observer | None
) -> Tensor:
    logits = score.logits(q, k) * score.scale
    for bias in (mask.bias, mask.penalties(q.shape[2])):
        logits = logits if bias is None else logits + bias
    allowed = mask.allowed()
    weights = logits.masked_fill(~allowed, torch.finfo(logits.dtype).min).softmax(-1) * allowed
    if observer is not None:
        observer(Observation(logits.detach(), weights.detach(), allowed))
    return weights
