"""The whole config of a language model."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field

from lightning_modules.data.config import TextConfig, TextTokenizerConfig
from lightning_modules.errors import SettingError
from lightning_modules.models.config import ModelConfig
from lightning_modules.settings import Settings, Whole
from lightning_modules.training.config import TrainConfig

Length = Annotated[Whole, Field(ge=1, le=65_536)]


class DecoderConfig(ModelConfig):
    context: Length = 1024
    """Tokens in a training window, and in a window of `bits_per_byte`."""


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [] if value is None else [value]


class EvaluateConfig(Settings):
    contexts: Annotated[tuple[Length, ...], BeforeValidator(_listed), Field(max_length=20)] = ()
    """Further window lengths to score at. 256 gives the metric `bits_per_byte_256`."""


class LanguageModelConfig(Settings):
    data: TextConfig = TextConfig()
    tokenizer: TextTokenizerConfig = TextTokenizerConfig()
    model: DecoderConfig = DecoderConfig()
    train: TrainConfig = TrainConfig()
    evaluate: EvaluateConfig = EvaluateConfig()

    def resolved(self) -> Self:
        model, train = self.model, self.train
        if model.architecture != "transformer":
            raise SettingError(
                "a language model is a stack of Transformer layers. For another way to mix "
                "positions, give model.self_attention a plug-in.",
                "model.architecture",
            )
        if model.encoder_depth != model.layers:
            raise SettingError("a language model has no encoder.", "model.encoder_layers")
        if train.batch_tokens < model.context:
            raise SettingError(
                f"train.batch_tokens ({train.batch_tokens}) cannot hold one window of "
                f"model.context ({model.context}).",
                "train.batch_tokens",
                "model.context",
            )
        if "max_positions" not in model.model_fields_set:  # later rows would never be trained
            model = model.model_copy(update={"max_positions": model.context})
        tokenizer = self.tokenizer
        if tokenizer.type == "bytes":
            tokenizer = tokenizer.model_copy(update={"vocab_size": 256})
        elif tokenizer.vocab_size < 270:
            raise SettingError(
                f"tokenizer.vocab_size ({tokenizer.vocab_size}) leaves nothing to learn beside the "
                "256 bytes. Raise it, or set tokenizer.type to bytes.",
                "tokenizer.vocab_size",
            )
        contexts = tuple(sorted(set(self.evaluate.contexts)))
        return self.model_copy(
            update={
                "tokenizer": tokenizer,
                "model": model.resolved(),
                "train": train.resolved(model.d_model),
                "evaluate": EvaluateConfig(contexts=contexts),
            }
        )
