"""How well a key answers a query (paper §3.2.1). The attention layer scales the result."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from lightning_modules.models.config import ModelConfig


class Score(nn.Module):
    """Each attention layer has its own."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()

    def forward(self, queries: Tensor, keys: Tensor) -> Tensor:
        """[batch, heads, q, d_k] and [batch, heads, k, d_k] -> [batch, heads, q, k]."""
        raise NotImplementedError


class DotScore(Score):
    def forward(self, queries: Tensor, keys: Tensor) -> Tensor:
        return queries @ keys.transpose(-2, -1)


class AdditiveScore(Score):
    """Bahdanau's score, w·tanh(q + k), with one w per head."""

    CHUNK = 2**24
    """The most tanh terms held at once. The backward pass computes them again."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.weight = nn.Parameter(torch.empty(config.heads, config.key_width))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        bound = (6 / (self.weight.shape[1] + 1)) ** 0.5  # Xavier's, for a d_k × 1 matrix
        nn.init.uniform_(self.weight, -bound, bound)

    def forward(self, queries: Tensor, keys: Tensor) -> Tensor:
        chunks = queries.split(max(1, self.CHUNK // keys.numel()), dim=2)
        if not torch.is_grad_enabled():
            return torch.cat([self._score(chunk, keys) for chunk in chunks], dim=2)
        options: dict[str, Any] = {"use_reentrant": False, "preserve_rng_state": False}
        return torch.cat([checkpoint(self._score, c, keys, **options) for c in chunks], dim=2)

    def _score(self, queries: Tensor, keys: Tensor) -> Tensor:
        terms = (queries.unsqueeze(3) + keys.unsqueeze(2)).tanh_()
        return (terms.flatten(2, 3) @ self.weight.unsqueeze(-1)).view(terms.shape[:-1])
