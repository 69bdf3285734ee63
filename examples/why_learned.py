"""Positions between sinusoids and a learned table, to tell apart what the table does better."""

import torch
from torch import Tensor, nn

from lightning_modules import ModelConfig, Positions


class Table(Positions):
    """`start` is `sinusoids`, `centred` (less their mean over 32 positions) or `random`.

    `pace` multiplies the table's learning rate. The built-in table's is √d_model, as the words' is.
    """

    def __init__(
        self, config: ModelConfig, start: str = "sinusoids", size: float = 1, pace: float = 0
    ) -> None:
        super().__init__(config)
        speeds = 10_000 ** (-torch.arange(0, config.d_model, 2) / config.d_model)
        angles = torch.arange(config.max_positions)[:, None] * speeds
        waves = torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)
        starts = {
            "sinusoids": waves,
            "centred": waves - waves[:32].mean(0),
            "random": torch.randn_like(waves),
        }
        self.pace = pace or 1
        self.table = nn.Parameter(size * starts[start] / self.pace, requires_grad=pace > 0)

    def add(self, embeddings: Tensor, positions: Tensor) -> Tensor:
        return embeddings + self.pace * self.table[positions.clamp(max=len(self.table) - 1)]
