"""What a language model's run starts from: its typed config and its text. It loads no torch."""

from pathlib import Path
from typing import TYPE_CHECKING

from ablations.records.plan import Setup
from ablations.tasks.benchmarks import without_benchmarks
from ablations.tasks.contract import Config
from ablations.tasks.lightning import model_settings
from lightning_modules.data.benchmarks import with_benchmarks
from lightning_modules.data.text_corpus import TextCorpus, open_text_corpus
from lightning_modules.language_model.config import LanguageModelConfig

if TYPE_CHECKING:
    from lightning_modules.language_model.tokens import EncodedText


def typed_config(config: Config) -> LanguageModelConfig:
    return model_settings.sectioned(LanguageModelConfig, without_benchmarks(config))


def corpus_of(setup: Setup, cache: Path) -> TextCorpus:
    corpus, *benchmarks = (
        open_text_corpus(cache / "corpora" / str(x))
        for x in (setup.corpus, *setup.benchmark_corpora)
    )
    return with_benchmarks(corpus, benchmarks)


def encoded_text_of(setup: Setup, cache: Path) -> "EncodedText":
    from lightning_modules.language_model.tokens import encode_text

    tokenizer = None
    if setup.parent and not model_settings.same_data(setup, setup.parent):
        tokenizer = encoded_text_of(setup.parent, cache).tokenizer
    config = typed_config(setup.config).tokenizer
    return encode_text(corpus_of(setup, cache), config, cache / "tokens", tokenizer)
