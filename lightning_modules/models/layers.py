"""Basic layers, initialized as in the paper's own code."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lightning_modules.kernels import bf16, float32, gpu
from lightning_modules.kernels.arrays import suits_kernels
from lightning_modules.kernels.dropout import dropout
from lightning_modules.models.config import ModelConfig
from lightning_modules.models.parts import build_part

M = TypeVar("M", bound=nn.Module)

_SMALL_MATRIX = 256 * 256
"""Up to here, a GPU's product takes less time than autocast's casts around it."""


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

    def forward(self, input: Tensor) -> Tensor:
        if self.weight.numel() <= _SMALL_MATRIX and gpu.suits(input):
            from lightning_modules.kernels.gpu.linear import linear as fused

            return fused(input, self.weight, self.bias)
        linear = bf16.linear if bf16.is_asked_for(input) else float32.linear
        return linear(input, self.weight, self.bias)


class Embedding(nn.Embedding):
    """Stored with SD width^-0.5 and read times √width (paper §3.4)."""

    def reset_parameters(self) -> None:
        nn.init.normal_(self.weight, std=self.embedding_dim**-0.5)

    def forward(self, input: Tensor) -> Tensor:
        # The backward pass of index_select is several times faster on a CPU; on a GPU it sums in
        # another order each time.
        flat, table = input.flatten(), self.weight
        rows = table.index_select(0, flat) if table.is_cpu else F.embedding(flat, table)
        return torch.mul(rows.view(*input.shape, self.embedding_dim), self.embedding_dim**0.5)


class Dropout(nn.Dropout):
    def forward(self, input: Tensor) -> Tensor:
        if not self.training or self.p == 0:
            return input
        return dropout(input, self.p) if suits_kernels(input) else super().forward(input)


class FeedForward(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.expand = Linear(config.d_model, config.d_ff, config.bias)
        self.contract = Linear(config.d_ff, config.d_model, config.bias)

    def forward(self, x: Tensor) -> Tensor:
        # Flat, because an in-place ReLU on a view makes autograd copy the gradient.
        output: Tensor = self.contract(self.inner(x.flatten(0, -2)))
        return output.view(x.shape)

    def inner(self, x: Tensor) -> Tensor:
        """[tokens, d_model] -> [tokens, d_ff]."""
        return torch.relu_(self.expand(x))


def build_norm(config: ModelConfig) -> nn.Module:
    return build_part(config, "norm_type", nn.Module)


class Connection(nn.Module):
    """What stands around a sublayer (paper §3.1, §5.4). A layer writes the sum itself:

    `x = post_norm(skip(x) + dropout(sublayer(pre_norm(x))))`
    """

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.placement, self.residual = config.norm, config.residual
        self.norm = nn.Identity() if config.norm == "none" else build_norm(config)
        self.dropout = Dropout(config.dropout)

    def pre_norm(self, x: Tensor) -> Tensor:
        normed: Tensor = self.norm(x) if self.placement == "pre" else x
        return normed

    def post_norm(self, x: Tensor) -> Tensor:
        normed: Tensor = self.norm(x) if self.placement == "post" else x
        return normed

    def skip(self, x: Tensor) -> Tensor | int:
        """The residual path, which `model.residual: false` cuts."""
        return x if self.residual else 0


def final_norm(config: ModelConfig) -> nn.Module:
    """A pre-norm stack needs one; a post-norm stack already ends in one."""
    return build_norm(config) if config.norm == "pre" else nn.Identity()


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    was_training = model.training
    model.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        model.train(was_training)
