"""The translator: any architecture under the shared recipe."""

from torch import Tensor

from lightning_modules.models.architecture import Architecture
from lightning_modules.models.build import build_model
from lightning_modules.special_tokens import PAD
from lightning_modules.training.learner import Learner
from lightning_modules.training.loss import smoothed_loss
from lightning_modules.translation.batches import Batch
from lightning_modules.translation.config import TranslatorConfig


def decoder_outputs(model: Architecture, batch: Batch) -> Tensor:
    """[target tokens, d_model], without padding: projecting it would be wasted work."""
    real = batch.source != PAD
    hidden = model.decode(batch.target, model.encode(batch.source, real), real)
    return hidden.flatten(0, 1).index_select(0, batch.places)


class Translator(Learner[Architecture, Batch]):
    checkpoint_key = "translator"

    def __init__(self, config: TranslatorConfig, vocab_size: int, seed: int) -> None:
        config = config.resolved()
        model = build_model(config.model, vocab_size, seed)
        super().__init__(model, config.train, config.model.options)
        self.config = config

    def summed_loss(self, batch: Batch) -> Tensor:
        hidden, smoothing = decoder_outputs(self.model, batch), self.recipe.label_smoothing
        return smoothed_loss(hidden, self.model.output_weight, batch.labels, smoothing)
