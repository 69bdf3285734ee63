"""How a model learns where each token is (paper §3.5)."""

import torch
from torch import Tensor, nn

from lightning_modules.models.config import ModelConfig
from lightning_modules.models.layers import Embedding
from lightning_modules.models.parts import build_part


class Positions(nn.Module):
    """No positions. A subclass overrides any of the hooks.

    Positions are whole numbers from 0, of shape [length]. In decoding they don't start at 0.
    All but `add` apply to self-attention only.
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

    def distance_slopes(self) -> Tensor | None:
        """[heads]: a fixed bias that falls with distance, which fused attention can apply."""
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


class Rotary(Positions):
    """Su et al. 2021: each pair of neighbouring columns turns by its sinusoid's angle."""

    def rotate(self, x: Tensor, positions: Tensor) -> Tensor:
        if x.shape[3] % 2:  # the last column has no partner
            return torch.cat([self.rotate(x[..., :-1], positions), x[..., -1:]], dim=-1)
        _, heads, length, width = x.shape
        cosines_and_sines = sinusoids(positions, width).view(length, 1, -1, 2).flip(-1)
        # Written out for every head and in the projections' order, it is one long product.
        turns = torch.view_as_complex(cosines_and_sines.repeat(1, heads, 1, 1))
        pairs = x.transpose(1, 2).float().contiguous().unflatten(3, (-1, 2))
        return torch.view_as_real(torch.view_as_complex(pairs) * turns).flatten(3).transpose(1, 2)


class Alibi(Positions):
    """Press et al. 2021. In an encoder it cannot tell left from right."""

    slopes: Tensor

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        # Heads beyond a power of two take every other slope of the next power.
        power = 2 ** (config.heads.bit_length() - 1)
        steps = [*range(2, 2 * power + 1, 2), *range(1, 2 * (config.heads - power), 2)]
        slopes = torch.tensor([2 ** (-4 * step / power) for step in steps])
        self.register_buffer("slopes", slopes, persistent=False)

    def distance_slopes(self) -> Tensor:
        return self.slopes


def build_positions(config: ModelConfig) -> Positions:
    return build_part(config, "positions", Positions)
