"""Normalization over a token's columns."""

from torch import Tensor, nn

from lightning_modules.kernels.arrays import suits_kernels
from lightning_modules.kernels.rms import rms_norm
from lightning_modules.models.config import ModelConfig

_EPS = 1e-6


class LayerNorm(nn.LayerNorm):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config.d_model, bias=config.bias)


class RmsNorm(nn.RMSNorm):
    """Zhang and Sennrich 2019: no mean is taken away, and no bias added."""

    def __init__(self, config: ModelConfig, width: int | None = None, /) -> None:
        super().__init__(width or config.d_model, eps=_EPS)

    def forward(self, x: Tensor) -> Tensor:
        if suits_kernels(x):
            return rms_norm(x, self.weight, _EPS)
        return super().forward(x.to(self.weight.dtype)).to(x.dtype)
