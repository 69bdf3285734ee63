"""What training and search ask of any encoder-decoder."""

from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from lightning_modules.kernels.history import History
from lightning_modules.models.config import ModelConfig
from lightning_modules.models.layers import Embedding


@dataclass
class DecoderState:
    """What a decoder keeps between steps. Hypotheses lie sentence by sentence, `beam` each."""

    per_sentence: dict[str, Tensor] = field(default_factory=dict)
    """[sentences, ...]: shared by a sentence's hypotheses, and never copied for each."""
    per_hypothesis: dict[str, Tensor] = field(default_factory=dict)
    """[sentences · beam, ...]."""
    position: int = 0
    _histories: dict[str, History] = field(default_factory=dict)

    def extend(self, name: str, newest: Tensor) -> Tensor:
        """Appends along dimension 1 of a per-hypothesis entry, and returns all of it."""
        earlier = self.per_hypothesis.get(name)
        longer = newest if earlier is None else torch.cat([earlier, newest], dim=1)
        self.per_hypothesis[name] = longer
        return longer

    def remember(self, name: str, keys: Tensor, values: Tensor) -> History:
        """Appends to a self-attention layer's keys and values."""
        if name not in self._histories:
            self._histories[name] = History(keys, values)
        return self._histories[name].append(keys, values)

    def advance(self, parents: Tensor, sentences: Tensor | None = None) -> None:
        """Goes to the next position with the hypotheses `parents`, of just these `sentences`."""
        self.position += 1
        for name, x in self.per_hypothesis.items():
            self.per_hypothesis[name] = x.index_select(0, parents)
        for history in self._histories.values():
            history.keep(parents)
        if sentences is not None:
            kept = {name: x.index_select(0, sentences) for name, x in self.per_sentence.items()}
            self.per_sentence.update(kept)


class Architecture(nn.Module):
    """Owns the embeddings. A subclass writes `encode` and `decode`, and for speed a cached `step`.

    Sentences are padded on the right. `real` [batch, source length] marks source tokens that are
    not padding.
    """

    def __init__(self, config: ModelConfig, vocab_size: int) -> None:
        super().__init__()
        names = ["source"] if config.tie_embeddings else ["source", "target", "output"]
        self.embeddings = nn.ModuleDict(
            {name: Embedding(vocab_size, config.d_model) for name in names}
        )

    def embed_source(self, tokens: Tensor) -> Tensor:
        embedded: Tensor = self._embedding("source")(tokens)
        return embedded

    def embed_target(self, tokens: Tensor) -> Tensor:
        embedded: Tensor = self._embedding("target")(tokens)
        return embedded

    @property
    def output_weight(self) -> Tensor:
        """[tokens, d_model]: turns the decoder's output into logits."""
        return self.get_parameter(f"embeddings.{self._name('output')}.weight")

    @property
    def device(self) -> torch.device:
        return self.output_weight.device

    def encode(self, source: Tensor, real: Tensor) -> Tensor:
        """[batch, source length] -> the memory, [batch, source length, any width]."""
        raise NotImplementedError

    def decode(self, target: Tensor, memory: Tensor, real: Tensor) -> Tensor:
        """[batch, length] -> [batch, length, d_model]; each position predicts the next token."""
        raise NotImplementedError

    def start(self, memory: Tensor, real: Tensor) -> DecoderState:
        return DecoderState({"memory": memory, "real": real})

    def step(self, tokens: Tensor, state: DecoderState) -> Tensor:
        """The newest tokens, [sentences, beam] -> [sentences, beam, d_model].

        This one keeps no cache and decodes each whole prefix again.
        """
        prefixes = state.extend("prefixes", tokens.reshape(-1, 1))
        memory, real = (
            state.per_sentence[name].repeat_interleave(tokens.shape[1], dim=0)
            for name in ("memory", "real")
        )
        return self.decode(prefixes, memory, real)[:, -1].reshape(*tokens.shape, -1)

    def _name(self, role: str) -> str:
        return role if role in self.embeddings else "source"

    def _embedding(self, role: str) -> nn.Module:
        return self.embeddings[self._name(role)]
