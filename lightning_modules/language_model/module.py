"""The language model under the shared recipe."""

from functools import cache

import torch
from torch import Tensor

from lightning_modules.kernels import float32
from lightning_modules.language_model.batches import Windows
from lightning_modules.language_model.config import DecoderConfig, LanguageModelConfig
from lightning_modules.language_model.model import Decoder, build_decoder
from lightning_modules.training.learner import Learner
from lightning_modules.training.loss import fused_token_losses, smoothed_loss


class LanguageModel(Learner[Decoder, Windows]):
    checkpoint_key = "language_model"

    def __init__(self, config: LanguageModelConfig, vocab_size: int, seed: int) -> None:
        config = config.resolved()
        model = build_decoder(config.model, vocab_size, seed)
        super().__init__(model, config.train, config.model.options)

    def summed_loss(self, batch: Windows) -> Tensor:
        hidden = self.model(batch.inputs).flatten(0, 1)[: len(batch.labels)]
        weight, smoothing = self.model.output_weight, self.recipe.label_smoothing
        return smoothed_loss(hidden, weight, batch.labels, smoothing)


@cache
def warm_up_kernels() -> None:
    """Compiles them, or loads them from disk, so that no run's timing includes that."""
    model = build_decoder(DecoderConfig(layers=1, d_model=8, d_ff=8, qk_norm=True), 8, seed=0)
    float32.warm_up()
    tokens = torch.arange(2)
    hidden = model(tokens[None])[0]
    smoothed_loss(hidden, model.output_weight, tokens, 0).backward()
    with torch.no_grad():
        fused_token_losses(hidden, model.output_weight, tokens)
