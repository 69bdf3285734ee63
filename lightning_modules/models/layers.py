"""Basic layers, initialized as in the paper's own code."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar, cast

import torch
from torch import Tensor, nn

from lightning_modules.kernels.arrays import suits_kernels
from lightning_modules.kernels.dropout import dropout
from lightning_modules.models.config import ModelConfig

M = TypeVar("M", bound=nn.Module)


class Stack(nn.ModuleList, Generic[M]):
    """A ModuleList that tells a type checker what it holds."""

    def __init__(self, layers: Iterable[M]) -> None:
        super().__init__(layers)

    def __iter__(self) -> Iterator[M]:
        return cast(Iterator[M], super().__iter__())


class Linear(nn.Linear):
    def reset_parameters(self) -> None:
        nn.init.xavier_uniform_(self.weight)
        if self.bias is not None:
            nn.init.zeros_(self.bias)


class Embedding(nn.Embedding):
    """Stored with SD width^-0.5 and read times √width (paper §3.4)."""

    def reset_parameters(self) -> None:
        nn.init.normal_(self.weight, std=self.embedding_dim**-0.5)

    def forward(self, input: Tensor) -> Tensor:
        # index_select, because its backward pass is several times faster on a CPU
        rows = self.weight.index_select(0, input.flatten()).view(*input.shape, self.embedding_dim)
        return torch.mul(rows, self.embedding_dim**0.5)


class Dropout(nn.Dropout):
    def forward(self, input: Tensor) -> Tensor:
        if not self.training or self.p == 0:
            return input
        return dropout(input, self.p) if suits_kernels(input) else super().forward(input)


class FeedForward(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.expand = Linear(config.d_model, config.d_ff)
        self.contract = Linear(config.d_ff, config.d_model)

    def forward(self, x: Tensor) -> Tensor:
        # Flat, because an in-place ReLU on a view makes autograd copy the gradient.
        inner = self.expand(x.flatten(0, -2)).relu_()
        output: Tensor = self.contract(inner)
        return output.view(x.shape)


class Connection(nn.Module):
    """What surrounds a sublayer: `leave(x, sublayer(enter(x)))` (paper §3.1, §5.4)."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.placement, self.residual = config.norm, config.residual
        self.norm = nn.Identity() if config.norm == "none" else nn.LayerNorm(config.d_model)
        self.dropout = Dropout(config.dropout)

    def enter(self, x: Tensor) -> Tensor:
        entering: Tensor = self.norm(x) if self.placement == "pre" else x
        return entering

    def leave(self, x: Tensor, output: Tensor) -> Tensor:
        output = self.dropout(output)
        if self.residual:
            output = x + output
        leaving: Tensor = self.norm(output) if self.placement == "post" else output
        return leaving


def final_norm(config: ModelConfig) -> nn.Module:
    """A pre-norm stack needs one; a post-norm stack already ends in one."""
    return nn.LayerNorm(config.d_model) if config.norm == "pre" else nn.Identity()


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    was_training = model.training
    model.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        model.train(was_training)
