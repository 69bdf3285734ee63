"""Which keys each query sees, and what distance costs it."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Mask:
    """A query that sees no key attends to nothing and gets zeros."""

    real: Tensor
    """[batch, keys]: not padding."""
    pattern: Tensor | None = None
    """[queries, keys], the same for every sentence."""
    bias: Tensor | None = None
    """Added to the scaled scores; broadcasts to [batch, heads, queries, keys]."""
    slopes: Tensor | None = None
    """[heads]: what a scaled score loses per position of distance. The queries are the last."""
    triangular: bool = False
    """There is no padding, and query n sees keys 0 to n. Fused attention needs no pattern then."""

    def allowed(self) -> Tensor:
        real = self.real[:, None, None, :]
        if self.triangular:
            return real & real.new_ones(real.shape[3], real.shape[3]).tril()
        return real if self.pattern is None else real & self.pattern

    def penalties(self, queries: int) -> Tensor | None:
        """[heads, queries, keys], from the slopes."""
        if self.slopes is None:
            return None
        keys = torch.arange(self.real.shape[1], device=self.real.device)
        return -self.slopes[:, None, None] * (keys[-queries:, None] - keys).abs()


def distance_pattern(
    query_positions: Tensor, key_positions: Tensor, causal: bool, window: int | None
) -> Tensor | None:
    if window is None:
        return query_positions[:, None] >= key_positions if causal else None
    back = query_positions[:, None] - key_positions
    return (back <= window) & (back >= (0 if causal else -window))
