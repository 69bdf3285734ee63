"""One plug-in for each sublayer's place, and an optimizer."""

import torch
from torch import Tensor, nn

from lightning_modules import Attention, Context, Mixer, ModelConfig


class DynamicTanh(nn.Module):
    """Zhu et al. 2025: a squashing function in place of a norm."""

    def __init__(self, config: ModelConfig, slope: float = 0.5) -> None:
        super().__init__()
        self.slope = nn.Parameter(torch.tensor(float(slope)))
        self.gain = nn.Parameter(torch.ones(config.d_model))

    def forward(self, x: Tensor) -> Tensor:
        return self.gain * (self.slope * x).tanh()


class Mish(nn.Sequential):
    def __init__(self, config: ModelConfig) -> None:
        width, inner = config.d_model, config.d_ff
        super().__init__(nn.Linear(width, inner), nn.Mish(), nn.Linear(inner, width))


class Pooling(Mixer):
    """No attention at all: the mean of the positions that may be seen."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.output = nn.Linear(config.d_model, config.d_model)

    def forward(self, x: Tensor, context: Context) -> Tensor:
        seen = context.allowed.to(x.dtype)
        return self.output(seen @ x / seen.sum(-1, keepdim=True).clamp(min=1))


class GatedAttention(Mixer):
    """Our own attention, with a gate on its output."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.attention, self.gate = Attention(config), nn.Linear(config.d_model, config.d_model)

    def forward(self, x: Tensor, context: Context) -> Tensor:
        return self.attention.mix(x, context) * self.gate(x).sigmoid()


class Signum(torch.optim.Optimizer):
    """Bernstein et al. 2018: a step of fixed size, along the momentum's sign."""

    def __init__(self, params, lr: float, momentum: float = 0.9) -> None:
        super().__init__(params, {"lr": lr, "momentum": momentum})

    def step(self, closure=None) -> None:
        for group in self.param_groups:
            for parameter in (x for x in group["params"] if x.grad is not None):
                mean = self.state[parameter].setdefault("mean", torch.zeros_like(parameter))
                mean.lerp_(parameter.grad, 1 - group["momentum"])
                parameter.data -= group["lr"] * mean.sign()
