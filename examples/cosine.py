"""A score that cannot saturate by itself: the cosine, times a learned sharpness per head."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from lightning_modules import ModelConfig, Score


class Cosine(Score):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        # √d_k starts the logits at the scaled dot product's variance.
        self.sharpness = nn.Parameter(torch.full((config.heads, 1, 1), config.key_width**0.5))

    def forward(self, queries: Tensor, keys: Tensor) -> Tensor:
        """[batch, heads, q, d_k] and [batch, heads, k, d_k] -> [batch, heads, q, k]."""
        return self.sharpness * (normalize(queries, dim=-1) @ normalize(keys, dim=-1).mT)
