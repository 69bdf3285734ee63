"""The recurrent baseline, after GNMT (Wu et al. 2016).

The encoder's first layer reads in both directions. The decoder's first layer asks the additive
attention, so the layers above get their context without a loop over steps in Python.
"""

from contextlib import nullcontext

import torch
from torch import Tensor, nn

from lightning_modules.kernels.masks import Mask
from lightning_modules.models.architecture import Architecture, DecoderState
from lightning_modules.models.attention import Attention
from lightning_modules.models.config import ModelConfig
from lightning_modules.models.layers import Connection, Dropout, Stack, final_norm


class Recurrence(nn.LSTM):
    def __init__(self, inputs: int, outputs: int, bias: bool = True) -> None:
        super().__init__(inputs, outputs, bias=bias, batch_first=True)

    def read(self, x: Tensor, cache: DecoderState | None = None, name: str = "") -> Tensor:
        """With a cache, continues from the state that it holds."""
        held = None if cache is None else cache.per_hypothesis.get(name)
        before = (
            None if held is None else (held[None, :, 0].contiguous(), held[None, :, 1].contiguous())
        )
        # Asked for bf16, autocast gives cuDNN's LSTM fp16, whose gradients need a loss scale.
        with nullcontext() if x.is_meta else torch.autocast(x.device.type, enabled=False):
            output, after = self.forward(x.to(self.get_parameter("weight_ih_l0").dtype), before)
        if cache is not None:
            cache.per_hypothesis[name] = torch.cat(after).transpose(0, 1)
        return output


def _backwards(x: Tensor, real: Tensor) -> Tensor:
    """Reverses each sentence and leaves its padding at the end."""
    length = x.shape[1]
    places = (real.sum(1, keepdim=True) - 1 - torch.arange(length, device=x.device)) % length
    return x.gather(1, places[:, :, None].expand_as(x))


class Lstm(Architecture):
    def __init__(self, config: ModelConfig, vocab_size: int) -> None:
        super().__init__(config, vocab_size)
        width, bias = config.d_model, config.bias
        encoding, decoding = range(config.encoder_depth), range(config.decoder_depth)
        self.dropout = Dropout(config.dropout)
        self.reverse = Recurrence(width, width, bias)
        self.encoder = Stack(Recurrence(width, width, bias) for _ in encoding)
        self.decoder = Stack(Recurrence(width, width, bias) for _ in decoding)
        self.around_encoder = Stack(Connection(config) for _ in encoding)
        self.around_decoder = Stack(Connection(config) for _ in decoding)
        additive = config.model_copy(update={"attention": "additive", "scaled": False})
        self.cross_attention, self.around_cross = Attention(additive), Connection(config)
        self.encoder_norm, self.decoder_norm = final_norm(config), final_norm(config)

    def encode(self, source: Tensor, real: Tensor) -> Tensor:
        x = self.dropout(self.embed_source(source))
        for n, (layer, around) in enumerate(zip(self.encoder, self.around_encoder, strict=True)):
            entering = around.pre_norm(x)
            output = layer.read(entering)
            if n == 0:
                output = output + _backwards(self.reverse.read(_backwards(entering, real)), real)
            x = around.post_norm(around.skip(x) + around.dropout(output))
        memory: Tensor = self.encoder_norm(x)
        return memory

    def start(self, memory: Tensor, real: Tensor) -> DecoderState:
        keys, values = self.cross_attention.keys_and_values(memory)
        return DecoderState({"keys": keys, "values": values, "real": real})

    def decode(self, target: Tensor, memory: Tensor, real: Tensor) -> Tensor:
        return self._decode(target, self.start(memory, real), cached=False)

    def step(self, tokens: Tensor, state: DecoderState) -> Tensor:
        return self._decode(tokens.reshape(-1, 1), state, cached=True).view(*tokens.shape, -1)

    def _decode(self, target: Tensor, state: DecoderState, cached: bool) -> Tensor:
        x, shared = self.dropout(self.embed_target(target)), state.per_sentence
        for n, (layer, around) in enumerate(zip(self.decoder, self.around_decoder, strict=True)):
            recurred = layer.read(around.pre_norm(x), state if cached else None, str(n))
            x = around.post_norm(around.skip(x) + around.dropout(recurred))
            if n == 0:
                source = (shared["keys"], shared["values"], Mask(shared["real"]))
                cross = self.around_cross
                attended = self.cross_attention.read(cross.pre_norm(x), *source)
                x = cross.post_norm(cross.skip(x) + cross.dropout(attended))
        output: Tensor = self.decoder_norm(x)
        return output
