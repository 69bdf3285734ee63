"""The encoder-decoder of "Attention Is All You Need" (§3)."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from lightning_modules.models.architecture import Architecture, DecoderState
from lightning_modules.models.attention import Attention, Mask, distance_pattern
from lightning_modules.models.config import ModelConfig
from lightning_modules.models.layers import Connection, Dropout, FeedForward, Stack, final_norm
from lightning_modules.models.positions import build_positions


@dataclass(frozen=True)
class Context:
    """What all the self-attention layers of one pass share."""

    mask: Mask
    rotate: Callable[[Tensor], Tensor]
    cache: DecoderState | None = None


class Layer(nn.Module):
    """Self-attention, in a decoder attention to the source, and a feed-forward network."""

    def __init__(self, config: ModelConfig, name: str, reads_source: bool) -> None:
        super().__init__()
        self.name = name
        self.self_attention, self.around_self = Attention(config), Connection(config)
        if reads_source:
            self.cross_attention, self.around_cross = Attention(config), Connection(config)
        self.feed_forward, self.around_feed_forward = FeedForward(config), Connection(config)

    def forward(
        self, x: Tensor, context: Context, source: tuple[Tensor, Tensor, Mask] | None = None
    ) -> Tensor:
        x = self.around_self.leave(x, self._attend_to_self(self.around_self.enter(x), context))
        if source is not None:
            x = self.around_cross.leave(
                x, self.cross_attention.read(self.around_cross.enter(x), *source)
            )
        inner = self.feed_forward(self.around_feed_forward.enter(x))
        return self.around_feed_forward.leave(x, inner)

    def _attend_to_self(self, x: Tensor, context: Context) -> Tensor:
        keys, values = self.self_attention.keys_and_values(x)
        queries, keys = context.rotate(self.self_attention.queries(x)), context.rotate(keys)
        if context.cache is not None:
            keys = context.cache.extend(f"{self.name}.keys", keys)
            values = context.cache.extend(f"{self.name}.values", values)
        output: Tensor = self.self_attention(queries, keys, values, context.mask)
        return output


class Transformer(Architecture):
    def __init__(self, config: ModelConfig, vocab_size: int) -> None:
        super().__init__(config, vocab_size)
        self.window = config.window
        self.positions = build_positions(config)
        self.dropout = Dropout(config.dropout)
        numbers = range(config.layers)
        self.encoder = Stack(Layer(config, f"encoder.{n}", False) for n in numbers)
        self.decoder = Stack(Layer(config, f"decoder.{n}", True) for n in numbers)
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
        key_positions = torch.arange(real.shape[1], device=real.device)
        positions = key_positions[-embedded.shape[1] :]
        mask = Mask(
            real,
            distance_pattern(positions, key_positions, causal, self.window),
            self.positions.bias(positions, key_positions),
        )

        def rotate(x: Tensor) -> Tensor:
            heads_first = x.transpose(1, 2)
            rotated = self.positions.rotate(heads_first, positions)
            return x if rotated is heads_first else rotated.transpose(1, 2).to(x.dtype)

        return self.dropout(self.positions.add(embedded, positions)), Context(mask, rotate, cache)
