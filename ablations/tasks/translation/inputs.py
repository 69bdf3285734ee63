"""What a translator's run starts from: its typed config and its corpus. It loads no torch."""

from pathlib import Path
from typing import TYPE_CHECKING

from ablations.records.plan import Setup
from ablations.tasks.benchmarks import without_benchmarks
from ablations.tasks.contract import Config
from ablations.tasks.lightning import model_settings
from lightning_modules.data.benchmarks import with_benchmarks
from lightning_modules.data.corpus import Corpus, open_corpus
from lightning_modules.errors import InputError
from lightning_modules.translation.config import TranslatorConfig

if TYPE_CHECKING:
    from lightning_modules.translation.encoded import EncodedCorpus

_MOST_SCORES = 2**28
"""In one attention layer, for one sentence: 1 GiB, of which scoring holds a few."""


def typed_config(config: Config) -> TranslatorConfig:
    return model_settings.sectioned(TranslatorConfig, without_benchmarks(config))


def corpus_of(setup: Setup, cache: Path) -> Corpus:
    corpus, *benchmarks = (
        open_corpus(cache / "corpora" / str(x)) for x in (setup.corpus, *setup.benchmark_corpora)
    )
    return with_benchmarks(corpus, benchmarks)


def encoded_corpus_of(setup: Setup, cache: Path) -> "EncodedCorpus":
    from lightning_modules.translation.encoded import encode_corpus

    corpus, tokenizer = corpus_of(setup, cache), typed_config(setup.config).tokenizer
    given = None
    if setup.parent and not model_settings.same_data(setup, setup.parent):
        given = encoded_corpus_of(setup.parent, cache).tokenizer
    return encode_corpus(
        corpus, tokenizer.vocab_size, cache / "pieces", tokenizer.source_units, given
    )


def require_scorable(tokens: int, heads: int, place: str) -> None:
    if heads * tokens**2 > _MOST_SCORES:
        raise InputError(
            f"{place} has {tokens:,} tokens, but attention with {heads} heads fits in memory only "
            f"up to {int((_MOST_SCORES / heads) ** 0.5):,}. Split it or remove it."
        )
