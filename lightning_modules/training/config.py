"""The `train` section."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field

from lightning_modules.plugins import built_in_or_plugin
from lightning_modules.settings import MOST_STEPS, AnyCase, Real, Settings, Whole

MATHS_VERSION = 1
"""Part of every training id. Raise it when the same config would train to other results."""

_PRECISION_NAMES = {
    **dict.fromkeys(("32", "32-true", "fp32"), "float32"),
    **dict.fromkeys(("bfloat16", "bf16-mixed"), "bf16"),
}


def _precision_name(value: Any) -> str:
    name = str(value).strip().lower()
    return _PRECISION_NAMES.get(name, name)


def _pair(value: Any) -> Any:
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise ValueError("must be two numbers, such as [0.9, 0.95]")
    return value


Beta = Annotated[Real, Field(ge=0, lt=1)]
Precision = Annotated[Literal["auto", "float32", "bf16"], BeforeValidator(_precision_name)]


class TrainConfig(Settings):
    """The defaults are the paper's recipe for its base model (§5)."""

    steps: Whole = Field(default=100_000, ge=1, le=MOST_STEPS)
    """Optimizer steps."""
    batch_tokens: Whole = Field(default=25_000, ge=2, le=10**9)
    """Real target tokens in a step, at most, whatever the device count or accumulation."""
    micro_batch_tokens: Whole = Field(default=4096, ge=2, le=10**9)
    """Padded tokens in one forward pass, at most. Larger steps accumulate gradients."""
    lr: Real | None = Field(default=None, gt=0)
    """The peak learning rate. Unset: the paper's (d_model · warmup)^-0.5, times `lr_scale`."""
    lr_scale: Real = Field(default=1.0, gt=0)
    """Multiplies the paper's learning rate. It has no effect once `lr` is set."""
    warmup: Whole = Field(default=4000, ge=0, le=MOST_STEPS)
    """Steps in which the learning rate rises linearly to its peak."""
    schedule: Annotated[Literal["paper", "linear", "cosine", "constant", "wsd"], AnyCase] = "paper"
    """After the warm-up the learning rate falls as step^-0.5 (`paper`), falls to zero (`linear`,
    `cosine`), stays (`constant`), or stays and falls to zero in the last fifth (`wsd`)."""
    optimizer: Annotated[str, built_in_or_plugin(("adam", "adamw", "muon"))] = "adam"
    """`adam`, `adamw`, `muon` (with AdamW for embeddings, gains and biases) or a plug-in."""
    weight_decay: Real = Field(default=0.0, ge=0)
    """Of matrices and embeddings, not of gains and biases. With `adam` it is an L2 penalty."""
    betas: Annotated[tuple[Beta, Beta], BeforeValidator(_pair)] = (0.9, 0.98)
    """Adam's decay rates."""
    eps: Real = Field(default=1e-9, gt=0)
    """Adam's ε."""
    clip_norm: Real | None = Field(default=None, gt=0)
    """A gradient with a larger norm is scaled down to this. Unset: no clipping."""
    label_smoothing: Real = Field(default=0.1, ge=0, lt=1)
    """The share of each label that is spread over the vocabulary."""
    precision: Precision = "auto"
    """`float32`, `bf16` (mixed), or `auto`: bf16 on a GPU that has it, else float32."""
    average_last: Whole = Field(default=1, ge=1)
    """The final weights are the mean of this many checkpoints."""
    average_every: Whole | None = Field(default=None, ge=1)
    """Steps between those checkpoints. Unset: 1.5% of `steps`, the paper's ten minutes."""

    def resolved(self, d_model: int) -> Self:
        """With the values that unset keys stand for."""
        every = self.average_every or max(1, round(0.015 * self.steps))
        # Rounded, because the last digit of a power differs between maths libraries.
        lr = self.lr or float(f"{self.lr_scale * (d_model * max(1, self.warmup)) ** -0.5:.12g}")
        return self.model_copy(update={"lr": lr, "average_every": every})

    def learning_rate_at(self, step: int) -> float:
        """The learning rate of the `step`th step, counted from 1, of a resolved config."""
        assert self.lr is not None
        if step <= self.warmup:
            return self.lr * step / self.warmup
        left, span = self.steps + 1 - step, self.steps + 1 - self.warmup
        match self.schedule:
            case "paper":
                return float(self.lr * (max(1, self.warmup) / step) ** 0.5)
            case "linear":
                return self.lr * left / span
            case "cosine":
                return self.lr * (1 - math.cos(math.pi * left / span)) / 2
            case "constant":
                return self.lr
            case "wsd":
                return self.lr * min(1, left / min(span, self.steps // 5 + 1))

    def averaged_steps(self) -> range:
        assert self.average_every is not None
        return range(self.steps, 0, -self.average_every)[: self.average_last]
