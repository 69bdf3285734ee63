"""What a sublayer that mixes positions is told, and the base of a user's own."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from lightning_modules.kernels.masks import Mask, distance_pattern
from lightning_modules.models.architecture import DecoderState
from lightning_modules.models.config import ModelConfig
from lightning_modules.models.positions import Positions


@dataclass(frozen=True)
class Context:
    """What all the self-attention layers of one pass share."""

    mask: Mask
    rotate: Callable[[Tensor], Tensor]
    """Applies the positions' `rotate` to [batch, length, heads, d_k]."""
    cache: DecoderState | None = None
    causal: bool = False
    """Whether a position must not see later ones."""
    from_start: Callable[[], "Context"] | None = None
    """Beside a cache: the context of all positions so far, without one."""

    @property
    def real(self) -> Tensor:
        """[batch, length]: not padding."""
        return self.mask.real

    @property
    def allowed(self) -> Tensor:
        """[batch, length, length]: whether the position of a row may see that of a column."""
        return self.mask.allowed()[:, 0].expand(-1, self.real.shape[1], -1)


def build_context(
    encoding: Positions,
    positions: Tensor,
    real: Tensor,
    causal: bool,
    window: int | None,
    cache: DecoderState | None = None,
    packed: bool = False,
) -> Context:
    """`positions` are the last of those that `real` covers. `packed` text has no padding."""
    keys = torch.arange(real.shape[1], device=real.device)
    triangular = packed and causal and window is None and len(positions) == len(keys)
    pattern = None if triangular else distance_pattern(positions, keys, causal, window)
    bias, slopes = encoding.bias(positions, keys), encoding.distance_slopes()

    def rotate(x: Tensor) -> Tensor:
        heads_first = x.transpose(1, 2)
        rotated = encoding.rotate(heads_first, positions)
        return x if rotated is heads_first else rotated.transpose(1, 2).to(x.dtype)

    def from_start() -> Context:
        return build_context(encoding, keys, real, causal, window, None, packed)

    return Context(Mask(real, pattern, bias, slopes, triangular), rotate, cache, causal, from_start)


class Mixer(nn.Module):
    """Takes the place of self-attention. A subclass writes `forward`, and needs no cache."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()

    def forward(self, x: Tensor, context: Context) -> Tensor:
        """All positions from the first, [batch, length, d_model] -> the same."""
        raise NotImplementedError

    def mix(self, x: Tensor, context: Context, name: str = "") -> Tensor:
        """In decoding, keeps the inputs so far and runs `forward` on all of them again."""
        length = x.shape[1]
        if context.cache is not None and context.from_start is not None:
            x, context = context.cache.extend(f"{name}.inputs", x), context.from_start()
        output: Tensor = self(x, context)
        return output[:, -length:]
