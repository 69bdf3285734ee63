"""Multi-head attention (paper §3.2.2), with its softmax and cache.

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
from lightning_modules.kernels import bf16, gpu
from lightning_modules.kernels.arrays import suits_kernels
from lightning_modules.kernels.causal import attend_causally
from lightning_modules.models.config import ModelConfig
from lightning_modules.models.layers import Linear
from lightning_modules.models.masks import Mask, distance_pattern
from lightning_modules.models.mixing import Context
from lightning_modules.models.norms import RmsNorm
from lightning_modules.models.parts import build_part
from lightning_modules.models.scores import AdditiveScore, DotScore

__all__ = ["Attention", "Mask", "Observation", "distance_pattern", "observe_attention"]

# Where PyTorch's own fused attention overtakes ours on a CPU.
_KERNEL_MAX_WIDTH = 32
_KERNEL_MAX_SCORES = 64 * 64
_KERNEL_SCRATCH_SCORES = 1024 * 1024
"""Beyond this, the kernel's scratch memory outgrows that of additive scores in chunks."""
_GPU_KERNEL_SIDE = 64
"""The longest sentence and the widest head that fit one program's registers."""


@dataclass(frozen=True)
class Observation:
    """[batch, heads, queries, keys] each, except that `allowed` broadcasts to it."""

    logits: Tensor
    weights: Tensor
    allowed: Tensor


class Attention(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.heads, self.kv_heads = config.heads, config.key_value_heads
        self.scale: float = config.key_width**-0.5 if config.scaled else 1.0
        self.weight_dropout = config.attention_dropout
        self.query = Linear(config.d_model, self.heads * config.key_width, config.bias)
        self.key = Linear(config.d_model, self.kv_heads * config.key_width, config.bias)
        self.value = Linear(config.d_model, self.kv_heads * config.value_width, config.bias)
        self.output = Linear(self.heads * config.value_width, config.d_model, config.bias)
        self.query_norm, self.key_norm = (
            RmsNorm(config, config.key_width) if config.qk_norm else nn.Identity() for _ in "qk"
        )
        self.score = build_part(config, "attention", nn.Module)
        self.observer: Callable[[Observation], None] | None = None

    def queries(self, x: Tensor) -> Tensor:
        queries: Tensor = self.query_norm(self._split(self.query(x)))
        return queries

    def keys_and_values(self, x: Tensor) -> tuple[Tensor, Tensor]:
        keys = self.key_norm(self._split(self.key(x), self.kv_heads))
        return keys, self._split(self.value(x), self.kv_heads)

    def forward(self, q: Tensor, k: Tensor, v: Tensor, mask: Mask) -> Tensor:
        """-> [batch, queries, d_model]."""
        if (group := q.shape[2] // k.shape[2]) > 1:
            k, v = (x.unsqueeze(3).expand(-1, -1, -1, group, -1).flatten(2, 3) for x in (k, v))
        output: Tensor = self.output(self._attend(q, k, v, mask).flatten(2))
        return output

    def mix(self, x: Tensor, context: Context, name: str = "") -> Tensor:
        """Self-attention. In decoding, `name` tells its keys and values from other layers'."""
        keys, values = self.keys_and_values(x)
        queries, keys = context.rotate(self.queries(x)), context.rotate(keys)
        if context.cache is not None:
            keys = context.cache.extend(f"{name}.keys", keys)
            values = context.cache.extend(f"{name}.values", values)
        output: Tensor = self(queries, keys, values, context.mask)
        return output

    def read(self, x: Tensor, keys: Tensor, values: Tensor, mask: Mask) -> Tensor:
        """Attends to a source. In search, a sentence's hypotheses share its keys and values."""
        output: Tensor = self(
            self.queries(x.reshape(len(keys), -1, x.shape[-1])), keys, values, mask
        )
        return output.view(x.shape)

    def _split(self, x: Tensor, heads: int | None = None) -> Tensor:
        return x.view(*x.shape[:2], heads or self.heads, -1)

    def _attend(self, q: Tensor, k: Tensor, v: Tensor, mask: Mask) -> Tensor:
        fusable = self.observer is None and mask.bias is None
        dot, dropout = type(self.score) is DotScore, self.weight_dropout if self.training else 0.0
        if fusable and not dropout:
            narrow = q.shape[3] <= _KERNEL_MAX_WIDTH or q.shape[3] != v.shape[3]
            if mask.triangular and dot and narrow and suits_kernels(q):
                return attend_causally(q, k, v, mask.slopes, self.scale)
            if self._suits_kernel(q, k, v):
                return self._attend_in_tiles(q, k, v, mask)
            if dot and _suits_gpu_kernel(q, k, v, mask):
                from lightning_modules.kernels.gpu.attention import attend

                return attend(q, k, v, mask.real, mask.pattern, self.scale)
        q, k, v = q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2)
        if fusable and dot:
            mixed = self._attend_in_pytorch(q, k, v, mask, dropout)
        else:
            mixed = F.dropout(self._weights(q, k, mask), dropout).to(v.dtype) @ v
        return mixed.transpose(1, 2)

    def _attend_in_tiles(self, q: Tensor, k: Tensor, v: Tensor, mask: Mask) -> Tensor:
        w = self.score.weight if isinstance(self.score, AdditiveScore) else None
        pattern = mask.pattern
        if pattern is None:
            pattern = torch.ones(q.shape[1], k.shape[1], dtype=torch.bool)
            pattern = pattern.tril() if mask.triangular else pattern
        return fused.attend(q, k, v, w, mask.real, pattern, self.scale, mask.slopes)

    def _attend_in_pytorch(
        self, q: Tensor, k: Tensor, v: Tensor, mask: Mask, dropout: float
    ) -> Tensor:
        if bf16.is_asked_for(q):
            # On a CPU, PyTorch's float32 attention is the faster up to 256 tokens.
            with torch.autocast("cpu", enabled=False):
                return self._attend_in_pytorch(q.float(), k.float(), v.float(), mask, dropout)
        attend = partial(F.scaled_dot_product_attention, dropout_p=dropout, scale=self.scale)
        penalties = mask.penalties(q.shape[2])
        if penalties is None:
            return (
                attend(q, k, v, is_causal=True)
                if mask.triangular
                else attend(q, k, v, mask.allowed())
            )
        allowed = mask.allowed()[:1] if mask.triangular else mask.allowed()
        return attend(q, k, v, penalties.to(q.dtype).where(allowed, -torch.inf))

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
        for bias in (mask.bias, mask.penalties(q.shape[2])):
            logits = logits if bias is None else logits + bias
        allowed = mask.allowed()
        weights = logits.masked_fill(~allowed, torch.finfo(logits.dtype).min).softmax(-1) * allowed
        if self.observer is not None:
            self.observer(Observation(logits.detach(), weights.detach(), allowed))
        return weights


def _suits_gpu_kernel(q: Tensor, k: Tensor, v: Tensor, mask: Mask) -> bool:
    largest = max(q.shape[1], k.shape[1], q.shape[3], v.shape[3])
    is_plain = mask.slopes is None and not mask.triangular and v.dtype == torch.bfloat16
    return is_plain and largest <= _GPU_KERNEL_SIDE and gpu.suits(q)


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
