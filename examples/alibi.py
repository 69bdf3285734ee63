"""ALiBi (Press et al. 2022): each head's scores fall with distance, at a slope of its own."""

import torch
from torch import Tensor

from lightning_modules import ModelConfig, Positions


class Alibi(Positions):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        slopes = 2 ** (-8 * torch.arange(1, config.heads + 1) / config.heads)
        self.register_buffer("slopes", slopes[:, None, None], persistent=False)

    def bias(self, query_positions: Tensor, key_positions: Tensor) -> Tensor:
        """[heads, queries, keys]. In the encoder it cannot tell left from right."""
        return -self.slopes * (query_positions[:, None] - key_positions).abs()
