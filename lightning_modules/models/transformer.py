"""The encoder-decoder of "Attention Is All You Need" (§3)."""

import torch
from torch import Tensor, nn

from lightning_modules.kernels.masks import Mask
from lightning_modules.models.architecture import Architecture, DecoderState
from lightning_modules.models.attention import Attention
from lightning_modules.models.config import ModelConfig
from lightning_modules.models.layers import Connection, Dropout, Stack, final_norm
from lightning_modules.models.mixing import Context, Mixer, build_context
from lightning_modules.models.parts import build_part
from lightning_modules.models.positions import build_positions


class Layer(nn.Module):
    """Self-attention, in a translator's decoder attention to the source, and a feed-forward net."""

    def __init__(self, config: ModelConfig, name: str, reads_source: bool) -> None:
        super().__init__()
        self.name = name
        self.self_attention: Attention | Mixer = (
            build_part(config, "self_attention", Mixer)
            if config.self_attention
            else Attention(config)
        )
        self.around_self = Connection(config)
        if reads_source:
            self.cross_attention, self.around_cross = Attention(config), Connection(config)
        self.feed_forward = build_part(config, "feed_forward", nn.Module)
        self.around_feed_forward = Connection(config)

    def forward(
        self, x: Tensor, context: Context, source: tuple[Tensor, Tensor, Mask] | None = None
    ) -> Tensor:
        around = self.around_self
        attended = self.self_attention.mix(around.pre_norm(x), context, self.name)
        x = around.post_norm(around.skip(x) + around.dropout(attended))

        if source is not None:
            around = self.around_cross
            attended = self.cross_attention.read(around.pre_norm(x), *source)
            x = around.post_norm(around.skip(x) + around.dropout(attended))

        around = self.around_feed_forward
        transformed = self.feed_forward(around.pre_norm(x))
        return around.post_norm(around.skip(x) + around.dropout(transformed))


class Transformer(Architecture):
    def __init__(self, config: ModelConfig, vocab_size: int) -> None:
        super().__init__(config, vocab_size)
        self.window = config.window
        self.positions = build_positions(config)
        self.dropout = Dropout(config.dropout)
        self.encoder = Stack(
            Layer(config, f"encoder.{n}", False) for n in range(config.encoder_depth)
        )
        self.decoder = Stack(
            Layer(config, f"decoder.{n}", True) for n in range(config.decoder_depth)
        )
        self.encoder_norm, self.decoder_norm = final_norm(config), final_norm(config)

    def encode(self, source: Tensor, real: Tensor) -> Tensor:
        x, context = self._enter(self.embed_source(source), real, causal=False)
        for layer in self.encoder:
            x = layer(x, context)
        memory: Tensor = self.encoder_norm(x)
        return memory

    def decode(self, target: Tensor, memory: Tensor, real: Tensor) -> Tensor:
        return self._decode(target, self.start(memory, real), cached=False)

    def start(self, memory: Tensor, real: Tensor) -> DecoderState:
        shared = {"real": real}
        for layer in self.decoder:
            keys, values = layer.cross_attention.keys_and_values(memory)
            shared[f"{layer.name}.keys"], shared[f"{layer.name}.values"] = keys, values
        return DecoderState(shared)

    def step(self, tokens: Tensor, state: DecoderState) -> Tensor:
        return self._decode(tokens.reshape(-1, 1), state, cached=True).view(*tokens.shape, -1)

    def _decode(self, target: Tensor, state: DecoderState, cached: bool) -> Tensor:
        # Padding comes last, so the causal pattern already hides it from every real token.
        seen = (len(target), state.position + target.shape[1])
        real = torch.ones(seen, dtype=torch.bool, device=target.device)
        x, context = self._enter(self.embed_target(target), real, True, state if cached else None)
        shared = state.per_sentence
        for layer in self.decoder:
            keys, values = shared[f"{layer.name}.keys"], shared[f"{layer.name}.values"]
            x = layer(x, context, (keys, values, Mask(shared["real"])))
        output: Tensor = self.decoder_norm(x)
        return output

    def _enter(
        self, embedded: Tensor, real: Tensor, causal: bool, cache: DecoderState | None = None
    ) -> tuple[Tensor, Context]:
        """The queries are the last of the positions that `real` covers."""
        positions = torch.arange(real.shape[1], device=real.device)[-embedded.shape[1] :]
        context = build_context(self.positions, positions, real, causal, self.window, cache)
        return self.dropout(self.positions.add(embedded, positions)), context
