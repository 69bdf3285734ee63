"""The `decode` section, and the whole config of a translator."""

from typing import Annotated, Literal, Self

from pydantic import Field

from lightning_modules.data.config import DataConfig, TokenizerConfig
from lightning_modules.data.readers.languages import language_code
from lightning_modules.models.config import ModelConfig
from lightning_modules.settings import AnyCase, Real, Settings, Whole
from lightning_modules.training.config import TrainConfig

BleuTokenizer = Literal["13a", "intl", "zh", "char", "none", "ja-mecab", "ko-mecab"]


def usual_bleu_tokenizer(language: str) -> str:
    """sacreBLEU's choice, however the language is spelled."""
    chinese = dict.fromkeys(("zh", "cmn", "yue", "wuu", "lzh"), "zh")
    return {**chinese, "ja": "ja-mecab", "jp": "ja-mecab", "ko": "ko-mecab"}.get(
        language_code(language), "13a"
    )


class DecodeConfig(Settings):
    beam: Whole = Field(default=4, ge=1, le=1000)
    """Hypotheses kept for each sentence; 1 is greedy."""
    alpha: Real = Field(default=0.6, ge=0, le=10)
    """A finished hypothesis's log-probability is divided by ((5 + length) / 6)^alpha."""
    length_offset: Whole = Field(default=5, ge=0, le=10_000)
    """The 5 in that formula, whose 6 is one more. 0 with `alpha` 1 divides by the length."""
    only_trees: bool = False
    """In parsing, beam search can write nothing but a tree over the sentence's words."""
    min_length: Whole = Field(default=1, ge=0, le=10_000)
    """Beam search ends no output before this many tokens. At 0 a weak model may write nothing."""
    extra_length: Whole = Field(default=50, ge=0, le=10_000)
    """An output has at most this many tokens more than its input."""
    bleu_tokenizer: Annotated[BleuTokenizer, AnyCase] | None = None
    """sacreBLEU's tokenizer. Unset: the one that sacreBLEU picks for the target language."""


class TranslatorConfig(Settings):
    data: DataConfig = DataConfig()
    tokenizer: TokenizerConfig = TokenizerConfig()
    model: ModelConfig = ModelConfig()
    train: TrainConfig = TrainConfig()
    decode: DecodeConfig = DecodeConfig()

    def resolved(self) -> Self:
        return self.model_copy(
            update={
                "model": self.model.resolved(),
                "train": self.train.resolved(self.model.d_model),
            }
        )
