"""Multi-head attention (paper §3.2.2), with its projections and cache.

Queries, keys and values are [batch, length, heads, width], as the projections leave them.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from torch import Tensor, nn

from lightning_modules.kernels.attention import (
    Observation,
    Observer,
    ScoreFunction,
    attend,
    attend_to_history,
)
from lightning_modules.kernels.history import History
from lightning_modules.kernels.masks import Mask
from lightning_modules.models.config import ModelConfig
from lightning_modules.models.layers import Linear
from lightning_modules.models.mixing import Context
from lightning_modules.models.norms import RmsNorm
from lightning_modules.models.parts import build_part
from lightning_modules.models.scores import AdditiveScore, DotScore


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
        self.observer: Observer | None = None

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
            return self._recall(queries, context.cache.remember(name, keys, values), context.mask)
        output: Tensor = self(queries, keys, values, context.mask)
        return output

    def read(self, x: Tensor, keys: Tensor, values: Tensor, mask: Mask) -> Tensor:
        """Attends to a source. In search, a sentence's hypotheses share its keys and values."""
        output: Tensor = self(
            self.queries(x.reshape(len(keys), -1, x.shape[-1])), keys, values, mask
        )
        return output.view(x.shape)

    def _recall(self, q: Tensor, history: History, mask: Mask) -> Tensor:
        # A subclass may have a `forward` of its own.
        is_plain = type(self) is Attention and self.observer is None and not self.training
        mixed = attend_to_history(q, history, mask, self._score_function()) if is_plain else None
        output: Tensor = (
            self(q, *history.copies(), mask) if mixed is None else self.output(mixed.flatten(2))
        )
        return output

    def _split(self, x: Tensor, heads: int | None = None) -> Tensor:
        return x.view(*x.shape[:2], heads or self.heads, -1)

    def _attend(self, q: Tensor, k: Tensor, v: Tensor, mask: Mask) -> Tensor:
        dropout = self.weight_dropout if self.training else 0.0
        return attend(q, k, v, mask, self._score_function(), dropout, self.observer)

    def _score_function(self) -> ScoreFunction:
        score = self.score  # by its exact type, since a plug-in may be a subclass of ours
        if type(score) is AdditiveScore:
            return ScoreFunction(score, self.scale, "additive", score.weight)
        return ScoreFunction(score, self.scale, "dot" if type(score) is DotScore else "other")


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
