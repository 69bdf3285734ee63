"""Compiles the kernels, or loads them from disk, so that no run's timing includes that."""

from functools import cache

from lightning_modules.kernels import float32
from lightning_modules.models.build import build_model
from lightning_modules.models.config import ModelConfig
from lightning_modules.special_tokens import END
from lightning_modules.training.loss import smoothed_loss
from lightning_modules.translation.batches import make_batch
from lightning_modules.translation.config import DecodeConfig
from lightning_modules.translation.search import beam_search
from lightning_modules.translation.translator import decoder_outputs


@cache
def warm_up_kernels() -> None:
    model = build_model(
        ModelConfig(layers=1, d_model=16, d_ff=8, qk_norm=True), vocab_size=8, seed=0
    )
    batch = make_batch([[END + 1]], [[END + 1]])
    smoothed_loss(decoder_outputs(model, batch), model.output_weight, batch.labels, 0).backward()
    beam_search(model, batch.source, DecodeConfig(extra_length=0))
    float32.warm_up()
