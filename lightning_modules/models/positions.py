"""How a model learns where each token is (paper §3.5)."""

import torch
from torch import Tensor, nn

from lightning_modules.errors import InputError
from lightning_modules.models.config import ModelConfig
from lightning_modules.models.layers import Embedding
from lightning_modules.plugins import load_class


class Positions(nn.Module):
    """No positions. A subclass overrides any of the three hooks.

    Positions are whole numbers from 0, of shape [length]. In decoding they don't start at 0.
    `rotate` and `bias` apply to self-attention only.
    """

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()

    def add(self, embeddings: Tensor, positions: Tensor) -> Tensor:
        """[batch, length, d_model] -> the same."""
        return embeddings

    def rotate(self, x: Tensor, positions: Tensor) -> Tensor:
        """Queries or keys, [batch, heads, length, d_k] -> the same."""
        return x

    def bias(self, query_positions: Tensor, key_positions: Tensor) -> Tensor | None:
        """What to add to the scaled scores: [heads, queries, keys], or [queries, keys]."""
        return None


def sinusoids(positions: Tensor, width: int) -> Tensor:
    """[length] -> [length, width], with sines in the even columns and cosines in the odd."""
    columns = torch.arange(0, width, 2, device=positions.device)
    angles = positions[:, None] * 10_000 ** (-columns / width)
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)[:, :width]


class Sinusoids(Positions):
    def add(self, embeddings: Tensor, positions: Tensor) -> Tensor:
        return embeddings + sinusoids(positions, embeddings.shape[-1])


class LearnedPositions(Positions):
    """One table for encoder and decoder. Positions past its end share its last row."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.table = Embedding(config.max_positions, config.d_model)

    def add(self, embeddings: Tensor, positions: Tensor) -> Tensor:
        rows: Tensor = self.table(positions.clamp(max=self.table.num_embeddings - 1))
        return embeddings + rows


def build_positions(config: ModelConfig) -> Positions:
    positions = load_class(config.reference("positions"))(config)
    if not isinstance(positions, Positions):
        raise InputError(f"{config.positions} must be a subclass of lightning_modules.Positions")
    return positions
