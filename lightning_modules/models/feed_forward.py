"""Later feed-forward layers, as Shazeer 2020 lists them. The paper's own is in layers.py."""

import torch.nn.functional as F
from torch import Tensor

from lightning_modules.models.config import ModelConfig
from lightning_modules.models.layers import FeedForward, Linear


class Gelu(FeedForward):
    def inner(self, x: Tensor) -> Tensor:
        return F.gelu(self.expand(x))


class Swish(FeedForward):
    def inner(self, x: Tensor) -> Tensor:
        return F.silu(self.expand(x))


class SquaredRelu(FeedForward):
    def inner(self, x: Tensor) -> Tensor:
        return F.relu(self.expand(x)).square()


class Bilinear(FeedForward):
    """Three matrices, so two thirds of `d_ff` give it the parameters of the others."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.gate = Linear(config.d_model, config.d_ff, config.bias)

    def inner(self, x: Tensor) -> Tensor:
        gated: Tensor = self.opening(self.gate(x)) * self.expand(x)
        return gated

    def opening(self, gate: Tensor) -> Tensor:
        return gate


class Glu(Bilinear):
    def opening(self, gate: Tensor) -> Tensor:
        return gate.sigmoid()


class ReGlu(Bilinear):
    def opening(self, gate: Tensor) -> Tensor:
        return gate.relu()


class GeGlu(Bilinear):
    def opening(self, gate: Tensor) -> Tensor:
        return F.gelu(gate)


class SwiGlu(Bilinear):
    def opening(self, gate: Tensor) -> Tensor:
        return F.silu(gate)
