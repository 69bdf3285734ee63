"""The convolutional baseline, after ConvS2S (Gehring et al. 2017).

Gated convolutions, with attention to the source in every decoder layer.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lightning_modules.kernels.masks import Mask
from lightning_modules.models.architecture import Architecture, DecoderState
from lightning_modules.models.attention import Attention
from lightning_modules.models.config import ModelConfig
from lightning_modules.models.layers import Connection, Dropout, Linear, Stack, final_norm
from lightning_modules.models.positions import build_positions

KERNEL = 5
"""ConvS2S has 3 in 15 layers; our stacks are shallower and need the reach."""


class ConvLayer(nn.Module):
    def __init__(self, config: ModelConfig, name: str, reads_source: bool) -> None:
        super().__init__()
        self.name = name
        self.filters = Linear(KERNEL * config.d_model, 2 * config.d_model, config.bias)
        self.around = Connection(config)
        if reads_source:
            self.cross_attention, self.around_cross = Attention(config), Connection(config)

    def encode(self, x: Tensor, real: Tensor) -> Tensor:
        around = self.around
        entering = around.pre_norm(x) * real[:, :, None]
        convolved = self._convolve(F.pad(entering, (0, 0, KERNEL // 2, KERNEL // 2)))
        return around.post_norm(around.skip(x) + around.dropout(convolved))

    def decode(self, x: Tensor, state: DecoderState) -> Tensor:
        """Sees the positions before `x` through the state, and leaves the latest there."""
        around = self.around
        entering = around.pre_norm(x)
        before = state.per_hypothesis.get(self.name)
        if before is None:
            before = entering.new_zeros(len(x), KERNEL - 1, x.shape[2])
        window = torch.cat([before, entering], dim=1)
        state.per_hypothesis[self.name] = window[:, 1 - KERNEL :]
        x = around.post_norm(around.skip(x) + around.dropout(self._convolve(window)))

        around, shared = self.around_cross, state.per_sentence
        source = (shared[f"{self.name}.keys"], shared[f"{self.name}.values"], Mask(shared["real"]))
        attended = self.cross_attention.read(around.pre_norm(x), *source)
        return around.post_norm(around.skip(x) + around.dropout(attended))

    def _convolve(self, padded: Tensor) -> Tensor:
        length = padded.shape[1] - KERNEL + 1
        windows = torch.cat([padded[:, n : n + length] for n in range(KERNEL)], dim=2)
        return F.glu(self.filters(windows))


class Conv(Architecture):
    def __init__(self, config: ModelConfig, vocab_size: int) -> None:
        super().__init__(config, vocab_size)
        self.positions, self.dropout = build_positions(config), Dropout(config.dropout)
        self.encoder = Stack(
            ConvLayer(config, f"encoder.{n}", False) for n in range(config.encoder_depth)
        )
        self.decoder = Stack(
            ConvLayer(config, f"decoder.{n}", True) for n in range(config.decoder_depth)
        )
        self.encoder_norm, self.decoder_norm = final_norm(config), final_norm(config)

    def encode(self, source: Tensor, real: Tensor) -> Tensor:
        x = self._enter(self.embed_source(source), 0)
        for layer in self.encoder:
            x = layer.encode(x, real)
        memory: Tensor = self.encoder_norm(x)
        return memory

    def start(self, memory: Tensor, real: Tensor) -> DecoderState:
        shared = {"real": real}
        for layer in self.decoder:
            keys, values = layer.cross_attention.keys_and_values(memory)
            shared[f"{layer.name}.keys"], shared[f"{layer.name}.values"] = keys, values
        return DecoderState(shared)

    def decode(self, target: Tensor, memory: Tensor, real: Tensor) -> Tensor:
        return self._decode(target, self.start(memory, real))

    def step(self, tokens: Tensor, state: DecoderState) -> Tensor:
        return self._decode(tokens.reshape(-1, 1), state).view(*tokens.shape, -1)

    def _decode(self, target: Tensor, state: DecoderState) -> Tensor:
        x = self._enter(self.embed_target(target), state.position)
        for layer in self.decoder:
            x = layer.decode(x, state)
        output: Tensor = self.decoder_norm(x)
        return output

    def _enter(self, embedded: Tensor, first: int) -> Tensor:
        positions = torch.arange(first, first + embedded.shape[1], device=embedded.device)
        entering: Tensor = self.dropout(self.positions.add(embedded, positions))
        return entering
