"""Rotary positions (Su et al. 2021): a score depends on how far apart two tokens are."""

import torch
from torch import Tensor

from lightning_modules import ModelConfig, Positions


class Rotary(Positions):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.pairs = config.key_width // 2

    def rotate(self, x: Tensor, positions: Tensor) -> Tensor:
        """[batch, heads, length, d_k] and [length]. An odd last column is left as it is."""
        speeds = 10_000 ** (-torch.arange(self.pairs, device=x.device) / self.pairs)
        angles = positions[:, None] * speeds
        cos, sin = angles.cos(), angles.sin()
        first, second, rest = x.tensor_split([self.pairs, 2 * self.pairs], dim=-1)
        return torch.cat([first * cos - second * sin, first * sin + second * cos, rest], dim=-1)
