"""Multi-head attention (paper §3.2.2), with its masks, softmax and cache.

Queries, keys and values are [batch, length, heads, width], as the projections leave them.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lightning_modules.kernels import attention as fused
from lightning_modules.kernels.arrays import suits_kernels
from lightning_modules.models.config import ModelConfig
from lightning_modules.models.layers import Linear
from lightning_modules.models.scores import AdditiveScore, DotScore
from lightning_modules.plugins import load_class

# Where PyTorch's own fused attention overtakes ours on a CPU.
_KERNEL_MAX_WIDTH = 32
_KERNEL_MAX_SCORES = 64 * 64
_KERNEL_SCRATCH_SCORES = 1024 * 1024
"""Beyond this, the kernel's scratch memory outgrows that of additive scores in chunks."""


@dataclass(frozen=True)
class Mask:
    """Which keys each query sees. A query that sees none attends to nothing and gets zeros."""

    real: Tensor
    """[batch, keys]: not padding."""
    pattern: Tensor | None = None
    """[queries, keys], the same for every sentence."""
    bias: Tensor | None = None
    """Added to the scaled scores; broadcasts to [batch, heads, queries, keys]."""

    def allowed(self) -> Tensor:
        real = self.real[:, None, None, :]
        return real if self.pattern is None else real & self.pattern


def distance_pattern(
    query_positions: Tensor, key_positions: Tensor, causal: bool, window: int | None
) -> Tensor | None:
    if window is None:
        return query_positions[:, None] >= key_positions if causal else None
    back = query_positions[:, None] - key_positions
    return (back <= window) & (back >= (0 if causal else -window))


@dataclass(frozen=True)
class Observation:
    """[batch, heads, queries, keys] each, except that `allowed` broadcasts to it."""

    logits: Tensor
    weights: Tensor
    allowed: Tensor


class Attention(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.heads = config.heads
        self.scale: float = config.key_width**-0.5 if config.scaled else 1.0
        self.query = Linear(config.d_model, config.heads * config.key_width)
        self.key = Linear(config.d_model, config.heads * config.key_width)
        self.value = Linear(config.d_model, config.heads * config.value_width)
        self.output = Linear(config.heads * config.value_width, config.d_model)
        self.score: nn.Module = load_class(config.reference("attention"))(config)
        self.observer: Callable[[Observation], None] | None = None

    def queries(self, x: Tensor) -> Tensor:
        return self._split(self.query(x))

    def keys_and_values(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return self._split(self.key(x)), self._split(self.value(x))

    def forward(self, q: Tensor, k: Tensor, v: Tensor, mask: Mask) -> Tensor:
        """-> [batch, queries, d_model]."""
        output: Tensor = self.output(self._attend(q, k, v, mask).flatten(2))
        return output

    def read(self, x: Tensor, keys: Tensor, values: Tensor, mask: Mask) -> Tensor:
        """Attends to a source. In search, a sentence's hypotheses share its keys and values."""
        output: Tensor = self(
            self.queries(x.reshape(len(keys), -1, x.shape[-1])), keys, values, mask
        )
        return output.view(x.shape)

    def _split(self, x: Tensor) -> Tensor:
        return x.view(*x.shape[:2], self.heads, -1)

    def _attend(self, q: Tensor, k: Tensor, v: Tensor, mask: Mask) -> Tensor:
        fusable = self.observer is None and mask.bias is None
        if fusable and self._suits_kernel(q, k, v):
            w = self.score.weight if isinstance(self.score, AdditiveScore) else None
            pattern = mask.pattern
            if pattern is None:
                pattern = torch.ones(q.shape[1], k.shape[1], dtype=torch.bool)
            return fused.attend(q, k, v, w, mask.real, pattern, self.scale)
        q, k, v = q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2)
        if fusable and type(self.score) is DotScore:
            mixed = F.scaled_dot_product_attention(q, k, v, mask.allowed(), scale=self.scale)
        else:
            mixed = self._weights(q, k, mask).to(v.dtype) @ v
        return mixed.transpose(1, 2)

    def _suits_kernel(self, q: Tensor, k: Tensor, v: Tensor) -> bool:
        if not suits_kernels(q) or q.shape[1] * k.shape[1] > _KERNEL_SCRATCH_SCORES:
            return False
        if type(self.score) is AdditiveScore:
            return all(float(x.detach().abs().max()) < fused.ADDITIVE_LIMIT for x in (q, k))
        # PyTorch fuses only d_k = d_v, and its fallback is slower than our kernel.
        faster = q.shape[3] <= _KERNEL_MAX_WIDTH or q.shape[3] != v.shape[3]
        short = q.shape[1] * k.shape[1] <= _KERNEL_MAX_SCORES
        return type(self.score) is DotScore and faster and short

    def _weights(self, q: Tensor, k: Tensor, mask: Mask) -> Tensor:
        logits: Tensor = self.score(q, k) * self.scale
        if mask.bias is not None:
            logits = logits + mask.bias
        allowed = mask.allowed()
        weights = logits.masked_fill(~allowed, torch.finfo(logits.dtype).min).softmax(-1) * allowed
        if self.observer is not None:
            self.observer(Observation(logits.detach(), weights.detach(), allowed))
        return weights


@contextmanager
def observe_attention(model: nn.Module) -> Iterator[dict[str, Observation]]:
    """Takes the plain path in every attention layer and keeps, by name, what each saw last."""
    seen: dict[str, Observation] = {}
    layers = {name: layer for name, layer in model.named_modules() if isinstance(layer, Attention)}
    for name, layer in layers.items():
        layer.observer = partial(seen.__setitem__, name)
    try:
        yield seen
    finally:
        for layer in layers.values():
            layer.observer = None
